//! What the variants of one run know of each other, and the worktrees that they have open.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Record, folders_in};
use crate::store::model::Place;
use crate::sys::{files, paths};

const WORKTREES: &str = "worktrees";

impl Record {
    /// The other variants of this loop's run, as they were last saved.
    pub fn rivals(&self) -> Vec<Self> {
        let Some((variant, project)) = self.variant.as_ref().zip(self.folder().parent()) else {
            return Vec::new();
        };
        let ids = (1..=variant.of)
            .filter(|&number| number != variant.number)
            .map(|it| variant_id(&variant.group, it));
        ids.filter_map(|id| Self::open(project.join(id)).ok())
            .collect()
    }

    /// What the other variants have taken from the run's budget.
    pub fn rivals_cost(&self) -> f64 {
        self.rivals()
            .iter()
            .filter_map(|rival| rival.spent.usage.cost)
            .sum()
    }

    /// This loop and its rivals, by their numbers.
    pub fn into_group(self) -> Vec<Self> {
        let mut group = self.rivals();
        group.push(self);
        group.sort_by(|a, b| a.id.cmp(&b.id));
        group
    }

    /// True for only one loop of a group. The claim of a loop that ended before it could record its win is void.
    pub fn claim_win(&self) -> Result<bool> {
        let rivals = self.rivals();
        let first = rivals
            .first()
            .filter(|rival| rival.id < self.id)
            .unwrap_or(self);
        let (_lock, path) = (
            first.lock_file("winner.lock")?,
            first.folder().join("winner"),
        );
        let holder = std::fs::read_to_string(&path).unwrap_or_default();
        let stands =
            |it: &Self| it.id == holder && (it.is_live() || it.place() == Some(Place::Won));
        // Read again, now that no other can be claiming.
        if self.rivals().iter().any(stands) {
            return Ok(false);
        }
        files::replace(&path, self.id.as_bytes()).map(|()| true)
    }

    /// The right to make, use and remove the loop's worktree, which ends with the process. `None` if it is taken.
    pub fn hold_worktree(&self) -> Result<Option<File>> {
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

pub fn variant_id(group: &str, number: u32) -> String {
    format!("{group}{number:02}")
}

/// The folder that holds a loop's worktree.
pub fn worktree_folder(id: &str) -> Result<PathBuf> {
    Ok(dunce::canonicalize(paths::writable_state_folder()?)?
        .join(WORKTREES)
        .join(id))
}

/// The loops, in any project, that have a worktree now.
pub fn with_worktrees() -> Vec<Record> {
    let folders = paths::state_folders()
        .into_iter()
        .flat_map(|folder| folders_in(folder.join(WORKTREES)));
    folders
        .filter_map(|folder| super::find(folder.file_name()?.to_str()?).ok())
        .collect()
}

/// The variants of the run that has this id, in any project.
pub fn find_group(id: &str) -> Option<Vec<Record>> {
    let first = super::find(&variant_id(id, 1)).ok()?;
    first
        .variant
        .as_ref()?
        .group
        .eq_ignore_ascii_case(id)
        .then(|| first.into_group())
}
