//! Turns the work tree into a git tree, first to name what is checked and then to commit exactly that.

use std::fs;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Git, GitError};

/// The work tree, written as a git tree.
pub struct StagedTree {
    pub tree: String,
    /// Repositories inside this one. Git cannot stage their files, so `tree` lacks them.
    pub untracked_repositories: Vec<String>,
}

impl Git<'_> {
    /// Files that git neither tracks nor ignores. A repository inside this one ends in a slash.
    pub fn untracked(&self) -> Result<Vec<String>> {
        let mut paths = self.list(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        paths.retain(|path| !self.unwatched.contains(path));
        Ok(paths)
    }

    /// Those of `paths` that a rule in an ignore file names, whether to ignore them or not to.
    pub fn matching_ignore_rules(&self, paths: &[String]) -> Vec<String> {
        let command = self.command(&["check-ignore", "--no-index", "--verbose", "-z", "--stdin"]);
        // With no match, git exits 1.
        let matches = self
            .run(command, Some((paths.join("\0") + "\0").into()))
            .unwrap_or_default();
        String::from_utf8_lossy(&matches)
            .split('\0')
            .skip(3)
            .step_by(4)
            .map(str::to_owned)
            .collect()
    }

    /// The tree that a commit would have now, without the `left_out` files. The user's index stays as it is.
    pub fn snapshot(&self, left_out: &[&str]) -> Result<StagedTree> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let index = self.folder()?.join("index");
        let copy = scratch.path().join("index");
        if let Ok(written) = fs::metadata(&index).and_then(|index| index.modified()) {
            fs::copy(&index, &copy).context("cannot copy git's index")?;
            // Git rereads any file that is as new as the index, so a newer copy would hide quick edits.
            File::options()
                .write(true)
                .open(&copy)?
                .set_modified(written)?;
        }
        Ok(self.stage(left_out, Some(&copy))?)
    }

    /// Commits the work tree through the user's hooks, unless it is no longer `tree`.
    pub fn commit(&self, tree: &str, left_out: &[&str], message: &str) -> Result<(), GitError> {
        if self.stage(left_out, None)?.tree == tree {
            let commit = self.command(&[
                "commit",
                "--quiet",
                "--allow-empty",
                "--cleanup=whitespace",
                "--file=-",
            ]);
            self.run(commit, Some(message.into()))?;
        }
        Ok(())
    }

    /// Stages everything but the sorted `left_out` files, in `index` or else in the user's own, and writes the tree.
    fn stage(&self, left_out: &[&str], index: Option<&Path>) -> Result<StagedTree, GitError> {
        let run = |arguments: &[&str], input: Option<Vec<u8>>| {
            let mut command = self.command(arguments);
            command.envs(index.map(|index| ("GIT_INDEX_FILE", index)));
            self.run(command, input)
        };
        if !left_out.is_empty() {
            // The agent may have staged them with `git add -A`.
            run(
                &["update-index", "--force-remove", "-z", "--stdin"],
                Some((left_out.join("\0") + "\0").into()),
            )?;
        }
        run(&["add", "--update"], None)?;
        if !self.unwatched.is_empty() {
            // Whoever has staged these, the index gets back what HEAD has of them.
            let mut reset = vec!["--literal-pathspecs", "reset", "--quiet", "--"];
            reset.extend(self.unwatched.iter().map(String::as_str));
            run(&reset, None)?;
        }
        // Names stay bytes here, since they need not be UTF-8.
        let untracked = run(&["ls-files", "-z", "--others", "--exclude-standard"], None)?;
        let is_wanted = |entry: &&[u8]| {
            let name = String::from_utf8_lossy(&entry[..entry.len() - 1]);
            !name.ends_with('/')
                && left_out.binary_search(&&*name).is_err()
                && !self.unwatched.iter().any(|path| *path == name)
        };
        let new: Vec<u8> = untracked
            .split_inclusive(|&byte| byte == 0)
            .filter(is_wanted)
            .flatten()
            .copied()
            .collect();
        if !new.is_empty() {
            run(
                &["update-index", "--add", "--remove", "-z", "--stdin"],
                Some(new),
            )?;
        }
        let repositories = untracked
            .split(|&byte| byte == 0)
            .filter(|name| name.ends_with(b"/"));
        Ok(StagedTree {
            tree: String::from_utf8_lossy(&run(&["write-tree"], None)?)
                .trim()
                .to_owned(),
            untracked_repositories: repositories
                .map(|name| String::from_utf8_lossy(name).into())
                .collect(),
        })
    }
}
