//! What is known about the project's files. `tree` finds it out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Files by their path from a root, each with a stamp that changes when its content does.
pub type Stamps = BTreeMap<String, String>;

/// The project's files at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Equal for equal files, whether they are committed or not.
    pub content: String,
    /// The git tree that a commit would have. Like the rest, it is empty outside git.
    pub object: String,
    pub head: String,
    /// Whether HEAD holds exactly `object`.
    pub is_committed: bool,
    /// The repositories inside this one whose files no commit here would hold.
    pub inner: Stamps,
}

/// What a loop remembers about single files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The git tree from before the first turn, which the audit compares against.
    pub base: String,
    /// Untracked files that are not the agent's work: they were there at the start, or a check made them.
    pub left_out: Stamps,
    /// Left-out files that went into commits of the agent's own.
    pub swept: BTreeSet<String>,
    /// The files and folders that git ignored before the first turn, at the time `opened`.
    pub ignored: BTreeSet<String>,
    /// Those of them that the agent has brought into git on purpose.
    pub admitted: BTreeSet<String>,
    pub opened: Option<SystemTime>,
    /// Repositories inside this one, as they were before the agent's work.
    pub inner: Stamps,
    /// The files under `protect`, as they must stay.
    pub protected: Stamps,
}

impl Baseline {
    /// The inner repositories that hold new work.
    pub fn stranded(&self, tree: &Snapshot) -> Vec<String> {
        tree.inner
            .iter()
            .filter(|&(path, stamp)| self.inner.get(path) != Some(stamp))
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn left_out_paths(&self) -> Vec<&str> {
        self.left_out.keys().map(String::as_str).collect()
    }
}
