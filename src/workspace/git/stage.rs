//! Turns the work tree into a git tree, first to name what is checked and then to commit exactly that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::fs::File;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Git, GitError, TreeEntry};
use crate::workspace::names;

const NO_MODE: &str = "000000";

/// A path at which the work tree or the index differs from HEAD.
#[derive(Debug)]
pub struct Change {
    /// An untracked repository ends in a slash.
    pub path: String,
    pub state: ChangeState,
    /// The mode and id that HEAD has, with zeroes for none. `None` if the index lacks the path too.
    in_head: Option<TreeEntry>,
    /// Whether it is a repository with uncommitted changes of its own.
    pub has_inner_changes: bool,
}

/// What it takes to bring a change into the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeState {
    Staged,
    Unstaged,
    Deleted,
}

impl Change {
    /// Whether HEAD lacks the path.
    pub fn is_new(&self) -> bool {
        self.in_head
            .as_ref()
            .is_none_or(|entry| entry.mode == NO_MODE)
    }

    /// Whether it is a repository of which git tracks nothing, and whose files it cannot stage.
    pub fn is_untracked_repository(&self) -> bool {
        self.path.ends_with('/')
    }

    /// Reads a record of `git status --porcelain=v2`.
    fn parse(record: &str) -> Option<Self> {
        if let Some(path) = record.strip_prefix("? ") {
            return Some(Self {
                path: path.into(),
                state: ChangeState::Unstaged,
                in_head: None,
                has_inner_changes: false,
            });
        }
        let count = if record.starts_with('u') { 11 } else { 9 };
        let fields: Vec<_> = record.splitn(count, ' ').collect();
        let (letters, inner, mode, mode_now, id, path) = match fields[..] {
            ["1", letters, inner, mode, _, now, id, _, path]
            // In a conflict, the second stage is HEAD's.
            | ["u", letters, inner, _, mode, _, now, _, id, _, path] => {
                (letters, inner, mode, now, id, path)
            }
            _ => return None,
        };
        let state = if mode_now == NO_MODE {
            ChangeState::Deleted
        } else if letters.ends_with('.') {
            ChangeState::Staged
        } else {
            ChangeState::Unstaged
        };
        Some(Self {
            path: path.into(),
            state,
            in_head: Some(TreeEntry {
                mode: mode.into(),
                id: id.into(),
            }),
            has_inner_changes: inner.contains(['M', 'U']),
        })
    }
}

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

    /// All that differs from HEAD, in the order of the paths.
    pub fn changes(&self) -> Result<Vec<Change>> {
        Ok(parse_status(&self.run(&STATUS, None)?))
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
        let mut command = self.git.command(arguments);
        command.env("GIT_INDEX_FILE", self.folder.path().join("index"));
        self.git.run(command, input)
    }
}

const STATUS: [&str; 6] = [
    "status",
    "--porcelain=v2",
    "-z",
    "--no-renames",
    "--untracked-files=all",
    "--ignore-submodules=none",
];
const SET_ENTRIES: [&str; 3] = ["update-index", "-z", "--index-info"];

fn parse_status(output: &[u8]) -> Vec<Change> {
    let mut changes = BTreeMap::<String, Change>::new();
    for record in output.split(|&byte| byte == 0) {
        let Some(mut change) = Change::parse(&names::text(record)) else {
            continue;
        };
        // After `git rm --cached`, a path is listed as deleted and then as untracked.
        if let Some(earlier) = changes.remove(&change.path) {
            change.in_head = earlier.in_head;
        }
        changes.insert(change.path.clone(), change);
    }
    changes.into_values().collect()
}

/// A path in the index.
pub struct Indexed {
    pub path: String,
    /// Git is told to take it as unchanged.
    pub is_assumed: bool,
    /// Git is told not to look for it, as for the files outside a sparse checkout.
    pub is_skipped: bool,
}

impl<'a> Git<'a> {
    /// Files that git neither tracks nor ignores. A repository inside this one ends in a slash.
    pub fn untracked(&self) -> Result<Vec<String>> {
        let mut paths = self.list(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        paths.retain(|path| !self.unwatched.contains(path));
        Ok(paths)
    }

    /// All that differs from HEAD, in the order of the paths.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = parse_status(&self.run(self.command(&STATUS), None)?);
        changes.retain(|change| !self.unwatched.contains(&change.path));
        Ok(changes)
    }

    /// Every path in the index.
    pub fn indexed(&self) -> Result<Vec<Indexed>> {
        let parse = |record: &String| {
            let (tag, path) = record.split_once(' ')?;
            Some(Indexed {
                path: path.into(),
                is_assumed: tag.chars().all(char::is_lowercase),
                is_skipped: tag.eq_ignore_ascii_case("S"),
            })
        };
        let records = self.list(&["ls-files", "-z", "-v"])?;
        Ok(records.iter().filter_map(parse).collect())
    }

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
        if let Ok(written) = fs::metadata(&index).and_then(|index| index.modified()) {
            fs::copy(&index, &copy).context("cannot copy git's index")?;
            // Git rereads any file that is as new as the index, so a newer copy would hide quick edits.
            File::options()
                .write(true)
                .open(&copy)?
                .set_modified(written)?;
        }
        Ok(Draft { git: *self, folder })
    }

    /// The tree of all files as they are now, whoever wrote them. It is for a copy, and never for a commit.
    pub fn whole_tree(&self) -> Result<String> {
        let draft = self.draft()?;
        let changes = draft.changes()?;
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
