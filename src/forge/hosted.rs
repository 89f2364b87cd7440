//! What the hosted providers share: how runs and their jobs add up to a verdict, and how many logs are read.

use std::io;
use std::io::Write;
use std::mem::discriminant;

use super::http::{Api, Fault, tidy};
use super::matrix::have_one_cause;
use super::{Attempt, CiError, Provider, Run};
use crate::proof::digest;
use crate::proof::digest::Digest;
use crate::store::model::{CiJob, CiReport, Commit, JobFailure, Verdict, family};

const MAX_FAILURES: usize = 20;
/// Logs are read until they have shown this many causes, or until this many are read.
const MAX_CAUSES: usize = 4;
const MAX_LOGS: usize = 12;
const MAX_TESTS: usize = 20;
/// How many looks in a row may fail for want of a log, before the failure is given without it.
pub const MAX_LOG_TRIES: u8 = 2;

/// Translates one service's API.
pub trait Adapter {
    /// Where the details of a job's failure are kept.
    type Source;
    /// What a log says when the service is at fault, where no field tells.
    const OUTAGES: &[&str] = &[];

    fn client(&self) -> &Api;
    fn check_access(&mut self) -> Result<(), Fault>;
    fn survey(&mut self, commit: &Commit) -> Result<Survey<Self::Source>, Fault>;
    fn explain(&mut self, source: &Self::Source, evidence: &mut Evidence) -> Result<(), Fault>;
}

/// A run or a job, as a service lists it.
pub struct Entry<S> {
    pub name: String,
    pub verdict: Verdict,
    pub url: Option<String>,
    /// What the list itself says about a failure.
    pub note: String,
    pub source: Option<S>,
    /// Another after a rerun.
    pub id: String,
    /// When it ended, in ISO 8601.
    pub ended: Option<String>,
    pub is_outage: bool,
    /// A run hands it on to its jobs.
    pub run: Option<Run>,
}

impl<S> Entry<S> {
    pub fn new(name: &str, verdict: Verdict, url: Option<&str>) -> Self {
        Self {
            name: tidy(name),
            verdict,
            url: url.map(tidy),
            note: String::new(),
            source: None,
            id: String::new(),
            ended: None,
            is_outage: false,
            run: None,
        }
    }

    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }

    pub fn with_source(self, source: S) -> Self {
        Self {
            source: Some(source),
            ..self
        }
    }

    pub fn with_run(self, run: Run) -> Self {
        Self {
            id: run.id.clone(),
            run: Some(run),
            ..self
        }
    }

    fn failure(&self) -> JobFailure {
        JobFailure {
            job: self.name.clone(),
            url: self.url.clone(),
            is_outage: self.is_outage,
            ..JobFailure::default()
        }
    }

    /// Makes the reason for calling a person a sentence about this entry.
    fn named_in_reason(mut self) -> Self {
        if let Verdict::Human(reason) = &mut self.verdict {
            *reason = tidy(&format!("{} {reason}", self.name));
        }
        self
    }
}

/// The verdict for a state that needs a person. The words follow the name of the run or job.
pub fn human(words: &str) -> Verdict {
    Verdict::Human(words.into())
}

/// All that ran for one commit.
pub struct Survey<S> {
    runs: Vec<(Verdict, Option<String>)>,
    entries: Vec<Entry<S>>,
}

impl<S> Survey<S> {
    pub fn new() -> Self {
        Self {
            runs: Vec::new(),
            entries: Vec::new(),
        }
    }

    /// Adds a run, and gives its verdict. The run decides, since only it knows which failures are allowed.
    pub fn add(&mut self, run: Entry<S>, jobs: Vec<Entry<S>>) -> Verdict {
        let mut run = run.named_in_reason();
        let mut jobs: Vec<_> = jobs.into_iter().map(Entry::named_in_reason).collect();
        jobs.iter_mut().for_each(|job| job.run.clone_from(&run.run));
        let ended = jobs
            .iter()
            .map(|job| job.verdict.clone())
            .filter(|verdict| *verdict != Verdict::Pending);
        match (&run.verdict, Verdict::of_all(ended)) {
            // A job says best what is needed. A red run with no red job failed for a fault such as a lost runner.
            (Verdict::Red | Verdict::Human(_), reason @ Verdict::Human(_)) => run.verdict = reason,
            (Verdict::Green, _) => jobs
                .iter_mut()
                .filter(|job| job.verdict != Verdict::Green)
                .for_each(|job| job.verdict = Verdict::Absent),
            _ => {}
        }
        let verdict = run.verdict.clone();
        self.runs.push((verdict.clone(), run.url.clone()));
        if !jobs
            .iter()
            .any(|job| discriminant(&job.verdict) == discriminant(&verdict))
        {
            self.entries.push(run);
        }
        // Services list jobs in no fixed order, and two looks at the same state must be equal.
        jobs.sort_by(|a, b| a.name.cmp(&b.name));
        self.entries.extend(jobs);
        verdict
    }

    fn report(&self) -> CiReport {
        let verdict = Verdict::of_all(self.runs.iter().map(|(verdict, _)| verdict.clone()));
        let url = self
            .runs
            .iter()
            .filter(|run| run.0 == verdict)
            .find_map(|(_, url)| url.clone());
        let job = |it: &Entry<S>| CiJob {
            name: it.name.clone(),
            verdict: it.verdict.clone(),
            url: it.url.clone(),
        };
        CiReport {
            verdict,
            jobs: self.entries.iter().map(job).collect(),
            url,
        }
    }

