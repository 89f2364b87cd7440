//! What others do to a loop's branch and pull request, and what the loop still owes them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Commit, CommitId, Feedback, Loop, Stamps, TreeId};

/// How many comments one turn is given. The rest wait for the next.
pub const MAX_COMMENTS: usize = 20;

/// What a loop knows of the world outside its work tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outside {
    /// The latest look at the remote. `None` once another is called for.
    pub sighting: Option<Sighting>,
    /// The latest commit that ralph has pushed, or that the remote's branch had at the start.
    pub pushed: Option<CommitId>,
    /// How many pushes in a row were rejected because the branch had moved.
    pub lost_pushes: u32,
    pub merge: Option<Merge>,
    /// The branch that was merged in since the last turn.
    pub merged_in: Option<String>,
    /// The ids of the comments that the agent has dealt with.
    pub handled: BTreeSet<String>,
    /// What the agent has said so far to the comments in hand, by their number from 1. Empty text needs no answer.
    pub drafts: BTreeMap<usize, String>,
    /// The answers that are to be posted once the work is proved, oldest first.
    pub answers: Vec<Answer>,
    pub auto_merge: AutoMerge,
}

/// One look at the remote, and what has followed from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub at: Timestamp,
    /// The loop's own commit at that time.
    pub head: CommitId,
    pub standing: Standing,
    /// How many looks in a row before this one had no news.
    pub idle_looks: u32,
    pub next_chore: Chore,
}

/// What has become of a pull request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It is open, or there is none.
    #[default]
    Open,
    Merged,
    Closed,
}

/// What a loop that waits for the merge does after each look, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    ReadComments,
    AskToMerge,
    Rest,
}

/// A merge of other people's commits into the loop's branch, until it is committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merge {
    /// The tip of the remote's copy of the branch, or of the base.
    pub theirs: Commit,
    /// `None` until the merge is in the work tree.
    pub before: Option<Yardsticks>,
}

/// All that the agent's work is measured against. A merge moves these along, and undoing it moves them back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Yardsticks {
    /// The trees of [`Loop::earlier_trees`], in its order.
    pub trees: Vec<TreeId>,
    pub protected: Stamps,
}

/// What is new in one thread of a pull request, from people whom ralph listens to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    /// The forge's ids for the new remarks.
    pub ids: Vec<String>,
    /// The thread to answer in. `None` in a conversation that has no threads.
    pub thread: Option<String>,
    pub author: String,
    pub url: Option<String>,
    /// The file and line that it is about.
    pub place: Option<String>,
    /// What was said in the thread before.
    pub earlier: String,
    pub text: String,
}

/// The agent's answer to a comment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub to: Comment,
    pub text: String,
}

/// Whether ralph has told the forge to merge a commit by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AutoMerge {
    #[default]
    Off,
    /// It may or may not have agreed.
    Asked(CommitId),
    On(CommitId),
}

impl Loop {
    pub fn outside(&self) -> Option<&Outside> {
        Some(&self.delivery.as_ref()?.outside)
    }

    /// The latest look at the remote, if it was taken with the commit that the loop has now.
    pub fn sighting(&self) -> Option<&Sighting> {
        let sighting = self.outside()?.sighting.as_ref()?;
        (Some(&sighting.head) == self.work.head()).then_some(sighting)
    }

    /// Whether a merged pull request holds the commit that the loop has now.
    pub fn is_merged(&self) -> bool {
        self.sighting()
            .is_some_and(|sighting| sighting.standing == Standing::Merged)
    }

    /// The feedback on a commit that an agent still has to deal with.
    pub fn open_feedback(&self) -> Option<&Feedback> {
        Some(&self.delivery.as_ref()?.open_repair()?.feedback)
    }

    /// Every earlier tree that a step of the proof compares the files with.
    pub fn earlier_trees(&mut self) -> Vec<&mut TreeId> {
        let rejected = self
            .proof
            .rejection
            .as_mut()
            .and_then(|it| it.tree.as_mut());
        let trees = [
            self.work.baseline.tree.as_mut(),
            self.proof.base.as_mut(),
            self.tasks.changes_from.as_mut(),
            rejected,
        ];
        trees.into_iter().flatten().collect()
    }
}
