//! What a loop does next, as a pure function of what is known.

use std::time::Duration;

use crate::forge::CiError;
use crate::proof::checks;
use crate::store::model::{
    Delivery, Ending, Freshness, Gate, Loop, Outcome, Place, Push, Repair, Role, Scope, TaskStatus,
};
use crate::sys::text;

/// The same failure this many times running ends the loop.
const MAX_REPEATS: u32 = 3;
const MAX_REWRITES: u32 = 3;
/// One crash should not end a night's run, but each may have spent all that was left.
const MAX_UNTOLD: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Turn(Role),
    Finish(Ending),
    Do(Action),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Look,
    Gate(Scope),
    /// Tick what is done in the task list, and choose the next task.
    Mark,
    Commit,
    /// Run `local` CI before a push.
    Rehearse,
    Push,
    AwaitPush,
    /// One look at CI, with no waiting.
    ReadCi,
    AwaitCi,
    /// Try for the win among the variants of a run.
    Compete,
    /// Bring the pull request up to date, and mark it ready.
    Present,
    AwaitApproval,
}

pub fn next(state: &Loop, elapsed: Duration) -> Step {
    let turn = |role| {
        limit(state, elapsed).map_or(Step::Turn(role), |reason| {
            Step::Finish(Outcome::Limit.because(reason))
        })
    };
    if state.failures_in_a_row > 0 {
        return turn(state.role);
    }
    if let Some(step) = verify(state) {
        return step;
    }
    let is_finished = state.work.gate == Gate::Passed && is_claimed(state);
    let is_whole = is_finished && state.has_no_task_left();
    if let Some(reason) = state.work.idleness.as_ref().filter(|_| is_whole) {
        return blocked(format!(
            "{reason}; restore its files and resume, or start a loop with another check"
        ));
    }
    match state
        .delivery
        .as_ref()
        .and_then(|delivery| deliver(state, delivery, is_finished))
    {
        Some(Step::Turn(role)) => return turn(role),
        Some(step) => return step,
        None => {}
    }
    match &state.tasks {
        Some(tasks) if tasks.current.is_none() && !tasks.are_all_done() => {
            blocked(tasks.leftovers())
        }
        _ if !is_finished => turn(Role::Builder),
        _ if state.place() == Some(Place::Open) => Step::Do(Action::Compete),
        _ if state.settings.approval
            && !state.approved
            && state.place() != Some(Place::RunnerUp) =>
        {
            Step::Do(Action::AwaitApproval)
        }
        _ => Step::Finish(Outcome::Done.because(proof(state))),
    }
}

/// Whether the Build Agent has nothing more to take on.
fn is_claimed(state: &Loop) -> bool {
    state
        .tasks
        .as_ref()
        .map_or(state.claimed, |tasks| tasks.current.is_none())
}

fn verify(state: &Loop) -> Option<Step> {
    let work = &state.work;
    let has_passed_in_part = work.gate == Gate::Passed && work.scope == Scope::Changed;
    let action = if work.sight != Freshness::Current {
        Action::Look
    } else if work.rewrites >= MAX_REWRITES {
        return Some(blocked(
            "a check or a git hook changes tracked files on every run, so no commit can hold what was checked; \
             untrack those files, or set `fix = true` on the check",
        ));
    } else if work.gate == Gate::Due {
        Action::Gate(scope(state))
    } else if state.tasks.as_ref().is_some_and(|tasks| !tasks.is_marked) {
        Action::Mark
    } else if (work.gate == Gate::Untried && is_claimed(state))
        || (has_passed_in_part && is_leaving(state))
    {
        Action::Gate(Scope::Full)
    } else {
        return None;
    };
    Some(Step::Do(action))
}

/// Whether files that pass now go on to a push or to `done`, for which only the full gate will do.
fn is_leaving(state: &Loop) -> bool {
    is_claimed(state)
        || (pushes_each_task(state) && state.delivery.as_ref().is_some_and(|it| it.push_is_due))
}

fn pushes_each_task(state: &Loop) -> bool {
    state.delivery.is_some() && state.settings.git.push == Push::Task
}

/// Selective checks save time only where the full gate would not follow at once.
fn scope(state: &Loop) -> Scope {
    let has = |standing| {
        state
            .tasks
            .iter()
            .flat_map(|tasks| &tasks.entries)
            .any(|it| it.standing == standing)
    };
    let will_leave = state.role == Role::Doctor
        || (has(TaskStatus::Claimed) && (pushes_each_task(state) || !has(TaskStatus::Open)));
    let can_select =
        !state.work.baseline.is_empty() && state.settings.checks.iter().any(checks::is_selective);
    if can_select && !will_leave && !is_leaving(state) {
        Scope::Changed
    } else {
        Scope::Full
    }
}

/// How often a failure is rerun before it costs a turn. A known flake is suspect, and so is a fault of CI's own.
pub fn reruns(setting: Option<u32>, is_suspect: bool) -> u32 {
    setting.unwrap_or(is_suspect.into())
}

