//! Makes a CI provider of a vendor's adapter, and decides how many logs are read.

use std::collections::HashMap;

use super::adapter::{CiAdapter, JobEvidence};
use super::matrix::have_one_cause;
use super::provider::{Attempt, CiRun, Provider};
use super::results::{CiResults, Trigger};
use super::survey::CiItem;
use crate::forge::error::{CiError, clean_line};
use crate::store::model::{CiPlan, CiReport, Commit, JobFailure, MergeGate, RequiredCheck, family};

const MAX_FAILURES: usize = 20;
/// Logs are read until they have shown this many causes, or until this many are read.
const MAX_CAUSES: usize = 4;
const MAX_LOGS: usize = 12;
const MAX_TESTS: usize = 20;
/// How many looks in a row may fail for want of a log, before the failure is given without it.
pub const MAX_LOG_TRIES: u8 = 2;

/// The `Provider` for any hosted vendor.
pub struct HostedProvider<A: CiAdapter> {
    adapter: A,
    /// The failed jobs of the latest report, so that a rerun that starts meanwhile cannot take them away.
    red: Option<(Commit, Vec<CiItem<A::LogLocation>>)>,
    attempts: Vec<Attempt>,
    /// The results of the latest report.
    latest: Option<(Commit, CiResults)>,
    /// The results of other commits on which nothing is left open, by their ids. They are not asked for again.
    settled: HashMap<String, CiResults>,
    /// The failures that were last read, and of which jobs. They are asked for again while a rerun is due.
    explained: Option<(Vec<AttemptKey>, Vec<JobFailure>)>,
    /// How many looks in a row have failed for want of a log.
    log_tries: u8,
}

/// What tells one try at a job from every other.
#[derive(PartialEq)]
struct AttemptKey {
    sha: String,
    job: String,
    id: String,
}

impl<A: CiAdapter> HostedProvider<A> {
    pub fn new(adapter: A) -> Self {
        Self {
            adapter,
            red: None,
            attempts: Vec::new(),
            latest: None,
            settled: HashMap::new(),
            explained: None,
            log_tries: 0,
        }
    }

    /// Reads why one job failed. A log that may yet come is an error, up to `MAX_LOG_TRIES` times in a row.
    fn explain(&mut self, item: &CiItem<A::LogLocation>) -> Result<JobFailure, CiError> {
        let mut evidence = JobEvidence::new();
        evidence.note(&item.note);
        if let Some(location) = &item.log
            && let Err(error) = self.adapter.explain(location, &mut evidence)
        {
            let message = format!("cannot read the log of {}: {}", item.name, error.error);
            let (may_come, retry_after) = match error.error {
                CiError::Transient { retry_after, .. } => (true, retry_after),
                // A log is stored a moment after its job ends.
                CiError::Human(_) => (error.has_status(&[404]), None),
            };
            if may_come && self.log_tries < MAX_LOG_TRIES {
                self.log_tries += 1;
                return Err(CiError::Transient {
                    message,
                    retry_after,
                });
            }
            evidence.note(&message);
        }
        let log = evidence.log.finish();
        Ok(JobFailure {
            is_outage: item.is_outage || A::OUTAGE_MESSAGES.iter().any(|words| log.contains(words)),
            step: evidence.step.as_deref().map(clean_line),
            tests: evidence
                .tests
                .iter()
                .take(MAX_TESTS)
                .map(|test| clean_line(test))
                .collect(),
            log,
            ..item.failure()
        })
    }
}

impl<A: CiAdapter> Provider for HostedProvider<A> {
    fn check_access(&mut self) -> Result<(), CiError> {
        Ok(self.adapter.check_access()?)
    }

    fn report(&mut self, commit: &Commit) -> Result<CiReport, CiError> {
        let survey = self.adapter.survey(commit)?;
        let report = survey.report();
        self.attempts = survey.attempts();
        self.latest = Some((commit.clone(), survey.results()));
        self.red = Some((commit.clone(), survey.into_red()));
        Ok(report)
    }

    fn failures(&mut self, commit: &Commit) -> Result<Vec<JobFailure>, CiError> {
        let red = match self.red.take() {
            Some((known, red)) if known == *commit => red,
            _ => self.adapter.survey(commit)?.into_red(),
        };
        let jobs: Vec<_> = red
            .iter()
            .map(|item| AttemptKey {
                sha: commit.sha.to_string(),
                job: item.name.clone(),
                id: item.id.clone(),
            })
            .collect();
        if let Some((known, failures)) = &self.explained
            && *known == jobs
        {
            return Ok(failures.clone());
        }
        let mut failures = Vec::<JobFailure>::new();
        for (place, item) in red.iter().enumerate() {
            let is_read = place < MAX_LOGS && failures.len() < MAX_CAUSES;
            let failure = if is_read {
                self.explain(item)?
            } else {
                item.failure()
            };
            let is_alike = |known: &&mut JobFailure| {
                if is_read {
                    have_one_cause(known, &failure)
                } else {
                    family(&known.job) == family(&failure.job)
                }
            };
            match failures.iter_mut().find(is_alike) {
                Some(known) => known.others.push(failure.job),
                None => failures.push(failure),
            }
        }
        failures.truncate(MAX_FAILURES);
        self.explained = Some((jobs, failures.clone()));
        self.log_tries = 0;
        Ok(failures)
    }

    fn attempts(&self) -> Vec<Attempt> {
        self.attempts.clone()
    }

    fn rerun(&mut self, run: &CiRun) -> Result<(), CiError> {
        Ok(self.adapter.client().post(&run.path, &run.body)?)
    }

    fn results(&mut self, commit: &Commit) -> Result<CiResults, CiError> {
        if let Some((latest, results)) = &self.latest
            && latest == commit
        {
            return Ok(results.clone());
        }
        if let Some(results) = self.settled.get(&*commit.sha) {
            return Ok(results.clone());
        }
        let survey = self.adapter.survey(commit)?;
        let results = survey.results();
        if results.is_settled() && survey.is_over() {
            self.settled.insert(commit.sha.to_string(), results.clone());
        }
        Ok(results)
    }

    fn plan(&mut self, trigger: &Trigger) -> Result<CiPlan, CiError> {
        Ok(self.adapter.plan(trigger)?)
    }

    fn merge_gate(&mut self, number: u64, commit: &Commit) -> Result<Option<MergeGate>, CiError> {
        let Some(requirements) = self.adapter.requirements(number, commit)? else {
            return Ok(None);
        };
        let mut required = Vec::new();
        if !requirements.checks.is_empty() {
            let results = self.results(commit)?;
            required.extend(requirements.checks.iter().map(|name| RequiredCheck {
                name: clean_line(name),
                verdict: results.of_check(name),
            }));
        }
        Ok(Some(MergeGate {
            is_draft: requirements.is_draft,
            mergeability: requirements.mergeability,
            required,
        }))
    }

    fn blind_spots(&self) -> Vec<String> {
        self.adapter.blind_spots()
    }
}
