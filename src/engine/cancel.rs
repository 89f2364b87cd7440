//! Ends loops from outside.

use anyhow::Result;

use crate::store::Record;
use crate::store::model::{Ending, Phase};
use crate::sys::process;

/// Ends a loop from outside. Its driver sees that within moments, and stops. False if it had ended already.
pub fn cancel(record: &mut Record, ending: Ending) -> Result<bool> {
    let was_between_turns = matches!(record.state, Phase::Working(_) | Phase::Waiting(_));
    let was_live = record.end(ending)?;
    // A killed ralph leaves its agent running. So does a hook its check, when a CLI kills it on Esc.
    if (was_between_turns && record.seat.host().is_some()) || record.has_lost_owner() {
        process::end_marked(&record.id);
    }
    Ok(was_live)
}

/// Cancels variants of one run, and counts those that were live.
pub fn cancel_all(group: &mut [Record], ending: &Ending) -> Result<usize> {
    // The queued ones first, or they would start as the others stop.
    group
        .iter_mut()
        .rev()
        .map(|record| cancel(record, ending.clone()).map(usize::from))
        .sum()
}
