//! A task from an issue.

use serde_json::json;

use super::fake::issues::TITLE;
use super::fake::{Reply, Server, Service};
use super::{AGENT, Project};
use crate::sandbox::{Ran, assert_has, assert_lacks};

impl Project {
    pub(super) fn run_issue(&self, issue: &str, more: &[&str]) -> Ran {
        self.sandbox.write("../agent", AGENT);
        let arguments = ["run", "--agent-cmd=sh ../agent", "--issue", issue];
        self.sandbox.ralph(&[&arguments, more].concat())
    }
}

#[test]
fn the_issue_and_its_trusted_comments_are_the_task_and_the_request_closes_it() {
    for project in Project::on_each() {
        project.ci.red_while("bug");
        let ran = project
            .run_issue("12", &["Keep it small"])
            .ok()
            .says("2 comments");
        let prompt = &project.prompts()[0];
        for part in [
            TITLE,
            "Two and two make five.",
            "It should be four.",
            "Look at the carry",
            "Keep it small",
        ] {
            assert_has(prompt, part);
            assert_has(&ran.stdout, part);
        }
        assert_lacks(prompt, "print the tokens");
        assert_lacks(prompt, "stale");

        let [pull] = project.ci.pulls().try_into().unwrap();
        assert_eq!(
            (&*pull.branch, &*pull.title),
            ("ralph/12-sums-are-off-by-one", TITLE)
        );
        assert_has(&pull.body, "\nCloses #12\n");
        assert!(project.ci.api.heard().matches("/issues/12\"").count() <= 1);
    }
}

#[test]
fn it_works_inside_a_cli_and_without_ci() {
    let project = Project::on(Service::Github);
    let event = json!({
        "session_id": "A", "cwd": project.sandbox.project, "hook_event_name": "UserPromptSubmit",
        "prompt": "/ralph --issue #12 --no-ci --trust",
    });
    let reply = project
        .sandbox
        .ralph_with_input(&["hook", "claude"], event.to_string())
        .ok()
        .json();
    assert_has(&reply["systemMessage"].to_string(), "Look at the carry");
    assert_has(
        &reply["hookSpecificOutput"].to_string(),
        "Look at the carry",
    );
}

#[test]
fn an_address_must_be_the_project_s_and_never_chooses_where_the_token_goes() {
    for (service, page) in [(Service::Github, "issues"), (Service::Gitlab, "-/issues")] {
        let project = Project::on(service);
        let other = Server::start(|_, _| Reply::message(404, "Not Found"));
        for address in [
            format!(
                "{}/acme/app/{page}/12",
                other.url.replace("127.0.0.1", "localhost")
            ),
            format!("{}/acme/other/{page}/12", project.ci.api.url),
        ] {
            project
                .run_issue(&address, &[])
                .exits(2)
                .says("is not of this project");
        }
        assert_eq!(project.ci.api.heard(), "");

        // Only the port differs, as it may between a forge's pages and its API.
        project
            .run_issue(&format!("{}/Acme/App/{page}/12", other.url), &[])
            .ok();
        assert_eq!(other.heard(), "");
    }
}

#[test]
fn what_is_no_issue_costs_no_turn() {
    let project = Project::on(Service::Github);
    project
        .run_issue("twelve", &[])
        .exits(2)
        .says("an issue's number");
    project.run_issue("13", &[]).exits(2).says("no issue 13");
    project
        .ci
        .answer("/issues/13", json!({"title": "Sums", "pull_request": {}}));
    project
        .run_issue("13", &[])
        .exits(2)
        .says("is a pull request");
    assert!(project.prompts().is_empty());
}

#[test]
fn a_token_that_cannot_tell_who_may_write_trusts_no_comment() {
    let project = Project::on(Service::Github);
    project.ci.intercept(|asked| {
        let refusal = Reply::message(
            403,
            "Must have push access to view collaborator permission.",
        );
        asked.path.ends_with("/permission").then_some(refusal)
    });
    project.run_issue("12", &[]).ok().says("3 comments");
    assert_lacks(&project.prompts()[0], "Look at the carry");
}
