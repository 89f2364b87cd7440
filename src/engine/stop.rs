//! The ways in which a loop stops, from within and from outside.

use anyhow::Result;

use super::saving;
use crate::store::Record;
use crate::store::model::{Ending, Loop, Outcome, Phase, Reason};
use crate::sys::process::{self, signals};
use crate::ui;

/// Why the engine takes no further step.
#[derive(Debug)]
pub enum Stop {
    /// The rules have ended the loop.
    Finished(Reason),
    /// This process has been told to stop, or the driver has ended the loop.
    Interrupted(Ending),
    /// An action could not be carried out.
    Failed(anyhow::Error),
    /// Another process has cancelled the loop or taken it over.
    Superseded,
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    /// The ending to record. `None` if the loop is no longer this process's to end.
    pub fn ending(self, state: &Loop) -> Option<Ending> {
        match self {
            Self::Finished(reason) => Some(ui::reasons::ending(state, &reason)),
            Self::Interrupted(ending) => Some(ending),
            Self::Failed(error) => Some(Outcome::Failed.because(format!("{error:#}"))),
            Self::Superseded => None,
        }
    }
}

/// The ending for a process that has been told to stop. `None` if it has not been.
pub fn interruption() -> Option<Ending> {
    let signal = signals::received()?;
    Some(Outcome::Interrupted.because(format!("stopped by {}", signal.name)))
}

pub fn ensure_running(record: &Record) -> Result<(), Stop> {
    if let Some(ending) = interruption() {
        return Err(Stop::Interrupted(ending));
    }
    // A state file that is gone was not taken over. The next save then names the cause.
    if record.is_superseded() && record.folder().is_dir() {
        return Err(Stop::Superseded);
    }
    if record.is_overdue() {
        return Err(Stop::Finished(Reason::TimeLimit));
    }
    Ok(())
}

/// Ends a loop from outside. Its driver sees that within moments, and stops. False if it had ended already.
pub fn cancel(record: &mut Record, ending: Ending) -> Result<bool> {
    let was_between_turns = matches!(record.phase, Phase::Working(_) | Phase::Waiting(_));
    let was_live = saving::end(record, ending)?;
    // A killed ralph leaves its agent running. So does a hook its check, when a CLI kills it on Esc.
    if (was_between_turns && record.driver.host().is_some()) || record.has_lost_owner() {
        process::end_marked(&record.id);
    }
    Ok(was_live)
}

/// Cancels loops of one run, and counts those that were live.
pub fn cancel_all(loops: &mut [Record], ending: &Ending) -> Result<usize> {
    let mut cancelled = 0;
    // The queued ones go first, or they would start as the others stop.
    for record in loops.iter_mut().rev() {
        cancelled += usize::from(cancel(record, ending.clone())?);
    }
    Ok(cancelled)
}
