//! Has CI run a failure again before it costs a turn, where the settings or its history call for that.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;

use super::remember::Judged;
use super::{ask_ci, delivery, remember, warn};
use crate::engine::rules;
use crate::forge::{Attempt, CiError, Run};
use crate::proof::memory::Memory;
use crate::store::Record;
use crate::store::model::{
    Activity, CiReport, Commit, Event, Failure, JobFailure, Loop, MAX_RERUNS, Origin, Rerun,
    Verdict,
};

/// How many reruns of other commits are kept in mind.
const MAX_KEPT: usize = 200;

/// One look at CI.
pub struct Seen {
    pub report: CiReport,
    /// Empty unless it is red.
    pub failures: Vec<JobFailure>,
    pub attempts: Vec<Attempt>,
}

/// Whether a failed report is no verdict yet, because a rerun is due or under way. `start` asks for one.
pub fn is_open(
    record: &mut Record,
    origin: Origin,
    commit: &Commit,
    seen: &Seen,
    mut start: impl FnMut(&Run) -> Result<(), CiError>,
) -> Result<bool> {
    let faults: Vec<_> = match &seen.report.verdict {
        Verdict::Red => seen
            .failures
            .iter()
            .map(|failure| Failure::of_job(origin, failure))
            .collect(),
        Verdict::Human(reason) if seen.attempts.iter().all(|attempt| attempt.is_outage) => seen
            .attempts
            .iter()
            .take(1)
            .map(|attempt| Failure::new(origin, &attempt.job, reason))
            .collect(),
        _ => return Ok(false),
    };
    if seen
        .attempts
        .iter()
        .any(|attempt| is_stale(record, commit, attempt))
    {
        return Ok(true);
    }
    faults
        .into_iter()
        .for_each(|fault| remember::failed(record, fault, Judged::commit(&commit.sha)));

    let reruns = record
        .faults
        .reruns
        .iter()
        .filter(|rerun| rerun.sha == commit.sha);
    if reruns
        .map(|rerun| rerun.asked)
        .collect::<HashSet<_>>()
        .len()
        >= MAX_RERUNS as usize
    {
        return Ok(false);
    }
    let memory = Memory::of(record);
    let due = seen.attempts.iter().map(|attempt| {
        let is_its = |failure: &&JobFailure| {
            failure.job == attempt.job || failure.others.contains(&attempt.job)
        };
        let is_suspect = |failure: &JobFailure| {
            failure.is_outage || memory.is_flaky(&Failure::of_job(origin, failure))
        };
        let is_suspect =
            attempt.is_outage || seen.failures.iter().find(is_its).is_some_and(is_suspect);
        let most = rules::reruns(setting(record, origin, &attempt.job), is_suspect);
        let had = record
            .faults
            .reruns
            .iter()
            .filter(|it| it.sha == commit.sha && it.job == attempt.job)
            .count();
        let number = u32::try_from(had + 1)
            .ok()
            .filter(|&number| number <= most)?;
        Some((attempt, attempt.run.as_ref()?, number, most))
    });
    // One real failure calls the Doctor anyway, and its push runs everything again.
    let Some(due) = due
        .collect::<Option<Vec<_>>>()
        .filter(|due| !due.is_empty())
    else {
        return Ok(false);
    };
    // A run on the branch that the loop left may deploy, so there the loop's own push has to tell.
    if commit.branch != delivery(record)?.branch || due.iter().any(|(_, run, ..)| !run.is_over) {
        return Ok(true);
    }

    record.log(Event::Ci {
        sha: commit.sha.clone(),
        report: seen.report.clone(),
    });
    let (mut started, mut round) = (Vec::new(), None);
    for (attempt, run, number, most) in due {
        if !started.contains(&&run.id) {
            if let Err(error) = ask_ci(record, Activity::Rerunning, |_| Ok(start(run)?))? {
                warn(
                    record,
                    &format!("CI did not rerun {}: {error}", attempt.job),
                );
                return Ok(false);
            }
            started.push(&run.id);
        }
        let (sha, job, stale) = (
            commit.sha.clone(),
            attempt.job.clone(),
            vec![attempt.id.clone(), run.id.clone()],
        );
        record.log(Event::Rerun {
            of: Failure::new(origin, &job, "").place(),
            number,
            most,
        });
        record.faults.reruns.push(Rerun {
            sha,
            job,
            stale,
            asked: *round.get_or_insert_with(Timestamp::now),
        });
    }
    let older = record.faults.reruns.len().saturating_sub(MAX_KEPT);
    record
        .faults
        .reruns
        .extract_if(..older, |rerun| rerun.sha != commit.sha)
        .for_each(drop);
    record.save().map(|()| true)
}

/// Whether this is still the failure from before a rerun. One that outlasts `grace` stands, as the rerun never came.
fn is_stale(state: &Loop, commit: &Commit, attempt: &Attempt) -> bool {
    let is_recent = |rerun: &Rerun| {
        Timestamp::now().duration_since(rerun.asked).unsigned_abs() < state.settings.ci.grace.0
    };
    let mut reruns = state
        .faults
        .reruns
        .iter()
        .filter(|rerun| rerun.sha == commit.sha && is_recent(rerun));
    !attempt.id.is_empty() && reruns.any(|rerun| rerun.stale.contains(&attempt.id))
}

/// A check keeps its own number where local CI runs it.
fn setting(state: &Loop, origin: Origin, job: &str) -> Option<u32> {
    let check = state
        .settings
        .ci_commands()
        .into_iter()
        .find(|check| origin == Origin::LocalCi && check.name == job);
    check
        .and_then(|check| check.reruns)
        .or(state.settings.ci.reruns)
}
