//! Where a committing loop's work has got to: branch, push, CI and pull request.

use serde::{Deserialize, Serialize};

use super::{Commit, JobFailure, PullRequest};

impl super::Loop {
    /// The branch that gets the loop's work, if it commits or has a worktree.
    pub fn branch(&self) -> Option<&String> {
        self.delivery
            .as_ref()
            .map(|it| &it.branch)
            .or(self.variant.as_ref().map(|it| &it.branch))
    }

    pub fn red(&self) -> Option<&Red> {
        self.delivery.as_ref()?.red.as_ref()
    }

    pub fn request(&self) -> Option<&PullRequest> {
        self.delivery.as_ref()?.request.as_ref()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Delivery {
    pub branch: String,
    /// The branch that a pull request goes to. `None` if there is to be none.
    pub base: Option<String>,
    /// `None` in a repository without one, where only `local` CI works.
    pub remote: Option<String>,
    /// The commit that the loop started from.
    pub start: String,
    /// What the agent wants the next commit to say.
    pub message: Option<String>,
    /// The titles of the tasks that were finished since the last commit.
    pub tasks_done: Vec<String>,
    /// Whether a finished task or a fix is waiting to be pushed.
    pub push_is_due: bool,
    /// The commit that last passed `local` CI before its push.
    pub rehearsed: Option<String>,
    pub pushed: Option<String>,
    /// Pushed commits that have no verdict yet, oldest first.
    pub watched: Vec<Commit>,
    /// Whether CI has been read since the last turn.
    pub is_read: bool,
    pub red: Option<Red>,
    pub green: Option<String>,
    /// Of CI's failures, with no green in between.
    pub repeats: Repeats,
    /// Of git's refusals to commit, with no commit in between.
    pub refusals: Repeats,
    pub request: Option<PullRequest>,
    /// Why the pull request is missing or behind.
    pub request_trouble: Option<String>,
    /// The commit for which the pull request was brought up to date after its green.
    pub presented: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Red {
    pub commit: Commit,
    pub failures: Vec<JobFailure>,
    pub repair: Repair,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    Wanted,
    /// The Doctor has changed something, or says that it is fixed. That has yet to pass the gate.
    Offered {
        promised: bool,
    },
    /// The fix is committed, so this red does not call the Doctor again.
    Applied,
}

/// How many times running the same failure has come up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Repeats {
    signature: String,
    pub count: u32,
}

impl Repeats {
    pub fn note(&mut self, failure: &str) {
        let signature = crate::proof::digest::signature(failure);
        self.count = if signature == self.signature {
            self.count + 1
        } else {
            1
        };
        self.signature = signature;
    }
}

impl Red {
    /// `test, lint`.
    pub fn jobs(&self) -> String {
        let jobs: Vec<_> = self
            .failures
            .iter()
            .map(|failure| failure.job.as_str())
            .collect();
        crate::sys::text::one_line(
            &if jobs.is_empty() {
                "the pipeline".into()
            } else {
                jobs.join(", ")
            },
            200,
        )
    }
}
