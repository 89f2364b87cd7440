//! Writes a snapshot's tree, unless the last one was made of the same things.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;

use super::git::{Change, ChangeState, CommitFacts, Git};
use super::memo::Memo;
use super::{names, stamps};
use crate::sys::text;

thread_local! {
    static TREE: Memo<String> = const { Memo::new() };
}

/// All that decides a tree.
pub struct Recipe<'a> {
    git: Git<'a>,
    head: Option<&'a CommitFacts>,
    revealed: &'a BTreeSet<String>,
    /// The changes that go into the tree.
    taken: &'a [&'a Change],
    /// The changes that stay out of it.
    held: &'a [&'a Change],
    /// One for each of `taken`. `None` if only git can tell whether one has changed.
    stamps: Option<Vec<String>>,
}

impl<'a> Recipe<'a> {
    pub fn new(
        git: Git<'a>,
        head: Option<&'a CommitFacts>,
        revealed: &'a BTreeSet<String>,
        taken: &'a [&'a Change],
        held: &'a [&'a Change],
    ) -> Self {
        Self {
            git,
            head,
            revealed,
            taken,
            held,
            stamps: taken.iter().map(|change| stamp(git, change)).collect(),
        }
    }

    pub fn tree(&self) -> Result<String> {
        if let (Some(head), []) = (self.head, self.taken) {
            return Ok(head.tree.clone());
        }
        let key = self.key(|_| true);
        // With a key, the checkout is not sparse and no file is too large to read.
        let may_graft = key.is_some() && self.revealed.is_empty();
        let write = || {
            if let Some(head) = self.head.filter(|_| may_graft)
                && let Ok(tree) = self.git.graft(&head.tree, self.taken)
            {
                return Ok(tree);
            }
            let draft = self.git.draft()?;
            draft.reveal(self.revealed)?;
            draft.write_tree(self.taken, self.held)
        };
        TREE.with(|memo| {
            // No commit holds the tree, so `git gc` may have pruned it.
            memo.keep_if(|tree| self.git.has_loose_object(tree));
            memo.get_or_ask(key, write)
        })
    }

    /// A text that is the same only for trees that agree at each path that `counts`.
    pub fn key(&self, counts: impl Fn(&str) -> bool) -> Option<String> {
        let mut key = format!(
            "{} {:?} {:?} {:?}",
            self.git.index_version()?,
            self.head.map(|head| &head.id),
            self.revealed,
            self.held
        );
        for (change, stamp) in self.taken.iter().zip(self.stamps.as_ref()?) {
            if counts(&change.path) {
                key += &format!("\0{}\0{stamp}", change.path);
            }
        }
        Some(text::fingerprint(key))
    }
}

/// What git would stage for a change. It goes by content, since two quick edits can have one time.
fn stamp(git: Git, change: &Change) -> Option<String> {
    if change.state != ChangeState::Unstaged || change.is_untracked_repository() {
        return Some(format!("{:?}", change.state));
    }
    let file = names::file(git.top, &change.path);
    let facts = fs::symlink_metadata(&file).ok()?;
    if facts.is_dir() || facts.len() > stamps::MAX_READ {
        return None;
    }
    // The time gives away a file that changed while git read it, and then changed back.
    Some(format!(
        "{:?} {:?} {}",
        facts.permissions(),
        facts.modified().ok()?,
        stamps::stamp(&file)?
    ))
}
