//! How long ralph waits out trouble that no edit can cure, and when it stops trying. None of this costs a turn.

use std::time::Duration;

use jiff::Timestamp;

use super::{Action, Conclusion, Step};
use crate::agents::Turn;
use crate::store::model::{Awaited, Loop, Phase, Reason, Retry, Trouble, time_between};
use crate::sys::span::Span;

/// The pauses after the first and second failed turn in a row. The third ends the loop.
const AFTER_FAILURE: [Span; 2] = [Span::seconds(1), Span::seconds(4)];
const AFTER_OVERLOAD: [Span; 2] = [Span::seconds(15), Span::minutes(2)];
/// The longest pause that ralph chooses by itself for a usage limit.
const MAX_LIMIT_PAUSE: Span = Span::minutes(15);
/// The pauses after the first and second push that the network let down.
const AFTER_FAILED_PUSH: [Span; 2] = [Span::seconds(5), Span::seconds(30)];
const APPROVAL_POLL: Duration = Duration::from_millis(200);
const MAX_SERVICE_TRIES: u32 = 3;
const MAX_SERVICE_PAUSE: Duration = Duration::from_secs(60);

/// A failed turn is taken again, by the same role, before anything of it is judged.
pub fn after_failed_turn(state: &Loop, now: Timestamp) -> Option<Step> {
    if state.turns.failures_in_a_row == 0 {
        return None;
    }
    let failure = state.turns.last_failure.as_ref()?;
    let Some(next_try) = failure.next_try else {
        return Some(Step::Finish(Reason::TurnsFailed));
    };
    if now >= next_try.at {
        return Some(Step::Turn(state.turns.role));
    }
    let awaited = if failure.limits_in_a_row > 0 {
        Awaited::LimitReset {
            pause: next_try.pause,
        }
    } else {
        Awaited::NextTry {
            pause: next_try.pause,
        }
    };
    Some(Step::Wait {
        until: next_try.at,
        phase: Phase::Waiting(awaited),
    })
}

/// The pause after a turn that failed, given the failures and usage limits just before it. `None` gives up.
pub fn pause_after_turn(turn: &Turn, failures: u32, limits: u32, now: Timestamp) -> Option<Span> {
    match turn {
        Turn::Replied(..) | Turn::Failed(_) => AFTER_FAILURE.get(failures as usize).copied(),
        Turn::Overloaded(_) => AFTER_OVERLOAD.get(failures as usize).copied(),
        Turn::Limited { until, .. } => Some(pause_for_usage_limit(*until, limits, now)),
        Turn::Refused(_) => None,
    }
}

/// The time until the reset. The least pause doubles with each limit in a row, in case the reset is unknown or wrong.
fn pause_for_usage_limit(reset: Option<Timestamp>, limits: u32, now: Timestamp) -> Span {
    let first_pause = if reset.is_some() { 1 } else { 60 };
    let least = Span::seconds(first_pause << limits.min(10)).min(MAX_LIMIT_PAUSE);
    match reset {
        Some(reset) if reset >= now => {
            least.max(Span::seconds(time_between(now, reset).as_secs() + 2))
        }
        _ => least,
    }
}

/// What becomes of an action that has not got its result yet: a wait, another try, or an end to the tries.
pub fn before_another_try(state: &Loop, action: Action, retry: &Retry, now: Timestamp) -> Step {
    let (length, phase) = match action {
        Action::LookForApproval => (APPROVAL_POLL, state.phase.clone()),
        Action::LookForUsersPush => (state.settings.ci.poll.0, state.phase.clone()),
        Action::Push => match pause_after_failed_push(retry) {
            Some(pause) => (pause.0, Phase::Waiting(Awaited::Network { pause })),
            None => return Step::Finish(Reason::PushFailed(retry.trouble.message().to_owned())),
        },
        Action::UpdatePullRequest | Action::MarkReady => {
            match pause_for_service(&retry.trouble, retry.tries) {
                Some(pause) => (pause, state.phase.clone()),
                None => {
                    let was_marking_ready = action == Action::MarkReady;
                    return Step::Conclude(Conclusion::PullRequestIsBehind { was_marking_ready });
                }
            }
        }
        Action::Review => match pause_after_failed_review(retry) {
            Some(pause) => (
                pause,
                Phase::Waiting(Awaited::NextTry {
                    pause: Span::rounded(pause),
                }),
            ),
            None => return Step::Finish(Reason::NoVerdict(retry.trouble.message().to_owned())),
        },
        Action::RerunCi(_) => match pause_for_service(&retry.trouble, retry.tries) {
            Some(pause) => (pause, state.phase.clone()),
            None => return Step::Conclude(Conclusion::RerunIsRefused),
        },
        _ => return Step::Finish(Reason::NeedsHuman(retry.trouble.message().to_owned())),
    };
    pause(retry.at, length, phase, now).unwrap_or(Step::Do(action))
}

fn pause_after_failed_push(retry: &Retry) -> Option<Span> {
    match retry.trouble {
        Trouble::Transient { .. } => AFTER_FAILED_PUSH.get(retry.tries as usize - 1).copied(),
        Trouble::NotYet | Trouble::Final(_) => None,
    }
}

/// A review with no verdict gets three tries in all. A usage limit or an outage is waited out for longer.
fn pause_after_failed_review(retry: &Retry) -> Option<Duration> {
    const MAX_WAITS: u32 = 30;
    match retry.trouble {
        Trouble::Transient {
            retry_after: Some(pause),
            ..
        } if retry.tries < MAX_WAITS => Some(pause),
        Trouble::Transient { .. } if retry.tries < 3 => {
            Some(Duration::from_secs(retry.tries.into()))
        }
        _ => None,
    }
}

/// A service that stumbles gets three tries in all, unless it asks for a long pause.
pub fn pause_for_service(trouble: &Trouble, tries: u32) -> Option<Duration> {
    let Trouble::Transient { retry_after, .. } = trouble else {
        return None;
    };
    let pause = retry_after.unwrap_or(Duration::from_secs(tries.into()));
    (tries < MAX_SERVICE_TRIES && pause <= MAX_SERVICE_PAUSE).then_some(pause)
}

/// The rest of a pause that began at `from`. `None` once it is over, or if the clock has been set back.
pub fn pause(from: Timestamp, length: Duration, phase: Phase, now: Timestamp) -> Option<Step> {
    let until = from.checked_add(length).ok()?;
    (from <= now && now < until).then_some(Step::Wait { until, phase })
}
