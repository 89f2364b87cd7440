//! Keeps RalphCI's two logs in the project.

mod activity;
mod metrics;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::store::Record;
use crate::store::model::{Entry, Event};
use crate::sys::files;
use crate::sys::files::TextFile;
use crate::ui::history::History;

pub const ACTIVITY: &str = "activity.md";
pub const METRICS: &str = "metrics.json";

/// Brings `activity.md` and `metrics.json` up to date with events that were just saved. No agent is at work then.
pub fn write_logs(record: &Record, news: &[Entry]) -> Result<()> {
    if !news
        .iter()
        .any(|entry| matches!(entry.event, Event::TurnStarted { .. } | Event::Ended(_)))
    {
        return Ok(());
    }
    let history = History::new(record.events());
    let metrics = serde_json::to_string_pretty(&metrics::to_json(record, &history))? + "\n";
    let metrics = write(&record.project.join(METRICS), metrics.as_bytes());

    let path = record.project.join(ACTIVITY);
    let old = TextFile::read_if_present(&path, activity::MAX_BYTES)?.unwrap_or_default();
    let new = activity::updated(&old.text.replace("\r\n", "\n"), record, &history);
    let new = if old.text.contains("\r\n") {
        new.replace('\n', "\r\n")
    } else {
        new
    };
    write(&path, &old.encoding.encode(&new)).and(metrics)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    // A hook runs outside the agent's sandbox, so a link must not choose what it overwrites.
    ensure!(
        !path.is_symlink(),
        "{} is a symlink, so ralph does not write to it",
        path.display()
    );
    // Made here, it gets the usual permissions rather than private ones.
    fs::File::options().create(true).append(true).open(path)?;
    files::replace(path, bytes)
}
