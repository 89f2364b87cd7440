//! The line that each iteration shows inside a CLI.

use crate::store::model::{Loop, Role};
use crate::sys::text;
use crate::ui::fragments::failure;

/// The one line that an iteration shows.
pub fn turn(state: &Loop) -> String {
    let job = match (state.turns.role, state.current_task()) {
        (Role::Doctor, _) => ", the CI Doctor's turn".into(),
        (Role::Caretaker, _) => ", the Caretaker's turn".into(),
        (Role::Builder, Some(task)) => format!(": {}", text::one_line(&task.title, 60)),
        (Role::Builder, None) => String::new(),
    };
    let why = if state.turns.failures_in_a_row > 0 {
        Some("again: the last try failed".into())
    } else {
        failure(state).or(state
            .turns
            .doubt()
            .map(|_| "the tag in the last reply did not count".into()))
    };
    format!(
        "ralph: iteration {}{job}{}",
        state.progress(),
        why.map_or(String::new(), |why| format!(" ({why})"))
    )
}
