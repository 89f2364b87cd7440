//! The lines that a loop shows inside a CLI: at the start of each iteration, and between two of them.

use crate::store::model::{Loop, Phase, Reading, Role};
use crate::sys::secrets;
use crate::ui::fragments::failure;
use crate::ui::phase::phase;

/// Why the loop goes on, and then what this iteration is for, unless that is the loop's one task.
pub fn turn(state: &Loop) -> String {
    let why = secrets::line(&why_it_goes_on(state), 400);
    let job = match (state.turns.role, state.current_task()) {
        (Role::Doctor, _) => "\nIt is the CI Doctor's turn".into(),
        (Role::Caretaker, _) => "\nIt is the Caretaker's turn".into(),
        (Role::Builder, Some(task)) => format!(
            "\nTask: {} ({} of {} done)",
            secrets::line(&task.title, 60),
            state.tasks.done(),
            state.tasks.total()
        ),
        (Role::Builder, None) => String::new(),
    };
    format!("ralph: iteration {}: {why}{job}", state.progress())
}

fn why_it_goes_on(state: &Loop) -> String {
    let turns = &state.turns;
    if let Some(failed) = &turns.last_failure
        && failed.iteration == turns.iteration
    {
        return format!("the last try failed: {}", failed.message);
    }
    let without_feedback = match turns.promise {
        Reading::Doubtful(_) => "the tag in the last reply did not count",
        Reading::Absent => "the agent has not said that it is done",
        Reading::Stated if state.current_task().is_some() => "tasks are left",
        Reading::Stated => "work is left",
    };
    failure(state).unwrap_or_else(|| without_feedback.into())
}

/// What ralph is doing or waiting for, while it is no agent's turn.
pub fn between_turns(state: &Loop) -> Option<String> {
    let doing = phase(state).filter(|_| state.phase != Phase::Turn)?;
    Some(format!("ralph: {}", secrets::line(&doing, 200)))
}
