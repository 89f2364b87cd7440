//! Reads CI's verdict on exact commits. Waiting here costs no model turn.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::service::Service;
use super::{blocked, delivery};
use crate::engine::facts::{Fact, Progress};
use crate::engine::{set_state, sleep};
use crate::forge;
use crate::forge::CiError;
use crate::store::Record;
use crate::store::model::{Activity, Awaited, CiReport, Commit, Event, Phase, Verdict};
use crate::sys::text;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Workflows appear one by one, so a green counts only if it is the same this much later.
const CONFIRMATION: Duration = Duration::from_secs(5);

/// The newest verdict among the watched commits. Whatever is not a verdict can wait until the work is finished.
pub fn read(record: &mut Record) -> Result<Fact> {
    set_state(record, Phase::Working(Activity::ReadingCi))?;
    let mut service = Service::of(record)?;
    let (watched, start) = (
        delivery(record)?.watched.clone(),
        delivery(record)?.start.clone(),
    );
    for (place, commit) in watched.into_iter().enumerate().rev() {
        let Ok((report, failures)) = service.ask(record, &commit, forge::MAX_LOG_TRIES)? else {
            break;
        };
        let verdict = report.verdict.clone();
        if matches!(verdict, Verdict::Green | Verdict::Red) {
            record.log(Event::Ci {
                sha: commit.sha.clone(),
                report,
            });
        }
        match verdict {
            Verdict::Red => return Ok(Fact::Delivery(Progress::Red { commit, failures })),
            Verdict::Green => {
                service.note_green(record, &commit)?;
                return Ok(Fact::Delivery(Progress::NothingRed { settled: place + 1 }));
            }
            Verdict::Absent | Verdict::Human(_) if commit.sha == start => {
                return Ok(Fact::Delivery(Progress::NothingRed { settled: place + 1 }));
            }
            _ => {}
        }
    }
    Ok(Fact::Delivery(Progress::NothingRed { settled: 0 }))
}

pub fn rehearse(record: &mut Record) -> Result<Fact> {
    set_state(record, Phase::Working(Activity::Rehearsing))?;
    let commit = head(record)?;
    let (report, failures) = loop {
        let answer = Service::Local
            .ask(record, &commit, 0)?
            .map_err(|error| blocked(error.to_string()))?;
        if answer.0.verdict != Verdict::Pending {
            break answer;
        }
    };
    let is_red = report.verdict == Verdict::Red;
    if report.verdict == Verdict::Green {
        Service::Local.note_green(record, &commit)?;
    }
    record.log(Event::Ci {
        sha: commit.sha.clone(),
        report,
    });
    Ok(Fact::Delivery(if is_red {
        Progress::Red { commit, failures }
    } else {
        Progress::Rehearsed
    }))
}

pub fn await_verdict(record: &mut Record) -> Result<Fact> {
    let (commit, settings) = (head(record)?, record.settings.ci.clone());
    let name = text::short_sha(&commit.sha).to_owned();
    let waiting = Phase::Waiting(Awaited::Ci {
        sha: commit.sha.clone(),
    });
    set_state(record, waiting.clone())?;
    let mut service = Service::of(record)?;
    let (mut started, mut pause) = (Instant::now(), FIRST_PAUSE.min(settings.poll.0));
    let mut absent_since = started;
    let mut last: Option<CiReport> = None;
    loop {
        let last_rerun = record.faults.reruns.last().map(|rerun| rerun.asked);
        let answer = service.ask(record, &commit, 0)?;
        // A rerun gets as long as the first run did.
        if record.faults.reruns.last().map(|rerun| rerun.asked) != last_rerun {
            (started, last) = (Instant::now(), None);
        }
        let (mut wait, why) = match answer {
            Err(CiError::Human(reason)) => {
                return Err(blocked(format!("{name} is unverified: {reason}")));
            }
            Err(CiError::Transient {
                message,
                retry_after,
            }) => (retry_after.unwrap_or_default().max(pause), message),
            Ok((report, failures)) => {
                let is_confirmed = last.as_ref() == Some(&report);
                if !is_confirmed {
                    record.log(Event::Ci {
                        sha: commit.sha.clone(),
                        report: report.clone(),
                    });
                    set_state(record, waiting.clone())?;
                }
                if report.verdict != Verdict::Absent {
                    absent_since = Instant::now();
                }
                match &last.insert(report).verdict {
                    Verdict::Red => return Ok(Fact::Delivery(Progress::Red { commit, failures })),
                    Verdict::Green if is_confirmed || matches!(service, Service::Local) => {
                        return service
                            .note_green(record, &commit)
                            .map(|()| Fact::Delivery(Progress::Green));
                    }
                    Verdict::Green => (
                        CONFIRMATION.min(settings.poll.0),
                        "its jobs were still changing".into(),
                    ),
                    Verdict::Human(reason) => {
                        return Err(blocked(format!("CI on {name} needs a person: {reason}")));
                    }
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
    Ok(Commit {
        sha: record.work.tree.head.clone(),
        branch: delivery(record)?.branch.clone(),
    })
}