    fn attempts(&self) -> Vec<Attempt> {
        let has_failed = |it: &&Entry<S>| {
            it.verdict == Verdict::Red || (it.is_outage && it.verdict != Verdict::Absent)
        };
        let attempt = |it: &Entry<S>| Attempt {
            job: it.name.clone(),
            id: it.id.clone(),
            is_outage: it.is_outage,
            run: it.run.clone(),
        };
        self.entries
            .iter()
            .filter(has_failed)
            .map(attempt)
            .collect()
    }

    /// What failed: those with a log first, and the earliest first, but one of each matrix before the rest of any.
    fn into_red(self) -> Vec<Entry<S>> {
        let mut red: Vec<_> = self
            .entries
            .into_iter()
            .filter(|entry| entry.verdict == Verdict::Red)
            .collect();
        red.sort_by_key(|entry| {
            (
                entry.source.is_none(),
                entry.is_outage,
                entry.ended.is_none(),
                entry.ended.clone(),
            )
        });
        let mut families = std::collections::HashSet::new();
        let (first, rest): (Vec<_>, _) = red
            .into_iter()
            .partition(|it| it.source.is_some() && families.insert(family(&it.name).to_owned()));
        first.into_iter().chain(rest).collect()
    }
}

/// What an adapter finds out about one failed job.
pub struct Evidence {
    pub step: Option<String>,
    pub tests: Vec<String>,
    log: Digest,
}

impl Evidence {
    pub fn note(&mut self, text: &str) {
        if !text.trim().is_empty() {
            // A digest takes every write.
            let _ = writeln!(self.log, "{text}");
        }
    }

    /// Streams a log into the digest, by way of `copy`.
    pub fn read_log(
        &mut self,
        copy: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Fault> {
        let copied = copy(&mut self.log).and_then(|()| writeln!(self.log));
        copied.map_err(|error| Fault::transient(format!("the log broke off: {error}")))
    }
}

pub struct Hosted<A: Adapter> {
    adapter: A,
    /// The failed jobs of the latest report, so that a rerun that starts meanwhile cannot take them away.
    red: Option<(Commit, Vec<Entry<A::Source>>)>,
    attempts: Vec<Attempt>,
    /// The failures that were last read, and of which jobs. They are asked for again while a rerun is due.
    explained: Option<(Vec<[String; 3]>, Vec<JobFailure>)>,
    log_tries: u8,
}

impl<A: Adapter> Hosted<A> {
    pub fn new(adapter: A) -> Self {
        Self {
            adapter,
            red: None,
            attempts: Vec::new(),
            explained: None,
            log_tries: 0,
        }
    }

    fn explain(&mut self, entry: &Entry<A::Source>) -> Result<JobFailure, CiError> {
        let mut evidence = Evidence {
            step: None,
            tests: Vec::new(),
            log: Digest::new(digest::BUDGET),
        };
        evidence.note(&entry.note);
        if let Some(Err(fault)) = entry
            .source
            .as_ref()
            .map(|source| self.adapter.explain(source, &mut evidence))
        {
            let message = format!("cannot read the log of {}: {}", entry.name, fault.error);
            let (may_come, retry_after) = match fault.error {
                CiError::Transient { retry_after, .. } => (true, retry_after),
                // A log is stored a moment after its job ends.
                CiError::Human(_) => (fault.is(&[404]), None),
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
            is_outage: entry.is_outage || A::OUTAGES.iter().any(|words| log.contains(words)),
            step: evidence.step.as_deref().map(tidy),
            tests: evidence
                .tests
                .iter()
                .take(MAX_TESTS)
                .map(|test| tidy(test))
                .collect(),
            log,
            ..entry.failure()
        })
    }
}

impl<A: Adapter> Provider for Hosted<A> {
    fn check_access(&mut self) -> Result<(), CiError> {
        Ok(self.adapter.check_access()?)
    }

    fn report(&mut self, commit: &Commit) -> Result<CiReport, CiError> {
        let survey = self.adapter.survey(commit)?;
        let report = survey.report();
        self.attempts = survey.attempts();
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
            .map(|it| [commit.sha.clone(), it.name.clone(), it.id.clone()])
            .collect();
        if let Some((_, failures)) = self.explained.as_ref().filter(|(known, _)| *known == jobs) {
            return Ok(failures.clone());
        }
        let mut failures = Vec::<JobFailure>::new();
        for (place, entry) in red.iter().enumerate() {
            let is_read = place < MAX_LOGS && failures.len() < MAX_CAUSES;
            let failure = if is_read {
                self.explain(entry)?
            } else {
                entry.failure()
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
        (self.explained, self.log_tries) = (Some((jobs, failures.clone())), 0);
        Ok(failures)
    }

    fn attempts(&self) -> Vec<Attempt> {
        self.attempts.clone()
    }

    fn rerun(&mut self, run: &Run) -> Result<(), CiError> {
        Ok(self.adapter.client().post(&run.path, &run.body)?)
    }
}

/// Keeps the first of the items that have the same key.
pub fn keep_first<T, K: Eq + std::hash::Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert(key(item)));
}
