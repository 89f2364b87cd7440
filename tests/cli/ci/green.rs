//! Green means that all that should run has run and passed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::fake::State::{Cancelled, Failed, Held, Passed, Skipped};
use super::fake::{CAUSE, Job, Pushed, Reply, Run, Service, TOKEN, reach_remote_as};
use super::{Project, with};
use crate::sandbox::{assert_has, assert_lacks};

const SKIPS_DRAFTS: &str = "on:\n  pull_request:\n    types: [opened, synchronize, ready_for_review]\n\
    jobs:\n  test:\n    if: github.event.pull_request.draft == false\n";

fn passed(name: &str) -> Run {
    Run::new(name, Passed)
}

/// The run of the tests, which fail on the bug.
fn tests(commit: &Pushed) -> Run {
    if commit.has("bug") {
        Run::failed("tests", CAUSE)
    } else {
        passed("tests")
    }
}

impl Project {
    fn with_file(service: Service, path: &str, text: &str) -> Self {
        let project = Self::on(service);
        project.ci.push(&project.sandbox, path, text);
        project
    }

    fn be_impatient(&self) {
        self.ci
            .configure(&self.sandbox, "grace = \"300ms\"\ntimeout = \"5s\"");
    }

    #[track_caller]
    fn assert_repaired(&self) {
        self.run().ok();
        let [_, doctor] = self.prompts().try_into().unwrap();
        assert_has(&doctor, CAUSE);
        assert!(!self.ci.pulls()[0].draft);
    }

    /// The verdict on HEAD when GitHub lists these runs, each laid over a passing one of one workflow.
    fn verdict_of_runs(&self, runs: &[Value]) -> String {
        let run = json!({
            "workflow_id": 1, "event": "pull_request", "head_sha": self.head(), "head_branch": "main",
            "status": "completed", "conclusion": "success",
        });
        let runs: Vec<_> = runs
            .iter()
            .map(|it| with(run.clone(), it.clone()))
            .collect();
        self.ci.answer("/runs", json!({"workflow_runs": runs}));
        self.verdict()
    }

    fn annotate(&self, message: &str) {
        self.ci
            .answer("/annotations", json!([{"message": message}]));
    }
}

#[test]
fn tests_that_skip_drafts_are_judged_once_it_is_ready() {
    // With the workflow's file, and with nothing to go by but the skipped job.
    for file in [".github/workflows/tests.yml", "elsewhere.yml"] {
        let project = Project::with_file(Service::Github, file, SKIPS_DRAFTS);
        let mut looks_since_ready = 0;
        project.ci.on_commit(move |commit| {
            looks_since_ready += u32::from(commit.is_ready);
            match looks_since_ready {
                ..6 => vec![passed("lint"), Run::new("tests", Skipped)],
                _ => vec![passed("lint"), tests(commit)],
            }
        });
        project.assert_repaired();
    }
}

#[test]
fn on_every_service_a_request_is_judged_again_once_it_is_ready() {
    for project in Project::on_each() {
        project.ci.on_commit(|commit| {
            let mut runs = vec![passed("lint")];
            runs.extend(commit.is_ready.then(|| tests(commit)));
            runs
        });
        project.assert_repaired();
    }
}

#[test]
fn where_all_of_ci_skips_drafts_it_is_marked_ready_and_then_judged() {
    let project = Project::on(Service::Github);
    project.ci.on_commit(|commit| match commit.is_ready {
        true => vec![tests(commit)],
        false => vec![Run::new("tests", Skipped)],
    });
    project.assert_repaired();

    // GitLab starts no pipeline by itself when a draft ends.
    let rules = "workflow:\n  rules:\n    - if: $CI_MERGE_REQUEST_DRAFT == 'false'\n";
    let project = Project::with_file(Service::Gitlab, ".gitlab-ci.yml", rules);
    project.ci.configure(&project.sandbox, "grace = \"300ms\"");
    let was_asked = Arc::new(AtomicBool::new(false));
    let is_started = was_asked.clone();
    project.ci.intercept(move |asked| {
        let is_start = asked.method == "POST" && asked.path.ends_with("/1/pipelines");
        was_asked.fetch_or(is_start, Ordering::Relaxed);
        None
    });
    project.ci.on_commit(move |commit| {
        Vec::from_iter(is_started.load(Ordering::Relaxed).then(|| tests(commit)))
    });
    project.assert_repaired();
}

