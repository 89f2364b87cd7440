//! What CI says about a commit, in the same words for every provider.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CommitId;

/// The CI service that a loop asks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProviderName {
    #[default]
    Auto,
    Local,
    #[serde(untagged)]
    Hosted(String),
}

/// The name as settings and flags spell it.
impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Local => "local",
            Self::Hosted(name) => name,
        })
    }
}

/// A commit on a branch, which is what CI builds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub sha: CommitId,
    pub branch: String,
}

/// What CI makes of a job, or of a whole commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "verdict", content = "reason")]
pub enum Verdict {
    Green,
    Red,
    Pending,
    /// Nothing has run: no pipeline yet, or only skipped work.
    Absent,
    /// Editing code will not help, for this reason.
    Human(String),
}

impl Verdict {
    /// The verdict on a whole. Green needs one real success, and nothing else but skipped parts.
    /// Red comes first, since its repair can start at once; a person is called only when nothing is left to wait for.
    pub fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        let weight = |verdict: &Self| match verdict {
            Self::Red => 0,
            Self::Pending => 1,
            Self::Human(_) => 2,
            Self::Green => 3,
            Self::Absent => 4,
        };
        parts.into_iter().min_by_key(weight).unwrap_or(Self::Absent)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Green => "green",
            Self::Red => "red",
            Self::Pending => "pending",
            Self::Absent => "absent",
            Self::Human(_) => "needs a person",
        })
    }
}

/// CI's verdict on a commit, with its jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CiReport {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub jobs: Vec<CiJob>,
    pub url: Option<String>,
}

/// One job of a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CiJob {
    pub name: String,
    /// `Absent` for a job that was skipped, or whose failure is allowed.
    #[serde(flatten)]
    pub verdict: Verdict,
    pub url: Option<String>,
}

/// Why a job failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobFailure {
    pub job: String,
    /// The other jobs that failed for the same cause, or those of its matrix whose logs were not read.
    #[serde(default)]
    pub others: Vec<String>,
    /// Whether the log blames the service itself.
    #[serde(default)]
    pub is_outage: bool,
    pub step: Option<String>,
    /// The names of failed tests, where the service knows them.
    pub tests: Vec<String>,
    pub url: Option<String>,
    /// A digest, with secrets redacted.
    pub log: String,
}

/// An open pull request or merge request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub draft: bool,
    /// Whether ralph opened it, in this loop or an earlier one. A person's draft is theirs to mark ready.
    pub ours: bool,
}

/// A job's name without what a matrix adds to it: `test (linux, 3.12)`, `test: [linux]`, `test 2/4`, `test-3.12`.
pub fn family(job: &str) -> &str {
    let own = job.rfind(" / ").map_or(0, |at| at + 3);
    let starts_values = |&at: &usize| match &job.as_bytes()[at..] {
        [b' ', b'(', ..] | [b':', b' ', b'[', ..] => true,
        [b' ' | b'-', b'0'..=b'9', ..] => at > own,
        _ => false,
    };
    &job[..(1..job.len()).find(starts_values).unwrap_or(job.len())]
}
