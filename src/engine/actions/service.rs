//! One question to the loop's CI, with the reruns and flakes that follow from its answer.

use anyhow::Result;

use super::remember::Judged;
use super::rerun::Seen;
use super::{blocked, ci_target, delivery, remember, rerun, with_git};
use crate::forge;
use crate::forge::local::Local;
use crate::forge::{CiError, Provider};
use crate::store::Record;
use crate::store::model::{
    CiReport, Commit, JobFailure, OpenFailure, Origin, ProviderName, Verdict,
};

/// A report, with the failures if it is red.
type Answer = Result<(CiReport, Vec<JobFailure>), CiError>;

/// The loop's CI. The `local` provider borrows from the loop, so it is made for each question.
pub enum Service {
    Hosted(Box<dyn Provider>),
    Local,
}

impl Service {
    pub fn of(record: &Record) -> Result<Self> {
        if record.settings.ci.provider == ProviderName::Local {
            return Ok(Self::Local);
        }
        forge::connect(&ci_target(record)?)
            .map(Self::Hosted)
            .map_err(|error| blocked(format!("{error:#}")))
    }

    fn origin(&self) -> Origin {
        if matches!(self, Self::Local) {
            Origin::LocalCi
        } else {
            Origin::Ci
        }
    }

    /// A failure that is being rerun is given as pending.
    pub fn ask(&mut self, record: &mut Record, commit: &Commit, retries: u8) -> Result<Answer> {
        let mut seen = match self.look(record, commit, retries)? {
            Ok(seen) => seen,
            Err(error) => return Ok(Err(error)),
        };
        let origin = self.origin();
        note_flakes(record, origin, commit, &seen.report);
        let is_open = rerun::is_open(record, origin, commit, &seen, |run| match self {
            Self::Hosted(provider) => provider.rerun(run),
            // Each look runs it anew.
            Self::Local => Ok(()),
        });
        if is_open? {
            seen.report.verdict = Verdict::Pending;
        }
        Ok(Ok((seen.report, seen.failures)))
    }

    /// After a green: the Doctor's fixes have worked, and the reruns of older commits get a last look.
    pub fn note_green(&mut self, record: &mut Record, commit: &Commit) -> Result<()> {
        let origin = self.origin();
        remember::passed(record, Judged::commit(&commit.sha), |it| {
            it.fault.origin == origin && it.repair.is_some()
        });
        let Self::Hosted(provider) = self else {
            return Ok(());
        };
        for older in delivery(record)?.watched.clone() {
            if record.faults.open.iter().any(|open| open.on == older.sha)
                && let Ok(report) = provider.report(&older)
            {
                note_flakes(record, origin, &older, &report);
            }
        }
        Ok(())
    }

    fn look(
        &mut self,
        record: &Record,
        commit: &Commit,
        retries: u8,
    ) -> Result<Result<Seen, CiError>> {
        match self {
            Self::Hosted(provider) => Ok(answer(&mut **provider, commit, retries)),
            Self::Local => with_git(record, |git| {
                let checkout = record.folder().join("checkout");
                Ok(answer(
                    &mut Local::new(git, &record.project, checkout, &record.settings),
                    commit,
                    retries,
                ))
            }),
        }
    }
}

/// A job that had failed on this commit, and has passed on it now, is a flake.
fn note_flakes(record: &mut Record, origin: Origin, commit: &Commit, report: &CiReport) {
    let has_passed = |open: &OpenFailure| {
        let mut own = report
            .jobs
            .iter()
            .filter(|job| job.name == open.fault.job)
            .peekable();
        report.verdict == Verdict::Green
            || (own.peek().is_some() && own.all(|job| job.verdict == Verdict::Green))
    };
    remember::passed(record, Judged::commit(&commit.sha), |open| {
        open.fault.origin == origin && open.on == commit.sha && has_passed(open)
    });
}

/// `retries` is for a caller that will not look again: a provider does without a missing log only after a few tries.
fn answer(provider: &mut dyn Provider, commit: &Commit, retries: u8) -> Result<Seen, CiError> {
    let report = provider.report(commit)?;
    let attempts = provider.attempts();
    if report.verdict != Verdict::Red {
        return Ok(Seen {
            report,
            failures: Vec::new(),
            attempts,
        });
    }
    let mut failures = provider.failures(commit);
    for _ in 0..retries {
        if matches!(
            failures,
            Err(CiError::Transient {
                retry_after: None,
                ..
            })
        ) {
            failures = provider.failures(commit);
        }
    }
    let failures = match failures {
        // Without the logs, the Doctor still learns which jobs failed.
        Err(CiError::Human(reason)) => {
            let red = report.jobs.iter().filter(|job| job.verdict == Verdict::Red);
            red.map(|job| JobFailure {
                job: job.name.clone(),
                url: job.url.clone(),
                log: reason.clone(),
                ..JobFailure::default()
            })
            .collect()
        }
        failures => failures?,
    };
    Ok(Seen {
        report,
        failures,
        attempts,
    })
}
