//! The loop itself, the same from every CLI and from `ralph run`.
//!
//! `rules` says what to do next, and `facts` how the state changes; both are pure. The modules under `actions` do the
//! work and report a fact. This one takes turns between the three, until it is an agent's turn or the end.

mod actions;
mod context;
mod crew;
mod facts;
pub mod promise;
pub mod prompt;
pub mod reply;
mod resume;
mod rules;
mod saving;
mod start;
mod stop;
#[cfg(test)]
mod tests;
mod verify;

use std::time::Duration;

pub(crate) use actions::{are_files_as_last_seen, assignment, landing_message};
pub use actions::{report_ending, task_branch};
use anyhow::Result;
use context::Context;
pub(crate) use crew::{Gate, Upcoming, no_gate, recall, shared_limit};
pub(crate) use facts::{CrewFact, Fact};
use jiff::Timestamp;
use reply::Reply;
pub(crate) use resume::resume_revised;
pub use resume::{require_resumable, resume};
use rules::Step;
pub use rules::reruns::reruns;
pub(crate) use saving::{amend, apply, end, enter, save};
pub(crate) use start::new_loop;
pub use start::{create, move_in, read_task, require_cost, require_task};
use stop::Stop;
pub use stop::{cancel, cancel_all, interruption};
pub(crate) use verify::verify;

pub use crate::agents::{Extent, Turn};
use crate::store::model::{Ending, Loop, Outcome, Reading, Reason, Role, Usage, time_between};
use crate::store::{Record, SaveError};
use crate::sys::process;
use crate::ui;

/// The clock is read this often in a long wait, since it runs on while the machine is suspended and a sleep does not.
const MAX_SLEEP: Duration = Duration::from_secs(10);

/// What the driver of a loop is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Give the agent [`prompt::render`].
    Continue,
    Finish(Ending),
    /// Another process has cancelled the loop or taken it over, so this one must do nothing more.
    Superseded,
}

/// Does whatever must be done before the next turn, or before the end.
pub fn advance(record: &mut Record) -> Result<Decision> {
    advance_through(record, &mut no_gate)
}

/// Like [`advance`], with a say for the driver before each step.
pub(crate) fn advance_through(record: &mut Record, gate: Gate) -> Result<Decision> {
    apply(record, Fact::TimePassed);
    let next = take_steps(record, gate);
    conclude(record, next)
}

/// Judges a turn, then goes on like [`advance`].
pub fn after_turn(record: &mut Record, turn: Turn) -> Result<Decision> {
    after_turn_through(record, turn, &mut no_gate)
}

/// Like [`after_turn`], with a say for the driver before each step.
pub(crate) fn after_turn_through(record: &mut Record, turn: Turn, gate: Gate) -> Result<Decision> {
    apply(record, Fact::TimePassed);
    let next = take_in(record, turn).and_then(|()| take_steps(record, gate));
    conclude(record, next)
}

/// Adds what a turn cost. It is saved with the turn's end.
pub fn spend(record: &mut Record, usage: Usage) {
    apply(record, Fact::Spent(usage));
}

/// Whether a text that was cut off ends on a claim or a call for help, and so can be taken for the reply.
pub fn is_final_word(state: &Loop, text: &str) -> bool {
    let reply = read_reply(state, text, Extent::WholeTurn);
    reply.promise == Reading::Stated || reply.plea.is_some()
}

/// The limit that would forbid a turn now. A loop that has waited in a queue asks before it makes its worktree.
pub fn limit_reached(record: &mut Record) -> Result<Option<String>> {
    if rules::limits::shares_budget(record) {
        let usage = record.open_run()?.spent_by_others(&record.id);
        apply(record, Fact::OthersSpent(usage));
    }
    let limit = rules::limits::reached(record, Timestamp::now());
    Ok(limit.map(|limit| ui::reasons::ending(record, &limit).reason))
}

fn read_reply(state: &Loop, text: &str, extent: Extent) -> Reply {
    Reply::read(
        text,
        extent,
        &state.task,
        &state.settings.promises(state.turns.role),
    )
}

fn take_in(record: &mut Record, turn: Turn) -> Result<(), Stop> {
    let fact = match turn {
        Turn::Replied(text, extent) if !text.trim().is_empty() => {
            Fact::Replied(read_reply(record, &text, extent))
        }
        failed => {
            // A turn that ralph itself has cut short did not fail.
            stop::ensure_running(record)?;
            if rules::limits::is_out_of_time(record, Timestamp::now()) {
                return Err(Stop::Finished(Reason::TimeLimit));
            }
            Fact::TurnFailed(failed)
        }
    };
    apply(record, fact);
    Ok(())
}

/// Takes steps until it is an agent's turn.
fn take_steps(record: &mut Record, gate: Gate) -> Result<Role, Stop> {
    let mut context = Context::new(record);
    loop {
        context.report(Fact::Steered(context.inbox().sent));
        let step = rules::next(&context, Timestamp::now());
        crew::pass(&mut context, gate, &step)?;
        if let Some(role) = take_step(&mut context, step)? {
            return Ok(role);
        }
    }
}

/// Takes one step. Gives the role whose turn it is, if the step is a turn.
fn take_step(context: &mut Context, step: Step) -> Result<Option<Role>, Stop> {
    match step {
        Step::Turn(role) => return Ok(Some(role)),
        // The gate has done that.
        Step::Oversee => {}
        Step::Finish(reason) => return Err(Stop::Finished(reason)),
        Step::Conclude(conclusion) => context.report(Fact::Concluded(conclusion)),
        Step::Do(action) => {
            let fact = actions::perform(context, action);
            // An action that was cut short proves nothing.
            stop::ensure_running(context)?;
            context.report(fact?);
        }
        Step::Wait { until, phase } => {
            context.show(phase)?;
            let pause = time_between(Timestamp::now(), until)
                .min(context.time_left())
                .min(MAX_SLEEP);
            process::sleep(pause, &|| context.is_superseded());
            stop::ensure_running(context)?;
        }
    }
    Ok(None)
}

/// Saves where the steps have led. An error is an ending too, so that no loop dies silently.
fn conclude(record: &mut Record, next: Result<Role, Stop>) -> Result<Decision> {
    let next = match interruption() {
        Some(ending) => Err(Stop::Interrupted(ending)),
        None => next,
    };
    let decision = match next {
        Ok(role) => {
            record.attachment_mut().worker = None;
            apply(record, Fact::TurnBegan(role));
            Decision::Continue
        }
        Err(stop) => {
            let Some(ending) = stop.ending(record) else {
                return Ok(Decision::Superseded);
            };
            // The last word to the pull request gets a grace of its own.
            apply(record, Fact::TimePassed);
            report_ending(record, &ending);
            apply(record, Fact::Ended(ending.clone()));
            Decision::Finish(ending)
        }
    };
    match save(record) {
        Ok(()) => Ok(decision),
        Err(SaveError::Superseded) => Ok(Decision::Superseded),
        Err(SaveError::Failed(error)) => {
            // An ending frees the room that the loop has held back, so it may be saved though a turn's start was not.
            if decision == Decision::Continue {
                let ending = Outcome::Failed.because(format!("{error:#}"));
                apply(record, Fact::Ended(ending));
                let _ = save(record);
            }
            Err(error)
        }
    }
}
