//! The JSON in which CircleCI describes pipelines, workflows and jobs, and what its states mean.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::forge::ci::needs_human;
use crate::store::model::{Commit, Verdict};

/// How long after a failure CircleCI may take to start its own rerun.
const RERUN_SECONDS: i64 = 60;
/// The statuses that mean a fault in CircleCI itself.
pub const OUTAGE_STATUSES: [&str; 3] = ["error", "infrastructure_fail", "terminated-unknown"];

#[derive(Deserialize)]
pub struct CircleciPipeline {
    pub id: String,
    pub number: Option<u64>,
    pub state: Option<String>,
    pub errors: Option<Vec<PipelineError>>,
    #[serde(default)]
    pub vcs: Value,
    /// What started the pipeline. Those of the GitHub App name their commit here, and not in `vcs`.
    #[serde(default)]
    pub trigger_parameters: Value,
}

#[derive(Deserialize)]
pub struct PipelineError {
    pub r#type: Option<String>,
    pub message: Option<String>,
}

#[derive(Deserialize)]
pub struct CircleciWorkflow {
    pub id: String,
    pub name: String,
    pub status: Option<String>,
    pub tag: Option<String>,
    pub created_at: Option<Timestamp>,
    pub stopped_at: Option<Timestamp>,
    pub auto_rerun_number: Option<u32>,
    pub max_auto_reruns: Option<u32>,
}

#[derive(Deserialize)]
pub struct CircleciJob {
    pub name: String,
    pub status: Option<String>,
    pub job_number: Option<u64>,
    pub stopped_at: Option<String>,
}

/// A job as API v1.1 describes it, which alone has its steps.
#[derive(Deserialize)]
pub struct JobDetails {
    pub steps: Option<Vec<CircleciStep>>,
}

#[derive(Deserialize)]
pub struct CircleciStep {
    pub name: Option<String>,
    pub actions: Option<Vec<StepAction>>,
}

/// A step on one of a job's parallel machines.
#[derive(Deserialize)]
pub struct StepAction {
    pub status: Option<String>,
    pub failed: Option<bool>,
    pub timedout: Option<bool>,
    pub background: Option<bool>,
    pub output_url: Option<String>,
}

#[derive(Deserialize)]
pub struct CircleciTest {
    pub name: Option<String>,
    pub classname: Option<String>,
    pub result: Option<String>,
}

impl CircleciPipeline {
    pub fn is_for(&self, commit: &Commit) -> bool {
        let git = &self.trigger_parameters["git"];
        let sha = self.vcs["revision"]
            .as_str()
            .or(git["checkout_sha"].as_str());
        let branch = self.vcs["branch"].as_str().or(git["branch"].as_str());
        sha == Some(&commit.sha) && branch.is_none_or(|branch| branch == commit.branch)
    }

    /// The id of the pipeline's trigger. A project can have several, each with a configuration of its own.
    /// A pipeline that names none could be of any, so it stands in for no other.
    pub fn trigger(&self) -> String {
        let trigger = self.trigger_parameters["circleci"]["trigger_id"].as_str();
        trigger
            .filter(|id| !id.is_empty())
            .unwrap_or(&self.id)
            .into()
    }
}

impl StepAction {
    pub fn has_failed(&self) -> bool {
        let status = self.status.as_deref().unwrap_or_default();
        self.failed == Some(true)
            || self.timedout == Some(true)
            || status_verdict(status) == Verdict::Red
    }
}

impl CircleciWorkflow {
    pub fn has_status(&self, status: &str) -> bool {
        self.status.as_deref() == Some(status)
    }

    pub fn verdict(&self) -> Verdict {
        let has_reruns_left =
            self.auto_rerun_number.unwrap_or(0) < self.max_auto_reruns.unwrap_or(0);
        let is_recent = self
            .stopped_at
            .is_none_or(|end| Timestamp::now().as_second() - end.as_second() < RERUN_SECONDS);
        match self.status.as_deref().unwrap_or_default() {
            // It only prepares the workflows that count.
            "success" if self.tag.as_deref() == Some("setup") => Verdict::Absent,
            "failed" | "failing" if has_reruns_left && is_recent => Verdict::Pending,
            "not_run" => needs_human("was not run"),
            status => status_verdict(status),
        }
    }
}

/// The verdict for the status of a workflow, job or step.
pub fn status_verdict(status: &str) -> Verdict {
    match status {
        "success" => Verdict::Green,
        "failed" | "failing" | "timedout" => Verdict::Red,
        "retried" | "not_run" => Verdict::Absent,
        "on_hold" => needs_human("waits for approval"),
        "canceled" => needs_human("was cancelled"),
        "unauthorized" => needs_human("was not authorized to run"),
        _ if OUTAGE_STATUSES.contains(&status) => {
            needs_human("hit a fault in CircleCI itself; rerun it")
        }
        _ => Verdict::Pending,
    }
}
