//! The rules of a lead, whose tasks are done by its members.

use super::{Action, Step};
use crate::store::model::Loop;

/// A landing comes before any look at the files, which a crash may have left half moved.
pub fn landing(state: &Loop) -> Option<Step> {
    state.crew.landing.as_ref().map(|_| Step::Do(Action::Land))
}

/// What a lead does in place of a builder's turn. It takes the turn itself only if its own files are refused.
pub fn next(state: &Loop) -> Option<Step> {
    if !state.leads() || state.tasks.current.is_none() || state.refusal().is_some() {
        return None;
    }
    // Members start from a commit.
    Some(if state.work.is_committed() {
        Step::Oversee
    } else if state.crew.list_change.as_ref() == state.work.content() {
        Step::Do(Action::Commit)
    } else {
        Step::Do(Action::SortChanges)
    })
}
