//! One loop's folder: its state, its event log and each iteration's output.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::migrate::{self, Header, Stored, Unreadable};
use super::model::{Attachment, Entry, Event, FORMAT, Loop, Run};
use super::{damage, reserve, run};
use crate::sys::{files, paths};

pub(super) const STATE: &str = "state.json";

/// A change to a stored loop. The engine's `Fact` is the only one.
pub trait Change {
    /// Makes the change, and gives the events that follow from it.
    fn apply(self, state: &mut Loop, now: Timestamp) -> Vec<Event>;
}

/// A loop as this process holds it. Changes last only once [`Record::save`] has succeeded.
pub struct Record {
    folder: PathBuf,
    state: Loop,
    pub(super) on_disk: OnDisk,
    unsaved: Vec<Entry>,
    listener: Option<Box<dyn FnMut()>>,
}

/// What the state file is like. Reading leaves it so; only a save brings it up to date.
pub(super) enum OnDisk {
    Current,
    /// It has an earlier format, which kept the loop's run inside the loop.
    Older {
        format: u32,
        run: Option<Run>,
    },
    Damaged,
}

/// Why a loop was not saved.
#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    /// Another process changed the loop first, most often to cancel it. Its word stands.
    #[error("another process has changed the loop")]
    Superseded,
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl Record {
    /// Makes the folder of a new loop. The loop exists once it is saved.
    pub fn create(state: Loop) -> Result<Self> {
        let project = super::project_folder(&paths::writable_state_folder()?, state.home());
        let folder = super::members::loop_folder(&project, &state.id);
        paths::create_private(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let started = Event::Started {
            driver: state.driver.clone(),
            task: state
                .part
                .as_ref()
                .map_or(&state.task, |part| &part.title)
                .clone(),
        };
        let mut record = Self::new(folder, state, OnDisk::Current);
        record.log(started);
        Ok(record)
    }

    /// Holds a loop in a folder of the caller's, where no other command finds it.
    pub fn temporary(state: Loop, folder: &Path) -> Self {
        Self::new(folder.to_owned(), state, OnDisk::Current)
    }

    /// The time of the last save. `None` if the folder holds no loop.
    pub(super) fn saved_at(folder: &Path) -> Option<SystemTime> {
        fs::metadata(folder.join(STATE)).ok()?.modified().ok()
    }

    /// Reads a loop, and changes nothing on disk.
    pub(super) fn open(folder: PathBuf) -> Result<Self> {
        let path = folder.join(STATE);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        match migrate::read(&bytes) {
            Ok(Stored {
                state,
                format: FORMAT,
                ..
            }) => Ok(Self::new(folder, state, OnDisk::Current)),
            Ok(Stored { state, format, run }) => {
                Ok(Self::new(folder, state, OnDisk::Older { format, run }))
            }
            Err(Unreadable::Newer) => {
                bail!(
                    "{} was written by a newer ralph; upgrade ralph to open it",
                    path.display()
                )
            }
            Err(Unreadable::Damaged(error)) => {
                let state = damage::salvage(&folder, &error);
                Ok(Self::new(folder, state, OnDisk::Damaged))
            }
        }
    }

    fn new(folder: PathBuf, state: Loop, on_disk: OnDisk) -> Self {
        Self {
            folder,
            state,
            on_disk,
            unsaved: Vec::new(),
            listener: None,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The file that holds what the agent printed in an iteration.
    pub fn output_path(&self, iteration: u32) -> PathBuf {
        self.folder.join(format!("iteration-{iteration}.txt"))
    }

    /// The file that holds what the reviewer printed after an iteration.
    pub fn review_path(&self, iteration: u32) -> PathBuf {
        self.folder.join(format!("review-{iteration}.txt"))
    }

    /// The file that tells which hidden check failed last, and how.
    pub fn hidden_log_path(&self) -> PathBuf {
        self.folder.join("hidden-check.txt")
    }

    /// Where `local` CI keeps its checkout, until the loop ends.
    pub fn checkout_folder(&self) -> PathBuf {
        self.folder.join("checkout")
    }

    /// Whether an earlier version of ralph was the last to save the loop.
    pub fn has_older_format(&self) -> bool {
        matches!(self.on_disk, OnDisk::Older { .. })
    }

    /// Has `listener` called each time that this record has added to the event log.
    pub fn listen(&mut self, listener: impl FnMut() + 'static) {
        self.listener = Some(Box::new(listener));
    }

    /// Makes a change, as of the time `at`.
    pub fn apply(&mut self, change: impl Change, at: Timestamp) {
        let events = change.apply(&mut self.state, at);
        self.unsaved
            .extend(events.into_iter().map(|event| Entry { at, event }));
    }

    pub fn attachment_mut(&mut self) -> &mut Attachment {
        &mut self.state.attachment
    }

    /// Adds an event that changes nothing in the state. The next save writes it.
    pub fn log(&mut self, event: Event) {
        self.unsaved.push(Entry {
            at: Timestamp::now(),
            event,
        });
    }

    pub fn has_unsaved_events(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Writes the state and the new events, and gives those events.
    pub fn save(&mut self) -> Result<Vec<Entry>, SaveError> {
        let lock = self.lock()?;
        let is_new = self.revision == 0;
        if !is_new && self.is_superseded() {
            return Err(SaveError::Superseded);
        }
        if let OnDisk::Older { run: Some(run), .. } = &self.on_disk {
            run::keep_migrated(&self.folder, run)?;
        }
        if self.ending().is_some() {
            reserve::release(&self.folder);
        }
        let size = self.write_state()?;
        let entries = std::mem::take(&mut self.unsaved);
        self.append(&entries)?;
        if self.ending().is_none() {
            reserve::keep(&self.folder, size);
        }
        self.notify();
        drop(lock);
        if self.ending().is_some() {
            let _ = files::remove_folder(&self.checkout_folder());
        }
        Ok(entries)
    }

    /// Writes events to the log at once, and leaves the state as it is.
    pub fn log_now(&mut self, events: Vec<Event>) -> Result<()> {
        let at = Timestamp::now();
        let entries: Vec<_> = events
            .into_iter()
            .map(|event| Entry { at, event })
            .collect();
        let _lock = self.lock()?;
        self.append(&entries)?;
        self.notify();
        Ok(())
    }

    /// Drops unsaved changes, and takes the stored state.
    pub fn reload(&mut self) -> Result<()> {
        let stored = Self::open(self.folder.clone())?;
        self.state = stored.state;
        self.on_disk = stored.on_disk;
        self.unsaved.clear();
        Ok(())
    }

    /// Whether another process has saved since this one read the loop.
    pub fn is_superseded(&self) -> bool {
        let format = match self.on_disk {
            OnDisk::Older { format, .. } => format,
            OnDisk::Current | OnDisk::Damaged => FORMAT,
        };
        // This is asked many times a second, so a file that starts as ralph writes it is read no further.
        let path = self.folder.join(STATE);
        let own_start = format!(r#"{{"format":{format},"revision":{},"#, self.revision);
        let mut start = vec![0; own_start.len()];
        let read = File::open(&path).and_then(|mut file| file.read_exact(&mut start));
        if read.is_ok() && start == own_start.as_bytes() {
            return false;
        }
        let stored = fs::read(path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        stored.is_none_or(|header: Header| header.revision != self.revision)
    }

    /// Whether a program that runs for the loop between two turns is to be ended now.
    pub fn must_stop(&self) -> bool {
        self.is_overdue() || self.is_superseded()
    }

    /// Takes the lock for a save. It has a file of its own, since replacing the state file would void a lock on that.
    pub(super) fn lock(&self) -> Result<File> {
        super::lock(&self.folder.join("lock"))
    }

    /// Writes the state file, and gives its size.
    fn write_state(&mut self) -> Result<usize> {
        self.state.revision += 1;
        self.state.updated = Timestamp::now();
        let written = serde_json::to_vec(&self.state)
            .map_err(anyhow::Error::from)
            .and_then(|bytes| {
                files::replace(&self.folder.join(STATE), &bytes)?;
                Ok(bytes.len())
            });
        match written {
            Ok(_) => self.on_disk = OnDisk::Current,
            // Or else this process would take the old file for another process's save.
            Err(_) => self.state.revision -= 1,
        }
        written
    }

    fn notify(&mut self) {
        if let Some(listener) = &mut self.listener {
            listener();
        }
    }
}

impl Deref for Record {
    type Target = Loop;

    fn deref(&self) -> &Loop {
        &self.state
    }
}
