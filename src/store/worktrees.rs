//! Where loops keep their worktrees, and who may use each.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Record, folders_in};
use crate::sys::paths;

const WORKTREES: &str = "worktrees";

impl Record {
    /// Takes the right to make, use and remove the loop's worktree, which ends with the process. `None` if it is taken.
    pub fn try_lock_worktree(&self) -> Result<Option<File>> {
        let path = self.folder().join("worktree.lock");
        let file =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }
}

/// The folder that holds a loop's worktree.
pub fn worktree_folder(id: &str) -> Result<PathBuf> {
    Ok(dunce::canonicalize(paths::writable_state_folder()?)?
        .join(WORKTREES)
        .join(id))
}

/// Where a loop's worktree is. Tools such as Docker Compose name things after the folder, so each has its own name.
pub fn worktree_path(id: &str) -> Result<PathBuf> {
    Ok(worktree_folder(id)?.join(format!("ralph-{id}")))
}

/// The loops, in any project, that have a worktree on disk now.
pub fn with_worktrees() -> Vec<Record> {
    worktree_ids().flat_map(|id| super::find(&id)).collect()
}

pub(super) fn worktree_ids() -> impl Iterator<Item = String> {
    paths::state_folders()
        .into_iter()
        .flat_map(|folder| folders_in(folder.join(WORKTREES)))
        .filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()))
}
