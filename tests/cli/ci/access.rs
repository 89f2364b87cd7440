//! Which service is asked, with which token.

use super::Project;
use super::fake::{Reply, Server, Service, TOKEN, reach_remote_as};
use crate::sandbox::{assert_has, assert_lacks};

/// Sends whatever is meant for another machine to a server that refuses it.
fn cut_off(project: &mut Project) -> Server {
    let outside = Server::start(|_, _| Reply::message(403, "no way out"));
    project.sandbox.set_env("ALL_PROXY", &outside.url);
    project.sandbox.set_env("NO_PROXY", "127.0.0.1");
    outside
}

#[test]
fn a_missing_or_refused_token_is_named_but_never_shown() {
    for mut project in Project::on_each() {
        let variable = project.ci.service.token_variable();
        project.sandbox.set_env(variable, "");
        project.status().exits(2).says("found no").says("token");
        assert_eq!(project.ci.api.heard(), "");

        project.sandbox.set_env(variable, "expired-Xy12");
        project.status().exits(2).says("401").says(variable);

        project.sandbox.set_env(variable, "two\nlines-Xy12");
        assert_lacks(&project.status().exits(2).says(variable).stderr, "Xy12");

        project.sandbox.set_env(variable, &format!("{TOKEN}\r\n"));
        project.status().ok();

        project
            .ci
            .intercept(|_| Some(Reply::message(401, &format!("{TOKEN} is revoked"))));
        assert_lacks(&project.status().exits(2).says("is revoked").stderr, TOKEN);
    }
}

#[test]
fn a_project_that_is_not_found_says_what_to_check() {
    for project in Project::on_each() {
        project.sandbox.write(
            "ralph.toml",
            project
                .sandbox
                .read("ralph.toml")
                .replace("acme/app", "acme/typo"),
        );
        project
            .status()
            .exits(2)
            .says("404")
            .says("typo")
            .says("project under [ci]");
    }
}

#[test]
fn the_vendor_s_cli_gives_the_token() {
    for (service, cli) in [(Service::Github, "gh"), (Service::Gitlab, "glab")] {
        let mut project = Project::on(service);
        project.sandbox.set_env(service.token_variable(), "");
        project.sandbox.script(
            &format!("../bin/{cli}"),
            &format!("echo \"$@\" > \"$HOME/asked\"; echo {TOKEN}"),
        );
        project.status().ok();
        assert_has(
            &project.sandbox.read("../home/asked"),
            project.ci.api.url.trim_start_matches("http://"),
        );

        project.ci.intercept(|_| Some(Reply::message(401, TOKEN)));
        assert_lacks(&project.status().exits(2).says(cli).stderr, TOKEN);
    }
}

#[test]
fn circleci_s_saved_token_is_for_its_saved_host() {
    let mut project = Project::on(Service::Circleci);
    let _outside = cut_off(&mut project);
    project.sandbox.set_env("CIRCLE_TOKEN", "");
    project.sandbox.write(
        "../home/.circleci/cli.yml",
        format!("host: https://ci.example\ntoken: {TOKEN}\n"),
    );
    project.status().exits(2).says("found no CircleCI token");

    project.sandbox.set_env("RALPH_CI_URL", "");
    let saved = format!("\u{FEFF}host: {}\r\ntoken: {TOKEN}\r\n", project.ci.api.url);
    project.sandbox.write("../home/.circleci/cli.yml", saved);
    project.status().ok();
}

#[test]
fn provider_and_project_are_found_from_the_repository() {
    for (service, variable, file) in [
        (Service::Circleci, "CIRCLE_HOST", ".circleci/config.yml"),
        (
            Service::Github,
            "GITHUB_API_URL",
            ".github/workflows/ci.yaml",
        ),
        (Service::Gitlab, "GITLAB_HOST", ".gitlab-ci.yml"),
    ] {
        let mut project = Project::on(service);
        let _outside = cut_off(&mut project);
        project.sandbox.set_env("RALPH_CI_URL", "");
        project.sandbox.set_env(variable, &project.ci.api.url);
        project.sandbox.write("ralph.toml", "");
        project
            .sandbox
            .git(&["remote", "set-url", "origin", "../acme/app.git"]);
        project.status().exits(2).says("cannot tell which CI");

        project.sandbox.write(file, "");
        project.status().exits(2).says("set project");

        reach_remote_as(&project.sandbox, "127.0.0.1");
        assert_eq!(project.report()["provider"], service.name());
    }
}

#[test]
fn circleci_s_linked_project_is_used() {
    let project = Project::on(Service::Circleci);
    project
        .sandbox
        .write("ralph.toml", "[ci]\nprovider = \"CircleCI\"\n");
    project.sandbox.write(
        ".circleci/info.yml",
        "project:\n  slug: circleci/org-id/project-id\n",
    );
    project
        .status()
        .exits(2)
        .says("/project/circleci/org-id/project-id/");
}

#[test]
fn the_user_s_own_settings_may_name_the_address() {
    let mut project = Project::on(Service::Gitlab);
    let _outside = cut_off(&mut project);
    project.sandbox.set_env("RALPH_CI_URL", "");
    project.sandbox.write(
        "../home/.config/ralph/config.toml",
        format!("[ci]\nurl = \"{}/\"\n", project.ci.api.url),
    );
    project.status().ok();

    // Those settings are for all of the user's projects, and this one is elsewhere.
    project.sandbox.git(&[
        "remote",
        "set-url",
        "origin",
        "https://git.example/acme/app.git",
    ]);
    project
        .status()
        .exits(2)
        .says("the git remote is on git.example")
        .says("RALPH_CI_URL");
}

#[test]
fn a_repository_cannot_choose_where_the_token_goes() {
    for service in [Service::Github, Service::Gitlab] {
        let mut project = Project::on(service);
        let outside = cut_off(&mut project);
        project.sandbox.set_env("RALPH_CI_URL", "");
        let settings = project.sandbox.read("ralph.toml");

        project.sandbox.write(
            "ralph.toml",
            format!("{settings}url = \"{}\"\n", project.ci.api.url),
        );
        project.status().exits(2).says("url");

        project.sandbox.write("ralph.toml", settings);
        project.sandbox.git(&[
            "remote",
            "set-url",
            "origin",
            &format!("{}/acme/app.git", project.ci.api.url),
        ]);
        project
            .status()
            .exits(2)
            .says("the git remote is on 127.0.0.1")
            .says("_HOST");
        assert_eq!(project.ci.api.heard() + &outside.heard(), "");
    }
}

#[test]
fn the_token_for_github_com_is_not_sent_to_an_enterprise_server() {
    let mut project = Project::on(Service::Github);
    project.sandbox.set_env("RALPH_CI_URL", "");
    project.sandbox.set_env("GH_HOST", &project.ci.api.url);
    project.status().exits(2).says("GH_ENTERPRISE_TOKEN");

    project
        .sandbox
        .set_env("GH_ENTERPRISE_TOKEN", "enterprise-Xy12");
    project.status().exits(2).says("/api/v3/repos/acme/app/");
    assert_lacks(&project.ci.api.heard(), TOKEN);
}

#[test]
fn an_address_that_is_none_is_refused() {
    let mut project = Project::on(Service::Github);
    let with_password = project.ci.api.url.replace("//", "//me:hunter2@");
    for address in ["ftp://127.0.0.1", "http://", "two words", &with_password] {
        project.sandbox.set_env("RALPH_CI_URL", address);
        assert_lacks(
            &project.status().exits(2).says("RALPH_CI_URL").stderr,
            "hunter2",
        );
    }
}
