//! Texts that a loop keeps of each iteration, for people to read later. The loop itself never needs them, so it goes on
//! if one cannot be written.

use std::fs;
use std::path::PathBuf;

use super::Record;
use super::model::Assignment;
use crate::sys::{secrets, text};

/// The largest kept text, in bytes.
const MAX_BYTES: usize = 256 << 10;
/// How much of a task's criteria is kept, in characters.
const MAX_CRITERIA: usize = 4000;
/// How many of the latest iterations have their prompts and the output of their checks.
pub const KEPT_ITERATIONS: u32 = 200;

/// A kind of kept text.
#[derive(Clone, Copy)]
pub enum Kept {
    Prompt,
    ReviewPrompt,
    /// What the checks printed after the turn.
    Checks,
    /// The details of the list's task, as the turn was given them.
    Criteria,
    /// What the reviewer said as it accepted the work.
    Acceptance,
    /// What the reviewer said as it rejected the work.
    Findings,
}

impl Record {
    /// Keeps a text of the latest iteration, in place of any earlier one of its kind.
    pub fn keep(&self, kind: Kept, text: &str) {
        let path = self.kept_path(kind, self.turns.iteration);
        let _ = fs::write(path, abridged(&secrets::redact(text)));
    }

    /// Adds to a text of the latest iteration.
    pub fn keep_more(&self, kind: Kept, more: &str) {
        let earlier = self.kept(kind, self.turns.iteration).unwrap_or_default();
        self.keep(kind, &(earlier + more));
    }

    /// Keeps what a task asks for, which the list's file may no longer say by the time that someone reads it.
    pub fn keep_criteria(&self, task: &Assignment) {
        let (criteria, _) = task.criteria_and_section();
        if !criteria.is_empty() {
            self.keep(
                Kept::Criteria,
                &text::clip(&secrets::redact(criteria), MAX_CRITERIA),
            );
        }
    }

    /// Deletes the large texts of the iteration that is no longer among the latest.
    pub fn forget_old_texts(&self) {
        if let Some(old) = self.turns.iteration.checked_sub(KEPT_ITERATIONS) {
            for kind in [Kept::Prompt, Kept::ReviewPrompt, Kept::Checks] {
                let _ = fs::remove_file(self.kept_path(kind, old));
            }
        }
    }

    pub fn kept(&self, kind: Kept, iteration: u32) -> Option<String> {
        fs::read_to_string(self.kept_path(kind, iteration)).ok()
    }

    pub fn kept_path(&self, kind: Kept, iteration: u32) -> PathBuf {
        let name = match kind {
            Kept::Prompt => "prompt",
            Kept::ReviewPrompt => "review-prompt",
            Kept::Checks => "checks",
            Kept::Criteria => "criteria",
            Kept::Acceptance => "acceptance",
            Kept::Findings => "findings",
        };
        self.folder().join(format!("{name}-{iteration}.txt"))
    }
}

/// The text, less its middle if it is too large.
fn abridged(whole: &str) -> String {
    const GAP: &str = "\n[… the middle was too large to keep]\n";
    if whole.len() <= MAX_BYTES {
        return whole.to_owned();
    }
    let start = &whole[..whole.floor_char_boundary(MAX_BYTES / 4)];
    let end = text::tail(whole, MAX_BYTES - start.len() - GAP.len() - 1);
    format!("{start}{GAP}{end}\n")
}
