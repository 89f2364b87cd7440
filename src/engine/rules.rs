//! What a loop does next, as a pure function of what is known.

use crate::state::{Ending, Loop, Outcome};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Turn,
    Finish(Ending),
}

pub fn next(state: &Loop) -> Step {
    if state.claimed {
        return Step::Finish(Outcome::Done.because(format!("the agent promised {}", state.settings.promise)));
    }
    match state.settings.max_iterations {
        Some(cap) if state.finished >= cap => {
            Step::Finish(Outcome::Limit.because(format!("reached the cap of {}", text::count(cap, "iteration"))))
        }
        _ => Step::Turn,
    }
}
