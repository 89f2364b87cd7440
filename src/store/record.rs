//! One loop's folder: its state, its event log and each iteration's output.

use std::fs;
use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::Deserialize;

use crate::store::model::{
    AgentChoice, Driver, Ending, Entry, Event, FORMAT, Loop, Outcome, Phase, Settings,
};
use crate::sys::{files, paths};

const STATE: &str = "state.json";
const DAMAGED: &str = "state.damaged.json";
pub(super) const EVENTS: &str = "events.jsonl";

type Listener = Box<dyn FnMut(&Entry)>;
/// Takes the events that any loop has just saved, and gives warnings to log.
type Outlet = fn(&Record, &[Entry]) -> Vec<Event>;

static OUTLET: OnceLock<Outlet> = OnceLock::new();

/// Passes each save of this process to `outlet`, so that notices and logs follow whichever command saved.
pub fn subscribe(outlet: Outlet) {
    OUTLET.get_or_init(|| outlet);
}

/// A loop as this process holds it. Changes last only once [`Record::save`] has succeeded.
pub struct Record {
    folder: PathBuf,
    state: Loop,
    unsaved: Vec<Entry>,
    listener: Option<Listener>,
}

/// Another process changed the loop first, most often to cancel it. Its word stands.
#[derive(Debug)]
pub struct Superseded;

impl std::fmt::Display for Superseded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("another process has changed the loop")
    }
}

impl std::error::Error for Superseded {}

/// The part of a state file that every format has.
#[derive(Deserialize)]
struct Header {
    format: u32,
    #[serde(default)]
    revision: u64,
}

