//! What CI says about a commit, in the same words for every provider.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    /// In full.
    pub sha: String,
    pub branch: String,
}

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub jobs: Vec<Job>,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    /// `Absent` for a job that was skipped, or whose failure is allowed.
    #[serde(flatten)]
    pub verdict: Verdict,
    pub url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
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

/// One failed try at a job.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub job: String,
    /// Another after a rerun. Empty where the service has none.
    pub id: String,
    /// Whether the service says that the fault is its own.
    pub is_outage: bool,
    /// `None` if it cannot be rerun.
    pub run: Option<Run>,
}

/// A workflow or pipeline, whose failed jobs can be rerun once it is over.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub is_over: bool,
    /// The request that reruns it.
    pub(super) path: String,
    pub(super) body: serde_json::Value,
}
