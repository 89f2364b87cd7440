//! Runs the user's `on_event` command for each event that is worth saying aloud.
//!
//! The loop only starts a narrator: a process of its own, which outlives a hook and shares no pipe with it. One
//! narrator at a time reads on in the event log, so that sentences come in order and never over each other.

mod sentence;

use std::fs;
use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use sentence::sentence;
use serde_json::Value;

use crate::store::Record;
use crate::store::model::{Entry, Event};
use crate::sys::process::{Exit, Job};
use crate::sys::{process, secrets, text};
use crate::ui;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// How many sentences a command may fall behind before it misses the oldest.
const MAX_BACKLOG: usize = 100;
/// The file that counts the entries of the event log that have been dealt with.
const PROGRESS_FILE: &str = "on-event.told";
const LOCK_FILE: &str = "on-event.lock";
const LOG_FILE: &str = "on-event.log";

/// Starts a narrator for events that were just saved, and does not wait for it.
pub fn announce(record: &Record, news: &[Entry]) -> Result<()> {
    if news.iter().any(|entry| sentence(&entry.event).is_some()) {
        let mut narrator = Command::new(std::env::current_exe()?);
        narrator.args(["narrate", &record.id]);
        process::detach(narrator).context("cannot start the on_event command")?;
    }
    Ok(())
}

/// Runs the command for each event that has not been announced yet. This is all that a narrator does.
pub fn narrate(record: &Record) -> Result<()> {
    let line = record
        .settings
        .on_event
        .as_deref()
        .context("this loop has no on_event command")?;
    // Looking again after the lock is released covers a narrator that was turned away in the meantime.
    while !unannounced(record).is_empty() {
        let lock = File::create(record.folder().join(LOCK_FILE))?;
        if lock.try_lock().is_err() {
            break;
        }
        let mut backlog = MAX_BACKLOG;
        while let unannounced = unannounced(record)
            && let Some((place, entry, sentence)) =
                unannounced.get(unannounced.len().saturating_sub(backlog))
        {
            fs::write(record.folder().join(PROGRESS_FILE), (place + 1).to_string())?;
            // After a command that hung, only the latest news is worth another wait.
            backlog = if run_command(record, line, entry, sentence)? == Exit::TimedOut {
                1
            } else {
                MAX_BACKLOG
            };
        }
    }
    Ok(())
}

fn unannounced(record: &Record) -> Vec<(usize, Entry, String)> {
    let told = fs::read_to_string(record.folder().join(PROGRESS_FILE))
        .ok()
        .and_then(|count| count.parse().ok())
        .unwrap_or(0);
    let entries = record.events().enumerate().skip(told);
    entries
        .filter_map(|(place, entry)| {
            sentence(&entry.event).map(|sentence| (place, entry, sentence))
        })
        .collect()
}

/// Runs the command for one event, and logs it if it fails.
fn run_command(record: &Record, line: &str, entry: &Entry, sentence: &str) -> Result<Exit> {
    let mut event = serde_json::to_value(entry)?;
    shorten(&mut event);
    let rival = record.run.as_ref().filter(|run| run.place.is_some());
    let variant = rival.map(|run| run.number.to_string());
    let sentence = &variant.as_ref().map_or(sentence.into(), |number| {
        format!("Variant {number}. {sentence}")
    });
    let mut command = process::shell(&record.settings.as_typed(line));
    command.envs(variant.map(|number| ("RALPH_VARIANT", number)));
    let folder = if record.project.is_dir() {
        &record.project
    } else {
        record.folder()
    };
    record.settings.confine(&mut command, folder);
    command
        .env("RALPH_EVENT", event["event"].as_str().unwrap_or_default())
        .env("RALPH_EVENT_JSON", ui::json::json(&event));
    command
        .env("RALPH_MESSAGE", sentence)
        .env("RALPH_LOOP", &record.id)
        .env("RALPH_PROJECT", record.home());
    command.env(
        "RALPH_OUTCOME",
        if let Event::Ended(ending) = &entry.event {
            ending.outcome.name()
        } else {
            ""
        },
    );

    let mut output = Vec::new();
    let exit = Job::new(command, COMMAND_TIMEOUT)
        .input(format!("{sentence}\n"))
        .stream(&mut |_, bytes| {
            output.extend(bytes.iter().take(2000 - output.len()));
        })?;
    if !exit.is_success() {
        let output = secrets::line(&String::from_utf8_lossy(&output), 300);
        let mut log = File::options()
            .create(true)
            .append(true)
            .open(record.folder().join(LOG_FILE))?;
        writeln!(
            log,
            "{}",
            text::with_detail(format!("the on_event command {exit}"), &output)
        )?;
    }
    Ok(exit)
}

/// Why the command last failed, if it ever did.
pub fn last_failure(record: &Record) -> Option<String> {
    fs::read_to_string(record.folder().join(LOG_FILE))
        .ok()?
        .lines()
        .last()
        .map(str::to_owned)
}

/// Keeps an event within what a system allows one environment variable, and free of secrets.
fn shorten(value: &mut Value) {
    match value {
        Value::String(text) => *text = text::clip(&secrets::redact(text), 500).into_owned(),
        Value::Array(items) => {
            items.truncate(20);
            items.iter_mut().for_each(shorten);
        }
        Value::Object(fields) => fields.values_mut().for_each(shorten),
        _ => {}
    }
}