#[test]
fn tests_that_never_run_for_the_ready_request_are_no_green() {
    let project = Project::with_file(Service::Github, ".github/workflows/tests.yml", SKIPS_DRAFTS);
    project.be_impatient();
    project
        .ci
        .always(vec![passed("lint"), Run::new("tests", Skipped)]);
    project.run().exits(2).says("add ready_for_review");
}

#[test]
fn a_draft_that_cannot_be_marked_ready_is_no_green_where_tests_skip_it() {
    let project = Project::with_file(Service::Github, ".github/workflows/tests.yml", SKIPS_DRAFTS);
    project
        .ci
        .always(vec![passed("lint"), Run::new("tests", Skipped)]);
    project.ci.answer(
        "/graphql",
        json!({"errors": [{"message": "Not accessible"}]}),
    );
    project.run().exits(2).says("CI skips drafts");
}

#[test]
fn a_request_that_conflicts_is_never_green() {
    for (service, path, request) in [
        (
            Service::Github,
            "/pulls/1",
            json!({"number": 1, "state": "open", "mergeable": false}),
        ),
        (
            Service::Gitlab,
            "/merge_requests/1",
            json!({"iid": 1, "state": "opened", "has_conflicts": true}),
        ),
    ] {
        let project = Project::on(service);
        project.be_impatient();
        project.ci.always(vec![passed("labeller")]);
        project.ci.answer(path, request);
        project.run().exits(2).says("conflicts with its base");
    }
}

#[test]
fn a_required_check_that_never_reports_is_no_green() {
    // CircleCI's project is on GitHub, whose rules hold for it too.
    for (service, is_rule) in [
        (Service::Github, false),
        (Service::Github, true),
        (Service::Circleci, false),
    ] {
        let project = Project::on(service);
        project.be_impatient();
        project.ci.protect("test");
        if is_rule {
            project.ci.add_rule("jenkins");
        } else {
            project.ci.protect("jenkins");
        }
        project
            .run()
            .exits(2)
            .says("requires jenkins, which did not report");
        assert!(project.ci.pulls()[0].draft);
    }
}

#[test]
fn a_bot_that_answers_first_is_not_the_verdict() {
    for (service, path, text) in [
        (Service::Github, ".github/workflows/tests.yml", "on: push"),
        (
            Service::Circleci,
            ".circleci/config.yml",
            "workflows:\n  tests:\n    jobs: [test]",
        ),
    ] {
        let project = Project::with_file(service, path, text);
        project.ci.on_commit(|commit| match commit.looks {
            ..10 => vec![passed("bot")],
            _ => vec![passed("bot"), tests(commit)],
        });
        project.assert_repaired();
    }

    let project = Project::with_file(Service::Gitlab, ".gitlab-ci.yml", "test:\n  script: make");
    project.ci.on_commit(|commit| vec![tests(commit)]);
    project.ci.answer("/9/jobs", json!([]));
    let mut looks = 0;
    project.ci.intercept(move |asked| {
        let bot = json!([{"id": 9, "sha": asked.param("sha")?, "source": "external", "status": "success"}]);
        looks += 1;
        (looks < 10).then(|| Reply::json(200, bot))
    });
    project.assert_repaired();
}

#[test]
fn a_workflow_that_never_starts_is_no_green_unless_it_is_disabled() {
    let path = ".github/workflows/tests.yml";
    let project = Project::with_file(Service::Github, path, "on: pull_request");
    project.be_impatient();
    project.run().exits(2).says("tests.yml should have started");
    project.ci.answer(
        "/workflows",
        json!({"workflows": [{"path": path, "state": "disabled_manually"}]}),
    );
    project.sandbox.ralph(&["resume"]).ok();
}

#[test]
fn a_failure_that_a_later_push_does_not_run_again_still_counts() {
    const AGENT: &str = r#"
        cat > ../prompt
        if grep -q '^You are the CI Doctor' ../prompt; then cp ../prompt ../doctor; rm bug
        elif [ -f bug ]; then touch docs; else touch bug; fi
        echo '<promise>DONE</promise>'"#;
    for service in Service::ALL {
        let project = Project::with_file(service, "tasks.md", "- [ ] Sums\n- [ ] Docs\n");
        project.sandbox.write("../agent", AGENT);
        let docs = project.sandbox.project.join("docs");
        project.ci.on_commit(
            move |commit| match (commit.has("bug"), commit.has("docs")) {
                (true, true) => vec![Run::of("lint", Passed, vec![Job::new("style", Passed)])],
                // The first task's run is still going while the second is done.
                (true, false) if !docs.exists() => Vec::new(),
                _ => {
                    let lint = Run::of("lint", Passed, vec![Job::new("style", Passed)]);
                    vec![lint, tests(commit)]
                }
            },
        );
        project
            .sandbox
            .ralph(&["run", "--tasks=tasks.md", "--agent-cmd=sh ../agent"])
            .ok();
        let doctor = project.sandbox.read("../doctor");
        assert_has(&doctor, "failed on the earlier commit");
        assert_has(&doctor, CAUSE);
    }
}

