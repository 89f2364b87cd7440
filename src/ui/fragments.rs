//! Facts about a loop that several texts mention in the same words.

use super::feedback;
use crate::store::model::Loop;
use crate::sys::text;

/// The line about untracked files that ralph does not commit, if there are any.
pub fn left_out(state: &Loop) -> Option<String> {
    let paths = state.work.baseline.left_out_paths();
    (state.delivery.is_some() && !paths.is_empty())
        .then(|| format!("Untracked and left out: {}", text::listing(&paths)))
}

/// What keeps the work from being accepted just now.
pub fn failure(state: &Loop) -> Option<String> {
    state.feedback().map(feedback::summary)
}

/// The address of the loop's pull request, if it has one.
pub fn request_url(state: &Loop) -> Option<String> {
    Some(text::one_line(&state.pull_request()?.url, 200))
}
