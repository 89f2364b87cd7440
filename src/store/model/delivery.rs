//! Where a committing loop's work has got to: branch, push, CI and pull request.

use serde::{Deserialize, Serialize};

use super::{
    CiWait, Commit, CommitId, DraftResult, Feedback, Loop, Outside, PullRequest, RedCi, TestChange,
    TreeId,
};

/// The way of a loop's commits to the remote, and what has come back from there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub branch: String,
    /// The branch that a pull request goes to. `None` if there is to be no pull request.
    pub base: Option<String>,
    /// `None` in a repository without a remote, where only `local` CI works.
    pub remote: Option<String>,
    /// The remote that has the base and the pull request, if the one that is pushed to is a fork.
    #[serde(default)]
    pub upstream: Option<String>,
    /// The commit that the loop started from.
    pub start: CommitId,
    pub next_commit: NextCommit,
    /// Whether a finished task or a repair is waiting to be pushed.
    pub push_is_due: bool,
    /// Whether the remote could not be reached since the last turn, so that the push waits for the next.
    #[serde(default)]
    pub push_is_put_off: bool,
    /// The latest commit that has gone further than being committed.
    pub reached: Option<Milestone>,
    /// Pushed commits that have no verdict yet, oldest first.
    pub watched: Vec<Commit>,
    /// The watched commits that CI has not been asked about since the last turn.
    pub unread: Vec<Commit>,
    /// Older commits whose failures may have passed on a rerun. Each gets one last look.
    pub possible_flakes: Vec<Commit>,
    pub ci: Option<CiWait>,
    /// CI's last word while the pull request was a draft. It is kept until a green has come for the ready one.
    #[serde(default)]
    pub draft_result: Option<DraftResult>,
    pub repair: Option<Repair>,
    pub pull_request: Option<PullRequest>,
    /// Why the pull request is missing or behind.
    pub pull_request_trouble: Option<String>,
    #[serde(default)]
    pub outside: Outside,
}

/// What the next commit is to say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NextCommit {
    /// The message that the agent has asked for.
    pub message: Option<String>,
    /// The titles of the tasks that were finished since the last commit.
    pub tasks_done: Vec<String>,
    /// The changes of tests that no commit has given the reason for yet.
    pub test_changes: Vec<TestChange>,
    /// The keys of those tasks. They are open again if git refuses the commit.
    pub task_keys: Vec<String>,
    /// The tasks that were set aside since the last commit.
    pub unfinished: Vec<UnfinishedTask>,
}

/// A task that was set aside with edits that no commit holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnfinishedTask {
    pub title: String,
    /// The files as its last turn left them.
    pub tree: TreeId,
}

/// A commit, and how far it has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Milestone {
    pub commit: CommitId,
    pub stage: Stage,
}

/// The stages of a commit, in order. A loop skips those that it has no use for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Committed,
    /// It has passed `local` CI, ahead of its push.
    PassedLocalCi,
    Pushed,
    /// The pull request tells of it.
    InPullRequest,
    Green,
    /// The pull request tells of its green, and is ready if the work is finished.
    Ready,
}

/// Feedback on a commit, and how far its repair has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    pub commit: Commit,
    pub feedback: Feedback,
    pub stage: RepairStage,
}

/// The stages of a repair, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairStage {
    Wanted,
    /// The agent has changed something, or says that it is fixed. That has yet to pass the checks.
    Offered,
    /// The fix is committed, so the feedback calls no agent again.
    Committed,
}

impl Delivery {
    pub fn new(branch: String, start: CommitId) -> Self {
        Self {
            branch,
            base: None,
            remote: None,
            upstream: None,
            start,
            next_commit: NextCommit::default(),
            push_is_due: false,
            push_is_put_off: false,
            reached: None,
            watched: Vec::new(),
            unread: Vec::new(),
            possible_flakes: Vec::new(),
            ci: None,
            draft_result: None,
            repair: None,
            pull_request: None,
            pull_request_trouble: None,
            outside: Outside::default(),
        }
    }

    pub fn stage_of(&self, commit: &CommitId) -> Stage {
        match &self.reached {
            Some(reached) if reached.commit == *commit => reached.stage,
            _ => Stage::Committed,
        }
    }

    /// The pull request has changed, so CI is to judge the same commit again.
    pub fn forget_green(&mut self) {
        self.ci = None;
        if let Some(reached) = &mut self.reached {
            reached.stage = reached.stage.min(Stage::InPullRequest);
        }
    }

    /// The repair that an agent still has to make.
    pub fn open_repair(&self) -> Option<&Repair> {
        self.repair
            .as_ref()
            .filter(|repair| repair.stage != RepairStage::Committed)
    }
}

impl Loop {
    /// The branch that gets the loop's work, if it commits or has a worktree.
    pub fn branch(&self) -> Option<&String> {
        match &self.delivery {
            Some(delivery) => Some(&delivery.branch),
            None => self.worktree.as_ref().map(|worktree| &worktree.branch),
        }
    }

    /// The tip of the loop's branch, if the loop commits.
    pub fn head_commit(&self) -> Option<Commit> {
        Some(Commit {
            sha: self.work.head()?.clone(),
            branch: self.delivery.as_ref()?.branch.clone(),
        })
    }

    pub fn repair(&self) -> Option<&Repair> {
        self.delivery.as_ref()?.repair.as_ref()
    }

    /// The failure of CI that is being repaired.
    pub fn red(&self) -> Option<&RedCi> {
        match &self.repair()?.feedback {
            Feedback::RedCi(red) => Some(red),
            _ => None,
        }
    }

    /// The feedback that stands in the loop's way just now: that on the files, or else that on a commit.
    pub fn feedback(&self) -> Option<&Feedback> {
        self.refusal()
            .or(self.repair().map(|repair| &repair.feedback))
    }

    pub fn pull_request(&self) -> Option<&PullRequest> {
        self.delivery.as_ref()?.pull_request.as_ref()
    }
}
