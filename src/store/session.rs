//! Finds a conversation's loop. With no loop, that costs one failed `open` for each state folder.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Record;
use crate::store::model::{Driver, Host};
use crate::sys::{files, paths, text};

/// One conversation in a CLI.
#[derive(Clone, Debug)]
pub struct Session {
    pub host: &'static Host,
    pub id: String,
}

impl Session {
    pub fn driver(&self) -> Driver {
        Driver::Conversation {
            host: self.host.clone(),
            session: self.id.clone(),
        }
    }

    /// The loop that this conversation last ran, unless it has been released. One that does not open is released.
    pub fn record(&self) -> Result<Option<Record>> {
        for state_folder in paths::state_folders() {
            let pointer = self.pointer(&state_folder);
            let Ok(target) = fs::read(&pointer) else {
                continue;
            };
            let opened = Record::open(state_folder.join(&*String::from_utf8_lossy(&target)));
            return match opened {
                Ok(record) if record.driver == self.driver() || record.was_damaged() => {
                    Ok(Some(record))
                }
                // The loop was resumed somewhere else.
                Ok(_) => self.release().map(|()| None),
                Err(error) => self.release().and(Err(
                    error.context("this conversation's loop is damaged or gone")
                )),
            };
        }
        Ok(None)
    }

    /// Like [`Self::record`], for one who only looks: it releases nothing.
    pub fn peek(&self) -> Option<Record> {
        paths::state_folders().iter().find_map(|state_folder| {
            let target = fs::read_to_string(self.pointer(state_folder)).ok()?;
            let record = Record::open(state_folder.join(target)).ok()?;
            (record.driver == self.driver()).then_some(record)
        })
    }

    pub fn bind(&self, record: &Record) -> Result<()> {
        self.release()?;
        let state_folder = record
            .folder()
            .ancestors()
            .nth(3)
            .context("the loop is outside the state folder")?;
        paths::create_private(&state_folder.join("sessions"))?;
        let target = record.folder().strip_prefix(state_folder)?;
        files::replace(
            &self.pointer(state_folder),
            target.to_string_lossy().as_bytes(),
        )
    }

    pub fn release(&self) -> Result<()> {
        for pointer in paths::state_folders()
            .iter()
            .map(|folder| self.pointer(folder))
            .filter(|path| path.exists())
        {
            match fs::remove_file(&pointer) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(error)
                        .with_context(|| format!("cannot remove {}", pointer.display()));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The id is hashed because it comes from outside, and must not choose a path.
    fn pointer(&self, state_folder: &Path) -> PathBuf {
        state_folder.join("sessions").join(format!(
            "{}-{}",
            self.host.name,
            text::fingerprint(&self.id)
        ))
    }
}

/// The loops that conversations are bound to, in any project.
pub fn in_conversations() -> Vec<Record> {
    let mut records = Vec::new();
    for state_folder in paths::state_folders() {
        for pointer in fs::read_dir(state_folder.join("sessions"))
            .into_iter()
            .flatten()
            .flatten()
        {
            if let Ok(target) = fs::read_to_string(pointer.path()) {
                records.extend(Record::open(state_folder.join(target)));
            }
        }
    }
    records
}
