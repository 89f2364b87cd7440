//! The start and the end of what a check prints, in bounded memory.

use crate::sys::secrets;

/// How much of the start and of the end is shown, in bytes.
const START: usize = 16 << 10;
const END: usize = 48 << 10;
/// How much more is held on the far side of each cut, so that a secret which lies across it is still recognised.
const MARGIN: usize = 8 << 10;

#[derive(Default)]
pub struct Excerpt {
    start: Vec<u8>,
    end: Vec<u8>,
    total: usize,
}

impl Excerpt {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total = self.total.saturating_add(bytes.len());
        let room = START + MARGIN - self.start.len();
        let (first, rest) = bytes.split_at(room.min(bytes.len()));
        self.start.extend(first);
        self.end.extend(rest);
        // Not at every push, which would move the whole end for each line.
        if self.end.len() > 4 * END {
            self.end.drain(..self.end.len() - END - MARGIN);
        }
    }

    /// The text, safe to store and to show.
    pub fn text(&self) -> String {
        let shown = |bytes: &[u8]| secrets::shown(&String::from_utf8_lossy(bytes));
        if self.total <= START + END + 2 * MARGIN {
            return shown(&[&self.start[..], &self.end].concat());
        }
        let start = shown(&self.start);
        let end = shown(&self.end[self.end.len() - END - MARGIN..]);
        format!(
            "{}\n[… about {} KiB]\n{}",
            &start[..start.floor_char_boundary(start.len().saturating_sub(MARGIN))],
            (self.total - START - END) >> 10,
            &end[end.ceil_char_boundary(MARGIN.min(end.len()))..],
        )
    }
}
