//! What should run for a commit, beside what has run. A report alone cannot show what is missing from it.

use serde::{Deserialize, Serialize};

use super::{CiJob, CommitId, JobFailure, Verdict};

/// The evidence by which the rules tell whether a report is the whole story.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// The workflows that have started for the commit, and the keys of its jobs that were not skipped.
    pub started: Vec<String>,
    /// The keys of the jobs that a condition of their own has skipped.
    pub skipped: Vec<String>,
    pub plan: CiPlan,
    /// `None` where there is no pull request.
    pub request: Option<MergeGate>,
    /// The workflows of the push before this one.
    pub ran_before: Vec<String>,
    pub leftovers: Vec<Leftover>,
}

/// What the repository's CI files say about a commit. Workflows and jobs have the names of [`Coverage::started`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CiPlan {
    /// The workflows that nothing can filter out.
    pub certain: Vec<String>,
    /// The workflows that will start, unless a filter that ralph cannot wholly evaluate stops them.
    pub likely: Vec<String>,
    /// The workflows whose filters leave this push out.
    pub ruled_out: Vec<String>,
    /// The jobs that run for any pull request but a draft.
    pub unless_draft: Vec<String>,
    /// Whether a request that is marked ready gets a run that its draft did not.
    pub runs_when_ready: bool,
}

/// What the forge asks of a pull request before it can be merged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MergeGate {
    pub is_draft: bool,
    pub mergeability: Mergeability,
    pub required: Vec<RequiredCheck>,
}

/// Whether a pull request's commit can be merged into its base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mergeability {
    #[default]
    Clean,
    Conflict,
    /// The forge is still working it out.
    Unknown,
}

/// A check that the base branch requires.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequiredCheck {
    pub name: String,
    /// `Pending` until it reports.
    pub verdict: Verdict,
}

/// A job that did not pass on an earlier push of the branch, and has not run since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leftover {
    pub sha: CommitId,
    pub job: CiJob,
    /// Why it failed, if it is red.
    pub failure: Option<JobFailure>,
}

/// What CI made of a commit while its pull request was a draft.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DraftResult {
    pub sha: CommitId,
    pub jobs: Vec<CiJob>,
    pub skipped: Vec<String>,
}

/// Why a commit is not green, though nothing on it is red or running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    Conflict,
    /// These required checks have not passed.
    Required(Vec<String>),
    /// These workflows have not started.
    NotStarted(Vec<String>),
    /// CI skips drafts, and ralph cannot mark this one ready.
    Draft,
    /// What skipped the draft has not run since it was marked ready.
    NotRunSinceReady,
    /// This job has not passed on this earlier commit.
    Leftover {
        job: String,
        sha: CommitId,
    },
}