#[test]
fn a_red_job_that_the_repair_only_removes_is_no_green() {
    for project in Project::on_each() {
        project.ci.configure(&project.sandbox, "grace = \"100ms\"");
        project.ci.on_commit(|commit| {
            let lint = Job::new("lint", Passed);
            match commit.has("bug") {
                true => vec![Run::of(
                    "build",
                    Failed,
                    vec![lint, Job::new("unit", Failed)],
                )],
                false => vec![Run::of("build", Passed, vec![lint])],
            }
        });
        project
            .run()
            .exits(2)
            .says("the same failure came up 3 times")
            .says("unit");
    }
}

#[test]
fn what_was_skipped_replaces_no_failure() {
    let project = Project::on(Service::Github);
    let job = |name, state| Job::new(name, state);
    let failed = Run::of(
        "build",
        Failed,
        vec![job("title", Passed), job("unit", Failed)],
    );
    for newer in [
        Run::new("build", Skipped),
        Run::of(
            "build",
            Passed,
            vec![job("title", Passed), job("unit", Skipped)],
        ),
    ] {
        project
            .ci
            .always(vec![passed("lint"), failed.clone(), newer]);
        assert_eq!(project.verdict(), "red");
    }
    for project in [Service::Gitlab, Service::Circleci].map(Project::on) {
        project
            .ci
            .always(vec![failed.clone(), Run::new("build", Skipped)]);
        assert_eq!(project.verdict(), "red");
    }
}

#[test]
fn a_run_for_the_request_s_own_ref_counts() {
    let project = Project::on(Service::Github);
    project.ci.answer("/jobs", json!({"jobs": []}));
    for (branch, verdict) in [
        ("refs/pull/1/head", "red"),
        ("refs/pull/1/merge", "red"),
        ("other", "green"),
    ] {
        let codeql = json!({"id": 2, "workflow_id": 2, "event": "dynamic", "head_branch": branch, "conclusion": "failure"});
        assert_eq!(
            project.verdict_of_runs(&[json!({"id": 1}), codeql]),
            verdict
        );
    }
}

#[test]
fn a_job_that_runs_out_of_time_goes_to_the_doctor() {
    let project = Project::on(Service::Github);
    project.annotate("The job has exceeded the maximum execution time of 10m0s");
    project.ci.on_commit(|commit| {
        let hung = Job {
            log: CAUSE.into(),
            ..Job::new("test", Cancelled)
        };
        match commit.has("bug") {
            true => vec![Run::of("build", Cancelled, vec![hung])],
            false => vec![passed("build")],
        }
    });
    project.assert_repaired();
}

#[test]
fn a_cancelled_run_that_is_rerun_soon_after_counts() {
    for project in Project::on_each() {
        let mut first_look = None;
        project.ci.on_commit(move |commit| {
            let is_rerun = !commit.has("feature")
                || first_look.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1);
            vec![Run::new("build", if is_rerun { Passed } else { Cancelled })]
        });
        project.run().ok();
    }
}

#[test]
fn a_bill_or_an_account_needs_a_person() {
    let project = Project::on(Service::Github);
    project.ci.always(vec![Run::of(
        "build",
        Failed,
        vec![Job::new("a", Failed), Job::new("b", Failed)],
    )]);
    project
        .annotate("The job was not started because your account is locked due to a billing issue.");
    project
        .status()
        .exits(1)
        .says("needs a person")
        .says("billing");

    let project = Project::on(Service::Gitlab);
    project
        .ci
        .always(vec![Run::of("build", Failed, Vec::new())]);
    project
        .status()
        .exits(1)
        .says("needs a person")
        .says("verified");
}

