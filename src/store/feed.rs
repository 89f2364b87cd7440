//! Follows a loop's event log as it grows.

use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result};

use super::Record;
use super::record::EVENTS;
use crate::store::model::{Entry, Event};

/// Yields the events that have been written so far, and later those that have been written since.
pub struct EventFeed {
    log: BufReader<File>,
    line: Vec<u8>,
}

impl Record {
    /// The events from the loop's latest start or resume on.
    pub fn feed(&self) -> Result<EventFeed> {
        let path = self.folder().join(EVENTS);
        let log = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut feed = EventFeed {
            log: BufReader::new(log),
            line: Vec::new(),
        };
        let resumes = self
            .events()
            .enumerate()
            .filter(|(_, entry)| matches!(entry.event, Event::Resumed { .. }));
        feed.by_ref()
            .take(resumes.last().map_or(0, |(place, _)| place))
            .for_each(drop);
        Ok(feed)
    }

    /// Reloads, and waits for a save that is under way, so that the log has all that the state has.
    pub fn settle(&mut self) -> Result<()> {
        self.reload()?;
        self.lock().map(drop)
    }
}

impl Iterator for EventFeed {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            self.log.read_until(b'\n', &mut self.line).ok()?;
            // The rest of the line is still being written.
            if !self.line.ends_with(b"\n") {
                return None;
            }
            if let Ok(entry) = serde_json::from_slice(&std::mem::take(&mut self.line)) {
                return Some(entry);
            }
        }
    }
}
