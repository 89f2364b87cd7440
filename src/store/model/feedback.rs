//! Whatever sends work back to an agent, and how often it has done so.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Comment, Commit, CommitId, Finding, JobFailure, OriginalFailure, Role};

/// How many marks of earlier feedback are kept in mind for each kind.
const MAX_SEEN: usize = 40;

/// A reason to send work back. The next prompt carries it, and an edit can cure it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Feedback {
    /// A check failed.
    Check {
        name: String,
        command: String,
        problem: String,
        log: String,
    },
    /// The work fails the tests as they were, and has no reason for that or may have none.
    OriginalTests {
        failure: OriginalFailure,
        is_forbidden: bool,
    },
    /// A hidden check failed. Which one, and how, is no part of the feedback.
    HiddenCheck,
    /// The reviewer rejected the work.
    Review {
        findings: String,
    },
    /// Files under `protect` were changed.
    Protected {
        paths: Vec<String>,
    },
    /// Some of the work is in a repository inside this one.
    InnerRepository {
        paths: Vec<String>,
    },
    /// The work holds what must not enter history.
    Guard {
        findings: Vec<Finding>,
        /// The commit to go back to, if later ones hold any of it.
        back_to: Option<CommitId>,
    },
    /// The task list can no longer be read.
    TaskList {
        error: String,
    },
    /// A git hook refused the commit, which had this message.
    Commit {
        log: String,
        #[serde(default)]
        message: String,
    },
    /// The pre-push hook refused the push.
    PrePush {
        log: String,
    },
    RedCi(RedCi),
    /// The merge of other people's commits has left conflicts in these files.
    Conflict {
        theirs: Commit,
        paths: Vec<String>,
    },
    /// People have written on the pull request.
    Comments {
        comments: Vec<Comment>,
    },
}

/// A commit on which CI has failed, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedCi {
    pub commit: Commit,
    pub failures: Vec<JobFailure>,
}

/// A [`Feedback`] without its details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeedbackKind {
    Check,
    OriginalTests,
    HiddenCheck,
    Review,
    Protected,
    InnerRepository,
    Guard,
    TaskList,
    Commit,
    PrePush,
    RedCi,
    Conflict,
    Comments,
}

impl Feedback {
    pub fn kind(&self) -> FeedbackKind {
        match self {
            Self::Check { .. } => FeedbackKind::Check,
            Self::OriginalTests { .. } => FeedbackKind::OriginalTests,
            Self::HiddenCheck => FeedbackKind::HiddenCheck,
            Self::Review { .. } => FeedbackKind::Review,
            Self::Protected { .. } => FeedbackKind::Protected,
            Self::InnerRepository { .. } => FeedbackKind::InnerRepository,
            Self::Guard { .. } => FeedbackKind::Guard,
            Self::TaskList { .. } => FeedbackKind::TaskList,
            Self::Commit { .. } => FeedbackKind::Commit,
            Self::PrePush { .. } => FeedbackKind::PrePush,
            Self::RedCi(_) => FeedbackKind::RedCi,
            Self::Conflict { .. } => FeedbackKind::Conflict,
            Self::Comments { .. } => FeedbackKind::Comments,
        }
    }

    /// The role that is called to deal with it.
    pub fn role(&self) -> Role {
        match self {
            Self::Check { .. }
            | Self::OriginalTests { .. }
            | Self::HiddenCheck
            | Self::Review { .. }
            | Self::Protected { .. }
            | Self::InnerRepository { .. }
            | Self::Guard { .. }
            | Self::TaskList { .. }
            | Self::PrePush { .. }
            | Self::Commit { .. } => Role::Builder,
            Self::RedCi(_) => Role::Doctor,
            Self::Conflict { .. } | Self::Comments { .. } => Role::Caretaker,
        }
    }

    /// The text by which two of one kind are told apart.
    pub fn details(&self) -> String {
        match self {
            Self::Check { name, log, .. } => format!("{name}\n{log}"),
            Self::Protected { paths } | Self::InnerRepository { paths } => paths.join("\n"),
            // Each of these counts, whatever it says.
            Self::OriginalTests { .. } | Self::HiddenCheck | Self::Review { .. } => String::new(),
            Self::Guard { findings, .. } => {
                findings.iter().map(|it| format!("{}\n", it.path)).collect()
            }
            Self::TaskList { error } => error.clone(),
            Self::Commit { log, .. } | Self::PrePush { log } => log.clone(),
            // Fewer files with conflicts are still the same merge.
            Self::Conflict { theirs, .. } => theirs.branch.clone(),
            Self::Comments { comments } => comments.iter().map(|it| it.text.as_str()).collect(),
            Self::RedCi(red) => {
                let describe = |it: &JobFailure| {
                    format!("{} {:?} {:?}\n{}\n", it.job, it.step, it.tests, it.log)
                };
                red.failures.iter().map(describe).collect()
            }
        }
    }
}

/// For each kind of feedback, how many times running the same one has come up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Repeats(BTreeMap<FeedbackKind, Repeat>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Repeat {
    signature: String,
    count: u32,
    /// The marks of the latest feedback of this kind.
    #[serde(default)]
    seen: Vec<String>,
    #[serde(default)]
    stale: u32,
}

impl Repeats {
    pub fn count(&self, kind: FeedbackKind) -> u32 {
        self.0.get(&kind).map_or(0, |repeat| repeat.count)
    }

    /// How many times running this kind has come up with nothing new.
    pub fn stale(&self, kind: FeedbackKind) -> u32 {
        self.0.get(&kind).map_or(0, |repeat| repeat.stale)
    }

    /// Counts one more feedback of this kind. One with another signature starts the count again.
    /// It is stale if any of its `marks` has been seen before.
    pub fn note(&mut self, kind: FeedbackKind, signature: String, marks: Vec<String>) {
        let repeat = self.0.entry(kind).or_default();
        if repeat.signature != signature {
            repeat.signature = signature;
            repeat.count = 0;
        }
        repeat.count += 1;

        let is_stale = marks.iter().any(|mark| repeat.seen.contains(mark));
        repeat.stale = if is_stale { repeat.stale + 1 } else { 0 };
        repeat.seen.retain(|seen| !marks.contains(seen));
        repeat.seen.extend(marks);
        let surplus = repeat.seen.len().saturating_sub(MAX_SEEN);
        repeat.seen.drain(..surplus);
    }

    /// Counts the latest feedback of this kind once more.
    pub fn note_again(&mut self, kind: FeedbackKind) {
        let repeat = self.0.entry(kind).or_default();
        repeat.count += 1;
        repeat.stale += 1;
    }

    pub fn clear(&mut self, kind: FeedbackKind) {
        self.0.remove(&kind);
    }
}
