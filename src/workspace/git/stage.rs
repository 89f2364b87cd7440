//! Turns the work tree into a git tree, first to name what is checked and then to commit exactly that.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::index::copy_index;
use super::status::STATUS;
use super::{Change, ChangeState, Git, GitError, Status, TreeEntry};
use crate::workspace::names;

/// A copy of the index, in which a tree is put together. The user's own stays as it is.
pub struct Draft<'a> {
    git: Git<'a>,
    folder: TempDir,
}

impl Draft<'_> {
    /// Makes git see edits to these files, though it was told to overlook them.
    pub fn reveal(&self, paths: &BTreeSet<String>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        for option in ["--no-assume-unchanged", "--no-skip-worktree"] {
            let clear = ["update-index", option, "-z", "--stdin"];
            self.run(&clear, Some(names::input(paths)))?;
        }
        Ok(())
    }

    /// The work tree as git sees it through this index.
    pub fn status(&self) -> Result<Status> {
        Ok(Status::parse(&self.run(&STATUS, None)?))
    }

    /// Writes the tree that has the `taken` changes, and what HEAD has in place of the `held` ones.
    pub fn write_tree(&self, taken: &[&Change], held: &[&Change]) -> Result<String> {
        let mut entries = Vec::new();
        let mut unstaged = Vec::new();
        for change in taken {
            match (change.state, &change.in_head) {
                (ChangeState::Deleted, Some(entry)) => {
                    entries.push(format!("0 {}\t{}", entry.id, change.path));
                }
                (ChangeState::Unstaged, _) if !change.is_untracked_repository() => {
                    unstaged.push(&change.path);
                }
                _ => {}
            }
        }
        // The agent may have staged them with `git add -A`.
        for change in held {
            if let Some(TreeEntry { mode, id }) = &change.in_head {
                entries.push(format!("{mode} {id}\t{}", change.path));
            }
        }
        if !entries.is_empty() {
            self.run(&SET_ENTRIES, Some(names::input(entries)))?;
        }
        if !unstaged.is_empty() {
            let add = [
                "update-index",
                "--add",
                "--remove",
                "--replace",
                "-z",
                "--stdin",
            ];
            self.run(&add, Some(names::input(unstaged)))?;
        }
        let tree = self.run(&["write-tree"], None)?;
        Ok(String::from_utf8_lossy(&tree).trim().to_owned())
    }

    fn run(&self, arguments: &[&str], input: Option<Vec<u8>>) -> Result<Vec<u8>, GitError> {
        // The checksum is most of what it costs to write a large index, and this one is thrown away.
        let arguments = [&["-c", "index.skipHash=true"], arguments].concat();
        let mut command = self.git.command(&arguments);
        command.env("GIT_INDEX_FILE", self.folder.path().join("index"));
        self.git.run(command, input)
    }
}

const SET_ENTRIES: [&str; 3] = ["update-index", "-z", "--index-info"];

impl<'a> Git<'a> {
    /// Those of `paths` that a rule in an ignore file names, whether to ignore them or not to.
    pub fn matching_ignore_rules(&self, paths: &[String]) -> Vec<String> {
        let command = self.command(&["check-ignore", "--no-index", "--verbose", "-z", "--stdin"]);
        // With no match, git exits 1.
        let matches = self
            .run(command, Some(names::input(paths)))
            .unwrap_or_default();
        let fields = matches.split(|&byte| byte == 0);
        fields.skip(3).step_by(4).map(names::text).collect()
    }

    /// Whether Git LFS stores this file, so that only a pointer to it enters history.
    pub fn is_in_lfs(&self, path: &str) -> bool {
        let command = self.command(&["check-attr", "-z", "--stdin", "filter"]);
        self.run(command, Some(names::input([path])))
            .is_ok_and(|answer| answer.ends_with(b"\0filter\0lfs\0"))
    }

    /// Starts a tree from what the index has now.
    pub fn draft(&self) -> Result<Draft<'a>> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let index = self.folder()?.join("index");
        let copy = folder.path().join("index");
        if index.exists() {
            copy_index(&index, &copy)?;
        }
        Ok(Draft { git: *self, folder })
    }

    /// The tree of all files as they are now, whoever wrote them. It is for a copy, and never for a commit.
    pub fn whole_tree(&self) -> Result<String> {
        let draft = self.draft()?;
        let changes = draft.status()?.changes;
        draft.write_tree(&changes.iter().collect::<Vec<_>>(), &[])
    }

    /// Commits exactly `tree`, through the user's hooks.
    pub fn commit(&self, tree: &str, message: &str) -> Result<(), GitError> {
        self.stage(tree)?;
        let commit = self.command(&[
            "commit",
            "--quiet",
            "--allow-empty",
            "--cleanup=whitespace",
            "--file=-",
        ]);
        self.run(commit, Some(message.into())).map(drop)
    }

    /// Makes the user's index hold `tree`. Entries that agree with it stay as they are, as a sparse checkout needs.
    fn stage(&self, tree: &str) -> Result<(), GitError> {
        let differences = self.list(&[
            "diff-index",
            "--cached",
            "-z",
            "--no-renames",
            "--ita-invisible-in-index",
            "--ignore-submodules=none",
            tree,
            "--",
        ])?;
        let mut entries = Vec::new();
        for [record, path] in differences.as_chunks().0 {
            let fields: Vec<_> = record.trim_start_matches(':').split(' ').collect();
            if let [mode, _, id, ..] = fields[..] {
                entries.push(format!("{mode} {id}\t{path}"));
            }
        }
        if !entries.is_empty() {
            self.run(self.command(&SET_ENTRIES), Some(names::input(entries)))?;
        }
        Ok(())
    }
}
