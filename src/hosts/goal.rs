//! A CLI's own loop, `/goal`. It starts turns whatever ralph's hook answers, so no limit of ralph's could hold beside it.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use memchr::memmem;
use serde_json::Value;

use crate::store::model::{Ending, Outcome};

/// The answer to a start or a resume while a goal is active.
pub const REFUSAL: &str = "ralph: no loop started: a /goal is active here, and would start turns past ralph's limits. \
                           End it with `/goal clear`, or start a new conversation.";

/// How much of a transcript is searched for a goal.
#[derive(Clone, Copy)]
pub enum Search {
    Whole,
    /// Only its end, for a goal that the last turn has set. The cost of that does not grow with the loop.
    Recent,
}

const RECENT_BYTES: u64 = 1 << 20;

/// How a loop ends when a goal is set while it runs.
pub fn takeover() -> Ending {
    Outcome::Interrupted.because("a /goal has taken over its conversation; `/goal clear` ends that")
}

/// Whether the last word of a JSON Lines transcript is that a goal is active.
/// `is_active` judges each line that holds `mark`, and gives `None` for one that only mentions it.
pub fn is_active_in(
    transcript: &Path,
    search: Search,
    mark: &str,
    is_active: fn(&Value) -> Option<bool>,
) -> bool {
    let Ok(mut file) = File::open(transcript) else {
        return false;
    };
    if let Search::Recent = search {
        // A shorter file is read from its start.
        let _ = file.seek(SeekFrom::End(-RECENT_BYTES.cast_signed()));
    }
    let mark = memmem::Finder::new(mark);
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    let verdicts = lines
        .filter(|line| mark.find(line).is_some())
        .filter_map(|line| is_active(&serde_json::from_slice(&line).ok()?));
    verdicts.last().unwrap_or(false)
}
