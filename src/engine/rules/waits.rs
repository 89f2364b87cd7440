//! How long ralph waits out trouble that no edit can cure, and when it stops trying. None of this costs a turn.

use std::time::Duration;

use jiff::Timestamp;

use super::{Action, Conclusion, Step, is_finished};
use crate::agents::Turn;
use crate::store::model::{
    Awaited, GitLock, Loop, Phase, Reason, Retry, Trouble, Turns, time_between,
};
use crate::sys::span::Span;

/// The pauses after the first and second failed turn in a row. The third ends the loop.
const AFTER_FAILURE: [Span; 2] = [Span::seconds(1), Span::seconds(4)];
/// The pause after an overload starts at this and doubles. With this many, an outage may last about an hour.
const FIRST_OVERLOAD_PAUSE: u64 = 15;
const MAX_OVERLOADS: u32 = 9;
/// The longest pause between two turns that ralph chooses by itself.
const MAX_TURN_PAUSE: Span = Span::minutes(15);
/// No plan's limit lasts longer than a month, so a later reset is taken for an unknown one.
const MAX_RESET: Duration = Duration::from_secs(32 * 24 * 3600);
/// How many usage limits in a row are waited out. With no reset given, that is about ten days.
const MAX_LIMITS: u32 = 1000;
const MAX_PUSH_PAUSE: Span = Span::minutes(2);
const LOCK_POLL: Duration = Duration::from_millis(500);
/// How old a lock of git's may get while a git is running that may hold it, and while none is.
const MAX_HELD_LOCK: Duration = Duration::from_secs(10 * 60);
const MAX_IDLE_LOCK: Duration = Duration::from_secs(15);
const APPROVAL_POLL: Duration = Duration::from_millis(200);
pub const MAX_SERVICE_TRIES: u32 = 3;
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

/// The failed turns since the last reply, by their cause.
#[derive(Clone, Copy, Default)]
pub struct Streak {
    pub crashes: u32,
    pub overloads: u32,
    /// The usage limits at its end.
    pub limits: u32,
}

impl Streak {
    pub fn of(turns: &Turns) -> Self {
        match &turns.last_failure {
            Some(failure) if turns.failures_in_a_row > 0 => Self {
                crashes: turns.failures_in_a_row.saturating_sub(failure.overloads),
                overloads: failure.overloads,
                limits: failure.limits_in_a_row,
            },
            _ => Self::default(),
        }
    }
}

/// The pause after a turn that failed, given the failures just before it. `None` gives up.
pub fn pause_after_turn(turn: &Turn, before: Streak, now: Timestamp) -> Option<Span> {
    match turn {
        Turn::Replied(..) | Turn::Failed(_) => AFTER_FAILURE.get(before.crashes as usize).copied(),
        Turn::Overloaded(_) if before.overloads < MAX_OVERLOADS => {
            Some(Span::seconds(FIRST_OVERLOAD_PAUSE << before.overloads).min(MAX_TURN_PAUSE))
        }
        Turn::Limited { until, .. } if before.limits < MAX_LIMITS => {
            let reset = until.filter(|reset| time_between(now, *reset) <= MAX_RESET);
            Some(pause_for_usage_limit(reset, before.limits, now))
        }
        Turn::Overloaded(_) | Turn::Limited { .. } | Turn::Refused(_) => None,
    }
}

/// The time until the reset. The least pause doubles with each limit in a row, in case the reset is unknown or wrong.
fn pause_for_usage_limit(reset: Option<Timestamp>, limits: u32, now: Timestamp) -> Span {
    let first_pause = if reset.is_some() { 1 } else { 60 };
    let least = Span::seconds(first_pause << limits.min(10)).min(MAX_TURN_PAUSE);
    match reset {
        Some(reset) if reset >= now => {
            least.max(Span::seconds(time_between(now, reset).as_secs() + 2))
        }
        _ => least,
    }
}

