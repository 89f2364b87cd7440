//! Reads a state file of any released format. Each module here turns one format into the next, in memory only.

mod format_1;

use serde::Deserialize;
use serde_json::Value;

use super::model::{FORMAT, Loop, Run};

/// A state file, in today's format.
pub struct Stored {
    pub state: Loop,
    /// The format that the file has on disk.
    pub format: u32,
    /// The loop's run, if the file is from before runs were stored.
    pub run: Option<Run>,
}

/// Why a state file does not open.
pub enum Unreadable {
    /// A later version of ralph wrote it.
    Newer,
    Damaged(serde_json::Error),
}

/// The part of a state file that every format has.
#[derive(Deserialize)]
pub struct Header {
    pub format: u32,
    #[serde(default)]
    pub revision: u64,
}

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        // A later version may add a case without raising the format.
        if error.to_string().starts_with("unknown variant") {
            Self::Newer
        } else {
            Self::Damaged(error)
        }
    }
}

pub fn read(bytes: &[u8]) -> Result<Stored, Unreadable> {
    let Header { format, .. } = serde_json::from_slice(bytes)?;
    let (state, run) = match format {
        FORMAT => (serde_json::from_slice(bytes)?, None),
        ..FORMAT => {
            let old: Value = serde_json::from_slice(bytes)?;
            let run = serde_json::from_value(format_1::run(&old))?;
            (serde_json::from_value(format_1::upgrade(old))?, run)
        }
        _ => return Err(Unreadable::Newer),
    };
    Ok(Stored { state, format, run })
}
