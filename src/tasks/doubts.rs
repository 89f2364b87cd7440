//! What a list holds that ralph does not understand, or will not act on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::file::ListFile;
use crate::sys::text;

const MAX_SHOWN: usize = 12;

pub const STRAY_BOX: &str =
    "this looks like a task, but is not read as one; write it as `- [ ] Do this`";
pub const UNKNOWN_NEED: &str = "this dependency names no task of the list, so nothing waits for it";

/// The lines that each remark is about, by file.
#[derive(Clone, Debug, Default)]
pub struct Doubts(BTreeMap<(PathBuf, String), Vec<usize>>);

impl Doubts {
    pub fn add(&mut self, file: &Path, line: usize, remark: impl Into<String>) {
        let lines = self.0.entry((file.into(), remark.into())).or_default();
        lines.push(line);
    }

    /// Adds a remark on the line that holds this offset.
    pub fn add_at(&mut self, file: &ListFile, offset: usize, remark: impl Into<String>) {
        self.add(&file.path, file.line_of(offset), remark);
    }

    /// A sentence for each remark, in file order.
    pub fn sentences(&self) -> Vec<String> {
        let mut doubts: Vec<_> = self.0.iter().collect();
        doubts.sort_by_key(|((file, _), lines)| (file, lines.iter().min()));
        let mut sentences = Vec::new();
        for ((file, remark), lines) in doubts.iter().take(MAX_SHOWN) {
            let mut lines = lines.to_vec();
            lines.sort_unstable();
            lines.dedup();
            let lines: Vec<_> = lines.iter().map(usize::to_string).collect();
            let noun = if lines.len() == 1 { "line" } else { "lines" };
            let place = format!("{}, {noun} {}", file.display(), text::listing(&lines));
            sentences.push(text::one_line(&format!("{place}: {remark}."), 1000));
        }
        if doubts.len() > MAX_SHOWN {
            let more = text::count(doubts.len() - MAX_SHOWN, "more warning");
            sentences.push(format!("The list has {more}."));
        }
        sentences
    }
}
