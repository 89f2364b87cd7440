//! Tasks in parallel. The loop that has the list is the *lead*. Each task is given to a *member*, a loop of its own
//! in a worktree, and the lead lands what the members have proved.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Commit, CommitId, Fingerprint, Loop, TaskWork, TestChange, TreeId, Usage};

/// What a lead knows of its members.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Crew {
    /// The part of the lead's turns and cost that is its members'.
    pub counted: Tally,
    /// The commits that the branch is about to move to.
    pub landing: Option<Landing>,
    /// The numbers of the members whose work is on the branch.
    pub landed: BTreeSet<u32>,
    /// What has just landed, until the lead has seen it in its own files.
    pub arrival: Option<Arrival>,
    /// Whether a resume has brought other checks since `landing` or `arrival` passed.
    pub has_outdated_proof: bool,
    /// Files that differ from the branch only in the task list, and so need no proof before their commit.
    pub list_change: Option<Fingerprint>,
}

/// What members have used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub turns: u32,
    pub usage: Usage,
    /// How many of the user's notes to the lead an agent has been given.
    pub notes_given: u64,
}

/// A commit for each of some tasks, on top of the branch. The last has passed the checks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landing {
    /// The tip of the branch when they were merged.
    pub onto: CommitId,
    pub tasks: Vec<MergedTask>,
}

/// A member's work as one commit, which also ticks its task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergedTask {
    pub key: String,
    pub member: u32,
    pub commit: CommitId,
    pub tree: TreeId,
    pub subject: String,
    pub turns: u32,
    pub is_without_change: bool,
    pub test_changes: Vec<TestChange>,
}

/// Files that were proved elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub tree: TreeId,
    /// Whether they hold nothing but claims that were judged. A repair of the lead's own has had only the checks.
    pub is_all_judged: bool,
    /// The changes of each task, by its key. The search for undone work must not know of them before that look.
    pub work: Vec<(String, TaskWork)>,
    /// The protected files that came with them, which only a fixer may have changed.
    pub fixed: Vec<String>,
}

/// A member's part in its lead's list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// The lead's id.
    pub lead: String,
    /// The member's number, from 1.
    pub number: u32,
    pub key: String,
    pub title: String,
    /// The tip of the lead's branch, which the member is to merge in once it has seen its files.
    pub incoming: Option<Commit>,
    /// The latest tip that it was given to merge in.
    pub taken_in: Option<CommitId>,
}

impl Part {
    /// The id of a lead's member with this number.
    pub fn loop_id(lead: &str, number: u32) -> String {
        format!("{lead}-{number}")
    }

    /// The lead's id and the number in a member's id. In a process's mark, the dash has become an underscore.
    pub fn split_id(id: &str) -> Option<(&str, u32)> {
        let (lead, number) = id.split_once(['-', '_'])?;
        Some((lead, number.parse().ok()?))
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.turns += more.turns;
        self.usage += more.usage;
        self.notes_given = self.notes_given.max(more.notes_given);
    }
}

impl Usage {
    /// What has been added since it was `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
            cost: self
                .cost
                .map(|cost| (cost - earlier.cost.unwrap_or_default()).max(0.0)),
            unpriced_tries: self.unpriced_tries.saturating_sub(earlier.unpriced_tries),
        }
    }
}

impl Loop {
    /// Whether the loop gives its tasks to members. Inside a CLI or a worktree, it takes them one at a time itself.
    pub fn leads(&self) -> bool {
        self.settings.parallel > 1
            && self.has_list()
            && self.settings.commits()
            && self.driver.host().is_none()
            && self.worktree.is_none()
    }
}
