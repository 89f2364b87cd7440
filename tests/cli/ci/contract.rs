//! Checks against programs and descriptions that others wrote. `tests/contract/run` installs them and runs these.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use serde_json::json;

use super::Project;
use super::fake::State::{Failed, Held, Passed, Running};
use super::fake::{CAUSE, Job, NoteKind, Pull, Reply, Run, Server, Service, TOKEN, issues};
use crate::sandbox::{Ran, assert_has};

fn script(name: &str) -> String {
    let tools = std::env::var_os("CONTRACT_TOOLS").expect("tests/contract/run sets this");
    PathBuf::from(tools).join(name).to_str().unwrap().into()
}

impl Project {
    /// Runs a program of the machine's, in the sandbox.
    fn tool(&self, name: &str, args: &[&str], input: &str) -> Ran {
        Ran::of(
            self.sandbox.command(which::which(name).unwrap()).args(args),
            input,
        )
    }

    fn client(&self, line: &str) -> Ran {
        let words: Vec<_> = line.split(' ').collect();
        self.tool(words[0], &words[1..], "").ok()
    }

    /// A red commit on a branch with a draft, whose three jobs take two pages. Gives its run.
    fn with_red_draft(&self) -> Run {
        let failed = Job {
            log: format!("{CAUSE}\n"),
            ..Job::new("unit", Failed)
        };
        self.ci.always(vec![Run::of(
            "build",
            Failed,
            vec![Job::new("lint", Passed), Job::new("docs", Passed), failed],
        )]);
        self.sandbox.git(&["switch", "-qc", "work"]);
        self.ci.push(&self.sandbox, "file", "");
        let [branch, base, title] = ["work", "main", "Add a file"].map(Into::into);
        self.ci.open_pull(Pull {
            branch,
            base,
            title,
            draft: true,
            ..Pull::default()
        });
        assert_eq!(self.verdict(), "red");
        self.ci.pushed().pop().unwrap().runs.remove(0)
    }

