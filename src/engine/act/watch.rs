//! Reads CI's verdict on exact commits. Waiting here costs no model turn.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::remember::{self, Judged};
use super::rerun::{self, Seen};
use super::{blocked, ci_target, delivery, with_git};
use crate::ci::local::Local;
use crate::ci::{self, CiError, Commit, Failure, Provider, ProviderName, Report, Verdict};
use crate::engine::facts::Fact;
use crate::engine::{set_state, sleep};
use crate::state::{Awaited, Chore, Event, OpenFault, Origin, State};
use crate::store::Record;
use crate::text;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Workflows appear one by one, so a green counts only if it is the same this much later.
const CONFIRMATION: Duration = Duration::from_secs(5);

/// A report, with the failures if it is red.
type Answer = Result<(Report, Vec<Failure>), CiError>;

/// The loop's CI. The `local` provider borrows from the loop, so it is made for each question.
enum Service {
    Hosted(Box<dyn Provider>),
    Local,
}

impl Service {
    fn of(record: &Record) -> Result<Self> {
        if record.settings.ci.provider == ProviderName::Local {
            return Ok(Self::Local);
        }
        let target = with_git(record, |git| Ok(ci_target(&record.settings, git, delivery(record)?.remote.as_deref())))?;
        ci::connect(&target).map(Self::Hosted).map_err(|error| blocked(format!("{error:#}")))
    }

    fn origin(&self) -> Origin {
        if matches!(self, Self::Local) { Origin::LocalCi } else { Origin::Ci }
    }

