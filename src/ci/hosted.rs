//! What the hosted providers share: how runs and their jobs add up to a verdict, and how many logs are read.

use std::io::{self, Write};
use std::mem::discriminant;

use super::http::{Fault, tidy};
use super::{CiError, Commit, Failure, Job, Provider, Report, Verdict};
use crate::digest::{self, Digest};

const MOST_FAILURES: usize = 20;
const MOST_LOGS: usize = 4;
const MOST_TESTS: usize = 20;
/// How many looks in a row may fail for want of a log, before the failure is given without it.
const MOST_LOG_TRIES: u8 = 2;

/// Translates one service's API.
pub trait Adapter {
    /// Where the details of a job's failure are kept.
    type Source;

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
}

impl<S> Entry<S> {
    pub fn new(name: &str, verdict: Verdict, url: Option<&str>) -> Self {
        Self { name: tidy(name), verdict, url: url.map(tidy), note: String::new(), source: None }
    }

    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn with_source(self, source: S) -> Self {
        Self { source: Some(source), ..self }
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
        Self { runs: Vec::new(), entries: Vec::new() }
    }

    /// Adds a run, and gives its verdict. The run decides, since only it knows which failures are allowed.
    pub fn add(&mut self, run: Entry<S>, jobs: Vec<Entry<S>>) -> Verdict {
        let mut run = run.named_in_reason();
        let mut jobs: Vec<_> = jobs.into_iter().map(Entry::named_in_reason).collect();
        match (&run.verdict, Verdict::of_all(jobs.iter().map(|job| job.verdict.clone()))) {
            // Its only failures are not the code's, such as a lost runner.
            (Verdict::Red, reason @ Verdict::Human(_)) => run.verdict = reason,
            (Verdict::Green, _) => jobs
                .iter_mut()
                .filter(|job| job.verdict != Verdict::Green)
                .for_each(|job| job.verdict = Verdict::Absent),
            _ => {}
        }
        let verdict = run.verdict.clone();
        self.runs.push((verdict.clone(), run.url.clone()));
        if !jobs.iter().any(|job| discriminant(&job.verdict) == discriminant(&verdict)) {
            self.entries.push(run);
        }
        // Services list jobs in no fixed order, and two looks at the same state must be equal.
        jobs.sort_by(|a, b| a.name.cmp(&b.name));
        self.entries.extend(jobs);
        verdict
    }

    fn into_report(self) -> Report {
        let verdict = Verdict::of_all(self.runs.iter().map(|(verdict, _)| verdict.clone()));
        let url = self.runs.into_iter().filter(|run| run.0 == verdict).find_map(|(_, url)| url);
        let jobs = self.entries.into_iter().map(|Entry { name, verdict, url, .. }| Job { name, verdict, url });
        Report { verdict, jobs: jobs.collect(), url }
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
    pub fn read_log(&mut self, copy: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Fault> {
        let copied = copy(&mut self.log).and_then(|()| writeln!(self.log));
        copied.map_err(|error| Fault::transient(format!("the log broke off: {error}")))
    }
}

pub struct Hosted<A> {
    adapter: A,
    log_tries: u8,
}

impl<A: Adapter> Hosted<A> {
    pub fn new(adapter: A) -> Self {
        Self { adapter, log_tries: 0 }
    }

    fn explain(&mut self, entry: Entry<A::Source>, budget: usize) -> Result<Failure, CiError> {
        let mut evidence = Evidence { step: None, tests: Vec::new(), log: Digest::new(budget) };
        evidence.note(&entry.note);
        if let Some(Err(fault)) = entry.source.map(|source| self.adapter.explain(&source, &mut evidence)) {
            // A log is stored a moment after its job ends, and is not found until then.
            let may_come = fault.is(&[404]) || matches!(fault.error, CiError::Transient { .. });
            let message = format!("cannot read the log of {}: {}", entry.name, fault.error);
            if may_come && self.log_tries < MOST_LOG_TRIES {
                self.log_tries += 1;
                let retry_after =
                    if let CiError::Transient { retry_after, .. } = fault.error { retry_after } else { None };
                return Err(CiError::Transient { message, retry_after });
            }
            evidence.note(&message);
        }
        Ok(Failure {
            job: entry.name,
            step: evidence.step.as_deref().map(tidy),
            tests: evidence.tests.iter().take(MOST_TESTS).map(|test| tidy(test)).collect(),
            url: entry.url,
            log: evidence.log.finish(),
        })
    }
}

impl<A: Adapter> Provider for Hosted<A> {
    fn check_access(&mut self) -> Result<(), CiError> {
        Ok(self.adapter.check_access()?)
    }

    fn report(&mut self, commit: &Commit) -> Result<Report, CiError> {
        Ok(self.adapter.survey(commit)?.into_report())
    }

    fn failures(&mut self, commit: &Commit) -> Result<Vec<Failure>, CiError> {
        let mut red = self.adapter.survey(commit)?.entries;
        red.retain(|entry| entry.verdict == Verdict::Red);
        red.sort_by_key(|entry| entry.source.is_none());
        red.truncate(MOST_FAILURES);
        let unread = red.split_off(red.len().min(MOST_LOGS));
        let budget = digest::BUDGET / red.len().max(1);
        let mut failures = red.into_iter().map(|entry| self.explain(entry, budget)).collect::<Result<Vec<_>, _>>()?;
        failures.extend(unread.into_iter().map(|entry| Failure {
            job: entry.name,
            url: entry.url,
            ..Failure::default()
        }));
        self.log_tries = 0;
        Ok(failures)
    }
}

/// Keeps the first of the items that have the same key.
pub fn keep_first<T, K: Eq + std::hash::Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert(key(item)));
}
