//! Gemini CLI and Claude Code can drop a turn without calling any hook. Only their transcripts tell of that.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use crate::host::Host;

/// How much of the end of a transcript is read. The lines that matter are short.
const TAIL: u64 = 64 << 10;

/// Why the CLI has dropped its turn, if that is the transcript's last word, and was written after `since`.
pub fn dropped_turn(host: Host, path: &Path, since: Timestamp) -> Option<&'static str> {
    let last = last_message(path)?;
    let is_recent = last["timestamp"].as_str()?.parse::<Timestamp>().ok()? >= since;
    let text = match (host, last["type"].as_str()?) {
        (Host::Gemini, "info") => &last["content"],
        (Host::Claude, "user") => &last["message"]["content"][0]["text"],
        _ => return None,
    };
    match text.as_str().filter(|_| is_recent)? {
        text if text.starts_with("Request cancelled") || text.starts_with("[Request interrupted by user") => {
            Some("you pressed Esc")
        }
        text if text.starts_with("A potential loop was detected") => Some("Gemini's loop detection halted it"),
        _ => None,
    }
}

/// Both CLIs mix messages with lines of bookkeeping, which have no content.
fn last_message(path: &Path) -> Option<Value> {
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL))).ok()?;
    let mut tail = Vec::new();
    file.take(TAIL).read_to_end(&mut tail).ok()?;
    let mut lines = tail.rsplit(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    lines.find(|line| line.get("message").is_some() || (line.get("id").is_some() && line.get("content").is_some()))
}
