//! The loop itself, the same from every CLI and from `ralph run`.
//!
//! `rules` says what to do next. This module does it, and saves after each step.

pub mod promise;
pub mod prompt;
mod reply;
mod rules;

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::process::{self, Owner, signals};
use crate::span::Span;
use crate::state::{Ending, Event, Loop, Note, Outcome, Seat, State};
use crate::store::{Record, Superseded};
use crate::{secrets, text};
pub use promise::Extent;
use promise::Reading;
use reply::Reply;
use rules::Step;

/// The pauses after the first and second failed turn in a row. The third ends the loop.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
const MOST_NOTES: usize = 5;

/// How an agent's turn ended.
#[derive(Clone, Debug)]
pub enum Turn {
    Replied(String, Extent),
    /// An API error, a crash or a timeout, in the agent's own words. It is no iteration, and is tried again.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Give the agent [`prompt::render`].
    Continue,
    Finish(Ending),
    /// Another process has cancelled the loop or taken it over, so this one must do nothing more.
    Superseded,
}

/// Stores a new loop. [`advance`] then leads to its first turn.
pub fn create(state: Loop) -> Result<Record> {
    Record::create(state)
}

/// Brings an ended or abandoned loop back, in `seat`. [`advance`] then leads to its next turn.
pub fn resume(record: &mut Record, seat: Seat, owner: Option<Owner>) -> Result<()> {
    let id = record.id.clone();
    ensure!(!record.was_damaged(), "loop {id} cannot be resumed, as its state was damaged; start a new one");
    ensure!(!record.is_live(), "loop {id} is still running; cancel it first");
    ensure!(record.ending().is_none_or(|it| it.outcome != Outcome::Done), "loop {id} is done; start a new one");
    if let Some(ending) = record.abandonment() {
        record.set_ending(ending);
    }
    // A killed ralph may have left its agent running.
    process::end_marked(&id);
    if let Some(cap) = record.settings.max_iterations.filter(|&cap| record.finished >= cap) {
        // A capped loop gets as many turns again as it was first given.
        let first_cap = record.events().find_map(|entry| match entry.event {
            Event::TurnStarted { cap, .. } => cap,
            _ => None,
        });
        record.settings.max_iterations = Some(cap.saturating_add(first_cap.unwrap_or(cap)));
    }
    record.log(Event::Resumed { seat: seat.clone() });
    (record.seat, record.owner) = (seat, owner);
    record.failures_in_a_row = 0;
    record.memory = serde_json::Value::Null;
    record.state = State::Working("resuming".into());
    record.save()
}

/// Ends a loop from outside. Its driver sees that within moments, and stops. False if it had ended already.
pub fn cancel(record: &mut Record, ending: Ending) -> Result<bool> {
    let was_live = record.end(ending)?;
    if record.owner.is_some_and(|owner| !owner.is_alive()) {
        // A killed ralph may have left its agent running.
        process::end_marked(&record.id);
    }
    Ok(was_live)
}

/// Does whatever must be done before the next turn, or before the end.
pub fn advance(record: &mut Record) -> Result<Decision> {
    conclude(record, settle)
}

/// Judges a turn, then goes on like [`advance`].
pub fn after_turn(record: &mut Record, turn: Turn) -> Result<Decision> {
    conclude(record, |record| {
        let ending = match turn {
            Turn::Replied(reply, _) if reply.trim().is_empty() => retry(record, "the agent gave no reply")?,
            Turn::Replied(reply, extent) => take_reply(record, &reply, extent),
            Turn::Failed(message) => retry(record, &message)?,
        };
        if ending.is_some() { Ok(ending) } else { settle(record) }
    })
}

/// Saves where `work` leads: to an ending, or else to a turn. An error ends the loop too, so that none dies silently.
fn conclude(record: &mut Record, work: impl FnOnce(&mut Record) -> Result<Option<Ending>>) -> Result<Decision> {
    let worked = work(record);
    let ending = match (signals::received(), worked) {
        (Some(signal), _) => Some(Outcome::Interrupted.because(format!("stopped by {}", signal.name))),
        (None, Ok(ending)) => ending,
        (None, Err(error)) => Some(Outcome::Failed.because(format!("{error:#}"))),
    };
    match &ending {
        Some(ending) => record.set_ending(ending.clone()),
        None => begin_turn(record),
    }
    match record.save() {
        Ok(()) => Ok(ending.map_or(Decision::Continue, Decision::Finish)),
        Err(error) if error.is::<Superseded>() => Ok(Decision::Superseded),
        Err(error) => Err(error),
    }
}

fn settle(record: &mut Record) -> Result<Option<Ending>> {
    Ok(match rules::next(record) {
        Step::Turn => None,
        Step::Finish(ending) => Some(ending),
    })
}

fn begin_turn(record: &mut Record) {
    record.iteration = record.finished + 1;
    record.state = State::Turn;
    record.log(Event::TurnStarted { iteration: record.iteration, cap: record.settings.max_iterations });
}

fn take_reply(record: &mut Record, text: &str, extent: Extent) -> Option<Ending> {
    let reply = Reply::read(text, extent, &record.task, &record.settings.promise);
    let iteration = record.iteration;
    record.finished = iteration;
    record.failures_in_a_row = 0;
    record.claimed = reply.promise == Reading::Stated && reply.plea.is_none();
    record.doubt = if let Reading::Doubtful(doubt) = reply.promise { Some(doubt) } else { None };
    record.notes.extend(reply.note.map(|text| Note { iteration, text }));
    let surplus = record.notes.len().saturating_sub(MOST_NOTES);
    record.notes.drain(..surplus);
    record.log(Event::TurnEnded { iteration, claimed: record.claimed, doubt: record.doubt });
    reply.plea.map(|plea| Outcome::Blocked.because(format!("the agent needs a person: {plea}")))
}

fn retry(record: &mut Record, message: &str) -> Result<Option<Ending>> {
    let message = text::one_line(&secrets::redact(message), 600);
    let pause = RETRY_PAUSES.get(record.failures_in_a_row as usize);
    record.failures_in_a_row += 1;
    if signals::received().is_none() {
        record.log(Event::TurnFailed { iteration: record.iteration, message: message.clone() });
    }
    let Some(&pause) = pause else {
        let reason = format!("{} turns in a row failed; the last: {message}", record.failures_in_a_row);
        return Ok(Some(Outcome::Failed.because(reason)));
    };
    set_state(record, State::Waiting(format!("the next try, in {}", Span(pause))))?;
    sleep(record, pause).map(|()| None)
}

/// Shows what the loop is busy with. It fails once the loop is cancelled, so it also guards the step that follows.
fn set_state(record: &mut Record, state: State) -> Result<()> {
    ensure!(signals::received().is_none(), Superseded);
    if let State::Waiting(until) = &state
        && record.state != state
    {
        record.log(Event::Waiting { until: until.clone() });
    }
    record.state = state;
    record.save()
}

fn sleep(record: &Record, time: Duration) -> Result<()> {
    ensure!(process::sleep(time, &|| record.is_superseded()), Superseded);
    Ok(())
}
