//! All worktrees of a repository share one stash, so `git stash pop` in one may bring it the work of another.

use anyhow::Result;

use super::{CommitFacts, Git};
use crate::workspace::names;

impl Git<'_> {
    /// The first of the `rivals`' branches whose stashed work is in this work tree, which is for the branch `own`.
    pub fn holds_stash_of<'r>(&self, rivals: &'r [String], own: &str) -> Result<Option<&'r str>> {
        // To stash is to reset, and each worktree has a log of its own for that.
        let log = self.text(&["reflog", "show", "--format=%gs", "HEAD", "--"]);
        if !log.is_ok_and(|log| log.contains("reset: moving to HEAD")) {
            return Ok(None);
        }
        let stashes = self.stashes()?;
        let own_files = self.stashed_files(&stashes, own)?;
        for rival in rivals {
            for file in self.stashed_files(&stashes, rival)? {
                let (path, content) = &file;
                let now = std::fs::read(names::file(self.top, path));
                if !own_files.contains(&file) && now.is_ok_and(|now| now == *content) {
                    return Ok(Some(rival));
                }
            }
        }
        Ok(None)
    }

    /// The commits that may be stashes: those in the list, and those that nothing names, as a popped one is.
    fn stashes(&self) -> Result<Vec<CommitFacts>> {
        let lost = self.text(&["fsck", "--connectivity-only", "--dangling", "--no-progress"])?;
        let listed = self.text(&["stash", "list", "--format=%H"])?;
        let lost = lost
            .lines()
            .filter_map(|line| line.strip_prefix("dangling commit "));
        let ids: Vec<_> = lost.chain(listed.lines()).collect();
        let mut commits = Vec::new();
        for some in ids.chunks(200) {
            commits.extend(self.describe(&[&["--no-walk"], some].concat())?);
        }
        Ok(commits)
    }

    /// The path and content of each file that was stashed on a branch. An empty file tells nothing.
    fn stashed_files(
        &self,
        stashes: &[CommitFacts],
        branch: &str,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let titles = [format!("WIP on {branch}: "), format!("On {branch}: ")];
        let mut entries = Vec::new();
        for stash in stashes {
            if !titles.iter().any(|title| stash.message.starts_with(title)) {
                continue;
            }
            let Some(base) = stash.parents.first() else {
                continue;
            };
            let changes = self.tree_changes(base, &stash.id)?.into_iter();
            entries.extend(changes.filter_map(|change| Some((change.path.text, change.new?))));
            if let Some(untracked) = stash.parents.get(2) {
                entries.extend(self.tree_entries(untracked)?);
            }
        }
        entries.retain(|(_, entry)| entry.is_file());
        let ids: Vec<_> = entries.iter().map(|(_, entry)| entry.id.as_str()).collect();
        let contents = self.read_blobs(&ids)?;
        let files = entries.into_iter().map(|(path, _)| path).zip(contents);
        Ok(files.filter(|(_, content)| !content.is_empty()).collect())
    }
}
