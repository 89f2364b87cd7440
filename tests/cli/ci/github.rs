//! What only GitHub does.

use serde_json::{Value, json};

use super::fake::State::{Cancelled, Failed, Held, Passed};
use super::fake::{Job, Reply, Run, Service};
use super::{Project, with};

fn check(conclusion: &str) -> Value {
    json!({"id": 5, "name": "audit", "status": "completed", "conclusion": conclusion, "app": {"slug": "auditor"}})
}

fn status(state: &str) -> Value {
    json!({"statuses": [{"context": "jenkins", "state": state}]})
}

#[test]
fn check_runs_and_statuses_count_with_or_without_actions() {
    let project = Project::on(Service::Github);
    for (run, conclusion, state, verdict) in [
        (Some(Passed), "failure", "success", "red"),
        (Some(Passed), "success", "error", "red"),
        (Some(Failed), "success", "success", "red"),
        (None, "success", "success", "green"),
        (None, "neutral", "success", "green"),
        (None, "success", "pending", "pending"),
        (None, "timed_out", "success", "red"),
        (None, "stale", "success", "human"),
        (None, "action_required", "success", "human"),
    ] {
        project.ci.always(
            run.map(|state| Run::new("build", state))
                .into_iter()
                .collect(),
        );
        project
            .ci
            .answer("/check-runs", json!({"check_runs": [check(conclusion)]}));
        project.ci.answer("/status", status(state));
        assert_eq!(project.verdict(), verdict, "{run:?} {conclusion} {state}");
    }
}

#[test]
fn skipped_work_alone_is_not_green() {
    let project = Project::on(Service::Github);
    project.ci.always(Vec::new());
    project
        .ci
        .answer("/check-runs", json!({"check_runs": [check("skipped")]}));
    assert_eq!(project.verdict(), "absent");
}

#[test]
fn a_report_that_a_passing_run_adds_counts() {
    let project = Project::on(Service::Github);
    assert_eq!(project.verdict(), "green");
    let suite = project.ci.pushed()[0].runs[0].id;
    let report = with(
        check("failure"),
        json!({"app": {"slug": "github-actions"}, "check_suite": {"id": suite}}),
    );
    project
        .ci
        .answer("/check-runs", json!({"check_runs": [report]}));
    assert_eq!(project.jobs(), ["build / test: green", "audit: red"]);
}

#[test]
fn runs_for_the_push_and_the_pull_request_both_count() {
    let project = Project::on(Service::Github);
    project.ci.answer("/check-runs", json!({"check_runs": []}));
    project.ci.answer("/jobs", json!({"jobs": []}));
    let sha = project.head();
    let run = |id, event, conclusion| {
        let state = json!({"status": "completed", "conclusion": conclusion});
        with(
            state,
            json!({"id": id, "workflow_id": 1, "event": event, "head_sha": sha, "head_branch": "main"}),
        )
    };
    for (push, pull, verdict) in [
        ("failure", "success", "red"),
        ("success", "failure", "red"),
        ("cancelled", "success", "green"),
        ("cancelled", "skipped", "human"),
        ("success", "cancelled", "human"),
    ] {
        project.ci.answer(
            "/runs",
            json!({"workflow_runs": [run(2, "pull_request", pull), run(1, "push", push)]}),
        );
        assert_eq!(project.verdict(), verdict, "{push} {pull}");
    }
    let of_other_commit = with(
        run(1, "push", "success"),
        json!({"head_sha": "0".repeat(40)}),
    );
    project
        .ci
        .answer("/runs", json!({"workflow_runs": [of_other_commit]}));
    assert_eq!(project.verdict(), "absent");
}

#[test]
fn a_job_that_its_failed_sibling_cancelled_is_set_aside() {
    let project = Project::on(Service::Github);
    project.ci.always(vec![Run::of(
        "build",
        Failed,
        vec![Job::new("linux", Failed), Job::new("mac", Cancelled)],
    )]);
    assert_eq!(
        project.jobs(),
        ["build / linux: red", "build / mac: absent"]
    );
}

#[test]
fn a_wait_timer_needs_no_person() {
    let project = Project::on(Service::Github);
    project.ci.always(vec![Run::new("deploy", Held)]);
    project.ci.answer(
        "/pending_deployments",
        json!([{"wait_timer": 5, "reviewers": []}]),
    );
    assert_eq!(project.verdict(), "pending");
}

#[test]
fn a_source_that_the_token_cannot_read_is_never_green() {
    for source in ["/check-runs", "/status", "/runs", "/jobs"] {
        let project = Project::on(Service::Github);
        project.ci.intercept(move |asked| {
            asked
                .path
                .ends_with(source)
                .then(|| Reply::message(403, "Not accessible"))
        });
        project.status().exits(2).says("403").says("GITHUB_TOKEN");
    }
}
