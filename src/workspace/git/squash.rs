//! Lands branches one on top of another, a commit each. What discards files here is only for ralph's own worktrees.

use std::path::Path;

use anyhow::{Context, Result};

use super::Git;
use crate::workspace::names;

impl Git<'_> {
    /// Moves the detached HEAD and the tracked files to `commit`, whatever state they are in.
    pub fn start_over_at(&self, commit: &str) -> Result<()> {
        self.check_out(&["reset", "--quiet", "--hard", commit])
    }

    /// Deletes every file that git does not track.
    pub fn delete_untracked(&self) -> Result<()> {
        self.text(&["clean", "-ffdxq"]).map(drop)
    }

    /// Stages what `commit` adds to HEAD. If that conflicts, it gives the files, and leaves all as it was.
    pub fn squash(&self, commit: &str) -> Result<Vec<String>> {
        let Err(error) = self.text(&["merge", "--quiet", "--ff", "--squash", commit]) else {
            return Ok(Vec::new());
        };
        let conflicts = self.unmerged()?;
        self.start_over_at("HEAD")?;
        if conflicts.is_empty() {
            return Err(error);
        }
        Ok(conflicts)
    }

    /// Takes a file or folder back to what HEAD has.
    pub fn restore(&self, path: &Path) -> Result<()> {
        let mut restore =
            self.command(&["restore", "--source=HEAD", "--staged", "--worktree", "--"]);
        restore.arg(path).env("GIT_LITERAL_PATHSPECS", "1");
        self.run(restore, None)?;
        Ok(())
    }

    /// Commits what is staged, and the changes at `also`. Gives the commit and its tree.
    pub fn commit_staged(&self, also: &Path, message: &str) -> Result<(String, String)> {
        let mut commit = self.command(&[
            "-c",
            "maintenance.auto=false",
            "commit",
            "--quiet",
            "--cleanup=whitespace",
            "--file=-",
            "--include",
            "--",
        ]);
        commit.arg(also).env("GIT_LITERAL_PATHSPECS", "1");
        self.run(commit, Some(message.into()))?;
        let ids = self.text(&["rev-parse", "HEAD", "HEAD^{tree}"])?;
        let (commit, tree) = ids.split_once('\n').context("git named no commit")?;
        Ok((commit.into(), tree.into()))
    }

    /// Stages the files of a fast-forward to `tip` that are there already, by the `tree` of the files as they are now.
    /// False if there are none.
    pub fn stage_arrived(&self, tree: &str, tip: &str) -> Result<bool> {
        let unlike = |from| self.list(&["diff-tree", "-r", "-z", "--name-only", from, tip]);
        let (mut arrived, missing) = (unlike("HEAD")?, unlike(tree)?);
        arrived.retain(|path| !missing.contains(path));
        let stage = self.command(&["update-index", "--add", "--remove", "-z", "--stdin"]);
        self.run(stage, Some(names::input(&arrived)))?;
        Ok(!arrived.is_empty())
    }

    /// The message of the last commit that was made on the way from `base` to `tip`, merges aside.
    pub fn last_own_message(&self, base: &str, tip: &str) -> Result<String> {
        self.text(&[
            "log",
            "-1",
            "--first-parent",
            "--no-merges",
            "--no-show-signature",
            "--format=%B",
            &format!("{base}..{tip}"),
            "--",
        ])
    }

    /// Deletes branches of ralph's own, whether they exist or not.
    pub fn delete_branches(&self, branches: &[String]) -> Result<()> {
        if branches.is_empty() {
            return Ok(());
        }
        let order = |branch| format!("delete refs/heads/{branch}\n");
        let orders: String = branches.iter().map(order).collect();
        let update = self.command(&["update-ref", "--stdin"]);
        self.run(update, Some(orders.into()))?;
        Ok(())
    }
}
