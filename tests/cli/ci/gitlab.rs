//! What only GitLab does.

use serde_json::{Value, json};

use super::fake::{Reply, Service};
use super::{Project, with};

fn project() -> Project {
    let project = Project::on(Service::Gitlab);
    project.ci.answer("/jobs", json!([]));
    project.ci.answer("/trigger_jobs", json!([]));
    project
}

fn pipeline(project: &Project, id: u64, r#ref: &str, status: &str) -> Value {
    json!({"id": id, "sha": project.head(), "ref": r#ref, "status": status})
}

fn job(name: &str, status: &str) -> Value {
    json!({"id": 1, "name": name, "status": status})
}

#[test]
fn the_pipeline_of_this_branch_s_merge_request_counts() {
    let project = project();
    let pipelines = [
        pipeline(&project, 2, "main", "success"),
        pipeline(&project, 1, "refs/merge-requests/9/head", "failed"),
    ];
    project.ci.answer("/pipelines", json!(pipelines));
    project.ci.answer("/pipelines/1", pipelines[1].clone());
    for (branch, verdict) in [("main", "red"), ("other", "green")] {
        project.ci.answer(
            "/merge_requests/9",
            json!({"iid": 9, "source_branch": branch}),
        );
        assert_eq!(project.verdict(), verdict);
    }
}

#[test]
fn a_trial_merge_counts_only_if_it_is_of_this_commit() {
    let project = project();
    let head = with(
        pipeline(&project, 1, "refs/merge-requests/9/merge", "success"),
        json!({"sha": "abc"}),
    );
    project.ci.answer("/pipelines", json!([]));
    project.ci.answer("/merge_requests", json!([{"iid": 9}]));
    project.ci.answer(
        "/merge_requests/9",
        json!({"iid": 9, "head_pipeline": head}),
    );
    for (parent, verdict) in [(project.head(), "green"), ("older".into(), "absent")] {
        project.ci.answer(
            "/repository/commits/abc",
            json!({"parent_ids": ["base", parent]}),
        );
        assert_eq!(project.verdict(), verdict);
    }
}

#[test]
fn a_pipeline_in_a_closed_project_counts_by_its_status() {
    let project = project();
    project.ci.answer(
        "/pipelines",
        json!([pipeline(&project, 1, "main", "success")]),
    );
    project.ci.intercept(|asked| {
        asked
            .path
            .contains("/projects/8/")
            .then(|| Reply::message(404, "404 Not Found"))
    });
    let downstream = json!({"downstream_pipeline": {"id": 2, "project_id": 8, "status": "failed"}});
    for (is_optional, verdict) in [(false, "red"), (true, "green")] {
        let trigger = with(
            with(job("deploy", "success"), downstream.clone()),
            json!({"allow_failure": is_optional}),
        );
        project.ci.answer("/1/trigger_jobs", json!([trigger]));
        assert_eq!(project.verdict(), verdict);
    }
}

#[test]
fn triggers_that_go_round_in_a_circle_end() {
    let project = project();
    let endless = pipeline(&project, 1, "main", "running");
    project.ci.answer("/pipelines", json!([endless]));
    project.ci.answer(
        "/trigger_jobs",
        json!([with(
            job("again", "running"),
            json!({"downstream_pipeline": endless})
        )]),
    );
    assert_eq!(project.verdict(), "pending");
}

#[test]
fn faults_outside_the_code_need_a_person() {
    let project = project();
    project.ci.answer(
        "/pipelines",
        json!([pipeline(&project, 1, "main", "failed")]),
    );
    let failed = |reason| with(job("test", "failed"), json!({"failure_reason": reason}));
    project.ci.answer(
        "/jobs",
        json!([
            failed("ci_quota_exceeded"),
            job("ship", "skipped"),
            job("later", "created")
        ]),
    );
    project
        .status()
        .exits(1)
        .says("needs a person")
        .says("ci_quota_exceeded");

    project.ci.answer(
        "/jobs",
        json!([failed("ci_quota_exceeded"), failed("script_failure")]),
    );
    assert_eq!(project.verdict(), "red");

    project.ci.answer(
        "/pipelines",
        json!([pipeline(&project, 1, "main", "skipped")]),
    );
    assert_eq!(project.verdict(), "human");
}
