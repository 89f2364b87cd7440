//! What follows the event log, whichever process writes to it. None of it can fail or hold up a loop.

use super::ralphci;
use crate::store::Record;
use crate::store::model::{Entry, Event};
use crate::sys::secrets;
use crate::ui::notices;

/// Passes on events that were just saved. Gives a warning for each outlet that failed, unless the log has it already.
pub fn publish(record: &Record, news: &[Entry]) -> Vec<Event> {
    let logs = record
        .settings
        .ralphci_logs
        .then(|| ralphci::write_logs(record, news));
    let notices = record
        .settings
        .on_event
        .is_some()
        .then(|| notices::announce(record, news));
    let messages = [logs, notices]
        .into_iter()
        .filter_map(|result| result?.err());
    let is_new = |new: &String| {
        !record
            .events()
            .any(|it| matches!(it.event, Event::Warning { message } if message == *new))
    };
    let messages = messages.map(|error| secrets::redact(&format!("{error:#}")).into_owned());
    messages
        .filter(is_new)
        .map(|message| Event::Warning { message })
        .collect()
}
