//! The JSON in which GitLab describes pipelines, jobs and merge requests, and what its states mean.

use serde::Deserialize;

use crate::forge::ci::needs_human;
use crate::store::model::Verdict;

/// The reasons for a job's failure that a change of code can cure.
const CODE_FAILURE_REASONS: [&str; 8] = [
    "script_failure",
    "job_execution_server_timeout",
    "server_timeout_canceling",
    "job_execution_timeout",
    "server_timeout_running",
    "missing_dependency_failure",
    "downstream_pipeline_creation_failed",
    "unknown_failure",
];
/// The reasons that lie with GitLab or its runners, and may be gone on a second try.
const OUTAGE_REASONS: [&str; 7] = [
    "runner_system_failure",
    "runner_interrupted",
    "api_failure",
    "scheduler_failure",
    "stuck_or_timeout_failure",
    "no_updates_running",
    "unknown_failure",
];
/// The sources that GitLab calls dangling: their pipelines have no say in the status of a branch.
const DANGLING_SOURCES: [&str; 9] = [
    "webide",
    "parent_pipeline",
    "ondemand_dast_scan",
    "ondemand_dast_validation",
    "security_orchestration_policy",
    "container_registry_push",
    "duo_workflow",
    "pipeline_execution_policy_schedule",
    "dependency_management_security_update",
];

#[derive(Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    pub source_branch: Option<String>,
    pub target_branch: Option<String>,
    pub state: Option<String>,
    /// The commit at the tip of its branch.
    pub sha: Option<String>,
    pub has_conflicts: Option<bool>,
    pub detailed_merge_status: Option<String>,
    /// The latest pipeline. Lists leave it out.
    pub head_pipeline: Option<GitlabPipeline>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub web_url: Option<String>,
    pub source_project_id: Option<u64>,
    pub target_project_id: Option<u64>,
}

#[derive(Deserialize)]
pub struct GitlabPipeline {
    pub id: u64,
    pub project_id: Option<u64>,
    pub sha: Option<String>,
    pub r#ref: Option<String>,
    pub status: Option<String>,
    pub source: Option<String>,
    pub web_url: Option<String>,
}

/// A job, or a trigger job that starts another pipeline.
#[derive(Deserialize)]
pub struct GitlabJob {
    pub id: u64,
    pub name: String,
    pub status: Option<String>,
    pub allow_failure: Option<bool>,
    pub failure_reason: Option<String>,
    pub finished_at: Option<String>,
    pub web_url: Option<String>,
    pub downstream_pipeline: Option<GitlabPipeline>,
}

fn verdict(status: Option<&str>) -> Verdict {
    match status {
        Some("success") => Verdict::Green,
        Some("failed") => Verdict::Red,
        Some("manual") => needs_human("waits for approval: a manual job must be started"),
        Some("canceled") => needs_human("was cancelled"),
        Some("skipped") => needs_human("was skipped"),
        _ => Verdict::Pending,
    }
}

impl GitlabPipeline {
    /// The number of the merge request that it ran for.
    pub fn merge_request(&self) -> Option<u64> {
        self.r#ref
            .as_deref()?
            .strip_prefix("refs/merge-requests/")?
            .split('/')
            .next()?
            .parse()
            .ok()
    }

    pub fn is_dangling(&self) -> bool {
        self.source
            .as_deref()
            .is_some_and(|source| DANGLING_SOURCES.contains(&source))
    }

    pub fn is_skipped(&self) -> bool {
        self.status.as_deref() == Some("skipped")
    }

    /// Whether it only holds the statuses that other services have reported.
    pub fn is_external(&self) -> bool {
        self.source.as_deref() == Some("external")
    }

    /// What a newer pipeline must share with this one to stand in for it. Some sources run other jobs than a push does.
    pub fn kind(&self) -> (Option<u64>, Option<String>) {
        let is_apart = |source: &String| {
            ["merge_request_event", "external", "schedule"].contains(&source.as_str())
        };
        (self.merge_request(), self.source.clone().filter(is_apart))
    }

    pub fn verdict(&self) -> Verdict {
        verdict(self.status.as_deref())
    }
}

impl GitlabJob {
    /// Whether the job failed for a reason that lies with GitLab or its runners.
    pub fn is_outage(&self) -> bool {
        self.failure_reason
            .as_deref()
            .is_some_and(|reason| OUTAGE_REASONS.contains(&reason))
    }

    pub fn verdict(&self) -> Verdict {
        let is_optional = self.allow_failure == Some(true);
        match (self.status.as_deref(), self.failure_reason.as_deref()) {
            (Some("skipped"), _) => Verdict::Absent,
            (Some("failed" | "canceled" | "manual"), _) if is_optional => Verdict::Absent,
            (Some("failed"), Some(reason)) if !CODE_FAILURE_REASONS.contains(&reason) => {
                needs_human(&format!("failed for a reason outside the code: {reason}"))
            }
            (status, _) => verdict(status),
        }
    }
}
