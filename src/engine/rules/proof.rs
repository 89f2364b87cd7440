//! The rules of the proof: which step runs on the files next, and when they have passed.

use super::{Action, Step};
use crate::proof::checks;
use crate::store::model::{
    Freshness, Loop, ProofStage, ProofStep, Push, Reason, Scope, TaskStatus,
};

/// How often the files may change under the checks before the loop gives up.
const MAX_REWRITES: u32 = 3;

/// The next step on the files. `None` once they have passed or been refused, or while nothing calls for a proof.
pub fn next(state: &Loop) -> Option<Step> {
    if state.work.freshness != Freshness::Current {
        return Some(Step::Do(Action::LookAtFiles));
    }
    if state.proof.rewrites >= MAX_REWRITES {
        return Some(Step::Finish(Reason::FilesKeepChanging));
    }
    if let Some(action) = due_action(state) {
        return Some(Step::Do(action));
    }
    if !state.tasks.is_marked {
        return Some(Step::Do(Action::MarkTasks));
    }
    None
}

/// Whether the files have passed every step that they need to.
pub fn has_passed(state: &Loop) -> bool {
    is_under_way(state) && first_missing(state).is_none()
}

/// The step that has yet to run before the files have passed or are refused.
pub fn due_action(state: &Loop) -> Option<Action> {
    if is_under_way(state) {
        first_missing(state)
    } else {
        None
    }
}

/// Files are put to the test when a turn has changed or claimed them, and when no task is left to hand out.
fn is_under_way(state: &Loop) -> bool {
    match state.proof.stage {
        ProofStage::Started => true,
        ProofStage::NotStarted => state.tasks.is_marked && state.tasks.current.is_none(),
        ProofStage::Refused(_) => false,
    }
}

fn first_missing(state: &Loop) -> Option<Action> {
    let is_needed =
        |step: &ProofStep| step.is_on(state) && (is_claim(state) || !step.is_for_claims());
    let mut missing = ProofStep::ALL
        .into_iter()
        .filter(is_needed)
        .filter(|step| !state.has_passed(*step));
    missing.find_map(|step| match step {
        ProofStep::Checks => checks_to_run(state).map(Action::RunChecks),
        ProofStep::OriginalTests => Some(Action::RunOriginalTests),
        ProofStep::HiddenChecks => Some(Action::RunHiddenChecks),
        ProofStep::Review => Some(Action::Review),
    })
}

/// Whether the files stand for finished work: a task is claimed, or they are to end the loop.
pub fn is_claim(state: &Loop) -> bool {
    state.tasks.any(TaskStatus::Claimed) || state.tasks.are_all_done()
}

/// Whether the files must also pass the tests as they were when the loop began. That holds for the whole work, unless
/// a reason has been given why those tests no longer apply.
pub fn answers_to_first_tests(state: &Loop) -> bool {
    !state.tasks.any(TaskStatus::Open) && is_claim(state) && state.proof.test_changes.is_empty()
}

/// Selective checks will do for work in progress. They save time only where the full ones would not follow at once.
fn checks_to_run(state: &Loop) -> Option<Scope> {
    let can_select = state.proof.checked_tree.is_some()
        && state.settings.checks.iter().any(checks::is_selective);
    let is_partly_checked = state.proof.partly_checked.as_ref() == state.work.content();
    if is_leaving(state) {
        Some(Scope::Full)
    } else if is_partly_checked {
        None
    } else if can_select && !would_leave(state) {
        Some(Scope::Changed)
    } else {
        Some(Scope::Full)
    }
}

/// Whether the files go on to a push or to `done` as soon as they have passed.
fn is_leaving(state: &Loop) -> bool {
    let push_is_due = state
        .delivery
        .as_ref()
        .is_some_and(|delivery| delivery.push_is_due);
    state.tasks.current.is_none() || (push_is_due && pushes_each_task(state))
}

/// Whether a pass would make the files leave: they hold a repair, the last task, or a task that is pushed at once.
fn would_leave(state: &Loop) -> bool {
    let is_repair = !state.turns.role.works_on_task();
    let is_last_task = !state.tasks.any(TaskStatus::Open);
    is_repair || (state.tasks.any(TaskStatus::Claimed) && (is_last_task || pushes_each_task(state)))
}

pub fn pushes_each_task(state: &Loop) -> bool {
    state.settings.ci.enabled && state.settings.git.push == Push::Task
}
