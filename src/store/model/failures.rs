//! The failures that a loop has met, until it is known whether each was mended or a flake.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CommitId, Feedback, Fingerprint, Loop, Snapshot, TreeId, family};
use crate::sys::text;

/// A loop's account of its failed checks and jobs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failures {
    pub open: Vec<OpenFailure>,
    /// What failed, and then passed with no change.
    pub flakes: Vec<Failure>,
    /// The latest reruns that CI was asked for, one for each failed job.
    pub reruns: Vec<Rerun>,
    /// What the project's failure memory has yet to be told.
    pub lessons: Vec<Lesson>,
    /// For each check by its name, whether it was red before the loop, once that is settled.
    pub red_since: BTreeMap<String, RedSince>,
    /// Whether a check's program was missing at the start, or else when the checks last ran.
    pub lacks_program: bool,
}

/// How far back the failure of a check goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RedSince {
    /// It fails like this on the files that the loop began with, and has not passed since.
    BeforeLoop(Failure),
    /// It has passed, on those files or on later ones.
    InLoop,
    /// It could not be tried on those files.
    Unknown,
}

impl Loop {
    /// How the check that refuses the files failed before the loop began, if it did.
    pub fn red_already(&self) -> Option<&Failure> {
        let Feedback::Check { name, .. } = self.refusal()? else {
            return None;
        };
        match self.failures.red_since.get(name)? {
            RedSince::BeforeLoop(failure) => Some(failure),
            RedSince::InLoop | RedSince::Unknown => None,
        }
    }
}

/// One way in which a check or a job fails.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub origin: Origin,
    pub job: String,
    /// The signature of its log.
    pub cause: String,
    /// The log's most telling line.
    pub summary: String,
}

/// The place where something failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Check,
    LocalCi,
    Ci,
}

/// What a check or CI has judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Files {
        content: Fingerprint,
        tree: Option<TreeId>,
    },
    Commit(CommitId),
}

/// A failure that has not passed since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenFailure {
    pub failure: Failure,
    pub on: Subject,
    /// The Doctor's commit for it.
    pub repair: Option<CommitId>,
}

/// A rerun of a failed job that CI was asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rerun {
    pub sha: CommitId,
    pub job: String,
    /// The ids of the failed attempt, which a service may go on showing for a while.
    pub stale: Vec<String>,
    /// The time of the round that it is part of.
    pub asked: Timestamp,
}

/// Something for the project's failure memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lesson {
    Failed(Failure),
    Flaked(Failure),
    /// An attempt to fix a failure, which led to `result`.
    Fix {
        of: OpenFailure,
        result: Subject,
        has_worked: bool,
    },
}

impl Subject {
    pub fn files(snapshot: &Snapshot) -> Self {
        Self::Files {
            content: snapshot.content.clone(),
            tree: snapshot.tree().cloned(),
        }
    }

    pub fn is_commit(&self, sha: &CommitId) -> bool {
        matches!(self, Self::Commit(own) if own == sha)
    }

    /// The id by which git knows it. `None` outside git.
    pub fn git_object(&self) -> Option<&str> {
        match self {
            Self::Files { tree, .. } => tree.as_deref(),
            Self::Commit(sha) => Some(sha),
        }
    }
}

impl Origin {
    /// A check or job in words: ``check `test` ``, ``CI job `build / test` ``.
    pub fn naming(self, job: &str) -> String {
        let kind = match self {
            Self::Check => "check",
            Self::LocalCi => "local CI job",
            Self::Ci => "CI job",
        };
        format!("{kind} `{job}`")
    }
}

impl Failure {
    /// Adds a gist to a sentence, marked as a program's words: agents read some of these sentences too.
    pub fn quoting(sentence: String, gist: &str) -> String {
        if gist.is_empty() {
            sentence
        } else {
            format!("{sentence}, and printed `{}`", gist.replace('`', "'"))
        }
    }

    /// Whether both are the same failure. The jobs of one matrix count as one.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same_matrix = self.origin == Origin::Ci && family(&self.job) == family(&other.job);
        self.origin == other.origin
            && self.cause == other.cause
            && (self.job == other.job || is_same_matrix)
    }

    /// The check or job that failed, in words.
    pub fn place(&self) -> String {
        self.origin.naming(&self.job)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::with_detail(self.place(), &self.summary))
    }
}
