//! What is known about the project's files. `workspace` finds it out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{CommitId, Fingerprint, TreeId};

/// Files by their path from a root, each with a stamp that changes when its content does.
pub type Stamps = BTreeMap<String, String>;

/// The project's files as a loop last saw them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// `None` in a loop that has no reason to look at the files.
    pub snapshot: Option<Snapshot>,
    pub freshness: Freshness,
    pub baseline: Baseline,
    /// Changes that a person should look at, a sentence each.
    pub flags: Vec<String>,
}

/// Whether the snapshot still describes the files, and if not, what has happened since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    #[default]
    Current,
    AfterTurn,
    /// The loop was stopped, or a person has been at work.
    AfterBreak,
}

/// The project's files at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub content: Fingerprint,
    /// Like `content`, but the same whatever happens to the task list or to left-out files.
    #[serde(default)]
    pub work: Option<Fingerprint>,
    /// `None` outside git.
    pub git: Option<GitSnapshot>,
}

/// What git makes of the files at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitSnapshot {
    /// The tree that a commit would have.
    pub tree: TreeId,
    /// `None` before the first commit.
    pub head: Option<CommitId>,
    /// Whether `head` holds exactly `tree`.
    pub is_committed: bool,
    /// The repositories inside this one whose files no commit here would hold.
    pub inner: Stamps,
}

/// The files as they were before the agent's work, by which a loop tells whose file is whose.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The git tree from before the first turn. `None` outside git.
    pub tree: Option<TreeId>,
    /// The [`Snapshot::work`] from before the first turn.
    pub work: Option<Fingerprint>,
    /// Untracked files that are not the agent's work: they were there at the start, or a check made them.
    pub left_out: Stamps,
    /// The left-out files that are tests or check scripts, each with the mode and the id of what it held at first.
    pub untracked_tests: BTreeMap<String, String>,
    /// Left-out files that went into commits of the agent's own.
    pub swept: BTreeSet<String>,
    /// The files and folders that git ignored before the first turn, at the time `opened`.
    pub ignored: BTreeSet<String>,
    /// The ignored files that the agent has brought into git on purpose.
    pub admitted: BTreeSet<String>,
    pub opened: Option<SystemTime>,
    /// Repositories inside this one, as they were before the agent's work.
    pub inner: Stamps,
    /// The files under `protect`, as they must stay.
    pub protected: Stamps,
}

impl Work {
    pub fn content(&self) -> Option<&Fingerprint> {
        Some(&self.snapshot.as_ref()?.content)
    }

    /// The [`Snapshot::work`] of the files.
    pub fn fingerprint(&self) -> Option<&Fingerprint> {
        self.snapshot.as_ref()?.work.as_ref()
    }

    /// Whether the files are known to be as they were before the first turn, the task list aside.
    pub fn is_unchanged(&self) -> bool {
        self.baseline.work.is_some() && self.baseline.work.as_ref() == self.fingerprint()
    }

    pub fn tree(&self) -> Option<&TreeId> {
        self.snapshot.as_ref()?.tree()
    }

    pub fn head(&self) -> Option<&CommitId> {
        self.snapshot.as_ref()?.head()
    }

    pub fn is_committed(&self) -> bool {
        self.snapshot.as_ref().is_some_and(Snapshot::is_committed)
    }
}

impl Snapshot {
    pub fn tree(&self) -> Option<&TreeId> {
        Some(&self.git.as_ref()?.tree)
    }

    pub fn head(&self) -> Option<&CommitId> {
        self.git.as_ref()?.head.as_ref()
    }

    pub fn is_committed(&self) -> bool {
        self.git.as_ref().is_some_and(|git| git.is_committed)
    }

    /// The repositories inside this one whose files no commit here would hold.
    pub fn inner(&self) -> Stamps {
        self.git
            .as_ref()
            .map(|git| git.inner.clone())
            .unwrap_or_default()
    }
}

impl Baseline {
    /// The inner repositories that hold new work.
    pub fn changed_repositories(&self, snapshot: &Snapshot) -> Vec<String> {
        let mut inner = snapshot.inner();
        inner.retain(|path, stamp| self.inner.get(path) != Some(stamp));
        inner.into_keys().collect()
    }

    pub fn left_out_paths(&self) -> Vec<&str> {
        self.left_out.keys().map(String::as_str).collect()
    }
}
