//! The limits that forbid another turn, and what a resume makes of them.

use jiff::Timestamp;

use crate::store::model::{Loop, Reason, Settings};
use crate::sys::span::Span;

/// One crash should not end a night's run, but each may have spent all that was left.
const MAX_UNPRICED_TRIES: u32 = 2;
/// The same for tokens. It is one more, since an agent that crashed at once looks the same as one that worked first.
const MAX_UNCOUNTED_TRIES: u32 = 3;

/// The limit that forbids another turn.
pub fn reached(state: &Loop, now: Timestamp) -> Option<Reason> {
    let settings = &state.settings;
    if settings
        .max_iterations
        .is_some_and(|cap| state.turns.finished >= cap)
    {
        return Some(Reason::IterationCap);
    }
    if let Some(limit) = on_spending(state) {
        return Some(limit);
    }
    if settings
        .max_stall
        .is_some_and(|most| state.turns.stalled >= most)
    {
        return Some(Reason::Stalled);
    }
    if is_out_of_time(state, now) {
        return Some(Reason::TimeLimit);
    }
    None
}

/// The reason why `--max-cost` or `--max-tokens` forbids another call to a model.
pub fn on_spending(state: &Loop) -> Option<Reason> {
    on_cost(state).or_else(|| on_tokens(state))
}

fn on_tokens(state: &Loop) -> Option<Reason> {
    let budget = state.settings.max_tokens?;
    if state.spent.of_token_budget() >= budget {
        return Some(Reason::TokenLimit);
    }
    if state.spent.is_uncounted {
        return Some(Reason::TokensUnknown);
    }
    if state.spent.uncounted_tries >= MAX_UNCOUNTED_TRIES {
        return Some(Reason::TokensLost);
    }
    None
}

fn on_cost(state: &Loop) -> Option<Reason> {
    let budget = state.settings.max_cost?;
    if state.spent.of_budget() >= budget {
        return Some(Reason::CostLimit);
    }
    if state.spent.is_unpriced {
        return Some(Reason::CostUnknown);
    }
    if state.spent.usage.unpriced_tries >= MAX_UNPRICED_TRIES {
        return Some(Reason::CostLost);
    }
    None
}

pub fn is_out_of_time(state: &Loop, now: Timestamp) -> bool {
    state
        .settings
        .max_time
        .is_some_and(|limit| state.elapsed(now) >= limit.0)
}

/// Whether other loops draw on this loop's `--max-cost` or `--max-tokens`.
pub fn shares_budget(state: &Loop) -> bool {
    let has_budget = state.settings.max_cost.is_some() || state.settings.max_tokens.is_some();
    has_budget && state.run.as_ref().is_some_and(|run| run.of > 1)
}

/// The settings for a resume. A limit on turns or time that was reached is granted again. Money and tokens never are.
pub fn renewed(state: &Loop, first_cap: Option<u32>) -> Settings {
    let mut settings = state.settings.clone();
    if let Some(cap) = settings.max_iterations
        && state.turns.finished >= cap
    {
        settings.max_iterations = Some(cap.saturating_add(first_cap.unwrap_or(cap)));
    }
    if let Some(allowance) = spent_allowance(state) {
        let total = state.elapsed(state.updated) + allowance.0;
        settings.max_time = Some(Span::seconds(total.as_secs() + 1));
    }
    settings
}

/// The time that a resume grants, if the loop stopped with none left: the limit that it first reached.
pub fn spent_allowance(state: &Loop) -> Option<Span> {
    if !is_out_of_time(state, state.updated) {
        return None;
    }
    state.spent.allowance.or(state.settings.max_time)
}
