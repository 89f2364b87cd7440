//! Some CLIs can drop a turn without calling any hook. Only their transcripts, in JSON Lines, tell of that.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sys::files;

/// How much of the end of a transcript is read. The lines that matter are short.
const TAIL: u64 = 64 << 10;

/// A CLI's transcript, and the messages in it that mean a dropped turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TranscriptWatch {
    pub path: PathBuf,
    pub signs: Vec<Sign>,
}

/// A message by which a CLI notes that it has dropped a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sign {
    /// Its `type`.
    pub kind: String,
    /// Where its text is, as a JSON pointer.
    pub place: String,
    pub start: String,
    /// What the user is told.
    pub reason: String,
}

impl TranscriptWatch {
    /// Why the CLI has dropped its turn, if that is the last word here, and was written after `since`.
    pub fn dropped_turn(&self, since: Timestamp) -> Option<&str> {
        let last = self.last_message()?;
        let is_recent = last["timestamp"].as_str()?.parse::<Timestamp>().ok()? >= since;
        let text = |sign: &Sign| {
            last.pointer(&sign.place)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        let sign = self
            .signs
            .iter()
            .find(|sign| last["type"] == sign.kind && text(sign).starts_with(&sign.start))?;
        is_recent.then_some(&sign.reason)
    }

    /// Messages are mixed with lines of bookkeeping, which have no content.
    fn last_message(&self) -> Option<Value> {
        let (tail, _) = files::tail(&self.path, TAIL).ok()?;
        let mut lines = tail
            .lines()
            .rev()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.find(|line| {
            line.get("message").is_some()
                || (line.get("id").is_some() && line.get("content").is_some())
        })
    }
}
