//! The lock files that keep git from committing.

use std::fs;
use std::path::PathBuf;

use super::{Git, Refusal};
use crate::store::model::GitLock;
use crate::sys::process;

impl Git<'_> {
    /// A lock that would stand in the way of a commit now.
    pub fn lock(&self) -> Option<GitLock> {
        let path = self.lock_paths().into_iter().find(|path| path.exists())?;
        Some(self.describe_lock(path))
    }

    /// The lock that made a command fail. It may have been released since, but then git has named it.
    pub fn lock_behind(&self, refusal: &Refusal) -> Option<GitLock> {
        if !refusal.is_fatal() {
            return None;
        }
        let is_named = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            refusal.output.contains(&format!("/{name}"))
        };
        let path = self
            .lock_paths()
            .into_iter()
            .find(|path| path.exists() || is_named(path))?;
        Some(self.describe_lock(path))
    }

    /// Removes the locks that a killed `git commit` of ralph's left, unless another git may hold them.
    pub fn clear_own_locks(&self) {
        if !process::is_running_in("git", self.top) {
            for path in self.lock_paths() {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn lock_paths(&self) -> Vec<PathBuf> {
        let (Ok(own), Ok(common)) = (self.folder(), self.common_folder()) else {
            return Vec::new();
        };
        let mut paths = vec![
            own.join("index.lock"),
            own.join("HEAD.lock"),
            own.join("reftable/tables.list.lock"),
        ];
        if let Some(branch) = self.branch() {
            paths.push(common.join(format!("refs/heads/{branch}.lock")));
        }
        paths
    }

    fn describe_lock(&self, path: PathBuf) -> GitLock {
        let made = fs::metadata(&path).and_then(|file| file.modified());
        GitLock {
            age: made.map_or_else(
                |_| Default::default(),
                |made| made.elapsed().unwrap_or_default(),
            ),
            path: path.to_string_lossy().into_owned(),
            is_git_running: process::is_running_in("git", self.top),
        }
    }
}
