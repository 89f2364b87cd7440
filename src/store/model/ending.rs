//! How a loop ended, and why.

use serde::{Deserialize, Serialize};

use super::{FeedbackKind, Gap, GitLock};
use crate::sys::secrets;

/// How a loop ended, as it is stored and shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
}

/// The kind of an ending, which decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Limit,
    Blocked,
    Cancelled,
    Interrupted,
    Failed,
}

/// Why the rules end a loop. `ui::reasons` turns it into an [`Ending`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Done,
    IterationCap,
    TimeLimit,
    CostLimit,
    /// The latest turn reported no cost.
    CostUnknown,
    /// Several tries were cut short before they reported their cost.
    CostLost,
    TokenLimit,
    /// The latest turn reported no tokens.
    TokensUnknown,
    /// Several tries were cut short before they reported their tokens.
    TokensLost,
    Stalled,
    TurnsFailed,
    NeedsHuman(String),
    /// A check or a git hook changes the files on every run.
    FilesKeepChanging,
    NothingChecked(String),
    /// The tasks that are left were set aside or deleted.
    TasksLeft,
    /// The reviewer gave no verdict, for this reason.
    NoVerdict(String),
    Repeated(FeedbackKind),
    /// A check's program is not installed.
    MissingProgram,
    /// A check fails whichever task is worked on.
    CheckFailsEveryTask,
    PushFailed(String),
    /// A lock of git's has outlasted the wait for it.
    Locked(GitLock),
    /// CI will not answer, for this reason.
    CiRefused(String),
    CiNeedsHuman(String),
    NoPipeline,
    /// Something that should have passed has not.
    CiIncomplete(Gap),
    CiTimedOut,
    /// The pull request was closed without a merge.
    RequestClosed,
    /// The work needs a pull request, and has none.
    NoRequest,
}

impl Outcome {
    pub fn because(self, reason: impl AsRef<str>) -> Ending {
        Ending {
            outcome: self,
            reason: secrets::line(reason.as_ref(), 1000),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Limit => "limit",
            Self::Blocked => "blocked",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
            Self::Failed => "failed",
        }
    }
}

impl Ending {
    /// The ending of a loop whose CLI or `ralph run` is gone.
    pub fn of_exit(driver: &str) -> Self {
        Outcome::Interrupted.because(format!("{driver} exited before the loop ended"))
    }
}
