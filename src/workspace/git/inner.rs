//! Repositories inside this one. A loop asks whether their files are uncommitted; before a worktree is deleted, their
//! commits count too, as those exist nowhere else.

use anyhow::Result;

use super::{Change, Git};
use crate::workspace::names;

impl Git<'_> {
    /// Repositories whose files no commit here would hold: submodules with uncommitted changes, and any others.
    pub fn inner_repositories(&self, changes: &[Change]) -> Result<Vec<String>> {
        let untracked = changes.iter().filter(|it| it.is_untracked_repository());
        let mut inner: Vec<_> = untracked.map(|change| change.path.clone()).collect();
        if self.top.join(".gitmodules").exists() {
            let changed = changes.iter().filter(|change| change.has_inner_changes);
            inner.extend(changed.map(|change| format!("{}/", change.path)));
        } else {
            // `git add -A` stages such a repository as a link that leads nowhere.
            let indexed = self.indexed()?;
            let links = indexed.iter().filter(|entry| entry.is_submodule);
            inner.extend(links.map(|link| format!("{}/", link.path)));
        }
        Ok(inner)
    }

    /// Repositories inside this one whose files or commits a commit here would not hold.
    pub fn unsaved_repositories(&self, start: &str) -> Result<Vec<String>> {
        let mut paths = self.untracked()?;
        paths.extend(self.list(&[
            "diff",
            "-z",
            "--name-only",
            "--ignore-submodules=untracked",
            start,
            "--",
        ])?);
        paths.retain(|path| names::file(self.top, path).join(".git").exists());
        Ok(paths)
    }
}
