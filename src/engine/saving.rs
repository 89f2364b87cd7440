//! Applies facts to a stored loop, saves it, and passes its news on.

use anyhow::Result;
use jiff::Timestamp;

use super::Fact;
use crate::store::model::{Ending, Phase};
use crate::store::{Record, SaveError};
use crate::sys::process::Owner;
use crate::ui::outlets;

/// Applies a fact as of now. It lasts once the loop is saved.
pub fn apply(record: &mut Record, fact: Fact) {
    record.apply(fact, Timestamp::now());
}

/// Saves the loop, and then gives its new events to the `on_event` command and to RalphCI's logs.
pub fn save(record: &mut Record) -> Result<(), SaveError> {
    let news = record.save()?;
    let warnings = outlets::publish(record, &news);
    if !warnings.is_empty() {
        record.log_now(warnings)?;
    }
    Ok(())
}

/// Saves what the loop is busy with. It fails once the loop is cancelled, so it also guards the step that follows.
pub fn enter(record: &mut Record, phase: Phase) -> Result<(), SaveError> {
    apply(record, Fact::Entered(phase));
    if record.driver.host().is_some()
        && !record.attachment.worker.is_some_and(Owner::is_this_process)
    {
        record.attachment_mut().worker = Owner::this_process();
    }
    save(record)
}

/// Ends the loop whatever other processes are doing with it. False if it had ended already.
pub fn end(record: &mut Record, ending: Ending) -> Result<bool> {
    loop {
        record.reload()?;
        if record.ending().is_some() {
            return Ok(false);
        }
        if record.abandonment().is_some() {
            // A loop whose driver died ended at its last sign of life, however much later that is found out.
            record.apply(Fact::Ended(ending.clone()), record.updated);
            apply(record, Fact::Amended);
        } else {
            apply(record, Fact::Ended(ending.clone()));
        }
        match save(record) {
            Err(SaveError::Superseded) => {}
            saved => return Ok(saved.map(|()| true)?),
        }
    }
}

/// Changes a loop that has stopped, whatever other processes are doing with it. Its running time stays what it was.
pub fn amend(record: &mut Record, fact: impl Fn() -> Fact) -> Result<()> {
    loop {
        record.reload()?;
        apply(record, Fact::Amended);
        apply(record, fact());
        match save(record) {
            Err(SaveError::Superseded) => {}
            saved => return Ok(saved?),
        }
    }
}
