//! The interface through which the engine asks about CI.

use super::results::{CiResults, Trigger};
use crate::forge::error::CiError;
use crate::store::model::{CiPlan, CiReport, Commit, JobFailure, MergeGate};

/// One failed try at a job.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub job: String,
    /// The service's id for this try, which changes with each rerun. It is empty where the service has none.
    pub id: String,
    /// Whether the service says that the fault is its own.
    pub is_outage: bool,
    /// The run to start again, or `None` if the job cannot be rerun.
    pub run: Option<CiRun>,
}

/// A workflow or pipeline, whose failed jobs can be rerun once it is over.
#[derive(Clone, Debug, Default)]
pub struct CiRun {
    pub id: String,
    pub is_over: bool,
    /// The API path that reruns it.
    pub(in crate::forge) path: String,
    /// The JSON to post to that path.
    pub(in crate::forge) body: serde_json::Value,
}

/// A CI service, as the engine sees it.
pub trait Provider {
    /// Proves that the token works and can see the project.
    fn check_access(&mut self) -> Result<(), CiError>;
    /// Looks once at all that ran for the commit.
    fn report(&mut self, commit: &Commit) -> Result<CiReport, CiError>;
    /// Finds out why the commit is red: one entry for each cause, the earliest first.
    fn failures(&mut self, commit: &Commit) -> Result<Vec<JobFailure>, CiError>;
    /// The jobs that failed in the latest report.
    fn attempts(&self) -> Vec<Attempt>;
    /// Starts the failed jobs of a run again. Reports may show the old failure for a while yet.
    fn rerun(&mut self, run: &CiRun) -> Result<(), CiError>;

    /// What has run for a commit: as of the latest report if that was on this commit, and else as of now.
    fn results(&mut self, _commit: &Commit) -> Result<CiResults, CiError> {
        Ok(CiResults::default())
    }
    /// What the repository's CI files start for a push.
    fn plan(&mut self, _trigger: &Trigger) -> Result<CiPlan, CiError> {
        Ok(CiPlan::default())
    }
    /// What the pull request with this number needs of the commit. `None` if the service has no pull requests.
    fn merge_gate(&mut self, _number: u64, _commit: &Commit) -> Result<Option<MergeGate>, CiError> {
        Ok(None)
    }
    /// What the token has turned out not to see, a sentence each.
    fn blind_spots(&self) -> Vec<String> {
        Vec::new()
    }
}
