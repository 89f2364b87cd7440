//! Asks git what has changed. That visits every file, so one answer serves all that is asked about one moment.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;

use super::{Git, TreeEntry};
use crate::workspace::names;

pub(super) const STATUS: [&str; 8] = [
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--no-renames",
    "--untracked-files=all",
    "--ignore-submodules=none",
];
const NO_MODE: &str = "000000";

/// A path at which the work tree or the index differs from HEAD.
#[derive(Clone, Debug)]
pub struct Change {
    /// An untracked repository ends in a slash.
    pub path: String,
    pub state: ChangeState,
    /// The mode and id that HEAD has, with zeroes for none. `None` if the index lacks the path too.
    pub(super) in_head: Option<TreeEntry>,
    /// What the index has, likewise. `None` if the path is untracked.
    pub(super) in_index: Option<TreeEntry>,
    /// The mode that git finds in the work tree. `None` if the path is untracked.
    pub(super) mode_now: Option<String>,
    pub(super) is_conflicted: bool,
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
                in_index: None,
                mode_now: None,
                is_conflicted: false,
                has_inner_changes: false,
            });
        }
        let count = if record.starts_with('u') { 11 } else { 9 };
        let fields: Vec<_> = record.splitn(count, ' ').collect();
        let (["1", letters, inner, mode, staged_mode, mode_now, id, staged_id, path]
        // In a conflict, the second stage is HEAD's, and the third stands in for the index.
        | ["u", letters, inner, _, mode, staged_mode, mode_now, _, id, staged_id, path]) = fields[..]
        else {
            return None;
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
            in_index: Some(TreeEntry {
                mode: staged_mode.into(),
                id: staged_id.into(),
            }),
            mode_now: Some(mode_now.into()),
            is_conflicted: record.starts_with('u'),
            has_inner_changes: inner.contains(['M', 'U']),
        })
    }
}

/// The work tree at one moment.
#[derive(Clone, Debug)]
pub struct Status {
    /// The commit that is checked out, or `None` before the first.
    pub head: Option<String>,
    /// All that differs from it, in the order of the paths.
    pub changes: Vec<Change>,
}

impl Status {
    pub(super) fn parse(output: &[u8]) -> Self {
        let mut head = None;
        let mut changes = BTreeMap::<String, Change>::new();
        for record in output.split(|&byte| byte == 0).map(names::text) {
            if let Some(id) = record.strip_prefix("# branch.oid ") {
                head = (id != "(initial)").then(|| id.to_owned());
            } else if let Some(mut change) = Change::parse(&record) {
                // After `git rm --cached`, a path is listed as deleted and then as untracked.
                if let Some(earlier) = changes.remove(&change.path) {
                    change.in_head = earlier.in_head;
                }
                changes.insert(change.path.clone(), change);
            }
        }
        Self {
            head,
            changes: changes.into_values().collect(),
        }
    }
}

impl<'a> Git<'a> {
    /// Answers from `status` what has changed, and does not look again.
    pub fn having_seen(self, status: &'a Status) -> Self {
        Self {
            seen: Some(status),
            ..self
        }
    }

    pub fn status(&self) -> Result<Cow<'a, Status>> {
        if let Some(seen) = self.seen {
            return Ok(Cow::Borrowed(seen));
        }
        let output = self.run(self.command(&STATUS), None)?;
        Ok(Cow::Owned(Status::parse(&output)))
    }

    /// Brings `status` up to date after a write to this one file.
    pub fn status_after_write(&self, mut status: Status, path: &str) -> Result<Status> {
        let is_listed = |it: &Change| it.path == path && it.state == ChangeState::Unstaged;
        if status.changes.iter().any(is_listed) {
            return Ok(status);
        }
        let mut command = self.command(&STATUS);
        command.env("GIT_LITERAL_PATHSPECS", "1");
        command.arg("--").arg(names::path_from(&names::bytes(path)));
        let written = Status::parse(&self.run(command, None)?);
        // Git may know the file by another name, or as part of an inner repository.
        if !matches!(&written.changes[..], [change] if is_listed(change)) {
            return Ok(self.status()?.into_owned());
        }
        status.changes.retain(|change| change.path != path);
        status.changes.extend(written.changes);
        status.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(status)
    }

    /// All that differs from HEAD, in the order of the paths.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = self.status()?.into_owned().changes;
        changes.retain(|change| !self.unwatched.contains(&change.path));
        Ok(changes)
    }

    /// Files that git neither tracks nor ignores. A repository inside this one ends in a slash.
    pub fn untracked(&self) -> Result<Vec<String>> {
        let mut paths = match self.seen {
            Some(status) => {
                let untracked = status.changes.iter().filter(|it| it.in_index.is_none());
                untracked.map(|change| change.path.clone()).collect()
            }
            None => self.list(&["ls-files", "-z", "--others", "--exclude-standard"])?,
        };
        paths.retain(|path| !self.unwatched.contains(path));
        Ok(paths)
    }
}
