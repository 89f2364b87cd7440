//! The JSON in which GitHub describes a commit's checks, and what its states mean.

use serde::Deserialize;
use serde_json::Value;

use crate::forge::ci::needs_human;
use crate::store::model::{Commit, Verdict};

/// How far a run, job, step or check run is, and how it ended.
#[derive(Deserialize)]
pub struct CheckState {
    pub status: Option<String>,
    pub conclusion: Option<String>,
    /// Why GitHub would not start the job. It comes from an annotation.
    #[serde(skip)]
    pub refusal: Option<String>,
}

#[derive(Deserialize)]
pub struct WorkflowRunPage {
    pub workflow_runs: Vec<WorkflowRun>,
}

/// One run of an Actions workflow.
#[derive(Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    pub name: Option<String>,
    pub path: Option<String>,
    pub workflow_id: Option<u64>,
    pub check_suite_id: Option<u64>,
    pub run_attempt: Option<u64>,
    pub event: Option<String>,
    pub head_sha: String,
    pub head_branch: Option<String>,
    pub html_url: Option<String>,
    #[serde(flatten)]
    pub state: CheckState,
}

#[derive(Deserialize)]
pub struct WorkflowJobPage {
    pub jobs: Vec<WorkflowJob>,
}

#[derive(Deserialize)]
pub struct WorkflowJob {
    pub id: u64,
    pub name: String,
    pub html_url: Option<String>,
    pub steps: Option<Vec<WorkflowStep>>,
    pub completed_at: Option<String>,
    #[serde(flatten)]
    pub state: CheckState,
}

#[derive(Deserialize)]
pub struct WorkflowStep {
    pub name: Option<String>,
    #[serde(flatten)]
    pub state: CheckState,
}

#[derive(Deserialize)]
pub struct CheckRunPage {
    pub check_runs: Vec<CheckRun>,
}

/// A result that an app reports through the Checks API. Each Actions job is one too.
#[derive(Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub head_sha: Option<String>,
    pub html_url: Option<String>,
    #[serde(default)]
    pub app: Value,
    #[serde(default)]
    pub check_suite: Value,
    #[serde(default)]
    pub output: Value,
    #[serde(flatten)]
    pub state: CheckState,
}

/// One page of statuses. Its own `state` is left out: it is `pending` for a commit with no statuses at all.
#[derive(Deserialize)]
pub struct CommitStatusPage {
    pub statuses: Vec<CommitStatus>,
}

/// A result that a service reports through the older Statuses API.
#[derive(Deserialize)]
pub struct CommitStatus {
    pub context: String,
    pub state: Option<String>,
    pub description: Option<String>,
    pub target_url: Option<String>,
}

/// A message that a check run attaches to a line of code.
#[derive(Deserialize)]
pub struct Annotation {
    pub path: Option<String>,
    pub start_line: Option<u64>,
    pub annotation_level: Option<String>,
    pub message: Option<String>,
}

impl CheckState {
    pub fn verdict(&self) -> Verdict {
        if let Some(refusal) = &self.refusal {
            return needs_human(&format!("could not run: {refusal}"));
        }
        match (self.status.as_deref(), self.conclusion.as_deref()) {
            (Some("completed"), Some("success")) => Verdict::Green,
            (Some("completed"), Some("skipped" | "neutral")) => Verdict::Absent,
            (Some("completed"), Some("failure" | "timed_out" | "startup_failure")) => Verdict::Red,
            (Some("completed"), Some("cancelled")) => needs_human("was cancelled"),
            (Some("waiting" | "action_required"), _) | (_, Some("action_required")) => {
                needs_human("waits for approval")
            }
            (Some("completed"), Some(other)) => needs_human(&format!("ended as {other}")),
            _ => Verdict::Pending,
        }
    }

    pub fn is_skipped(&self) -> bool {
        self.conclusion.as_deref() == Some("skipped")
    }

    pub fn is_cancelled(&self) -> bool {
        self.conclusion.as_deref() == Some("cancelled")
    }
}

impl WorkflowRun {
    pub fn title(&self) -> &str {
        self.name
            .as_deref()
            .or(self.path.as_deref())
            .unwrap_or("workflow")
    }

    /// The workflow's file, or else its title.
    pub fn file(&self) -> &str {
        let path = self.path.as_deref().and_then(|path| path.split('@').next());
        path.unwrap_or(self.title())
    }

    /// Whether it ran for the commit on its branch. GitHub's own workflows, such as CodeQL, name the request's ref.
    pub fn is_for(&self, commit: &Commit) -> bool {
        let is_ours = |name: &str| {
            name.strip_prefix("refs/heads/").unwrap_or(name) == commit.branch
                || name.starts_with("refs/pull/")
        };
        self.head_sha == *commit.sha && self.head_branch.as_deref().is_none_or(is_ours)
    }

    /// Whether both are runs of one workflow for one event, so that the newer can replace the older.
    pub fn is_like(&self, other: &Self) -> bool {
        self.workflow() == other.workflow() && self.event == other.event
    }

    /// What identifies the workflow that this is a run of.
    pub fn workflow(&self) -> String {
        self.workflow_id
            .map_or_else(|| self.title().to_owned(), |id| id.to_string())
    }

    /// Whether this run was cancelled for the other, as a concurrency group does to the run for a push when the one
    /// for its pull request starts.
    pub fn gave_way_to(&self, other: &Self) -> bool {
        let took_over = other.id > self.id && other.state.verdict() != Verdict::Absent;
        self.state.is_cancelled() && took_over && other.workflow() == self.workflow()
    }
}
