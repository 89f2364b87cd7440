//! What is left of a loop whose state file cannot be read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::model::{AgentChoice, Driver, Entry, Event, Loop, Outcome, Phase, Settings};
use super::record::{OnDisk, STATE};
use super::{Record, events};

const SET_ASIDE: &str = "state.damaged.json";

/// A loop that has failed, with what its event log still tells.
pub(super) fn salvage(folder: &Path, damage: &serde_json::Error) -> Loop {
    let unknown = Driver::Terminal(AgentChoice::default());
    let mut state = Loop::new(unknown, PathBuf::new(), String::new(), Settings::default());
    state.is_salvaged = true;
    state.id = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    for Entry { at, event } in events::read(folder) {
        state.updated = at;
        match event {
            Event::Started { driver, task } => {
                state.driver = driver;
                state.task = task;
                state.started = at;
            }
            Event::TurnStarted { iteration, cap, .. } => {
                state.turns.iteration = iteration;
                state.settings.max_iterations = cap;
            }
            _ => {}
        }
    }
    let reason = format!(
        "its state file in {} is damaged ({damage})",
        folder.display()
    );
    state.phase = Phase::Ended(Outcome::Failed.because(reason));
    state
}

impl Record {
    /// Whether only the event log's part of this loop is left.
    pub fn was_damaged(&self) -> bool {
        matches!(self.on_disk, OnDisk::Damaged) || self.folder().join(SET_ASIDE).exists()
    }

    /// Keeps a copy of a damaged state file, so that the next save loses nothing. False if the file is sound.
    pub fn set_damage_aside(&mut self) -> Result<bool> {
        if !matches!(self.on_disk, OnDisk::Damaged) {
            return Ok(false);
        }
        let copy = self.folder().join(SET_ASIDE);
        fs::copy(self.folder().join(STATE), &copy)
            .with_context(|| format!("cannot write {}", copy.display()))?;
        if let Some(ending) = self.ending().cloned() {
            self.log(Event::Ended(ending));
        }
        Ok(true)
    }
}
