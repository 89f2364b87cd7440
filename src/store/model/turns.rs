//! The agent's turns: whose they are, and how the latest one ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sys::span::Span;

/// The count of a loop's turns, and what the latest ones left behind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turns {
    /// The number of the latest turn, from 1. A failed turn is tried again under the same number.
    pub iteration: u32,
    /// The number of turns that have ended with a reply.
    pub finished: u32,
    /// The role of the latest turn.
    pub role: Role,
    /// The key of the list's task that the latest turn was given.
    pub task: Option<String>,
    /// How the turn before the latest ended. `None` if there was none, or it had another job.
    pub before: Option<LastTurn>,
    /// What the latest reply did with the promise.
    pub promise: Reading,
    /// The end of the latest reply, for the reviewer and the next turn.
    pub last_words: String,
    /// What recent iterations wrote for their successors.
    pub notes: Vec<Note>,
    /// How many notes `ralph steer` is known to have sent.
    pub steering_sent: u64,
    /// How many of those the builder has been given.
    pub steering_given: u64,
    /// The number of turns in a row that changed nothing.
    pub stalled: u32,
    pub failures_in_a_row: u32,
    /// The latest turn that failed, however long ago.
    pub last_failure: Option<FailedTurn>,
}

/// The job that an agent has in a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Works on the task.
    #[default]
    Builder,
    /// Repairs a red pipeline, and nothing else.
    Doctor,
    /// Resolves a conflict, or deals with the comments on the pull request.
    Caretaker,
}

/// How a turn ended, as the next one is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LastTurn {
    /// It failed or was stopped before its reply.
    CutShort,
    Claimed,
    Unfinished,
}

/// What a reply does with a promise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Stated,
    Doubtful(Doubt),
    #[default]
    Absent,
}

/// The reason why a tag in a reply did not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    InSentence,
    Quoted,
    NotLast,
    Misspelt,
}

/// A few words that one iteration left for the next ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub iteration: u32,
    pub text: String,
}

/// A turn that ended without a reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedTurn {
    pub iteration: u32,
    pub message: String,
    /// The number of usage limits in a row, this one included. It is 0 for any other failure.
    pub limits_in_a_row: u32,
    /// How many of the failures in a row, this one included, were overloads or outages.
    #[serde(default)]
    pub overloads: u32,
    /// `None` if the turn is not to be tried again.
    pub next_try: Option<NextTry>,
}

/// The time at which a failed turn is tried again, and the pause that leads there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NextTry {
    pub at: Timestamp,
    pub pause: Span,
}

impl Turns {
    /// Why the tag in the latest reply did not count.
    pub fn doubt(&self) -> Option<Doubt> {
        match self.promise {
            Reading::Doubtful(doubt) => Some(doubt),
            Reading::Stated | Reading::Absent => None,
        }
    }
}

impl Role {
    /// Whether this role is handed the task, so that its promise claims the task. Any other role repairs a commit.
    pub fn works_on_task(self) -> bool {
        match self {
            Self::Builder => true,
            Self::Doctor | Self::Caretaker => false,
        }
    }
}
