//! What a loop is doing. `ui` has the words for these.

use serde::{Deserialize, Serialize};

use super::{Ending, ProofStep};
use crate::sys::span::Span;

/// What a loop is doing, as `ralph status` shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It is an agent's turn.
    Turn,
    Working(Activity),
    Waiting(Awaited),
    Ended(Ending),
}

impl Phase {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Turn | Self::Working(_) => "running",
            Self::Waiting(_) => "waiting",
            Self::Ended(ending) => ending.outcome.name(),
        }
    }
}

/// Ralph's own work between two turns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Starting,
    Resuming,
    MakingWorktree,
    RunningSetup,
    Judging,
    /// Running the checks with these names.
    Checking(Vec<String>),
    /// Running a step that judges a claim.
    Proving(ProofStep),
    Ticking,
    Committing,
    RunningLocalCi,
    Pushing {
        branch: String,
    },
    ReadingCi,
    Rerunning,
    Competing,
    UpdatingPullRequest,
    ReadingRemote,
    Merging {
        branch: String,
    },
    Answering,
    /// A lead waits for its members.
    Overseeing,
    /// A lead merges its members' work, away from its branch.
    MergingTasks,
    Landing,
}

/// What a loop is waiting for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "until", rename_all = "snake_case")]
pub enum Awaited {
    Queue,
    NextTry {
        pause: Span,
    },
    LimitReset {
        pause: Span,
    },
    Network {
        pause: Span,
    },
    GitLock {
        path: String,
    },
    UsersPush {
        remote: String,
        branch: String,
    },
    Ci {
        sha: String,
    },
    Approval,
    /// The forge or the remote, which has failed to answer.
    Forge,
    Merge,
}
