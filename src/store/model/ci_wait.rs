//! The question that a loop is putting to CI, and the answers so far.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CiReport, Commit, Coverage, JobFailure};

/// What a loop wants to know of CI about one commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CiQuestion {
    pub commit: Commit,
    pub purpose: CiPurpose,
}

/// The reason for asking CI, which decides how long the answer is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiPurpose {
    /// One look between two turns, so that a red commit is repaired early.
    Glance,
    /// A run of `local` CI ahead of a push.
    BeforePush,
    /// The verdict on finished work.
    Verdict,
    /// One look at an older commit, to see whether its failures were flakes.
    Flakes,
}

/// A question to CI that has been asked, and has led to no conclusion yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CiWait {
    pub question: CiQuestion,
    /// The time of the first answer, or of the latest rerun.
    pub since: Timestamp,
    /// The last time at which a pipeline was seen, or else that of the first answer.
    pub absent_since: Timestamp,
    /// The number of answers so far.
    pub looks: u32,
    pub answered: Timestamp,
    pub answer: CiAnswer,
    /// The latest report, to tell whether the next one differs.
    pub last_report: Option<CiReport>,
    /// Whether the last two reports were the same.
    pub is_confirmed: bool,
    /// The time of the latest report that differed from the one before.
    #[serde(default)]
    pub changed: Timestamp,
    /// What should run. It is gathered only for a verdict, and only once nothing is red or running.
    #[serde(default)]
    pub coverage: Box<Coverage>,
    /// Whether the forge has refused to end a draft that CI will not judge.
    #[serde(default)]
    pub is_ready_refused: bool,
}

/// What came of one look at CI.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiAnswer {
    /// A report that stands, with its failures if it is red.
    Report {
        report: CiReport,
        failures: Vec<JobFailure>,
    },
    /// A failure that is no verdict yet. The reruns in `due` have still to be started.
    Rerunning {
        report: CiReport,
        failures: Vec<JobFailure>,
        due: Vec<DueRerun>,
    },
    /// Asking again later may work.
    Unavailable {
        message: String,
        retry_after: Option<Duration>,
    },
    /// A person must act; the message says how.
    Refused(String),
}

/// A failed job that is to run again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DueRerun {
    pub job: String,
    /// The service's id for the failed attempt.
    pub attempt: String,
    /// The service's id for the workflow or pipeline that holds the job.
    pub run: String,
    /// Which of the job's reruns this is, from 1.
    pub number: u32,
    pub most: u32,
}
