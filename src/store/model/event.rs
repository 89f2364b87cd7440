//! The lines of a loop's event log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Awaited, CiReport, CommitId, Doubt, Driver, Ending, Failure, ProofStep, Role, TestChange, Usage,
};
use crate::sys::span::Span;

/// One line of the event log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a loop. The names and fields are part of the JSON that ralph prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Started {
        #[serde(rename = "seat")]
        driver: Driver,
        task: String,
    },
    Resumed {
        #[serde(rename = "seat")]
        driver: Driver,
    },
    TurnStarted {
        iteration: u32,
        cap: Option<u32>,
        role: Role,
        task: Option<String>,
    },
    TurnEnded {
        iteration: u32,
        claimed: bool,
        doubt: Option<Doubt>,
    },
    TurnFailed {
        iteration: u32,
        message: String,
    },
    Spent {
        iteration: u32,
        usage: Usage,
    },
    Checked {
        name: String,
        took: Span,
        problem: Option<String>,
        /// The most telling line of a failure.
        #[serde(default)]
        gist: String,
    },
    /// None of a check's files called for it.
    Skipped {
        name: String,
    },
    /// A failure is tried again on the same files.
    Rerun {
        of: String,
        number: u32,
        most: u32,
    },
    /// What had failed has passed on the same files.
    Flaked(Failure),
    /// The files were refused, for another reason than a check.
    Refused {
        reason: String,
    },
    /// A step that judges a claim has agreed.
    StepPassed {
        step: ProofStep,
    },
    /// The work fails the tests as they were, and the builder has said why.
    TestsChanged(TestChange),
    TaskDone {
        title: String,
    },
    TaskSetAside {
        title: String,
        reason: String,
    },
    Committed {
        sha: CommitId,
        subject: String,
    },
    Pushed {
        sha: CommitId,
        branch: String,
    },
    Ci {
        sha: CommitId,
        report: CiReport,
    },
    PullRequest {
        url: String,
        draft: bool,
    },
    /// Other people's commits, up to this one of this branch, are in the work tree.
    MergedIn {
        sha: CommitId,
        branch: String,
    },
    Commented {
        author: String,
        text: String,
    },
    /// Ralph has posted the answer to this person's comment.
    Answered {
        author: String,
    },
    /// The forge will merge this commit by itself.
    AutoMerge {
        sha: CommitId,
    },
    /// A variant has passed, before its rivals or after one.
    Placed {
        has_won: bool,
    },
    /// What was left in a worktree is on its branch.
    Kept {
        sha: CommitId,
        branch: String,
    },
    Warning {
        message: String,
    },
    Approved,
    Waiting(Awaited),
    Steered {
        note: String,
    },
    Ended(Ending),
}
