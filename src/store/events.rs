//! A loop's event log: appending to it, reading it, and following it as it grows.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::Record;
use super::model::{Entry, Event};

const EVENTS: &str = "events.jsonl";

/// An iterator over the events that have been written so far, and later over those that have been written since.
pub struct EventFeed {
    log: BufReader<File>,
    line: Vec<u8>,
}

/// The event log in a loop's folder, less any line that a crash cut short.
pub(super) fn read(folder: &Path) -> impl Iterator<Item = Entry> + use<> {
    let lines = File::open(folder.join(EVENTS))
        .into_iter()
        .flat_map(|file| BufReader::new(file).split(b'\n'));
    lines
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok())
}

impl Record {
    pub fn events(&self) -> impl Iterator<Item = Entry> + use<> {
        read(self.folder())
    }

    /// The event log, with the ending that a driver which died could not record.
    pub fn events_as_seen(&self) -> impl Iterator<Item = Entry> + use<> {
        let unrecorded = self.abandonment().map(|ending| Entry {
            at: self.updated,
            event: Event::Ended(ending),
        });
        self.events().chain(unrecorded)
    }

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
        let before_last_resume = resumes.last().map_or(0, |(place, _)| place);
        feed.by_ref().take(before_last_resume).for_each(drop);
        Ok(feed)
    }

    /// Reloads, and waits for a save that is under way, so that the log has all that the state has.
    pub fn catch_up(&mut self) -> Result<()> {
        self.reload()?;
        self.lock()?;
        Ok(())
    }

    /// Adds to the log. The caller holds the lock.
    pub(super) fn append(&self, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let path = self.folder().join(EVENTS);
        append(&path, entries).with_context(|| format!("cannot write {}", path.display()))
    }
}

fn append(path: &Path, entries: &[Entry]) -> Result<()> {
    let mut file = File::options()
        .create(true)
        .read(true)
        .append(true)
        .open(path)?;
    let mut last_byte = [b'\n'];
    if file.seek(SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last_byte)?;
    }
    let mut lines = Vec::new();
    // A line that a crash cut short must not swallow the next one.
    if last_byte != [b'\n'] {
        lines.push(b'\n');
    }
    for entry in entries {
        let mut entry = serde_json::to_value(entry)?;
        crate::sys::secrets::redact_json(&mut entry);
        serde_json::to_writer(&mut lines, &entry)?;
        lines.push(b'\n');
    }
    Ok(file.write_all(&lines)?)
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
