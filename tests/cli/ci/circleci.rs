//! What only CircleCI does.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::fake::Service;
use super::{Project, with};

fn items(items: Value) -> Value {
    json!({"items": items, "next_page_token": null})
}

/// A project whose head has one pipeline with these fields.
fn with_pipeline(fields: Value) -> Project {
    let project = Project::on(Service::Circleci);
    let pipeline =
        json!({"id": "p", "number": 1, "state": "created", "vcs": {"revision": project.head()}});
    project
        .ci
        .answer("/pipeline", items(json!([with(pipeline, fields)])));
    project.ci.answer("/job", items(json!([])));
    project
}

fn workflow(name: &str, status: &str) -> Value {
    json!({"id": name, "name": name, "status": status})
}

#[test]
fn no_state_hides_behind_a_passing_workflow() {
    let project = with_pipeline(json!({}));
    for (status, verdict) in [
        ("failing", "red"),
        ("queued", "pending"),
        ("error", "human"),
        ("unauthorized", "human"),
        ("not_run", "human"),
    ] {
        project.ci.answer(
            "/workflow",
            items(json!([workflow("a", "success"), workflow("b", status)])),
        );
        assert_eq!(project.verdict(), verdict, "{status}");
    }
}

#[test]
fn a_setup_workflow_alone_is_no_verdict() {
    for (state, status, verdict) in [
        ("setup", "success", "pending"),
        ("created", "success", "absent"),
        ("setup", "failed", "red"),
        ("setup", "canceled", "human"),
    ] {
        let project = with_pipeline(json!({"state": state}));
        project.ci.answer(
            "/workflow",
            items(json!([with(
                workflow("setup", status),
                json!({"tag": "setup"})
            )])),
        );
        assert_eq!(project.verdict(), verdict, "{state} {status}");
    }
}

#[test]
fn pipelines_of_the_github_app_count_for_each_trigger() {
    let project = with_pipeline(json!({}));
    let git = json!({"checkout_sha": project.head(), "branch": "main"});
    let pipeline = |id, number, trigger| {
        let parameters = json!({"git": git, "circleci": {"trigger_id": trigger}});
        json!({"id": id, "number": number, "state": "created", "trigger_parameters": parameters})
    };
    project.ci.answer(
        "/new/workflow",
        items(json!([workflow("build", "success")])),
    );
    project
        .ci
        .answer("/old/workflow", items(json!([workflow("build", "failed")])));
    for (trigger, verdict) in [("same", "green"), ("other", "red")] {
        project.ci.answer(
            "/pipeline",
            items(json!([
                pipeline("new", 2, "same"),
                pipeline("old", 1, trigger)
            ])),
        );
        assert_eq!(project.verdict(), verdict);
    }
}

#[test]
fn faults_outside_the_code_need_a_person() {
    let project = with_pipeline(
        json!({"state": "errored", "errors": [{"type": "plan", "message": "Out of credits"}]}),
    );
    project
        .status()
        .exits(1)
        .says("needs a person")
        .says("Out of credits");

    let project = with_pipeline(json!({}));
    project
        .ci
        .answer("/workflow", items(json!([workflow("build", "failed")])));
    let jobs = json!([{"name": "test", "status": "infrastructure_fail"}, {"name": "ship", "status": "blocked"}]);
    project.ci.answer("/job", items(jobs));
    assert_eq!(project.verdict(), "human");
}

#[test]
fn red_is_not_final_while_an_automatic_rerun_is_due() {
    let project = with_pipeline(json!({}));
    let (now, long_ago) = (
        Timestamp::now() + jiff::SignedDuration::from_hours(1),
        Timestamp::UNIX_EPOCH,
    );
    for (done, stopped, verdict) in [(1, now, "pending"), (2, now, "red"), (1, long_ago, "red")] {
        let reruns =
            json!({"auto_rerun_number": done, "max_auto_reruns": 2, "stopped_at": stopped});
        project.ci.answer(
            "/workflow",
            items(json!([with(workflow("build", "failed"), reruns)])),
        );
        assert_eq!(project.verdict(), verdict);
    }
}