    /// A failure that is being rerun is given as pending.
    fn ask(&mut self, record: &mut Record, commit: &Commit, retries: u8) -> Result<Answer> {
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
    fn note_green(&mut self, record: &mut Record, commit: &Commit) -> Result<()> {
        let origin = self.origin();
        remember::passed(record, Judged::commit(&commit.sha), |it| it.fault.origin == origin && it.repair.is_some());
        let Self::Hosted(provider) = self else { return Ok(()) };
        for older in delivery(record)?.watched.clone() {
            if record.faults.open.iter().any(|open| open.on == older.sha)
                && let Ok(report) = provider.report(&older)
            {
                note_flakes(record, origin, &older, &report);
            }
        }
        Ok(())
    }

    fn look(&mut self, record: &Record, commit: &Commit, retries: u8) -> Result<Result<Seen, CiError>> {
        match self {
            Self::Hosted(provider) => Ok(answer(&mut **provider, commit, retries)),
            Self::Local => with_git(record, |git| {
                let checkout = record.folder().join("checkout");
                Ok(answer(&mut Local::new(git, &record.project, checkout, &record.settings), commit, retries))
            }),
        }
    }
}

/// A job that had failed on this commit, and has passed on it now, is a flake.
fn note_flakes(record: &mut Record, origin: Origin, commit: &Commit, report: &Report) {
    let has_passed = |open: &OpenFault| {
        let mut own = report.jobs.iter().filter(|job| job.name == open.fault.job).peekable();
        report.verdict == Verdict::Green || (own.peek().is_some() && own.all(|job| job.verdict == Verdict::Green))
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
        return Ok(Seen { report, failures: Vec::new(), attempts });
    }
    let mut failures = provider.failures(commit);
    for _ in 0..retries {
        if matches!(failures, Err(CiError::Transient { retry_after: None, .. })) {
            failures = provider.failures(commit);
        }
    }
    let failures = match failures {
        // Without the logs, the Doctor still learns which jobs failed.
        Err(CiError::Human(reason)) => {
            let red = report.jobs.iter().filter(|job| job.verdict == Verdict::Red);
            red.map(|job| Failure {
                job: job.name.clone(),
                url: job.url.clone(),
                log: reason.clone(),
                ..Failure::default()
            })
            .collect()
        }
        failures => failures?,
    };
    Ok(Seen { report, failures, attempts })
}

/// The newest verdict among the watched commits. Whatever is not a verdict can wait until the work is finished.
pub fn read(record: &mut Record) -> Result<Fact> {
    set_state(record, State::Working(Chore::ReadingCi))?;
    let mut service = Service::of(record)?;
    let (watched, start) = (delivery(record)?.watched.clone(), delivery(record)?.start.clone());
    for (place, commit) in watched.into_iter().enumerate().rev() {
        let Ok((report, failures)) = service.ask(record, &commit, ci::MOST_LOG_TRIES)? else { break };
        let verdict = report.verdict.clone();
        if matches!(verdict, Verdict::Green | Verdict::Red) {
            record.log(Event::Ci { sha: commit.sha.clone(), report });
        }
        match verdict {
            Verdict::Red => return Ok(Fact::Red { commit, failures }),
            Verdict::Green => {
                service.note_green(record, &commit)?;
                return Ok(Fact::NothingRed { settled: place + 1 });
            }
            Verdict::Absent | Verdict::Human(_) if commit.sha == start => {
                return Ok(Fact::NothingRed { settled: place + 1 });
            }
            _ => {}
        }
    }
    Ok(Fact::NothingRed { settled: 0 })
}

pub fn rehearse(record: &mut Record) -> Result<Fact> {
    set_state(record, State::Working(Chore::Rehearsing))?;
    let commit = head(record)?;
    let (report, failures) = loop {
        let answer = Service::Local.ask(record, &commit, 0)?.map_err(|error| blocked(error.to_string()))?;
        if answer.0.verdict != Verdict::Pending {
            break answer;
        }
    };
    let is_green = report.verdict == Verdict::Green;
    if is_green {
        Service::Local.note_green(record, &commit)?;
    }
    record.log(Event::Ci { sha: commit.sha.clone(), report });
    Ok(if is_green { Fact::Rehearsed } else { Fact::Red { commit, failures } })
}

pub fn await_verdict(record: &mut Record) -> Result<Fact> {
    let (commit, settings) = (head(record)?, record.settings.ci.clone());
    let name = text::short_sha(&commit.sha).to_owned();
    let waiting = State::Waiting(Awaited::Ci { sha: commit.sha.clone() });
    set_state(record, waiting.clone())?;
    let mut service = Service::of(record)?;
    let (mut started, mut pause) = (Instant::now(), FIRST_PAUSE.min(settings.poll.0));
    let mut absent_since = started;
    let mut last: Option<Report> = None;
    loop {
        let last_rerun = record.faults.reruns.last().map(|rerun| rerun.asked);
        let answer = service.ask(record, &commit, 0)?;
        // A rerun gets as long as the first run did.
        if record.faults.reruns.last().map(|rerun| rerun.asked) != last_rerun {
            (started, last) = (Instant::now(), None);
        }
        let (mut wait, why) = match answer {
            Err(CiError::Human(reason)) => return Err(blocked(format!("{name} is unverified: {reason}"))),
            Err(CiError::Transient { message, retry_after }) => (retry_after.unwrap_or_default().max(pause), message),
            Ok((report, failures)) => {
                let is_confirmed = last.as_ref() == Some(&report);
                if !is_confirmed {
                    record.log(Event::Ci { sha: commit.sha.clone(), report: report.clone() });
                    set_state(record, waiting.clone())?;
                }
                if report.verdict != Verdict::Absent {
                    absent_since = Instant::now();
                }
                match &last.insert(report).verdict {
                    Verdict::Red => return Ok(Fact::Red { commit, failures }),
                    Verdict::Green if is_confirmed || matches!(service, Service::Local) => {
                        return service.note_green(record, &commit).map(|()| Fact::Green);
                    }
                    Verdict::Green => (CONFIRMATION.min(settings.poll.0), "its jobs were still changing".into()),
                    Verdict::Human(reason) => return Err(blocked(format!("CI on {name} needs a person: {reason}"))),
                    Verdict::Absent if absent_since.elapsed() >= settings.grace.0 => {
                        return Err(blocked(format!(
                            "{name} is unverified: no pipeline appeared within {}. Check that CI builds the branch {}, \
                             and that the commit's message has no skip marker",
                            settings.grace, commit.branch
                        )));
                    }
                    Verdict::Absent => (pause, "no pipeline had appeared".into()),
                    Verdict::Pending => (pause, "it was still running".into()),
                }
            }
        };
        // A server that asks for a pause beyond the time limit is not asked again early.
        let left = settings.timeout.0.saturating_sub(started.elapsed());
        if left.is_zero() || wait > left.max(settings.poll.0) {
            return Err(blocked(format!(
                "{name} is unverified: CI gave no verdict within {}; {why}",
                settings.timeout
            )));
        }
        wait = wait.min(left.max(FIRST_PAUSE));
        sleep(record, wait)?;
        pause = settings.poll.0.min(pause * 2);
    }
}

fn head(record: &Record) -> Result<Commit> {
    Ok(Commit { sha: record.work.tree.head.clone(), branch: delivery(record)?.branch.clone() })
}
