//! Adds up a commit's runs and their jobs to one verdict.

use std::collections::HashSet;
use std::mem::discriminant;

use super::provider::{Attempt, CiRun};
use super::results::{CiResults, JobResult};
use crate::forge::error::clean_line;
use crate::store::model::{CiJob, CiReport, JobFailure, Verdict, family};

/// A run or a job, as a service lists it.
pub struct CiItem<L> {
    pub name: String,
    pub verdict: Verdict,
    pub url: Option<String>,
    /// What the list itself says about a failure.
    pub note: String,
    /// Where the details of its failure are kept.
    pub log: Option<L>,
    /// The service's id for this try, which changes with each rerun.
    pub id: String,
    /// When it ended, in ISO 8601.
    pub ended: Option<String>,
    /// Whether the service says that the fault is its own.
    pub is_outage: bool,
    /// The run to start again if this failed. A run hands it on to its jobs.
    pub run: Option<CiRun>,
    /// What a job is known by on every commit. A run as a whole has none.
    pub key: Option<String>,
    /// The name by which a branch can require it.
    pub check: String,
    /// Whether a condition of its own kept it from running.
    pub is_skipped: bool,
}

impl<L> CiItem<L> {
    pub fn new(name: &str, verdict: Verdict, url: Option<&str>) -> Self {
        Self {
            name: clean_line(name),
            verdict,
            url: url.map(clean_line),
            note: String::new(),
            log: None,
            id: String::new(),
            ended: None,
            is_outage: false,
            run: None,
            key: None,
            check: name.into(),
            is_skipped: false,
        }
    }

    /// A job that has this name on every commit.
    pub fn job(name: &str, verdict: Verdict, url: Option<&str>) -> Self {
        Self {
            key: Some(clean_line(name)),
            ..Self::new(name, verdict, url)
        }
    }

    fn shown(&self) -> CiJob {
        CiJob {
            name: self.name.clone(),
            verdict: self.verdict.clone(),
            url: self.url.clone(),
        }
    }

    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }

    pub fn with_log(self, log: L) -> Self {
        Self {
            log: Some(log),
            ..self
        }
    }

    pub fn with_run(self, run: CiRun) -> Self {
        Self {
            id: run.id.clone(),
            run: Some(run),
            ..self
        }
    }

    /// The failure as far as it is known without a log.
    pub(super) fn failure(&self) -> JobFailure {
        JobFailure {
            job: self.name.clone(),
            url: self.url.clone(),
            is_outage: self.is_outage,
            ..JobFailure::default()
        }
    }

    /// Makes the reason for calling a person a sentence about this item.
    fn named_in_reason(mut self) -> Self {
        if let Verdict::Human(reason) = &mut self.verdict {
            *reason = clean_line(&format!("{} {reason}", self.name));
        }
        self
    }
}

/// The verdict for a state that needs a person. The words follow the name of the run or job.
pub fn needs_human(words: &str) -> Verdict {
    Verdict::Human(words.into())
}

/// All that ran for one commit.
pub struct CiSurvey<L> {
    runs: Vec<RunResult>,
    items: Vec<CiItem<L>>,
    workflows: Vec<String>,
}

/// The verdict of one run, and its page.
struct RunResult {
    verdict: Verdict,
    url: Option<String>,
}

impl<L> CiSurvey<L> {
    pub fn new() -> Self {
        Self {
            runs: Vec::new(),
            items: Vec::new(),
            workflows: Vec::new(),
        }
    }

    /// Notes that a workflow has started, by the name that it has on every commit.
    pub fn note_workflow(&mut self, name: &str) {
        self.workflows.push(clean_line(name));
    }

