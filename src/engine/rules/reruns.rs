//! The rules for running a failure again before it costs a turn.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::engine::facts::CiLook;
use crate::forge::Attempt;
use crate::proof::failure;
use crate::store::model::{
    Commit, DueRerun, Failure, JobFailure, Loop, MAX_RERUNS, Origin, Rerun, Verdict,
};

/// What is to become of a failed report.
#[derive(Debug, PartialEq, Eq)]
pub enum RerunPlan {
    /// The failure stands.
    None,
    /// A rerun is under way, or cannot be started yet.
    Await,
    Start(Vec<DueRerun>),
}

/// How often a failure is rerun. With no setting, only a suspect one is: a known flake, or a fault of CI's own.
pub fn reruns(setting: Option<u32>, is_suspect: bool) -> u32 {
    setting.unwrap_or(is_suspect.into())
}

/// The failures in a report that a rerun could put right.
pub fn failures(look: &CiLook, origin: Origin) -> Option<Vec<Failure>> {
    match &look.report.verdict {
        Verdict::Red => Some(
            look.failures
                .iter()
                .map(|job| failure::of_job(origin, job))
                .collect(),
        ),
        Verdict::Human(reason) if look.attempts.iter().all(|attempt| attempt.is_outage) => {
            let first = look.attempts.first();
            Some(
                first
                    .map(|attempt| failure::from_log(origin, &attempt.job, reason))
                    .into_iter()
                    .collect(),
            )
        }
        Verdict::Human(_) | Verdict::Green | Verdict::Pending | Verdict::Absent => None,
    }
}

/// Whether CI still shows a failure from before its rerun. One that outlasts `grace` stands, as the rerun never came.
pub fn is_stale(state: &Loop, commit: &Commit, look: &CiLook, now: Timestamp) -> bool {
    let is_recent =
        |rerun: &&Rerun| now.duration_since(rerun.asked).unsigned_abs() < state.settings.ci.grace.0;
    let was_rerun = |attempt: &Attempt| {
        !attempt.id.is_empty()
            && reruns_of(state, commit)
                .filter(is_recent)
                .any(|it| it.stale.contains(&attempt.id))
    };
    look.attempts.iter().any(was_rerun)
}

/// Plans the reruns for a failed report that is not stale.
pub fn plan(state: &Loop, commit: &Commit, origin: Origin, look: &CiLook) -> RerunPlan {
    let rounds: HashSet<_> = reruns_of(state, commit).map(|rerun| rerun.asked).collect();
    if rounds.len() >= MAX_RERUNS as usize || look.attempts.is_empty() {
        return RerunPlan::None;
    }
    // One real failure calls the Doctor anyway, and its push runs everything again.
    let due = look
        .attempts
        .iter()
        .map(|attempt| due_rerun(state, commit, origin, look, attempt));
    let Some(due) = due.collect::<Option<Vec<_>>>() else {
        return RerunPlan::None;
    };
    // A run on the branch that the loop left may deploy, so there the loop's own push has to tell.
    let is_own_branch = state.branch() == Some(&commit.branch);
    let are_runs_over = look
        .attempts
        .iter()
        .flat_map(|attempt| &attempt.run)
        .all(|run| run.is_over);
    if is_own_branch && are_runs_over {
        RerunPlan::Start(due)
    } else {
        RerunPlan::Await
    }
}

/// `None` if the job has had its reruns, or cannot have any.
fn due_rerun(
    state: &Loop,
    commit: &Commit,
    origin: Origin,
    look: &CiLook,
    attempt: &Attempt,
) -> Option<DueRerun> {
    let is_its =
        |failure: &&JobFailure| failure.job == attempt.job || failure.others.contains(&attempt.job);
    let is_suspect =
        |failure: &JobFailure| failure.is_outage || look.flaky_jobs.contains(&failure.job);
    let is_suspect = attempt.is_outage || look.failures.iter().find(is_its).is_some_and(is_suspect);
    let most = reruns(setting(state, origin, &attempt.job), is_suspect);
    let had = reruns_of(state, commit)
        .filter(|rerun| rerun.job == attempt.job)
        .count() as u32;
    let run = attempt.run.as_ref()?;
    (had < most).then(|| DueRerun {
        job: attempt.job.clone(),
        attempt: attempt.id.clone(),
        run: run.id.clone(),
        number: had + 1,
        most,
    })
}

/// The `reruns` setting for a job. A check keeps its own number where local CI runs it.
fn setting(state: &Loop, origin: Origin, job: &str) -> Option<u32> {
    let checks = if origin == Origin::LocalCi {
        state.settings.ci_commands()
    } else {
        Vec::new()
    };
    let own = checks
        .iter()
        .find(|check| check.name == job)
        .and_then(|check| check.reruns);
    own.or(state.settings.ci.reruns)
}

fn reruns_of<'a>(state: &'a Loop, commit: &'a Commit) -> impl Iterator<Item = &'a Rerun> {
    state
        .failures
        .reruns
        .iter()
        .filter(|rerun| rerun.sha == commit.sha)
}
