//! What is known about the project's files. `workspace` finds it out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{CommitId, Finding, Fingerprint, TreeId, Vetted};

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
    /// What the guard has kept out of `tree`, and what it has found in commits that are not pushed.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// In a loop without commits, the large files whose changes `tree` lacks.
    #[serde(default)]
    pub unstored: Vec<String>,
}

/// The files as they were before the agent's work, by which a loop tells whose file is whose.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The git tree from before the first turn. `None` outside git.
    pub tree: Option<TreeId>,
    /// The [`Snapshot::work`] from before the first turn.
    pub work: Option<Fingerprint>,
    /// Untracked files that are not the agent's work, also while they are away.
    pub left_out: Stamps,
    /// The left-out files that are tests or check scripts, each with the mode and the id of what it held at first.
    pub untracked_tests: BTreeMap<String, String>,
    /// Whose each left-out file is, other than the user's.
    pub owners: BTreeMap<String, FileOwner>,
    /// The left-out files that are away.
    pub absent: BTreeSet<String>,
    /// When the account was last brought up to date.
    pub counted: Option<SystemTime>,
    /// Files of a tool's that went into commits of the agent's own.
    pub swept: BTreeSet<String>,
    /// Tracked files whose edits the user had told git to overlook.
    pub overlooked: Stamps,
    /// The files that git overlooks, and whose edits are the agent's work.
    pub revealed: BTreeSet<String>,
    /// The user's untracked or overlooked files that the agent has changed, and so made part of its work.
    pub adopted: BTreeSet<String>,
    /// Those that it has changed, and that stay out all the same.
    pub edited: BTreeSet<String>,
    /// The user's files that no commit holds, and that are gone.
    pub lost: BTreeSet<String>,
    /// The user's git hooks.
    pub hooks: Stamps,
    pub changed_hooks: Vec<String>,
    pub vetted: Vetted,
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

/// Whose a left-out file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileOwner {
    /// It was there before the first turn, under this name or another.
    User,
    /// It holds this machine's settings, as `.env` does, whoever wrote it.
    Machine,
    /// A check made it, or it is a cache. The agent may take it into the work.
    Tool,
    /// A running program writes it, so its changes are no progress.
    Program,
}

/// The stamps of the user's untracked files, by which those are known under another name.
pub struct UsersContent {
    present: BTreeSet<String>,
    absent: BTreeSet<String>,
}

impl UsersContent {
    /// Whether a file with this size and stamp is one of them that was moved or copied.
    pub fn has(&self, size: u64, stamp: impl FnOnce() -> Option<String>) -> bool {
        /// Two files that are shorter may well be equal by chance.
        const MIN_COPY_SIZE: u64 = 16;
        if size == 0 || (self.present.is_empty() && self.absent.is_empty()) {
            return false;
        }
        stamp().is_some_and(|stamp| {
            self.absent.contains(&stamp) || (size >= MIN_COPY_SIZE && self.present.contains(&stamp))
        })
    }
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

    /// The large files whose changes the tree lacks.
    pub fn unstored(&self) -> &[String] {
        self.git.as_ref().map_or(&[], |git| &git.unstored)
    }

    /// What must not enter history.
    pub fn findings(&self) -> &[Finding] {
        self.git.as_ref().map_or(&[], |git| &git.findings)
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

    /// The left-out files that are there now.
    pub fn left_out_paths(&self) -> Vec<&str> {
        let present = self
            .left_out
            .keys()
            .filter(|path| !self.absent.contains(*path));
        present.map(String::as_str).collect()
    }

    /// Whose a left-out file is.
    pub fn owner_of(&self, path: &str) -> FileOwner {
        self.owners.get(path).copied().unwrap_or(FileOwner::User)
    }

    /// Whether a left-out file is there, and the agent has not changed it.
    pub fn is_untouched(&self, path: &str) -> bool {
        self.left_out.contains_key(path)
            && !self.absent.contains(path)
            && !self.edited.contains(path)
    }

    /// Whether a file stays out of history even if the agent commits it.
    pub fn is_barred(&self, path: &str) -> bool {
        self.left_out.contains_key(path) && self.owner_of(path) != FileOwner::Tool
    }

    pub fn users_content(&self) -> UsersContent {
        let stamps = |is_absent: bool| {
            let files = self.left_out.iter().filter(|(path, _)| {
                self.owner_of(path) == FileOwner::User && self.absent.contains(*path) == is_absent
            });
            files.map(|(_, stamp)| stamp.clone()).collect()
        };
        UsersContent {
            present: stamps(false),
            absent: stamps(true),
        }
    }

    /// Enters a file that is there now in the account.
    pub fn leave_out(&mut self, path: String, stamp: String, owner: FileOwner) {
        self.release(&path);
        if owner != FileOwner::User {
            self.owners.insert(path.clone(), owner);
        }
        self.left_out.insert(path, stamp);
    }

    /// Takes a file out of the account, and so into the work.
    pub fn release(&mut self, path: &str) {
        self.left_out.remove(path);
        self.owners.remove(path);
        self.absent.remove(path);
    }

    /// Makes room in the account: files that tools once made are forgotten once they are gone.
    pub fn forget_absent_output(&mut self) {
        let gone = self
            .absent
            .iter()
            .filter(|path| self.owner_of(path) != FileOwner::User);
        for path in gone.cloned().collect::<Vec<_>>() {
            self.release(&path);
        }
    }
}