    /// Adds a run, and gives its verdict. The run decides, since only it knows which failures are allowed.
    pub fn add(&mut self, run: CiItem<L>, jobs: Vec<CiItem<L>>) -> Verdict {
        let mut run = run.named_in_reason();
        let mut jobs: Vec<_> = jobs.into_iter().map(CiItem::named_in_reason).collect();
        for job in &mut jobs {
            job.run.clone_from(&run.run);
        }
        let ended = jobs
            .iter()
            .map(|job| job.verdict.clone())
            .filter(|verdict| *verdict != Verdict::Pending);
        match (&run.verdict, Verdict::of_all(ended)) {
            // A job says best what is needed. A red run with no red job failed for a fault such as a lost runner.
            (Verdict::Red | Verdict::Human(_), reason @ Verdict::Human(_)) => run.verdict = reason,
            (Verdict::Green, _) => {
                for job in jobs.iter_mut().filter(|job| job.verdict != Verdict::Green) {
                    job.verdict = Verdict::Absent;
                }
            }
            _ => {}
        }
        let verdict = run.verdict.clone();
        self.runs.push(RunResult {
            verdict: verdict.clone(),
            url: run.url.clone(),
        });
        let is_shown_by_a_job = jobs
            .iter()
            .any(|job| discriminant(&job.verdict) == discriminant(&verdict));
        if !is_shown_by_a_job {
            self.items.push(run);
        }
        // Services list jobs in no fixed order, and two looks at the same state must be equal.
        jobs.sort_by(|a, b| a.name.cmp(&b.name));
        self.items.extend(jobs);
        verdict
    }

    /// The verdict on the commit, with every job.
    pub(super) fn report(&self) -> CiReport {
        let verdict = Verdict::of_all(self.runs.iter().map(|run| run.verdict.clone()));
        let url = self
            .runs
            .iter()
            .filter(|run| run.verdict == verdict)
            .find_map(|run| run.url.clone());
        CiReport {
            verdict,
            jobs: self.items.iter().map(CiItem::shown).collect(),
            url,
        }
    }

    /// Whether every run has ended.
    pub(super) fn is_over(&self) -> bool {
        self.runs.iter().all(|run| run.verdict != Verdict::Pending)
    }

    pub(super) fn results(&self) -> CiResults {
        let mut results = CiResults {
            workflows: self.workflows.clone(),
            ..CiResults::default()
        };
        let ran = self.items.iter().filter(|item| !item.is_skipped);
        let ran: HashSet<_> = ran.map(|item| &item.key).collect();
        for item in &self.items {
            let Some(key) = &item.key else { continue };
            if !ran.contains(&item.key) {
                results.skipped.push(key.clone());
            }
            results.jobs.push(JobResult {
                key: key.clone(),
                check: item.check.clone(),
                job: item.shown(),
            });
        }
        results
    }

    /// The jobs that failed, through the code or through an outage.
    pub(super) fn attempts(&self) -> Vec<Attempt> {
        let has_failed = |item: &&CiItem<L>| {
            item.verdict == Verdict::Red || (item.is_outage && item.verdict != Verdict::Absent)
        };
        let attempt = |item: &CiItem<L>| Attempt {
            job: item.name.clone(),
            id: item.id.clone(),
            is_outage: item.is_outage,
            run: item.run.clone(),
        };
        self.items.iter().filter(has_failed).map(attempt).collect()
    }

    /// The red items: those with a log first, and the earliest first, but one of each matrix before the rest of any.
    pub(super) fn into_red(self) -> Vec<CiItem<L>> {
        let mut red: Vec<_> = self
            .items
            .into_iter()
            .filter(|item| item.verdict == Verdict::Red)
            .collect();
        red.sort_by_key(|item| {
            (
                item.log.is_none(),
                item.is_outage,
                item.ended.is_none(),
                item.ended.clone(),
            )
        });
        let mut families = HashSet::new();
        let (first, rest): (Vec<_>, _) = red
            .into_iter()
            .partition(|item| item.log.is_some() && families.insert(family(&item.name).to_owned()));
        first.into_iter().chain(rest).collect()
    }
}
