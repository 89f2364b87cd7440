//! What follows a turn that failed: a wait and another try, or the end.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use super::{Halt, Turn, is_stopped, set_state, sleep};
use crate::store::model::{Awaited, Event, FailedTurn, Outcome, Phase};
use crate::store::{Record, Superseded};
use crate::sys::secrets;
use crate::sys::span::Span;

/// The pauses after the first and second failed turn in a row. The third ends the loop.
const AFTER_FAILURE: [Span; 2] = [Span::seconds(1), Span::seconds(4)];
const AFTER_OVERLOAD: [Span; 2] = [Span::seconds(15), Span::minutes(2)];
/// The longest pause that ralph chooses by itself for a usage limit.
const AFTER_LIMITS: Span = Span::minutes(15);

pub fn wait_after(record: &mut Record, turn: Turn) -> Result<()> {
    ensure!(!is_stopped(record), Superseded);
    let (iteration, tries) = (record.iteration, record.failures_in_a_row as usize);
    let limits = record
        .failed_turn
        .as_ref()
        .filter(|_| tries > 0)
        .map_or(0, |failed| failed.limits_in_a_row);
    let (message, pause) = match &turn {
        Turn::Replied(..) => ("the agent gave no reply", AFTER_FAILURE.get(tries).copied()),
        Turn::Failed(message) => (message.as_str(), AFTER_FAILURE.get(tries).copied()),
        Turn::Overloaded(message) => (message.as_str(), AFTER_OVERLOAD.get(tries).copied()),
        Turn::Limited { message, until } => {
            (message.as_str(), Some(pause_for_limit(*until, limits)))
        }
        Turn::Refused(message) => (message.as_str(), None),
    };
    let message = secrets::line(message, 600);
    // A turn that the time limit has cut short did not fail.
    sleep(record, Duration::ZERO)?;
    record.log(Event::TurnFailed {
        iteration,
        message: message.clone(),
    });
    // A usage limit passes by itself, so however often it comes, it counts as one failure.
    let is_limit = matches!(turn, Turn::Limited { .. });
    record.failures_in_a_row = if is_limit {
        record.failures_in_a_row.max(1)
    } else {
        record.failures_in_a_row + 1
    };
    record.spent.is_unpriced = false;
    let next_try = pause.and_then(|pause| Timestamp::now().checked_add(pause.0).ok());
    let limits_in_a_row = if is_limit { limits + 1 } else { 0 };
    record.failed_turn = Some(FailedTurn {
        iteration,
        message: message.clone(),
        limits_in_a_row,
        next_try,
    });
    let Some((pause, next_try)) = pause.zip(next_try) else {
        let count = record.failures_in_a_row;
        let reason = if count > 1 {
            format!("{count} turns in a row failed; the last: {message}")
        } else {
            message
        };
        bail!(Halt(Outcome::Failed.because(reason)));
    };
    let awaited = if is_limit {
        Awaited::LimitReset { pause }
    } else {
        Awaited::NextTry { pause }
    };
    set_state(record, Phase::Waiting(awaited))?;
    // By the clock on the wall, which also runs while the machine is suspended.
    while let Ok(left) = Duration::try_from(next_try.duration_since(Timestamp::now())) {
        sleep(record, left.min(Duration::from_secs(10)))?;
    }
    Ok(())
}

/// Until the reset. The least pause doubles with each limit in a row, in case the reset is unknown or wrong.
fn pause_for_limit(reset: Option<Timestamp>, limits_before: u32) -> Span {
    let first = if reset.is_some() { 1 } else { 60 };
    let least = Span::seconds(first << limits_before.min(10)).min(AFTER_LIMITS);
    let left = reset
        .and_then(|reset| u64::try_from(reset.duration_since(Timestamp::now()).as_secs()).ok());
    least.max(Span::seconds(left.map_or(0, |left| left + 2)))
}
