//! A commit's results in the form in which they are compared: with what should run, and with other commits'.

use crate::store::model::{CiJob, Verdict};

/// What has run for one commit, by names that stay the same from push to push.
#[derive(Clone, Debug, Default)]
pub struct CiResults {
    /// The workflows that have started, and the other services that have reported.
    pub workflows: Vec<String>,
    pub jobs: Vec<JobResult>,
    /// The keys of the jobs that a condition has skipped in every run.
    pub skipped: Vec<String>,
}

/// One job's result.
#[derive(Clone, Debug)]
pub struct JobResult {
    /// What the job is known by on every commit. The name that is shown may hold the commit's title.
    pub key: String,
    /// The name by which a branch can require it.
    pub check: String,
    pub job: CiJob,
}

/// The push that a plan is made for.
pub struct Trigger<'a> {
    pub branch: &'a str,
    /// The branch that its pull request goes to, if it has one.
    pub base: Option<&'a str>,
    /// The files that have changed since the push before.
    pub changed: &'a [String],
}

impl CiResults {
    pub fn is_empty(&self) -> bool {
        self.workflows.is_empty() && self.jobs.is_empty()
    }

    /// Whether there is nothing left that time or a rerun could put right.
    pub(super) fn is_settled(&self) -> bool {
        self.jobs
            .iter()
            .all(|result| matches!(result.job.verdict, Verdict::Green | Verdict::Absent))
    }

    /// The verdict of a required check, which is pending until it reports.
    pub(super) fn of_check(&self, name: &str) -> Verdict {
        let verdicts: Vec<_> = self
            .jobs
            .iter()
            .filter(|result| result.check == name)
            .map(|result| result.job.verdict.clone())
            .collect();
        if verdicts.is_empty() {
            Verdict::Pending
        } else {
            Verdict::of_all(verdicts)
        }
    }
}