#[test]
fn a_fine_grained_token_works_with_what_it_can_read() {
    let project = Project::on(Service::Github);
    project.ci.red_while("bug");
    project.ci.protect("test");
    project.ci.intercept(|asked| {
        let refusal = Reply::message(403, "Resource not accessible by personal access token");
        asked.path.contains("/check-runs").then_some(refusal)
    });
    project.run().ok().says("cannot read check runs");
    assert_eq!(project.prompts().len(), 2);
    project.status().ok().says("cannot read check runs");
}

#[test]
fn gitlab_s_dangling_pipelines_never_count() {
    let project = Project::on(Service::Gitlab);
    project.ci.answer(
        "/jobs",
        json!([{"id": 1, "name": "test", "status": "failed"}]),
    );
    for (source, push, dangling, verdict) in [
        ("security_orchestration_policy", "failed", "success", "red"),
        ("webide", "success", "failed", "green"),
    ] {
        let pipeline = |id, source, status| json!({"id": id, "sha": project.head(), "ref": "main", "source": source, "status": status});
        project.ci.answer(
            "/pipelines",
            json!([pipeline(2, source, dangling), pipeline(1, "push", push)]),
        );
        assert_eq!(project.verdict(), verdict);
    }
}

#[test]
fn optional_manual_jobs_are_green_and_a_hold_hides_no_failure() {
    let project = Project::on(Service::Gitlab);
    let optional = Job {
        may_fail: true,
        ..Job::new("deploy", Held)
    };
    project
        .ci
        .always(vec![Run::of("build", Skipped, vec![optional])]);
    assert_eq!(project.verdict(), "green");

    for project in Project::on_each() {
        for state in [Held, Cancelled] {
            let jobs = vec![Job::new("unit", Failed), Job::new("deploy", state)];
            project.ci.always(vec![Run::of("build", state, jobs)]);
            assert_eq!(project.verdict(), "red");
        }
    }
}

#[test]
fn glab_s_expired_token_is_renewed() {
    let mut project = Project::on(Service::Gitlab);
    project.sandbox.set_env("GITLAB_TOKEN", "");
    project.sandbox.write("../home/token", "expired-Xy12");
    project.sandbox.script(
        "../bin/glab",
        &format!(
            "case $1 in api) echo {TOKEN} > \"$HOME/token\";; config) cat \"$HOME/token\";; esac"
        ),
    );
    project.status().ok();
}

#[test]
fn circleci_s_pipelines_with_no_trigger_all_count() {
    let project = Project::on(Service::Circleci);
    let pipeline = |id, number| json!({"id": id, "number": number, "state": "created", "vcs": {"revision": project.head()}});
    let workflow = |status| json!({"items": [{"id": status, "name": "build", "status": status}]});
    project.ci.answer(
        "/pipeline",
        json!({"items": [pipeline("new", 2), pipeline("old", 1)]}),
    );
    project.ci.answer("/job", json!({"items": []}));
    project.ci.answer("/new/workflow", workflow("success"));
    for (older, verdict) in [("failed", "red"), ("canceled", "green")] {
        project.ci.answer("/old/workflow", workflow(older));
        assert_eq!(project.verdict(), verdict);
    }
}

#[test]
fn a_token_in_circleci_s_keyring_has_its_fix_named() {
    let mut project = Project::on(Service::Circleci);
    project.sandbox.set_env("CIRCLE_TOKEN", "");
    let saved = format!("host: {}\n", project.ci.api.url);
    project
        .sandbox
        .write("../home/.config/circleci/config.yml", saved);
    project
        .status()
        .exits(2)
        .says("set CIRCLE_TOKEN")
        .says("keyring");
}

#[test]
fn ci_is_asked_about_where_the_push_went() {
    for service in [Service::Github, Service::Gitlab] {
        let project = Project::on(service);
        let settings = project
            .sandbox
            .read("ralph.toml")
            .replace("project = \"acme/app\"", "");
        project.ci.push(&project.sandbox, "ralph.toml", &settings);
        reach_remote_as(&project.sandbox, "127.0.0.1");
        project
            .sandbox
            .git(&["clone", "-q", "--bare", ".", "../parent/app.git"]);
        project.sandbox.git(&[
            "remote",
            "set-url",
            "origin",
            "git@127.0.0.1:parent/app.git",
        ]);
        project.sandbox.git(&[
            "remote",
            "set-url",
            "--push",
            "origin",
            "git@127.0.0.1:acme/app.git",
        ]);
        project.ci.red_while("bug");
        project.assert_repaired();
        assert_lacks(&project.ci.api.heard(), "parent/app");
    }
}
