//! The rules for a check that stays red: find out whether it was red already, and stop where no task can cure it.

use super::{Action, Step};
use crate::store::model::{Feedback, FeedbackKind, Loop, Reason, TaskStatus};

/// How many turns an agent gets for a failure that is not its task's, such as a missing program.
const TURNS_OF_GRACE: u32 = 2;

pub fn next(state: &Loop) -> Option<Step> {
    let Feedback::Check { name, .. } = state.refusal()? else {
        return None;
    };
    let repeats = state.repeats.count(FeedbackKind::Check);
    if state.failures.lacks_program && repeats >= TURNS_OF_GRACE {
        return Some(Step::Finish(Reason::MissingProgram));
    }
    let is_set_aside = |status: &TaskStatus| matches!(status, TaskStatus::SetAside(_));
    let has_cost_a_task = state
        .tasks
        .entries
        .iter()
        .any(|entry| is_set_aside(&entry.status));
    if (repeats >= 2 || has_cost_a_task) && !state.failures.red_since.contains_key(name) {
        return Some(Step::Do(Action::TryOnFirstFiles(name.clone())));
    }
    if !has_cost_a_task || state.tasks.current.is_none() {
        return None;
    }
    // The next task gets a chance to undo what the last one broke.
    let has_outlasted_task = repeats >= state.settings.max_attempts.saturating_add(TURNS_OF_GRACE);
    if state.red_already().is_some() || has_outlasted_task {
        return Some(Step::Finish(Reason::CheckFailsEveryTask));
    }
    None
}