    /// Has ralph reach the fake by HTTPS, under the authority in `ca.pem`. Gives the front's process and its address.
    #[cfg(target_os = "linux")]
    fn behind_tls(&mut self) -> (std::process::Child, String) {
        let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
        self.client(&format!(
            "{make} -subj /CN=authority -keyout ca.key -out ca.pem"
        ));
        self.client(&format!(
            "{make} -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ));
        let mut node = self.sandbox.command(which::which("node").unwrap());
        let mut front = node
            .args([
                &script("tls.mjs"),
                self.ci.api.url.rsplit(':').next().unwrap(),
            ])
            .spawn()
            .unwrap();
        let port = BufReader::new(front.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let host = format!("127.0.0.1:{port}");
        self.sandbox.set_env("RALPH_CI_URL", &host);
        (front, host)
    }

    /// Keeps a client from any other machine, since all that is not for loopback goes to a server that refuses it.
    fn seal(&mut self) -> Server {
        let outside = Server::start(|_, _| Reply::message(403, "no way out"));
        for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
            self.sandbox.set_env(name, &outside.url);
        }
        self.sandbox.set_env("NO_PROXY", "127.0.0.1");
        self.sandbox.set_env("DO_NOT_TRACK", "1");
        outside
    }
}

#[test]
#[ignore = "run by tests/contract/run"]
fn a_whole_loop_speaks_github_s_api() {
    let project = Project::on(Service::Github);
    project
        .ci
        .push(&project.sandbox, ".github/workflows/build.yml", "on: push");
    project.ci.protect("test");
    project.ci.add_rule("test");
    project.ci.red_while("bug");
    project.run().ok();
    project.ci.always(vec![
        Run::new("deploy", Held),
        Run::new("build", Running),
        Run::invalid(""),
    ]);
    project.report();

    let exchanges = json!(project.ci.api.exchanges()).to_string();
    let checked = project
        .tool("node", &[&script("github.mjs")], &exchanges)
        .ok()
        .stdout;
    for operation in [
        "checks/list-for-ref",
        "download-job-logs",
        "pending-deployments",
        "pulls/create",
        "pulls/update",
        "graphql",
        "list-repo-workflows",
        "list-annotations",
        "repos/get-branch\n",
        "repos/get-branch-rules",
    ] {
        assert_has(&checked, operation);
    }

    let misspelt = exchanges.replace("head_branch", "branch");
    project
        .tool("node", &[&script("github.mjs")], &misspelt)
        .exits(1)
        .says("branch is not in the description");
}

#[test]
#[ignore = "run by tests/contract/run"]
fn looking_after_a_request_speaks_github_s_api() {
    let mut exchanges = Vec::new();
    for has_queue in [false, true] {
        let project = Project::with_team(Service::Github);
        Ran::finish(project.begin(&[])).ok();
        project.ci.edit_pull(|pull| {
            pull.care.has_queue = has_queue;
            pull.care.is_blocked = !has_queue;
        });
        let child = project.sandbox.spawn(&["resume", "--auto-merge"]);
        project.sandbox.wait_for_phase("the merge");
        project
            .sandbox
            .write("../answer", "echo '<answer-1>No.</answer-1>'");
        project.say("reviewer", NoteKind::OnLine, "Why?");
        project.wait_for_answers(1);
        project.say(
            "reviewer",
            NoteKind::Review("CHANGES_REQUESTED"),
            "Why not?",
        );
        project.wait_for_answers(2);
        project.merge(child);
        exchanges.extend(project.ci.api.exchanges());
    }
    let project = Project::with_team(Service::Github);
    Ran::finish(project.begin(&["--auto-merge"])).ok();
    exchanges.extend(project.ci.api.exchanges());

    let exchanges = json!(exchanges).to_string();
    let checked = project
        .tool("node", &[&script("github.mjs")], &exchanges)
        .ok()
        .stdout;
    for operation in [
        "pulls/list-reviews",
        "pulls/list-review-comments",
        "issues/list-comments",
        "issues/create-comment",
        "pulls/create-reply-for-review-comment",
        "get-collaborator-permission-level",
    ] {
        assert_has(&checked, operation);
    }
    for field in [
        "reviewThreads",
        "enablePullRequestAutoMerge",
        "disablePullRequestAutoMerge",
        "enqueuePullRequest",
        "dequeuePullRequest",
        "{ mergePullRequest",
    ] {
        assert!(exchanges.contains(field), "ralph never sent {field}");
    }
}

#[test]
#[ignore = "run by tests/contract/run"]
fn gh_reads_the_fake_as_ralph_does() {
    let mut project = Project::on(Service::Github);
    let run = project.with_red_draft();
    let _outside = project.seal();
    // gh speaks plain HTTP to this one name, and reaches it through the fake as its proxy.
    for (name, value) in [
        ("GH_HOST", "github.localhost"),
        ("GH_REPO", "acme/app"),
        ("HTTP_PROXY", &project.ci.api.url),
    ] {
        project.sandbox.set_env(name, value);
    }
    let runs = project.client(&format!(
        "gh run list --commit {} --json databaseId,conclusion,headBranch",
        project.head()
    ));
    assert_eq!(
        runs.json(),
        json!([{"databaseId": run.id, "conclusion": "failure", "headBranch": "work"}])
    );

    let jobs = project.client(&format!(
        "gh run view {} --json jobs --jq .jobs[]|.name+\":\"+.conclusion",
        run.id
    ));
    assert_eq!(jobs.stdout, "lint:success\ndocs:success\nunit:failure\n");
    project
        .client(&format!(
            "gh api repos/acme/app/actions/jobs/{}/logs",
            run.jobs[2].id
        ))
        .says(CAUSE);
    assert_eq!(
        project
            .client("gh api repos/acme/app/pulls?head=acme:work --jq .[].draft")
            .stdout,
        "true\n"
    );

    project.say("reviewer", NoteKind::OnLine, "Why?");
    project.say(
        "reviewer",
        NoteKind::Review("CHANGES_REQUESTED"),
        "Why not?",
    );
    project.say("reviewer", NoteKind::Comment, "Thanks");
    for (list, body) in [
        ("pulls/1/comments", "Why?"),
        ("pulls/1/reviews", "Why not?"),
        ("issues/1/comments", "Thanks"),
    ] {
        project
            .client(&format!(
                "gh api --paginate repos/acme/app/{list} --jq .[].body"
            ))
            .says(body);
    }
}

#[test]
#[ignore = "run by tests/contract/run"]
fn glab_reads_the_fake_as_ralph_does() {
    let mut project = Project::on(Service::Gitlab);
    let run = project.with_red_draft();
    let _outside = project.seal();
    let host = project.ci.api.url.trim_start_matches("http://").to_owned();
    for (name, value) in [
        ("GITLAB_HOST", host.as_str()),
        ("GLAB_CHECK_UPDATE", "false"),
        ("GLAB_SEND_TELEMETRY", "false"),
    ] {
        project.sandbox.set_env(name, value);
    }
    project.sandbox.git(&[
        "remote",
        "set-url",
        "origin",
        &format!("http://{host}/acme/app.git"),
    ]);
    project.client(&format!("glab config set api_protocol http --host {host}"));

    let pipelines = project
        .client(&format!(
            "glab ci list --sha {} --output json",
            project.head()
        ))
        .json();
    assert_eq!(
        (&pipelines[0]["id"], &pipelines[0]["status"]),
        (&run.id.into(), &"failed".into())
    );
    let pipeline = project
        .client(&format!(
            "glab ci get --pipeline-id {} --output json",
            run.id
        ))
        .json();
    assert_eq!(
        (&pipeline["jobs"][2]["name"], &pipeline["jobs"][2]["status"]),
        (&"unit".into(), &"failed".into())
    );
    project
        .client(&format!("glab ci trace {}", run.jobs[2].id))
        .says(CAUSE);

    let issue = project.client("glab issue view 12 --output json").json();
    assert_eq!(
        json!([issue["title"], issue["description"]]),
        json!([issues::TITLE, issues::TEXT])
    );

    project.client("glab mr update 1 --ready");
    assert!(!project.ci.pulls()[0].draft);

    project.say("reviewer", NoteKind::OnLine, "Why?");
    let threads = project.client("glab mr note list 1 --output json").json();
    let note = &threads[0]["notes"][0];
    assert_eq!(
        json!([
            note["author"]["username"],
            note["body"],
            note["position"]["new_path"],
            note["resolved"]
        ]),
        json!(["reviewer", "Why?", "feature", false])
    );
    let request = project.client("glab mr view 1 --output json").json();
    assert_eq!(
        json!([
            request["state"],
            request["sha"],
            request["detailed_merge_status"]
        ]),
        json!(["opened", project.head(), "mergeable"])
    );
    project.client(&format!("glab mr merge 1 --yes --sha {}", project.head()));
    assert!(!project.ci.pulls()[0].is_open());
}

#[test]
#[ignore = "run by tests/contract/run"]
fn the_real_clients_hand_over_their_tokens() {
    for (service, name) in [(Service::Github, "gh"), (Service::Gitlab, "glab")] {
        let mut project = Project::on(service);
        let _outside = project.seal();
        let host = project.ci.api.url.trim_start_matches("http://").to_owned();
        project.sandbox.set_env(service.token_variable(), "");
        project.sandbox.script(
            &format!("../bin/{name}"),
            &format!("exec {:?} \"$@\"", which::which(name).unwrap()),
        );
        project.status().exits(2).says("found no");
        if service == Service::Github {
            let login = format!("\"{host}\":\n  user: test\n  oauth_token: {TOKEN}\n");
            project.sandbox.write("../home/.config/gh/hosts.yml", login);
            project
                .sandbox
                .write("../home/.config/gh/config.yml", "version: \"1\"\n");
        } else {
            project.client(&format!("glab config set token {TOKEN} --host {host}"));
        }
        project.status().ok();
    }
}

#[test]
#[ignore = "run by tests/contract/run"]
#[cfg(target_os = "linux")]
fn https_needs_a_certificate_that_the_system_trusts() {
    let mut project = Project::on(Service::Circleci);
    let (front, _) = project.behind_tls();
    project.status().exits(2).says("cannot trust 127.0.0.1");
    assert_eq!(project.ci.api.heard(), "");
    project.sandbox.set_env("SSL_CERT_FILE", "ca.pem");
    project.status().ok();
    Ran::finish(front).ok();
}

#[test]
#[ignore = "run by tests/contract/run"]
fn an_issue_and_a_fork_speak_github_s_api() {
    let mut project = Project::on(Service::Github);
    project.ci.fork(&project.sandbox);
    project.run_issue("12", &["--upstream=upstream"]).ok();
    let exchanges = json!(project.ci.api.exchanges()).to_string();
    project
        .tool("node", &[&script("github.mjs")], &exchanges)
        .ok()
        .says("issues/get\n")
        .says("issues/list-comments")
        .says("pulls/create");

    let _outside = project.seal();
    project.sandbox.set_env("GH_HOST", "github.localhost");
    project.sandbox.set_env("HTTP_PROXY", &project.ci.api.url);
    let authors =
        project.client("gh api --paginate repos/acme/app/issues/12/comments --jq .[].user.login");
    assert_eq!(authors.stdout, "visitor\nlinter[bot]\nreviewer\n");
}

#[test]
#[ignore = "run by tests/contract/run"]
#[cfg(target_os = "linux")]
fn glab_renews_its_token_for_ralph() {
    let mut project = Project::on(Service::Gitlab);
    let _outside = project.seal();
    // glab renews a token only by HTTPS.
    let (front, host) = project.behind_tls();
    let authority = project.sandbox.project.join("ca.pem");
    project
        .sandbox
        .set_env("SSL_CERT_FILE", authority.to_str().unwrap());
    project.sandbox.set_env("GITLAB_TOKEN", "");
    let glab = which::which("glab").unwrap();
    project
        .sandbox
        .script("../bin/glab", &format!("exec {glab:?} \"$@\""));
    for setting in [
        "client_id app",
        "is_oauth2 true",
        "token expired-Xy12",
        "oauth2_refresh_token refresh",
    ] {
        project.client(&format!("glab config set {setting} --host {host}"));
    }
    let expiry = [
        "config",
        "set",
        "oauth2_expiry_date",
        "01 Jan 20 00:00 UTC",
        "--host",
        &host,
    ];
    project.tool("glab", &expiry, "").ok();
    let renewed = json!({"access_token": TOKEN, "token_type": "Bearer", "expires_in": 7200, "refresh_token": "next"});
    project.ci.answer("/oauth/token", renewed);
    project.ci.answer("/api/v4/user", json!({"id": 1}));
    project.status().ok();
    assert_has(&project.ci.api.heard(), "/oauth/token");
    Ran::finish(front).ok();
}
