//! What follows a turn that failed: a wait and another try, or the end.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use super::{Halt, Turn, is_stopped, set_state, sleep};
use crate::span::Span;
use crate::state::{Event, Outcome, State};
use crate::store::{Record, Superseded};
use crate::{secrets, text};

/// The pauses after the first and second failed turn in a row. The third ends the loop.
const AFTER_FAILURE: [Span; 2] = [Span::seconds(1), Span::seconds(4)];
const AFTER_OVERLOAD: [Span; 2] = [Span::seconds(15), Span::minutes(2)];
/// For a usage limit that does not say when it resets.
const AFTER_LIMIT: Span = Span::minutes(15);

pub fn wait_after(record: &mut Record, turn: Turn) -> Result<()> {
    ensure!(!is_stopped(record), Superseded);
    let tries = record.failures_in_a_row as usize;
    let (message, pause) = match &turn {
        Turn::Replied(..) => ("the agent gave no reply", AFTER_FAILURE.get(tries).copied()),
        Turn::Failed(message) => (message.as_str(), AFTER_FAILURE.get(tries).copied()),
        Turn::Overloaded(message) => (message.as_str(), AFTER_OVERLOAD.get(tries).copied()),
        Turn::Limited { message, until } => (message.as_str(), Some(until.map_or(AFTER_LIMIT, time_until))),
        Turn::Refused(message) => (message.as_str(), None),
    };
    let message = text::one_line(&secrets::redact(message), 600);
    record.log(Event::TurnFailed { iteration: record.iteration, message: message.clone() });
    // A usage limit passes by itself, so however often it comes, it counts as one failure.
    record.failures_in_a_row = if matches!(turn, Turn::Limited { .. }) { 1 } else { record.failures_in_a_row + 1 };
    sleep(record, Duration::ZERO)?;
    let Some(pause) = pause else {
        let count = record.failures_in_a_row;
        let reason = if count > 1 { format!("{count} turns in a row failed; the last: {message}") } else { message };
        bail!(Halt(Outcome::Failed.because(reason)));
    };
    set_state(record, State::Waiting(format!("the next try, in {pause}")))?;
    sleep(record, pause.0)
}

fn time_until(time: Timestamp) -> Span {
    Span::seconds(time.duration_since(Timestamp::now()).as_secs().try_into().unwrap_or(0) + 2)
}
