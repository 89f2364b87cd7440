//! The failures that a loop has met, until it is known whether each was mended or a flake.

use serde::{Deserialize, Serialize};

use super::{JobFailure, family};
use crate::proof::digest;
use crate::sys::{secrets, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failures {
    pub open: Vec<OpenFailure>,
    /// What failed, and then passed with no change.
    pub flakes: Vec<Failure>,
    /// The latest reruns that CI was asked for, one for each failed job.
    pub reruns: Vec<Rerun>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Check,
    LocalCi,
    Ci,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenFailure {
    pub fault: Failure,
    /// What it failed on: the content of the files for a check, and the commit for CI.
    pub on: String,
    /// The git tree or commit of that. Empty outside git.
    pub object: String,
    /// The Doctor's commit for it.
    pub repair: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rerun {
    pub sha: String,
    pub job: String,
    /// The failed attempt, which a service may go on showing for a while.
    pub stale: Vec<String>,
    /// The same for all the jobs of one round.
    pub asked: jiff::Timestamp,
}

impl Failure {
    pub fn new(origin: Origin, job: &str, log: &str) -> Self {
        Self {
            origin,
            job: secrets::line(job, 100),
            cause: digest::signature(log),
            summary: Self::gist(log),
        }
    }

    pub fn gist(log: &str) -> String {
        secrets::line(digest::gist(log), 160)
    }

    /// Adds a gist to a sentence, marked as a program's words: agents read some of these sentences too.
    pub fn quoting(sentence: String, gist: &str) -> String {
        if gist.is_empty() {
            sentence
        } else {
            format!("{sentence}, and printed `{}`", gist.replace('`', "'"))
        }
    }

    pub fn of_job(origin: Origin, failure: &JobFailure) -> Self {
        Self::new(origin, &failure.job, &failure.log)
    }

    /// The jobs of one matrix count as one.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same_job = self.job == other.job
            || (self.origin == Origin::Ci && family(&self.job) == family(&other.job));
        self.origin == other.origin && self.cause == other.cause && is_same_job
    }

    /// ``check `test` ``, ``CI job `build / test` ``.
    pub fn place(&self) -> String {
        let kind = match self.origin {
            Origin::Check => "check",
            Origin::LocalCi => "local CI job",
            Origin::Ci => "CI job",
        };
        format!("{kind} `{}`", self.job)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::with_detail(self.place(), &self.summary))
    }
}
