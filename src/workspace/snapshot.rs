//! Takes a snapshot: the tree that a commit would have, and a name for all that the checks would see.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::git::{Change, Git};
use super::guard::Guard;
use super::memo::Memo;
use super::recipe::Recipe;
use super::{Files, kinds, names, stamps};
use crate::store::model::{Baseline, FileOwner, Finding, GitSnapshot, Snapshot, Stamps};
use crate::sys::text;

/// The size of the largest changed file that a loop without commits stores in git. Each version would stay for weeks.
const MAX_STORED: u64 = 1 << 20;
/// How many of the guard's findings a snapshot keeps, for the work tree and for commits.
const MAX_FINDINGS: usize = 20;

thread_local! {
    static APART_FROM_LIST: Memo<String> = const { Memo::new() };
}

impl Files<'_> {
    /// The files as they are now. Its tree has no file that is left out, and no change that the guard refuses.
    pub fn look(&self, baseline: &Baseline) -> Result<Snapshot> {
        let Some(git) = self.git else {
            return self.look_outside_git(baseline);
        };
        let status = if baseline.revealed.is_empty() {
            git.status()?
        } else {
            let draft = git.draft()?;
            draft.reveal(&baseline.revealed)?;
            Cow::Owned(draft.status()?)
        };
        let changes = &status.changes;
        let head = status.head.as_ref().map(|id| git.commit_facts(id));
        let head = head.transpose()?;
        let (mut held, work): (Vec<_>, Vec<_>) = changes.iter().partition(|change| {
            self.unwatched.contains(&change.path)
                || (change.is_new() && baseline.left_out.contains_key(&change.path))
        });

        let mut findings = Vec::new();
        let mut in_commits = Vec::new();
        if self.is_guarded {
            let allowed = &self.allowed()?;
            let guard = Guard {
                git,
                baseline,
                allowed,
                merging: self.merging,
            };
            findings = guard.inspect_changes(&work)?;
            if let Some(head) = &head {
                in_commits = guard.inspect_commits(head)?;
            }
        }
        let (unstored, taken): (Vec<_>, Vec<_>) = work
            .into_iter()
            .partition(|change| !self.is_stored(change, &findings));
        held.extend(&unstored);
        let recipe = Recipe::new(git, head.as_ref(), &baseline.revealed, &taken, &held);
        let tree = recipe.tree()?;

        // Checks also see what no commit here would hold.
        let inner = inner_repositories(git, changes)?;
        let mut left_out = baseline.left_out_paths();
        left_out
            .retain(|path| baseline.owner_of(path) != FileOwner::Program && !kinds::is_log(path));
        let unstored: Vec<_> = unstored.iter().map(|change| change.path.clone()).collect();
        let content = format!(
            "{tree} {left_out:?} {inner:?}{}{}",
            stamps_as_text(git, &unstored),
            stamps_as_text(git, &baseline.edited)
        );
        let work = self
            .apart_from_list(git, baseline, &recipe, &tree)
            .map(|work| {
                text::fingerprint(format!(
                    "{work} {inner:?}{}",
                    stamps_as_text(git, &unstored)
                ))
                .into()
            });

        findings.truncate(MAX_FINDINGS);
        findings.extend(in_commits.into_iter().take(MAX_FINDINGS));
        Ok(Snapshot {
            content: text::fingerprint(content).into(),
            work,
            git: Some(GitSnapshot {
                // A merge needs its commit even if it changes no file.
                is_committed: head.as_ref().is_some_and(|head| head.tree == tree)
                    && git.merge_head().is_none(),
                tree: tree.into(),
                head: head.map(|head| head.id.into()),
                inner,
                findings,
                unstored: if self.is_guarded {
                    Vec::new()
                } else {
                    unstored
                },
            }),
        })
    }

    fn look_outside_git(&self, baseline: &Baseline) -> Result<Snapshot> {
        let mut stamps = self.outside_git(baseline)?;
        let content = fingerprint(&stamps)?.into();
        stamps.retain(|path, _| !self.is_in_task_list(path));
        Ok(Snapshot {
            content,
            work: Some(fingerprint(&stamps)?.into()),
            git: None,
        })
    }

    /// A text that stands for `tree` without the task list. `None` if git has pruned the loop's first tree.
    fn apart_from_list(
        &self,
        git: Git,
        baseline: &Baseline,
        recipe: &Recipe,
        tree: &str,
    ) -> Option<String> {
        if self.task_list.is_none() {
            return Some(tree.to_owned());
        }
        let compare = || {
            let mut changes = match &baseline.tree {
                Some(first) => git.tree_changes(first, tree)?,
                None => Vec::new(),
            };
            changes.retain(|change| !self.is_in_task_list(&change.path.text));
            Ok(format!("{changes:?}"))
        };
        let key = recipe.key(|path| !self.is_in_task_list(path));
        let key = key.map(|key| format!("{key} {:?} {:?}", baseline.tree, self.task_list));
        APART_FROM_LIST.with(|memo| memo.get_or_ask(key, compare).ok())
    }

    /// Whether a file is the task list or part of it. Its path is from git's top, or else from the project.
    pub fn is_in_task_list(&self, path: &str) -> bool {
        let file = names::file(self.root(), path);
        self.task_list.is_some_and(|list| file.starts_with(list))
    }

    /// Whether a change of the agent's goes into the snapshot's tree, and so into git's store.
    fn is_stored(&self, change: &Change, findings: &[Finding]) -> bool {
        if self.is_guarded {
            return !findings.iter().any(|finding| finding.covers(&change.path));
        }
        // The proof must see every change to these.
        if kinds::is_sample(&change.path) || self.is_in_task_list(&change.path) {
            return true;
        }
        let facts = fs::symlink_metadata(names::file(self.root(), &change.path));
        !facts.is_ok_and(|facts| facts.is_file() && facts.len() > MAX_STORED)
    }

    /// Each file as it is now. Empty in git, which keeps track itself.
    pub fn outside_git(&self, baseline: &Baseline) -> Result<Stamps> {
        if self.git.is_some() {
            return Ok(Stamps::new());
        }
        let mut paths = stamps::walk(self.project)?;
        paths
            .retain(|path| !self.unwatched.contains(path) && !baseline.left_out.contains_key(path));
        Ok(stamps::of(self.project, paths))
    }
}

/// A text that changes with these files. It is empty if there are none.
fn stamps_as_text<'p>(git: Git, paths: impl IntoIterator<Item = &'p String>) -> String {
    let stamps = stamps::of(git.top, paths.into_iter().cloned());
    stamps
        .iter()
        .map(|(path, stamp)| format!(" {path} {stamp}"))
        .collect()
}

/// Each with a stamp of its files.
fn inner_repositories(git: Git, changes: &[Change]) -> Result<Stamps> {
    let mut inner = Stamps::new();
    for path in git.inner_repositories(changes)? {
        let stamp = content_of(&names::file(git.top, &path))?;
        inner.insert(path, stamp);
    }
    Ok(inner)
}

fn content_of(folder: &Path) -> Result<String> {
    fingerprint(&stamps::of(folder, stamps::walk(folder)?))
}

fn fingerprint(files: &Stamps) -> Result<String> {
    Ok(text::fingerprint(serde_json::to_vec(files)?))
}
