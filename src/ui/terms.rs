//! The words for a role, a cost and an age, which many texts share.

use jiff::Timestamp;

use crate::store::model::{Role, Usage};
use crate::sys::span::Span;

/// The name of a role.
pub fn role(role: Role) -> &'static str {
    match role {
        Role::Builder => "Build Agent",
        Role::Doctor => "CI Doctor",
        Role::Caretaker => "Caretaker",
    }
}

/// A cost in dollars, or that it is unknown.
pub fn cost(cost: Option<f64>) -> String {
    cost.map_or("cost unknown".into(), |cost| format!("${cost:.2}"))
}

/// The tokens used, if known, and their cost.
pub fn usage(usage: &Usage) -> String {
    let cost = cost(usage.cost);
    match (usage.input_tokens, usage.output_tokens) {
        (0, 0) => cost,
        (input, output) => format!("{input} tokens in, {output} out, {cost}"),
    }
}

/// How long ago a time was, such as `5m ago`.
pub fn ago(time: Timestamp) -> String {
    format!(
        "{} ago",
        Span::seconds(
            Timestamp::now()
                .duration_since(time)
                .as_secs()
                .try_into()
                .unwrap_or(0)
        )
    )
}
