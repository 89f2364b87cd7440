//! The git worktree of a loop that does not work in the user's own folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::CommitId;

/// A loop's own worktree and branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worktree {
    /// The user's own project, under which the loop is listed.
    pub home: PathBuf,
    pub path: PathBuf,
    pub branch: String,
    /// The commit that the branch starts from.
    pub start: CommitId,
    pub checkout: Checkout,
    /// The change from `start` to the branch, when the worktree was last removed.
    pub diff: Option<DiffStat>,
}

/// What a worktree holds, so that the clean-up after a crash knows what it may throw away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checkout {
    /// No work at all: the loop has not begun there.
    Unused,
    InUse,
    /// Nothing that the branch lacks: it is absent, half made or half removed.
    Spare,
    /// Work that could not be put on the branch, so the worktree stays.
    Stranded,
}

/// The size of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffStat {
    pub files: u64,
    pub added: u64,
    pub removed: u64,
}

impl DiffStat {
    /// Adds up the lines added to and removed from each file.
    pub fn new(files: &[(u64, u64)]) -> Self {
        Self {
            files: files.len() as u64,
            added: files.iter().map(|(added, _)| added).sum(),
            removed: files.iter().map(|(_, removed)| removed).sum(),
        }
    }
}

impl Worktree {
    /// The folder around the worktree. It is made first and removed last, so a crash leaves nothing without it.
    pub fn parent_dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether it may hold work that its branch lacks.
    pub fn may_hold_work(&self) -> bool {
        matches!(self.checkout, Checkout::InUse | Checkout::Stranded) && self.path.is_dir()
    }
}
