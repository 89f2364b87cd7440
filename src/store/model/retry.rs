//! An action that has not got its result yet, for a reason that no edit can cure.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The tries so far of the action that is due. The rules decide whether and when there is another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retry {
    pub tries: u32,
    /// How many of the tries were told how long to wait.
    #[serde(default)]
    pub named_pauses: u32,
    /// The time at which the first try ended.
    #[serde(default)]
    pub since: Timestamp,
    /// The time at which the latest try ended.
    pub at: Timestamp,
    pub trouble: Trouble,
}

/// What kept an action from its result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// What it looks for has not happened yet.
    NotYet,
    /// An outage or the like. The service may have named a pause.
    Transient {
        message: String,
        retry_after: Option<Duration>,
    },
    Locked(GitLock),
    /// Trying again cannot help.
    Final(String),
}

/// One of git's lock files, which keeps any other git from writing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitLock {
    pub path: String,
    pub age: Duration,
    /// Whether a git process is running in the work tree, and so may be the holder.
    pub is_git_running: bool,
}

impl Trouble {
    pub fn message(&self) -> &str {
        match self {
            Self::NotYet => "it has not happened yet",
            Self::Locked(_) => "git is locked",
            Self::Transient { message, .. } | Self::Final(message) => message,
        }
    }
}
