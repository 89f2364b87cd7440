//! Codex's transcript, for what its hooks leave out: how a turn failed, and in 0.116 which turn is running.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct TranscriptLine {
    payload: TranscriptItem,
}

/// The fields that ralph reads in one line of the transcript.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TranscriptItem {
    r#type: String,
    turn_id: Option<String>,
    role: Option<String>,
    error: Value,
}

/// The last turn that a transcript shows to have started.
pub struct LatestTurn {
    pub id: String,
    /// The model has spoken in it, and it has not ended.
    pub is_under_way: bool,
}

/// How a turn ended.
#[cfg(unix)]
pub enum TurnEnd {
    Aborted,
    Completed { error: Option<String> },
}

pub fn latest_turn(path: &Path) -> Option<LatestTurn> {
    let mut reader = TranscriptReader {
        path: path.to_owned(),
        offset: 0,
    };
    let mut latest = None;
    reader.read(|item| match (item.r#type.as_str(), &mut latest) {
        ("task_started", _) => {
            latest = item.turn_id.map(|id| LatestTurn {
                id,
                is_under_way: false,
            })
        }
        ("task_complete" | "turn_aborted", Some(turn)) => turn.is_under_way = false,
        (kind, Some(turn)) => {
            turn.is_under_way |=
                kind.ends_with("_call") || item.role.as_deref() == Some("assistant")
        }
        (_, None) => {}
    });
    latest
}

/// A reader that follows a transcript as it grows.
#[derive(serde::Serialize, Deserialize)]
pub struct TranscriptReader {
    path: PathBuf,
    offset: u64,
}

impl TranscriptReader {
    /// A reader that skips what is there already. The file need not exist yet.
    #[cfg(unix)]
    pub fn from_now_on(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            offset: path.metadata().map_or(0, |metadata| metadata.len()),
        }
    }

    /// How the turn ended, if the lines that are new since the last call tell.
    #[cfg(unix)]
    pub fn end_of(&mut self, turn: &str) -> Option<TurnEnd> {
        let mut end = None;
        self.read(|item| match item.r#type.as_str() {
            _ if item.turn_id.as_deref() != Some(turn) => {}
            "turn_aborted" => end = Some(TurnEnd::Aborted),
            "task_complete" => {
                end = Some(TurnEnd::Completed {
                    error: item.error["message"].as_str().map(Into::into),
                })
            }
            _ => {}
        });
        end
    }

    /// Visits each new line. It skips those that do not parse, and leaves one that is still being written.
    fn read(&mut self, mut visit: impl FnMut(TranscriptItem)) {
        let Ok(mut file) = File::open(&self.path).map(BufReader::new) else {
            return;
        };
        if file.seek(SeekFrom::Start(self.offset)).is_err() {
            return;
        }
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            if let Ok(TranscriptLine { payload }) = serde_json::from_slice(&line) {
                visit(payload);
            }
            line.clear();
        }
    }
}
