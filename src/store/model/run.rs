//! A run: several loops that share a starting commit, a queue and a budget, each in a worktree of its own.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The stored parent of a run's loops.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub format: u32,
    pub id: String,
    pub kind: RunKind,
    /// The number of loops that work at a time.
    pub jobs: u32,
    /// The ids of its loops, in the order of the queue.
    pub loops: Vec<String>,
}

/// What a run does with the loops that are proved.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    /// Each loop has the same task, and the first to be proved wins. `--worktree` is a run of one variant.
    Variants {
        /// Whether the rest go on once one has won.
        all: bool,
        /// The id of the loop that last asked for the win and got it.
        winner: Option<String>,
    },
}

/// A loop's part in a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    /// The run's id.
    pub id: String,
    /// The loop's number in the run, from 1.
    pub number: u32,
    /// The number of loops in the run.
    pub of: u32,
    /// How much of the loop's time went on waiting in the queue.
    pub queued: Duration,
    /// `None` unless the loop has rivals.
    pub place: Option<Place>,
}

/// Where a variant stands among its rivals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Open,
    Won,
    /// It was proved, but after another.
    RunnerUp,
}

impl Run {
    /// The id of a run's loop with this number.
    pub fn loop_id(run: &str, number: u32) -> String {
        format!("{run}{number:02}")
    }

    /// Whether a win ends the other loops.
    pub fn stops_at_first_win(&self) -> bool {
        match self.kind {
            RunKind::Variants { all, .. } => !all,
        }
    }
}