/// What becomes of an action that has not got its result yet: a wait, another try, or an end to the tries.
pub fn before_another_try(state: &Loop, action: Action, retry: &Retry, now: Timestamp) -> Step {
    if let Trouble::Locked(lock) = &retry.trouble {
        let Some(length) = pause_for_lock(lock, time_between(retry.since, retry.at)) else {
            return Step::Finish(Reason::Locked(lock.clone()));
        };
        let path = lock.path.clone();
        let phase = Phase::Waiting(Awaited::GitLock { path });
        return pause(retry.at, length, phase, now).unwrap_or(Step::Do(action));
    }
    let is_transient = matches!(retry.trouble, Trouble::Transient { .. });
    let (length, phase) = match action {
        Action::LookForApproval => (APPROVAL_POLL, state.phase.clone()),
        Action::LookForUsersPush => (state.settings.ci.poll.0, state.phase.clone()),
        Action::Commit => match pause_for_service(&retry.trouble, retry.tries) {
            Some(pause) => (pause, state.phase.clone()),
            None => return Step::Finish(Reason::NeedsHuman(retry.trouble.message().to_owned())),
        },
        Action::Push if is_transient && !is_finished(state) => {
            return Step::Conclude(Conclusion::PushIsPutOff);
        }
        Action::Push => match pause_for_outage(retry, state.settings.ci.timeout) {
            Some(pause) => (pause.0, Phase::Waiting(Awaited::Network { pause })),
            None => return Step::Finish(Reason::PushFailed(retry.trouble.message().to_owned())),
        },
        Action::Merge => return wait_out_outage(state, action, retry, now),
        // The first failure is only reported.
        Action::UpdatePullRequest
            if super::delivery::lacks_request(state)
                && state
                    .delivery
                    .as_ref()
                    .is_some_and(|it| it.pull_request_trouble.is_some()) =>
        {
            return match wait_out_outage(state, action, retry, now) {
                Step::Finish(_) => Step::Finish(Reason::NoRequest),
                step => step,
            };
        }
        // Nobody merges a draft.
        Action::MarkReady if is_transient && super::remote::awaits_merge(state) => {
            return super::remote::before_another_try(state, action, retry, now);
        }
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
        Action::LookAtRemote
        | Action::ReadComments
        | Action::PostAnswer
        | Action::StopAutoMerge => {
            return super::remote::before_another_try(state, action, retry, now);
        }
        Action::RerunCi(_) => match pause_for_service(&retry.trouble, retry.tries) {
            Some(pause) => (pause, state.phase.clone()),
            None => return Step::Conclude(Conclusion::RerunIsRefused),
        },
        _ => return Step::Finish(Reason::NeedsHuman(retry.trouble.message().to_owned())),
    };
    pause(retry.at, length, phase, now).unwrap_or(Step::Do(action))
}

/// For an action that the loop cannot go on without. Trouble that does not pass is a person's to cure.
pub fn wait_out_outage(state: &Loop, action: Action, retry: &Retry, now: Timestamp) -> Step {
    let Some(length) = pause_for_outage(retry, state.settings.ci.timeout) else {
        return Step::Finish(Reason::NeedsHuman(retry.trouble.message().to_owned()));
    };
    let phase = Phase::Waiting(Awaited::Network { pause: length });
    pause(retry.at, length.0, phase, now).unwrap_or(Step::Do(action))
}

/// Finished work waits for the remote as long as it would for CI. The pause doubles with each try.
fn pause_for_outage(retry: &Retry, timeout: Span) -> Option<Span> {
    let Trouble::Transient { .. } = retry.trouble else {
        return None;
    };
    let waited = time_between(retry.since, retry.at);
    let left = timeout.0.checked_sub(waited)?;
    let pause = Span::seconds(1 << retry.tries.min(10)).min(MAX_PUSH_PAUSE);
    Some(pause.min(Span::seconds(left.as_secs() + 1)))
}

/// The pause before the next look at a lock, after this long a wait. `None` once the lock is taken to be stale.
pub fn pause_for_lock(lock: &GitLock, waited: Duration) -> Option<Duration> {
    let most = if lock.is_git_running {
        MAX_HELD_LOCK
    } else {
        MAX_IDLE_LOCK
    };
    (lock.age.max(waited) < most).then_some(LOCK_POLL)
}

/// A reviewer's usage limit or overload is waited out like a builder's. `None` gives up.
pub fn pause_for_busy_reviewer(state: &Loop, turn: &Turn, now: Timestamp) -> Option<Span> {
    let waits = state.retry.as_ref().map_or(0, |retry| retry.named_pauses);
    let before = Streak {
        crashes: 0,
        overloads: waits,
        limits: waits,
    };
    pause_after_turn(turn, before, now)
}

/// A review with no verdict gets three tries in all, not counting those that met a busy reviewer.
fn pause_after_failed_review(retry: &Retry) -> Option<Duration> {
    let Trouble::Transient { retry_after, .. } = retry.trouble else {
        return None;
    };
    let failures = retry.tries.saturating_sub(retry.named_pauses);
    retry_after.or((failures < MAX_SERVICE_TRIES).then(|| Duration::from_secs(failures.into())))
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
