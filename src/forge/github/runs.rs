//! Which of a commit's Actions runs count, and what became of their jobs.

use std::cmp::Reverse;

use super::client::Github;
use super::payloads::{Annotation, WorkflowJob, WorkflowJobPage, WorkflowRun};
use crate::forge::http::ApiError;
use crate::store::model::{Commit, Verdict};

/// How many of a run's jobs are asked why they ended. The others are taken at their word.
const MAX_EXPLAINED_JOBS: usize = 30;
/// How an annotation says that a job ran out of time, or that billing stopped it.
const TIMED_OUT: &str = "has exceeded the maximum execution time";
const NOT_STARTED: &str = "The job was not started because";

/// A run that counts, with its jobs.
pub struct CurrentRun<'a> {
    pub run: &'a WorkflowRun,
    pub jobs: Vec<WorkflowJob>,
}

impl Github {
    /// The runs that count, oldest first: on this branch, the newest of each workflow and event. What was skipped
    /// replaces nothing.
    pub(super) fn current_runs<'a>(
        &mut self,
        runs: &'a [WorkflowRun],
        commit: &Commit,
    ) -> Result<Vec<CurrentRun<'a>>, ApiError> {
        let mut ours: Vec<_> = runs.iter().filter(|run| run.is_for(commit)).collect();
        ours.sort_by_key(|run| (run.state.verdict() == Verdict::Absent, Reverse(run.id)));
        let mut current = Vec::<CurrentRun>::new();
        for &run in &ours {
            if ours.iter().any(|other| run.gave_way_to(other)) {
                continue;
            }
            let newer: Vec<_> = current.iter().filter(|it| it.run.is_like(run)).collect();
            let newer_jobs = || newer.iter().flat_map(|it| &it.jobs);
            let may_be_hidden = run.state.verdict() == Verdict::Red
                && newer_jobs().any(|job| job.state.is_skipped());
            if !newer.is_empty() && !may_be_hidden {
                continue;
            }
            let jobs = self.jobs_of(run)?;
            let is_hidden = |job: &WorkflowJob| {
                job.state.verdict() == Verdict::Red
                    && newer_jobs().all(|it| it.name != job.name || it.state.is_skipped())
            };
            if newer.is_empty() || jobs.iter().any(is_hidden) {
                current.push(CurrentRun { run, jobs });
            }
        }
        current.sort_by_key(|it| it.run.id);
        Ok(current)
    }

    /// A run's jobs. GitHub calls one that ran out of time cancelled, and one that billing stopped a failure, so
    /// their annotations are read.
    fn jobs_of(&mut self, run: &WorkflowRun) -> Result<Vec<WorkflowJob>, ApiError> {
        let path = format!("{}/actions/runs/{}/jobs", self.repo, run.id);
        let mut jobs = self.api.list(&path, |page: WorkflowJobPage| page.jobs)?;
        let mut billing = None;
        for job in jobs
            .iter_mut()
            .filter(|job| job.state.verdict() == Verdict::Red)
        {
            if billing.is_none() {
                billing = self.annotation_that_says(job.id, NOT_STARTED);
            }
            match &billing {
                Some(reason) => job.state.refusal = Some(reason.clone()),
                // One real failure settles the run.
                None => break,
            }
        }
        if jobs.iter().all(|job| job.state.verdict() != Verdict::Red) {
            let cancelled = jobs.iter_mut().filter(|job| job.state.is_cancelled());
            for job in cancelled.take(MAX_EXPLAINED_JOBS) {
                if self.annotation_that_says(job.id, TIMED_OUT).is_some() {
                    job.state.conclusion = Some("timed_out".into());
                }
            }
        }
        Ok(jobs)
    }

    fn annotation_that_says(&mut self, job: u64, words: &str) -> Option<String> {
        let annotations = self.annotations(job).into_iter();
        annotations
            .filter_map(|annotation| annotation.message)
            .find(|message| message.contains(words))
    }

    /// A check run's annotations, if they can be read.
    pub(super) fn annotations(&mut self, check_run: u64) -> Vec<Annotation> {
        let path = format!(
            "{}/check-runs/{check_run}/annotations?per_page=100",
            self.repo
        );
        self.api.get(&path).unwrap_or_default()
    }
}
