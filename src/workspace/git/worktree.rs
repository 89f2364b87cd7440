//! Worktrees of ralph's own, and the commits that save what is in them.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::{Git, signing};
use crate::workspace::names;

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
        self.make_worktree(add, folder)
    }

    /// Checks a commit out in a new folder, on no branch.
    pub fn add_detached_worktree(&self, folder: &Path, commit: &str) -> Result<()> {
        let mut add = self.command(&["worktree", "add", "--quiet", "--no-checkout", "--detach"]);
        add.arg(folder).arg(commit);
        self.make_worktree(add, folder)
    }

    fn make_worktree(&self, add: std::process::Command, folder: &Path) -> Result<()> {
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
            Some(names::input(paths)),
        )?;
        let tree = run(&["write-tree"], None)?;
        let tree = String::from_utf8_lossy(&tree);
        self.commit_tree(tree.trim(), &["HEAD"], message, self.signs_commits())
    }

    fn commit_tree(
        &self,
        tree: &str,
        parents: &[&str],
        message: &str,
        is_signed: bool,
    ) -> Result<String> {
        let mut commit = vec!["commit-tree", "-m", message];
        if is_signed {
            commit.push("-S");
        }
        commit.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        commit.push(tree);
        self.within(signing::TIME_LIMIT).text(&commit)
    }

    /// Takes the commits after `commit` off ralph's own `branch`, and off HEAD. The files stay as they are.
    pub fn uncommit(&self, branch: &str, commit: &str) -> Result<()> {
        let mut update = vec!["update-ref", "HEAD", commit];
        if self.branch().as_deref() != Some(branch) {
            // Any other branch may be the user's, and stays where it is.
            update.insert(1, "--no-deref");
        }
        self.text(&update).map(drop)
    }

    /// Puts `tree` and the work tree's commits on `branch`, wherever HEAD is. No git hook can refuse that.
    /// Gives the branch's new tip, if it moved.
    pub fn save_on(
        &self,
        branch: &str,
        tree: &str,
        message: &str,
        is_signed: bool,
    ) -> Result<Option<String>> {
        let tip = self.tip(branch);
        let mut ends = vec!["merge-base", "--independent"];
        let head = self.head();
        let merging = self.merge_head();
        ends.extend(tip.iter().chain(&head).chain(&merging).map(String::as_str));
        let parents = self.text(&ends)?;
        let saved = match parents.lines().collect::<Vec<_>>().as_slice() {
            [only] if self.resolve(&format!("{only}^{{tree}}")).as_deref() == Some(tree) => {
                (*only).to_owned()
            }
            parents => self.commit_tree(tree, parents, message, is_signed)?,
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
