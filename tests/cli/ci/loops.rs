//! Whole loops against each service: waiting for a verdict, and what the Doctor is told.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use super::Project;
use super::fake::State::{Cancelled, Failed, Held, Passed, Running};
use super::fake::{Asked, CAUSE, FORGE_TOKEN, Job, Pushed, Reply, Run, Service, TOKEN};
use crate::sandbox::{Ran, assert_has, assert_lacks, wait_until};

fn green() -> Vec<Run> {
    vec![Run::new("build", Passed)]
}

impl Project {
    /// Gives the commit with the bug these runs. On every other, they pass.
    fn on_bug(&self, mut script: impl FnMut(&Pushed) -> Vec<Run> + Send + 'static) {
        let mut passing = green();
        self.ci.on_commit(move |commit| {
            if !commit.has("bug") {
                return passing.clone();
            }
            let runs = script(commit);
            if !runs.is_empty() {
                passing = runs.iter().map(Run::mended).collect();
            }
            runs
        });
    }

    /// Intercepts only after the agent's first turn, when the loop has passed its checks of access.
    fn intercept_later(
        &self,
        mut interceptor: impl FnMut(&Asked) -> Option<Reply> + Send + 'static,
    ) {
        let prompts = self.sandbox.root.join("prompts");
        self.ci
            .intercept(move |asked| prompts.exists().then(|| interceptor(asked)).flatten());
    }

    /// Runs a loop that must take one turn to build and one to repair, and gives the Doctor's prompt.
    fn doctor_s_prompt(&self) -> String {
        self.run().ok();
        let [_, doctor] = self.prompts().try_into().unwrap();
        assert_has(&doctor, "You are the CI Doctor");
        doctor
    }

    fn assert_blocked(&self, reason: &str) {
        self.run().exits(2).says(reason);
        assert_eq!(
            self.sandbox.ralph(&["status", "--json"]).json()[0]["state"],
            "blocked"
        );
        assert_eq!(self.prompts().len(), 1);
        assert!(self.ci.pulls().iter().all(|pull| pull.draft));
    }
}

#[test]
fn red_then_the_doctor_then_green() {
    for project in Project::on_each() {
        let main = project.head();
        project.ci.red_while("bug");
        let doctor = project.doctor_s_prompt();
        assert_has(&doctor, &format!("compiling\n{CAUSE}"));
        if project.ci.service != Service::Gitlab {
            assert_has(&doctor, "Step: Run tests");
        }
        if project.ci.service != Service::Github {
            assert_has(&doctor, "Failed tests: Sums adds_up\n");
        }

        let [pull] = project.ci.pulls().try_into().unwrap();
        assert_eq!(
            (&*pull.title, &*pull.branch, &*pull.base),
            ("Add the sums", "ralph/add-the-sums", "main")
        );
        assert!(!pull.draft);
        assert_has(&pull.body, &project.head());
        assert_eq!(
            (project.tip(&pull.branch), project.tip("main")),
            (project.head(), main)
        );
        assert_eq!(project.sandbox.git(&["status", "--porcelain"]), "");
        assert_lacks(&project.ci.storage.heard(), TOKEN);
        assert_lacks(&project.ci.api.heard(), FORGE_TOKEN);
    }
}

#[test]
fn a_token_or_project_that_does_not_work_costs_no_turn() {
    for mut project in Project::on_each() {
        let settings = project.sandbox.read("ralph.toml");
        project.ci.push(
            &project.sandbox,
            "ralph.toml",
            &settings.replace("acme/app", "acme/typo"),
        );
        project.run().exits(2).says("404");
        project
            .sandbox
            .set_env(project.ci.service.token_variable(), "expired");
        project.run().exits(2).says("401");
        assert_eq!(
            (
                project.prompts().len(),
                project.sandbox.git(&["branch", "--show-current"])
            ),
            (0, "main".into())
        );
    }
}

#[test]
fn a_late_failure_is_not_hidden_by_the_previous_commit_s_green() {
    for project in Project::on_each() {
        project.sandbox.git(&["switch", "-qc", "work"]);
        project.ci.push(&project.sandbox, "earlier", "");
        project.on_bug(|commit| {
            if commit.looks < 6 {
                Vec::new()
            } else {
                vec![Run::failed("build", CAUSE)]
            }
        });
        assert_has(&project.doctor_s_prompt(), CAUSE);
    }
}

