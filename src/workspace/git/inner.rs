//! Repositories inside this one. A loop asks whether their files are uncommitted; before a worktree is deleted, their
//! commits count too, as those exist nowhere else.

use anyhow::Result;

use super::{Git, StagedTree};

impl Git<'_> {
    /// Repositories whose files no commit here would hold: submodules with uncommitted changes, and any others.
    pub fn inner_repositories(&self, snapshot: &StagedTree) -> Result<Vec<String>> {
        let mut inner = snapshot.untracked_repositories.clone();
        if self.top.join(".gitmodules").exists() {
            let entries = self.list(&[
                "status",
                "--porcelain=v2",
                "-z",
                "--no-renames",
                "--ignore-submodules=none",
            ])?;
            let changed = entries
                .iter()
                .map(|entry| entry.splitn(9, ' ').collect::<Vec<_>>());
            inner.extend(changed.filter_map(|fields| match fields[..] {
                ["1", _, state, _, _, _, _, _, path] if state.contains(['M', 'U']) => {
                    Some(format!("{path}/"))
                }
                _ => None,
            }));
        } else {
            // `git add -A` stages such a repository as a link that leads nowhere.
            let entries = self.list(&["ls-files", "-z", "--stage"])?;
            let links = entries
                .iter()
                .filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t'));
            inner.extend(links.map(|(_, path)| format!("{path}/")));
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
        paths.retain(|path| self.top.join(path).join(".git").exists());
        Ok(paths)
    }
}
