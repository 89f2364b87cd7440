//! Worktrees of ralph's own, and the commits that save what is in them.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::Git;

/// Held to add or remove a worktree. Git then reads the files of all, and fails on any that are half written.
static WORKTREE_LOCK: Mutex<()> = Mutex::new(());

impl Git<'_> {
    /// Checks a branch out in a new folder. If there is no such branch yet, it is made at `start`.
    pub fn add_worktree(&self, folder: &Path, branch: &str, start: &str) -> Result<()> {
        let mut add = self.command(&["worktree", "add", "--quiet", "--no-checkout"]);
        if self.tip(branch).is_some() {
            add.arg(folder).arg(branch);
        } else {
            add.args(["--no-track", "-b", branch])
                .arg(folder)
                .arg(start);
        }
        {
            let _lock = WORKTREE_LOCK.lock();
            self.run(add, None)?;
        }
        // The slow part needs no lock.
        self.in_folder(folder)
            .check_out(&["read-tree", "-mu", "--no-recurse-submodules", "HEAD"])
    }

    /// The top of this work tree, and of the repository's others.
    pub fn work_trees(&self) -> Result<Vec<PathBuf>> {
        let listing = {
            let _lock = WORKTREE_LOCK.lock();
            self.text(&["worktree", "list", "--porcelain"])?
        };
        let tops = listing
            .lines()
            .filter_map(|line| line.strip_prefix("worktree "));
        Ok(tops
            .map(PathBuf::from)
            .chain([self.top.to_owned()])
            .collect())
    }

    /// Deletes a worktree in whatever state it is, and has git forget it.
    pub fn remove_worktree(&self, folder: &Path) -> Result<()> {
        let deleted = match fs::remove_dir_all(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            deleted => deleted,
        };
        // Twice, as a worktree that git was killed while making is locked.
        let mut forget = self.command(&["worktree", "remove", "--force", "--force"]);
        forget.arg(folder);
        let _lock = WORKTREE_LOCK.lock();
        // Git may never have known of it.
        let _ = self.run(forget, None);
        deleted.with_context(|| format!("cannot remove {}", folder.display()))
    }

    /// A commit on top of HEAD, on no branch, with these files as they are now. The index stays as it is.
    pub fn commit_aside(&self, paths: &[String], message: &str) -> Result<String> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let run = |arguments: &[&str], input: Option<Vec<u8>>| {
            let mut command = self.command(arguments);
            command.env("GIT_INDEX_FILE", scratch.path().join("index"));
            self.run(command, input)
        };
        run(&["read-tree", "HEAD"], None)?;
        run(
            &["update-index", "--add", "--remove", "-z", "--stdin"],
            Some((paths.join("\0") + "\0").into()),
        )?;
        let tree = run(&["write-tree"], None)?;
        self.text(&[
            "commit-tree",
            "-p",
            "HEAD",
            "-m",
            message,
            String::from_utf8_lossy(&tree).trim(),
        ])
    }

    /// Puts the work tree's files and commits on `branch`, wherever HEAD is. No git hook can refuse that.
    /// Gives the branch's new tip, if it moved.
    pub fn save_on(
        &self,
        branch: &str,
        left_out: &[&str],
        message: &str,
    ) -> Result<Option<String>> {
        let tree = self.snapshot(left_out)?.tree;
        let tip = self.tip(branch);
        let mut ends = vec!["merge-base", "--independent"];
        let head = self.head();
        ends.extend(tip.iter().chain(&head).map(String::as_str));
        let parents = self.text(&ends)?;
        let saved = match parents.lines().collect::<Vec<_>>().as_slice() {
            [only] if self.resolve(&format!("{only}^{{tree}}")).as_ref() == Some(&tree) => {
                (*only).to_owned()
            }
            parents => {
                let mut commit = vec!["commit-tree", "-m", message, &tree];
                commit.extend(parents.iter().flat_map(|parent| ["-p", parent]));
                self.text(&commit)?
            }
        };
        if tip.as_ref() == Some(&saved) {
            return Ok(None);
        }
        self.text(&[
            "update-ref",
            &format!("refs/heads/{branch}"),
            &saved,
            &tip.unwrap_or_default(),
        ])?;
        Ok(Some(saved))
    }

    /// How many lines each changed file has gained and lost.
    pub fn changed_lines(&self, from: &str, to: &str) -> Result<Vec<(u64, u64)>> {
        let count = |line: &str| {
            // A binary file has dashes for its numbers.
            let mut numbers = line.split('\t').map(|number| number.parse().unwrap_or(0));
            (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
        };
        Ok(self
            .text(&["diff-tree", "-r", "--numstat", "--find-renames", from, to])?
            .lines()
            .map(count)
            .collect())
    }
}