#[test]
fn a_workflow_that_appears_after_the_first_has_passed_counts() {
    for project in Project::on_each() {
        project.on_bug(|commit| match commit.looks {
            1 => green(),
            _ => vec![
                Run::new("build", Passed),
                Run::failed("lint", CAUSE),
                Run::new("docs", Passed),
            ],
        });
        let doctor = project.doctor_s_prompt();
        assert_has(&doctor, "Job: lint / test");
        assert_has(&doctor, CAUSE);
        assert_lacks(&doctor, "log of test");
    }
}

#[test]
fn waiting_costs_no_turn_and_asks_only_for_changes() {
    for project in Project::on_each() {
        project.on_bug(|commit| match commit.looks {
            ..3 => Vec::new(),
            3..6 => vec![Run::new("build", Failed), Run::new("build", Running)],
            _ => vec![Run::new("build", Failed), Run::new("build", Passed)],
        });
        project.run().ok();
        assert_eq!(project.prompts().len(), 1);
        let has_etags = project.ci.service != Service::Circleci;
        assert_eq!(
            project
                .ci
                .api
                .exchanges()
                .iter()
                .any(|(_, reply)| reply.status == 304),
            has_etags
        );
    }
}

#[test]
fn no_pipeline_at_all_ends_as_unverified() {
    for project in Project::on_each() {
        project.ci.configure(&project.sandbox, "grace = \"200ms\"");
        project.on_bug(|_| Vec::new());
        project.assert_blocked("unverified: no pipeline appeared");
    }
}

#[test]
fn a_pipeline_that_never_ends_or_an_api_that_never_works_ends_as_unverified() {
    for (reply, reason) in [
        (None, "still running"),
        (Some(Reply::message(500, "Oops")), "500"),
        (
            Some(Reply::typed(200, "text/html", "<html>success</html>")),
            "a web page",
        ),
        (
            Some(Reply::message(429, "Slow down").with("Retry-After", "3600")),
            "429",
        ),
        (Some(Reply::message(401, "Revoked")), "renew the token"),
    ] {
        let project = Project::on(Service::Circleci);
        project
            .ci
            .configure(&project.sandbox, "timeout = \"300ms\"");
        project.on_bug(|_| vec![Run::new("build", Running)]);
        project.intercept_later(move |_| reply.clone());
        project.assert_blocked(reason);
    }
}

#[test]
fn a_hold_or_a_cancelled_run_needs_a_person_not_the_doctor() {
    for (state, reason) in [(Held, "waits for approval"), (Cancelled, "was cancelled")] {
        for project in Project::on_each() {
            project.ci.configure(&project.sandbox, "grace = \"200ms\"");
            project.on_bug(move |_| vec![Run::new("build", Passed), Run::new("deploy", state)]);
            project.assert_blocked(reason);
        }
    }
}

#[test]
fn a_configuration_error_reaches_the_doctor() {
    for project in Project::on_each() {
        project.on_bug(|_| vec![Run::invalid("unknown key `stepz`")]);
        // GitHub's API names the file, but not the mistake.
        let told = if project.ci.service == Service::Github {
            ".github/workflows/build.yml"
        } else {
            "`stepz`"
        };
        assert_has(&project.doctor_s_prompt(), told);
    }
}

#[test]
fn passing_faults_are_waited_out() {
    for project in Project::on_each() {
        let throttled = Reply::message(429, "Slow down").with("Retry-After", "1");
        let mut faults = vec![
            Reply::typed(200, "text/html", "<html>"),
            Reply::message(503, "Down"),
            throttled,
        ];
        let times = Arc::new(Mutex::new(Vec::new()));
        let seen = times.clone();
        project.intercept_later(move |asked| {
            let is_poll = ["/check-runs", "/pipelines", "/pipeline"]
                .iter()
                .any(|end| asked.path.ends_with(end));
            is_poll
                .then(|| seen.lock().unwrap().push(Instant::now()))
                .and_then(|()| faults.pop())
        });
        project.run().ok();
        assert_eq!(project.prompts().len(), 1);
        let times = times.lock().unwrap();
        assert!(
            times.len() >= 5 && times[1] - times[0] >= Duration::from_secs(1),
            "{times:?}"
        );
    }
}

#[test]
fn a_connection_that_stalls_is_given_up_and_tried_again() {
    let project = Project::on(Service::Circleci);
    let mut stall = Some(Reply::stall());
    project.intercept_later(move |_| stall.take());
    project.run().ok();
    assert!(
        project
            .ci
            .api
            .exchanges()
            .iter()
            .any(|(_, reply)| reply.status == 0)
    );
}

