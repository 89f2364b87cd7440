//! What sets apart a loop that runs in a git worktree of its own, alone or beside others on the same task.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Variant {
    /// What the ids of all the run's loops start with.
    pub group: String,
    /// From 1.
    pub number: u32,
    pub of: u32,
    /// How many of the group run at a time.
    pub jobs: u32,
    /// Whether the rest go on once one has won.
    pub all: bool,
    /// The user's own project, under which the loop is listed.
    pub home: PathBuf,
    pub worktree: PathBuf,
    pub checkout: Checkout,
    pub branch: String,
    /// The commit that the whole group starts from.
    pub start: String,
    /// Whether the engine has taken stock, which it can do only once there is a worktree.
    pub is_prepared: bool,
    /// How much of the loop's time went on waiting for one of the `jobs`.
    pub queued: Duration,
    pub place: Place,
    /// From `start` to the branch, when the worktree was last removed.
    pub diff: Option<Diff>,
}

/// What a worktree holds, so that the clean-up after a crash knows what it may throw away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checkout {
    /// Nothing that the branch lacks: it is absent, half made or half removed.
    #[default]
    Spare,
    InUse,
    /// Work that could not be put on the branch, so the worktree stays.
    Stranded,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    #[default]
    Open,
    Won,
    /// It passed, but after another.
    RunnerUp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diff {
    pub files: u64,
    pub added: u64,
    pub removed: u64,
}

impl Diff {
    /// From the lines added to and removed from each file.
    pub fn of(files: &[(u64, u64)]) -> Self {
        Self {
            files: files.len() as u64,
            added: files.iter().map(|it| it.0).sum(),
            removed: files.iter().map(|it| it.1).sum(),
        }
    }
}

impl Variant {
    /// The folder around the worktree. It is made first and removed last, so a crash leaves nothing without it.
    pub fn parent_dir(&self) -> &Path {
        self.worktree.parent().unwrap_or(&self.worktree)
    }

    /// False for `--worktree`, which is a group of one.
    pub fn has_rivals(&self) -> bool {
        self.of > 1
    }
}
