//! What a loop is doing. `view` has the words for these.

use serde::{Deserialize, Serialize};

use super::Ending;
use crate::sys::span::Span;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The agent has the floor.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Starting,
    Resuming,
    MakingWorktree,
    RunningSetup,
    Judging,
    /// With the names of the checks.
    Checking(Vec<String>),
    Ticking,
    Committing,
    Rehearsing,
    Pushing {
        branch: String,
    },
    ReadingCi,
    Rerunning,
    Competing,
    UpdatingRequest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "until", rename_all = "snake_case")]
pub enum Awaited {
    Queue,
    NextTry { pause: Span },
    LimitReset { pause: Span },
    Network { pause: Span },
    UsersPush { remote: String, branch: String },
    Ci { sha: String },
    Approval,
}