#[test]
fn a_cancel_ends_the_wait_and_leaves_the_draft() {
    let project = Project::on(Service::Gitlab);
    project.on_bug(|_| vec![Run::new("build", Running)]);
    let child = project.start(&[]);
    wait_until("CI is polled", || {
        project
            .ci
            .pushed()
            .iter()
            .any(|commit| commit.has("bug") && commit.looks > 1)
    });
    assert_eq!(
        project.sandbox.ralph(&["status", "--json"]).json()[0]["state"],
        "waiting"
    );
    project.sandbox.ralph(&["cancel"]).ok();
    project.ci.always(green());
    Ran::finish(child).exits(130);
    assert!(project.ci.pulls()[0].draft);
}

#[test]
fn a_branch_that_is_red_already_is_repaired_first_even_if_its_log_is_gone() {
    let project = Project::on(Service::Github);
    project.sandbox.git(&["switch", "-qc", "work"]);
    project.ci.push(&project.sandbox, "old", "");
    project.ci.on_commit(|commit| {
        if commit.has("repairs") {
            green()
        } else {
            vec![Run::new("build", Failed)]
        }
    });
    project.ci.intercept(|asked| {
        asked
            .path
            .ends_with("/logs")
            .then(|| Reply::message(404, "Not Found"))
    });
    project.run().ok();
    let [doctor, builder] = project.prompts().try_into().unwrap();
    assert_has(&doctor, "src/app.c:7: failure: annotated");
    assert_has(&doctor, "cannot read the log");
    assert_lacks(&builder, "You are the CI Doctor");
}

#[test]
fn a_log_that_is_stored_late_is_waited_for() {
    let project = Project::on(Service::Github);
    project.ci.red_while("bug");
    let mut faults = vec![
        Reply::message(502, "Oops"),
        Reply::message(404, "Not Found"),
    ];
    project.ci.intercept(move |asked| {
        asked
            .path
            .ends_with("/logs")
            .then(|| faults.pop())
            .flatten()
    });
    assert_has(&project.doctor_s_prompt(), CAUSE);
}

#[test]
fn a_red_check_run_or_status_reaches_the_doctor() {
    let project = Project::on(Service::Github);
    let bug = project.sandbox.project.join("bug");
    project.ci.intercept(move |asked| {
        let check = json!({
            "id": 5, "name": "audit", "status": "completed", "conclusion": "failure",
            "output": {"summary": "2 findings"},
        });
        let status =
            json!({"context": "jenkins", "state": "failure", "description": "3 tests failed"});
        let is_asked = bug.exists() && asked.path.contains("/commits/");
        is_asked.then(|| Reply::json(200, json!({"check_runs": [check], "statuses": [status]})))
    });
    let doctor = project.doctor_s_prompt();
    for told in [
        "Job: audit",
        "2 findings",
        "src/app.c:7",
        "Job: jenkins",
        "3 tests failed",
    ] {
        assert_has(&doctor, told);
    }
}

#[test]
fn many_long_logs_come_to_one_digest_without_the_token() {
    for project in Project::on_each() {
        let noise: String = (0..3000)
            .map(|line| format!("compiled unit {line}\n"))
            .collect();
        let log = |index| format!("{noise}error: case {index} failed with {TOKEN}\n{noise}");
        let jobs: Vec<_> = (0..7)
            .map(|index| Job {
                log: log(index),
                ..Job::new(&format!("job{index}"), Failed)
            })
            .collect();
        project.on_bug(move |_| vec![Run::of("build", Failed, jobs.clone())]);
        let doctor = project.doctor_s_prompt();
        assert_eq!(doctor.matches("failed with [redacted]").count(), 4);
        assert_has(&doctor, "job6");
        assert!(doctor.len() < 13_000, "{}", doctor.len());

        let state = project.sandbox.state();
        let grep = [
            "-rlE",
            &format!("{TOKEN}|presigned"),
            state.to_str().unwrap(),
        ];
        Ran::of(project.sandbox.command("grep").args(grep), "").exits(1);
    }
}

#[test]
fn the_same_failure_three_times_ends_the_loop() {
    for project in Project::on_each() {
        project.ci.on_commit(|commit| {
            let log = format!(
                "2026-01-01T00:00:0{}Z {CAUSE} at {}\n",
                commit.id, commit.sha
            );
            if commit.has("feature") {
                vec![Run::failed("build", &log)]
            } else {
                green()
            }
        });
        project
            .run()
            .exits(2)
            .says("the same failure came up 3 times");
        assert_eq!(project.prompts().len(), 3);
        assert!(project.ci.pulls()[0].draft);
    }
}