impl Record {
    pub fn create(state: Loop) -> Result<Self> {
        let folder =
            super::project_folder(&paths::writable_state_folder()?, state.home()).join(&state.id);
        paths::create_private(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let mut record = Self::holding(folder, state);
        record.log(Event::Started {
            seat: record.seat.clone(),
            task: record.task.clone(),
        });
        let _lock = record.lock()?;
        record.write()?;
        Ok(record)
    }

    /// `None` if the folder holds no loop.
    pub(super) fn saved_at(folder: &Path) -> Option<SystemTime> {
        fs::metadata(folder.join(STATE)).ok()?.modified().ok()
    }

    pub(super) fn open(folder: PathBuf) -> Result<Self> {
        let path = folder.join(STATE);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let newer = || {
            format!(
                "{} was written by a newer ralph; upgrade ralph to open it",
                path.display()
            )
        };
        if serde_json::from_slice(&bytes).is_ok_and(|header: Header| header.format > FORMAT) {
            bail!(newer());
        }
        match serde_json::from_slice(&bytes) {
            Ok(state) => Ok(Self::holding(folder, state)),
            Err(error) if error.to_string().starts_with("unknown variant") => bail!(newer()),
            Err(error) => Self::salvage(folder, &error),
        }
    }

    /// Sets a damaged state file aside, and ends the loop with what its event log still tells.
    fn salvage(folder: PathBuf, damage: &serde_json::Error) -> Result<Self> {
        let unknown = Driver::Terminal(AgentChoice::default());
        let mut record = Self::holding(
            folder,
            Loop::new(unknown, PathBuf::new(), String::new(), Settings::default()),
        );
        record.id = record
            .folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        for Entry { at, event } in record.events() {
            match event {
                Event::Started { seat, task } => {
                    (record.seat, record.task, record.started) = (seat, task, at)
                }
                Event::TurnStarted { iteration, cap, .. } => {
                    (record.iteration, record.settings.max_iterations) = (iteration, cap);
                }
                _ => {}
            }
        }
        let _lock = record.lock()?;
        let kept = record.folder.join(DAMAGED);
        fs::copy(record.folder.join(STATE), &kept)
            .with_context(|| format!("cannot write {}", kept.display()))?;
        let reason = format!(
            "its state file was damaged ({damage}), and is set aside as {}",
            kept.display()
        );
        record.set_ending(Outcome::Failed.because(reason));
        record.write()?;
        Ok(record)
    }

    /// Whether only the event log's part of this loop is left.
    pub fn was_damaged(&self) -> bool {
        self.folder.join(DAMAGED).exists()
    }

    fn holding(folder: PathBuf, state: Loop) -> Self {
        Self {
            folder,
            state,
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

    /// Tells `listener` of each event, once it is saved.
    pub fn listen(&mut self, listener: impl FnMut(&Entry) + 'static) {
        self.listener = Some(Box::new(listener));
    }

    pub fn log(&mut self, event: Event) {
        self.unsaved.push(Entry {
            at: Timestamp::now(),
            event,
        });
    }

    pub fn set_ending(&mut self, ending: Ending) {
        // A loop whose driver died ended at its last sign of life, however much later that is found out.
        let at = if self.abandonment().is_some() {
            self.updated
        } else {
            Timestamp::now()
        };
        self.unsaved.push(Entry {
            at,
            event: Event::Ended(ending.clone()),
        });
        self.state.state = Phase::Ended(ending);
    }

    /// Fails with [`Superseded`] if another process has saved since this one read the loop.
    pub fn save(&mut self) -> Result<()> {
        let _lock = self.lock()?;
        if self.is_superseded() {
            return Err(Superseded.into());
        }
        self.write()
    }

    /// Ends the loop whatever other processes are doing with it. False if it had ended already.
    pub fn end(&mut self, ending: Ending) -> Result<bool> {
        loop {
            self.reload()?;
            if self.ending().is_some() {
                return Ok(false);
            }
            self.set_ending(ending.clone());
            match self.save() {
                Err(error) if error.is::<Superseded>() => {}
                saved => return saved.map(|()| true),
            }
        }
    }

    /// Changes a loop that has stopped. Its running time stays what it was.
    pub fn amend(&mut self, change: impl Fn(&mut Self)) -> Result<()> {
        loop {
            self.reload()?;
            self.spent.earlier = self.elapsed(self.updated);
            change(self);
            self.since = Timestamp::now();
            match self.save() {
                Err(error) if error.is::<Superseded>() => {}
                saved => return saved,
            }
        }
    }

    /// Drops unsaved changes, and takes the stored state.
    pub fn reload(&mut self) -> Result<()> {
        self.unsaved.clear();
        self.state = Self::open(self.folder.clone())?.state;
        Ok(())
    }

    pub fn is_superseded(&self) -> bool {
        // This is asked many times a second, so a file that starts as ralph writes it is read no further.
        let path = self.folder.join(STATE);
        let own = format!(
            r#"{{"format":{},"revision":{},"#,
            self.format, self.revision
        );
        let mut start = vec![0; own.len()];
        if File::open(&path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
            && start == own.as_bytes()
        {
            return false;
        }
        let stored = fs::read(path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        stored.is_none_or(|header: Header| header.revision != self.revision)
    }

    /// The event log, less any line that a crash cut short.
    pub fn events(&self) -> impl Iterator<Item = Entry> + use<> {
        let lines = File::open(self.folder.join(EVENTS))
            .into_iter()
            .flat_map(|file| BufReader::new(file).split(b'\n'));
        lines
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_slice(&line).ok())
    }

    /// The event log, with the ending that a driver which died could not record.
    pub fn events_as_seen(&self) -> impl Iterator<Item = Entry> + use<> {
        self.events().chain(self.abandonment().map(|ending| Entry {
            at: self.updated,
            event: Event::Ended(ending),
        }))
    }

    /// A file of its own, because replacing the state file would void a lock on that.
    pub(super) fn lock(&self) -> Result<File> {
        self.lock_file("lock")
    }

    pub(super) fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.folder.join(name);
        let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
        lock.with_context(|| format!("cannot lock {}", path.display()))
    }

    fn write(&mut self) -> Result<()> {
        self.state.revision += 1;
        self.state.updated = Timestamp::now();
        files::replace(&self.folder.join(STATE), &serde_json::to_vec(&self.state)?)?;
        let mut entries = std::mem::take(&mut self.unsaved);
        self.append(&entries)?;
        let warnings = OUTLET
            .get()
            .into_iter()
            .flat_map(|outlet| outlet(self, &entries));
        let warnings: Vec<_> = warnings
            .map(|event| Entry {
                at: self.updated,
                event,
            })
            .collect();
        if !warnings.is_empty() {
            self.append(&warnings)?;
            entries.extend(warnings);
        }
        if let Some(listener) = &mut self.listener {
            entries.iter().for_each(listener);
        }
        Ok(())
    }

    pub(super) fn append(&self, entries: &[Entry]) -> Result<()> {
        let path = self.folder.join(EVENTS);
        let append = || -> Result<()> {
            let mut file = OpenOptions::new()
                .create(true)
                .read(true)
                .append(true)
                .open(&path)?;
            let mut last = [b'\n'];
            if file.seek(SeekFrom::End(-1)).is_ok() {
                file.read_exact(&mut last)?;
            }
            // A line that a crash cut short must not swallow the next one.
            let mut lines = if last == [b'\n'] {
                Vec::new()
            } else {
                vec![b'\n']
            };
            for entry in entries {
                serde_json::to_writer(&mut lines, entry)?;
                lines.push(b'\n');
            }
            Ok(file.write_all(&lines)?)
        };
        append().with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Deref for Record {
    type Target = Loop;

    fn deref(&self) -> &Loop {
        &self.state
    }
}

impl DerefMut for Record {
    fn deref_mut(&mut self) -> &mut Loop {
        &mut self.state
    }
}