/// A CI service that stumbles gets three tries in all, unless it asks for a long pause.
pub fn pause_before_asking_again(error: &CiError, tries: u64) -> Option<Duration> {
    let CiError::Transient { retry_after, .. } = error else {
        return None;
    };
    Some(retry_after.unwrap_or(Duration::from_secs(tries)))
        .filter(|pause| tries < 3 && pause.as_secs() <= 60)
}

/// Commit, push and CI. For a finished loop, `None` means that its commit is pushed and green.
fn deliver(state: &Loop, delivery: &Delivery, is_finished: bool) -> Option<Step> {
    let (tree, has_passed) = (&state.work.tree, state.work.gate == Gate::Passed);
    let is_head = |sha: &Option<String>| sha.as_ref() == Some(&tree.head);
    let red = delivery
        .red
        .as_ref()
        .filter(|red| red.repair != Repair::Applied);
    let is_head_red = red.is_some_and(|red| red.commit.sha == tree.head);
    let policy = state.settings.git.push;
    let wants_push = is_finished || (has_passed && delivery.push_is_due && policy == Push::Task);

    let action = if has_passed && !tree.is_committed {
        Action::Commit
    } else if wants_push && !is_head(&delivery.pushed) && !is_head_red {
        match policy {
            _ if state.settings.ci.before_push && !is_head(&delivery.rehearsed) => Action::Rehearse,
            Push::Never => Action::AwaitPush,
            Push::Task | Push::End => Action::Push,
        }
    } else if is_finished && !is_head_red {
        if !is_head(&delivery.green) {
            Action::AwaitCi
        } else if state.place() == Some(Place::Open) && state.has_no_task_left() {
            Action::Compete
        } else if delivery.base.is_some() && !is_head(&delivery.presented) {
            Action::Present
        } else {
            return None;
        }
    } else if let Some(failure) = repeated_failure(state, delivery) {
        return Some(blocked(format!(
            "the same failure came up {MAX_REPEATS} times running: {failure}"
        )));
    } else if red.is_some() {
        // On a tree that holds half a task, the Doctor's commit would take that along.
        return (tree.is_committed || state.role == Role::Doctor)
            .then_some(Step::Turn(Role::Doctor));
    } else if !delivery.is_read && !delivery.watched.is_empty() {
        Action::ReadCi
    } else {
        return None;
    };
    Some(Step::Do(action))
}

fn repeated_failure(state: &Loop, delivery: &Delivery) -> Option<String> {
    match (&state.work.gate, &delivery.red) {
        (Gate::Failed(setback), _) if delivery.refusals.count >= MAX_REPEATS => {
            Some(setback.summary())
        }
        (_, Some(red))
            if delivery.repeats.count >= MAX_REPEATS && red.repair != Repair::Applied =>
        {
            Some(format!("CI is red in {}", red.jobs()))
        }
        _ => None,
    }
}

/// The limit that forbids another turn.
pub fn limit(state: &Loop, elapsed: Duration) -> Option<String> {
    let settings = &state.settings;
    let cap = settings.max_iterations.filter(|&cap| state.finished >= cap);
    let cost = settings
        .max_cost
        .zip(Some(state.spent.of_budget()))
        .filter(|(budget, cost)| cost >= budget);
    let is_unpriced = settings.max_cost.is_some() && state.spent.is_unpriced;
    let untold = settings
        .max_cost
        .and(Some(state.spent.usage.untold))
        .filter(|&tries| tries >= MAX_UNTOLD);
    let stall = settings
        .max_stall
        .filter(|&most| state.work.stalled >= most);
    (cap.map(|cap| format!("reached the cap of {}", text::count(cap, "iteration"))))
        .or(cost.map(|(budget, cost)| format!("spent ${cost:.2} of a ${budget:.2} cost limit")))
        .or(is_unpriced.then(|| "the agent reported no cost for its turn, so --max-cost cannot hold".into()))
        .or(untold.map(|tries| format!("{tries} tries were cut short before they told their cost, so --max-cost cannot hold")))
        .or(stall.map(|most| format!("stalled: no file changed in {}", text::count(most, "iteration"))))
        .or(out_of_time(state, elapsed))
}

pub fn out_of_time(state: &Loop, elapsed: Duration) -> Option<String> {
    state
        .settings
        .max_time
        .filter(|limit| elapsed >= limit.0)
        .map(|limit| format!("reached the time limit of {limit}"))
}

/// All that agrees that the work is done.
fn proof(state: &Loop) -> String {
    let mut parts = vec![match &state.tasks {
        Some(tasks) => format!("{0} of {0} tasks are done", tasks.entries.len()),
        None => format!("the agent promised {}", state.settings.promise),
    }];
    if !state.settings.checks.is_empty() {
        parts.push("the checks passed".into());
    }
    if state.delivery.is_some() {
        parts.push(format!(
            "CI is green on {}",
            text::short_sha(&state.work.tree.head)
        ));
    }
    if state.approved {
        parts.push("you approved".into());
    }
    parts.join(", ")
}

fn blocked(reason: impl AsRef<str>) -> Step {
    Step::Finish(Outcome::Blocked.because(reason))
}
