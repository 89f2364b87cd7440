//! What people send to a live loop. It has a file of its own, so that sending never disturbs the loop's driver.

use std::fs;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Record;
use crate::store::model::{Entry, Event};
use crate::sys::{files, secrets, text};

const INBOX: &str = "inbox.json";
/// How many characters of notes a prompt carries.
const MAX_CARRIED: usize = 40_000;

/// The notes and the approval that the user has sent to a loop.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inbox {
    /// The user's latest notes, oldest first. Every later prompt carries them.
    pub steering: Vec<String>,
    /// How many notes have been sent that no agent heard as they were written.
    pub sent: u64,
    /// The revision of the state that the user approved, so that an approval cannot apply to later work.
    pub approved: Option<u64>,
}

impl Inbox {
    /// The longest note, in characters.
    pub const NOTE_LIMIT: usize = 4000;

    fn read(loop_folder: &Path) -> Self {
        let bytes = fs::read(loop_folder.join(INBOX)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}

impl Record {
    /// What was sent to this loop by its own id.
    pub fn own_inbox(&self) -> Inbox {
        Inbox::read(self.folder())
    }

    /// A note to a lead is for each of its members too.
    pub fn inbox(&self) -> Inbox {
        let mut inbox = self.own_inbox();
        if let Some(leads) = self.lead_folder().map(Inbox::read) {
            inbox.sent += leads.sent;
            inbox.steering.splice(..0, leads.steering);
        }
        inbox
    }

    /// Sends a note. The loop is not done until the builder has had a turn with it.
    pub fn steer(&self, note: &str) -> Result<Option<String>> {
        self.add_note(note, 1)
    }

    /// Keeps a message for later turns that the running turn has heard already.
    pub fn keep_message(&self, note: &str) -> Result<Option<String>> {
        self.add_note(note, 0)
    }

    /// Gives the warning that was logged, if older notes had to make room.
    fn add_note(&self, note: &str, unheard: u64) -> Result<Option<String>> {
        let note = text::clip(&secrets::redact(note.trim()), Inbox::NOTE_LIMIT).into_owned();
        let mut dropped = Vec::new();
        self.send(Event::Steered { note: note.clone() }, |inbox| {
            inbox.sent += unheard;
            inbox.steering.push(note);
            let length = |notes: &[String]| notes.concat().chars().count();
            while length(&inbox.steering) > MAX_CARRIED {
                dropped.push(text::one_line(&inbox.steering.remove(0), 40));
            }
        })?;
        if dropped.is_empty() {
            return Ok(None);
        }
        let message = format!(
            "Your notes are over {MAX_CARRIED} characters in all, so prompts no longer carry: {}",
            text::listing(&dropped)
        );
        let warning = Event::Warning {
            message: message.clone(),
        };
        self.send(warning, |_| {})?;
        Ok(Some(message))
    }

    pub fn approve(&self) -> Result<()> {
        self.send(Event::Approved, |inbox| {
            inbox.approved = Some(self.revision)
        })
    }

    fn send(&self, event: Event, change: impl FnOnce(&mut Inbox)) -> Result<()> {
        let _lock = self.lock()?;
        let mut inbox = self.own_inbox();
        change(&mut inbox);
        files::replace(&self.folder().join(INBOX), &serde_json::to_vec(&inbox)?)?;
        self.append(&[Entry {
            at: Timestamp::now(),
            event,
        }])
    }
}
