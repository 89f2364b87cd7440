//! Fills new work trees, submodules included.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{Git, TreeChange};
use crate::workspace::names;

impl Git<'_> {
    /// Puts all of one commit's files, with their history, in a new folder. A sparse or partial clone gives them all too.
    pub fn clone_commit(&self, sha: &str, folder: &Path) -> Result<()> {
        self.copy_with_tree(sha, folder)?;
        fs::write(folder.join(".git/HEAD"), format!("{sha}\n"))?;
        if !folder.join(".gitmodules").exists() {
            return Ok(());
        }
        for (path, entry) in self.tree_entries(sha)? {
            if !entry.is_submodule() {
                continue;
            }
            let own = names::file(self.top, &path);
            let submodule = self.in_folder(&own);
            let commit = format!("{}^{{commit}}", entry.id);
            if own.join(".git").exists() && submodule.resolve(&commit).is_some() {
                submodule.clone_commit(&entry.id, &names::file(folder, &path))?;
            } else {
                self.fetch_submodule(self.in_folder(folder), &path)?;
            }
        }
        Ok(())
    }

    /// Makes `folder` what [`Self::clone_commit`] would, where it has an earlier commit's files but the `missing`
    /// ones, and no `.git`. `index` is that commit's, and is used up. `changes` lead from there to `sha`.
    pub fn complete_clone(
        &self,
        sha: &str,
        folder: &Path,
        index: &Path,
        changes: &[TreeChange],
        missing: &[String],
    ) -> Result<()> {
        self.copy_history(folder)?;
        fs::write(folder.join(".git/HEAD"), format!("{sha}\n"))?;
        fs::rename(index, folder.join(".git/index"))?;
        let entries = changes.iter().map(|change| match &change.new {
            Some(entry) => format!("{} {}\t{}", entry.mode, entry.id, change.path.text),
            None => format!("0 {}\t{}", "0".repeat(sha.len()), change.path.text),
        });
        let set = ["update-index", "-z", "--index-info"];
        self.run_on_copy(folder, &set, Some(names::input(entries)))?;
        let write = ["checkout-index", "--index", "-z", "--stdin"];
        self.run_on_copy(folder, &write, Some(names::input(missing)))?;
        Ok(())
    }

    /// Clones a submodule into a copy of this repository. A relative address starts from this one's remote.
    fn fetch_submodule(&self, copy: Git, path: &str) -> Result<()> {
        let remote = self.text(&["ls-remote", "--get-url"]);
        let start = self.top.to_string_lossy().into_owned();
        let origin = format!("remote.origin.url={}", remote.unwrap_or(start));
        copy.text(&["-c", &origin, "submodule", "--quiet", "init", "--", path])?;
        copy.fill(&[
            "submodule",
            "--quiet",
            "update",
            "--init",
            "--recursive",
            "--",
            path,
        ])
    }

    /// Fills a new worktree.
    pub(super) fn check_out(&self, arguments: &[&str]) -> Result<()> {
        self.fill(arguments)?;
        if self.top.join(".gitmodules").exists() {
            self.fill(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
        }
        Ok(())
    }

    /// Git LFS and submodules may have to sign in, so git has the tokens, and runs no hook.
    fn fill(&self, arguments: &[&str]) -> Result<()> {
        let arguments = [&["-c", "core.hooksPath=/dev/null"], arguments].concat();
        self.run(self.command_with_tokens(&arguments), None)?;
        Ok(())
    }
}
