//! The loop itself, the same from every CLI and from `ralph run`.
//!
//! `rules` says what to do next, and `facts` how the state changes; both are pure. The modules under `act` do the
//! work and report a fact. This one takes turns between the three, and saves before each step that takes time.

mod actions;
mod cancel;
mod facts;
pub mod promise;
pub mod prompt;
#[cfg(test)]
mod property;
pub mod reply;
mod resume;
mod retry;
mod rules;
mod start;

use std::time::Duration;

pub use actions::{report_ending, task_branch};
use anyhow::{Result, bail, ensure};
pub use cancel::{cancel, cancel_all};
use facts::Fact;
use jiff::Timestamp;
use reply::Reply;
pub use resume::{require_resumable, resume};
use rules::Step;
pub use rules::reruns;
pub use start::{create, move_in, read_task, require_cost, require_task};

pub use crate::agents::{Extent, Turn};
use crate::store::model::{Ending, Event, Loop, Outcome, Phase, Role, Usage};
use crate::store::{Record, Superseded};
use crate::sys::process;
use crate::sys::process::{Owner, signals};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Give the agent [`prompt::render`].
    Continue,
    Finish(Ending),
    /// Another process has cancelled the loop or taken it over, so this one must do nothing more.
    Superseded,
}

/// Ends the loop from within a step.
#[derive(Debug)]
struct Halt(Ending);

impl std::fmt::Display for Halt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.reason)
    }
}

impl std::error::Error for Halt {}

/// Does whatever must be done before the next turn, or before the end.
pub fn advance(record: &mut Record) -> Result<Decision> {
    conclude(record, settle)
}

/// Adds what a turn cost. It is saved with the turn's end.
pub fn spend(record: &mut Record, usage: Usage) {
    if usage != Usage::default() {
        record.spent.usage += usage;
        record.spent.is_unpriced &= usage.cost.is_none();
        record.log(Event::Spent {
            iteration: record.iteration,
            usage,
        });
    }
}

/// Whether a text that was cut off ends on a claim or a plea, and so can be taken for the reply.
pub fn is_final_word(state: &Loop, text: &str) -> bool {
    let reply = Reply::read(
        text,
        Extent::WholeTurn,
        &state.task,
        &state.settings.promises(state.role),
    );
    reply.promise == promise::Reading::Stated || reply.plea.is_some()
}

/// Judges a turn, then goes on like [`advance`].
pub fn after_turn(record: &mut Record, turn: Turn) -> Result<Decision> {
    conclude(record, |record| {
        match turn {
            Turn::Replied(text, extent) if !text.trim().is_empty() => {
                let reply = Reply::read(
                    &text,
                    extent,
                    &record.task,
                    &record.settings.promises(record.role),
                );
                let plea = reply.plea.clone();
                learn(record, Fact::Replied(reply));
                if let Some(plea) = plea {
                    bail!(Halt(
                        Outcome::Blocked.because(format!("the agent needs a person: {plea}"))
                    ));
                }
            }
            failed => retry::wait_after(record, failed)?,
        }
        settle(record)
    })
}

/// Saves where `work` leads: to a turn, or else to an ending. An error is an ending too, so that no loop dies silently.
fn conclude(
    record: &mut Record,
    work: impl FnOnce(&mut Record) -> Result<Role>,
) -> Result<Decision> {
    count_time(record);
    let worked = work(record);
    let next = match (interruption(), worked) {
        (Some(ending), _) => Err(ending),
        (None, Ok(role)) => Ok(role),
        (None, Err(error)) => Err(match error.downcast() {
            Ok(Halt(ending)) => ending,
            Err(error) => Outcome::Failed.because(format!("{error:#}")),
        }),
    };
    match &next {
        Ok(role) => learn(record, Fact::TurnBegan(*role)),
        Err(ending) => {
            actions::report_ending(record, ending);
            record.set_ending(ending.clone());
        }
    }
    match record.save() {
        Ok(()) => Ok(next.map_or_else(Decision::Finish, |_| Decision::Continue)),
        Err(error) if error.is::<Superseded>() => Ok(Decision::Superseded),
        Err(error) => Err(error),
    }
}

/// Adds up the time turn by turn, so that a clock that is set back cannot undo what `--max-time` has counted.
fn count_time(record: &mut Record) {
    let now = Timestamp::now();
    if record.since.duration_since(now).as_secs() > 60 {
        record.log(Event::Warning {
            message: "the clock was set back, so the last turn's time is not counted".into(),
        });
    }
    (record.spent.earlier, record.since) = (record.elapsed(now), now);
}

/// Takes steps until it is an agent's turn. An ending comes as a [`Halt`].
fn settle(record: &mut Record) -> Result<Role> {
    loop {
        share_budget(record)?;
        match rules::next(record, record.elapsed(Timestamp::now())) {
            Step::Turn(role) => return Ok(role),
            Step::Finish(ending) => bail!(Halt(ending)),
            Step::Do(action) => {
                let fact = actions::perform(record, action)?;
                // A step that was cut short proves nothing.
                ensure!(!is_stopped(record), Superseded);
                learn(record, fact);
            }
        }
    }
}

/// The limit that would forbid a turn now. A variant that has waited in the queue asks before it starts.
pub fn limit_reached(record: &mut Record) -> Result<Option<String>> {
    share_budget(record)?;
    Ok(rules::limit(record, record.elapsed(Timestamp::now())))
}

fn share_budget(record: &mut Record) -> Result<()> {
    if let Some(fact) = actions::count_rivals_cost(record)? {
        learn(record, fact);
    }
    Ok(())
}

fn learn(record: &mut Record, fact: Fact) {
    for event in facts::learn(record, fact) {
        record.log(event);
    }
}

/// `None` unless this process has been told to stop.
pub fn interruption() -> Option<Ending> {
    signals::received()
        .map(|signal| Outcome::Interrupted.because(format!("stopped by {}", signal.name)))
}

fn is_stopped(record: &Record) -> bool {
    signals::received().is_some() || record.is_superseded()
}

/// Shows what the loop is busy with. It fails once the loop is cancelled, so it also guards the step that follows.
fn set_state(record: &mut Record, state: Phase) -> Result<()> {
    ensure!(signals::received().is_none(), Superseded);
    if let Phase::Waiting(awaited) = &state
        && record.state != state
    {
        record.log(Event::Waiting(awaited.clone()));
    }
    record.state = state;
    record.worker = record.seat.host().and_then(|_| Owner::this_process());
    record.save()
}

/// Waits, unless the loop is cancelled or runs out of time first.
fn sleep(record: &Record, time: Duration) -> Result<()> {
    ensure!(
        process::sleep(time.min(record.time_left()), &|| record.is_superseded()),
        Superseded
    );
    match rules::out_of_time(record, record.elapsed(Timestamp::now())) {
        Some(reason) => bail!(Halt(Outcome::Limit.because(reason))),
        None => Ok(()),
    }
}
