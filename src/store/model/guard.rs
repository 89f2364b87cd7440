//! What the guard has found, and how far it has looked. `workspace/guard.rs` does the looking.

use serde::{Deserialize, Serialize};

use super::{CommitId, TreeId};

/// The size of the largest file that may enter history. GitHub warns at this size, and refuses twice as much.
pub const MAX_FILE_SIZE: u64 = 50 << 20;

/// Something that must not enter history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// A file, or a folder with its final slash.
    pub path: String,
    pub hazard: Hazard,
    pub line: Option<usize>,
    /// The commit that holds it, which is not pushed yet. `None` if it is in the work tree.
    pub commit: Option<CommitId>,
}

/// Why something must not enter history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    Secret,
    Conflict,
    /// It is over [`MAX_FILE_SIZE`].
    Large,
    Dependencies,
    /// It is the user's, or else no work of the agent's.
    LeftOut,
    /// It is a submodule at a commit that nobody else can fetch.
    UnpushedSubmodule,
}

/// The history that needs no further look.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Vetted {
    /// The commit that the loop began on. What is behind it is the user's.
    pub start: Option<CommitId>,
    /// The latest HEAD whose commits had no finding.
    pub head: Option<CommitId>,
    /// The snapshot's tree at that time.
    pub tree: Option<TreeId>,
}

impl Finding {
    /// Whether it is about this path, or a folder around it.
    pub fn covers(&self, path: &str) -> bool {
        path == self.path || (self.path.ends_with('/') && path.starts_with(&self.path))
    }
}

impl Vetted {
    pub fn from_start(start: Option<CommitId>) -> Self {
        Self {
            head: start.clone(),
            start,
            ..Self::default()
        }
    }
}
