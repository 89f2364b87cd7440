//! Cuts a log of any size down to the lines that say why it failed.
//!
//! `split` turns bytes into clean lines, `severity` says what each one is, and `rank` what it is worth among the others.
//! Whenever too many lines are held, `sift` and `rank` thin them out.

mod likeness;
mod line;
mod rank;
mod severity;
mod sift;
mod signature;
mod split;

use std::io;
use std::io::Write;

use line::LogLine;
use severity::Severity;
pub use signature::signature;
use split::LineSplitter;

use crate::sys::{secrets, text};

/// The usual size of a digest, in characters.
pub const BUDGET: usize = 8000;

/// A writer that takes a log in bounded memory, and gives at most `budget` characters of it.
pub struct Digest {
    splitter: LineSplitter,
    log: KeptLines,
}

impl Digest {
    pub fn new(budget: usize) -> Self {
        Self {
            splitter: LineSplitter::default(),
            log: KeptLines {
                budget,
                ..KeptLines::default()
            },
        }
    }

    /// The digest: cleaned, redacted, and without a final newline.
    pub fn finish(self) -> String {
        let Self { splitter, mut log } = self;
        splitter.finish(&mut |line| log.push(line));
        log.whole().unwrap_or_else(|| log.excerpts())
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.splitter.push(bytes, &mut |line| self.log.push(line));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The digest of a text that is already in memory.
pub fn shrink(text: &str, budget: usize) -> String {
    let mut digest = Digest::new(budget);
    digest
        .splitter
        .push(text.as_bytes(), &mut |line| digest.log.push(line));
    digest.finish()
}

/// The one line of a digest that best names its failure.
pub fn gist(digest: &str) -> &str {
    let lines = || {
        digest
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("[… "))
    };
    // pytest sums up each failure in a line at the end, and opens its sections with banners that name none.
    let sums_up = |line: &&str| {
        let test = line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR "));
        test.is_some_and(|test| {
            test.split([':', ' '])
                .next()
                .is_some_and(|it| it.ends_with(".py"))
        })
    };
    if let Some(summary) = lines().find(sums_up) {
        return summary;
    }
    let is_banner = |line: &str| line.starts_with("===") && line.ends_with("===");
    let first =
        |severity| lines().find(|line| !is_banner(line) && Severity::parse(line) == severity);
    let telling = [Severity::Failure, Severity::Detail, Severity::Trouble]
        .into_iter()
        .find_map(first);
    telling.or_else(|| lines().next_back()).unwrap_or_default()
}

/// The lines that may still end up in the digest.
#[derive(Default)]
struct KeptLines {
    budget: usize,
    /// The text of the lines. Until the first thinning, that is the whole log.
    text: String,
    lines: Vec<LogLine>,
    count: u64,
    is_thinned: bool,
}

impl KeptLines {
    const MAX_LINES: usize = 60_000;
    const MAX_BYTES: usize = 8 << 20;
    /// How much of one line an excerpt shows.
    const WIDTH: usize = 400;
    /// Room for a note such as `[… 1234 lines]`.
    const GAP: usize = 16;

    fn push(&mut self, line: &str) {
        if line.is_empty() {
            if !self.text.is_empty()
                && self.text.len() <= self.budget.saturating_mul(4).min(Self::MAX_BYTES)
            {
                self.text.push('\n');
            }
            return;
        }
        let repeated = self
            .lines
            .last()
            .filter(|last| self.text.as_bytes()[last.range.clone()] == *line.as_bytes());
        let severity = repeated.map_or_else(|| Severity::parse(line), |last| last.severity);
        let start = self.text.len();
        self.text.push_str(line);
        self.lines.push(LogLine {
            number: self.count,
            range: start..self.text.len(),
            severity,
        });
        self.text.push('\n');
        self.count += 1;
        if self.lines.len() >= Self::MAX_LINES || self.text.len() >= Self::MAX_BYTES {
            self.thin();
        }
    }

    /// Drops all but the best and the latest lines, so few that ranking them again costs little.
    fn thin(&mut self) {
        const RECENT: usize = 50;
        sift::sift(&mut self.lines, &self.text);
        let recent = self.lines.len().saturating_sub(RECENT)..self.lines.len();
        let mut room = Self::MAX_BYTES / 8;
        let best = rank::best(&self.lines, &self.text, Self::MAX_LINES / 60)
            .into_iter()
            .take_while(|&index| {
                room = room.saturating_sub(self.lines[index].range.len());
                room > 0
            });
        let mut kept: Vec<_> = best.chain(recent).collect();
        kept.sort_unstable();
        kept.dedup();
        let mut text = String::new();
        for (place, &index) in kept.iter().enumerate() {
            let line = self.lines[index].clone();
            let start = text.len();
            text.push_str(&self.text[line.range.clone()]);
            self.lines[place] = LogLine {
                range: start..text.len(),
                ..line
            };
        }
        self.lines.truncate(kept.len());
        self.text.replace_range(.., &text);
        self.is_thinned = true;
    }

    /// The whole log, if it fits the budget.
    fn whole(&self) -> Option<String> {
        let may_fit = !self.is_thinned && self.text.len() <= self.budget.saturating_mul(4);
        if !may_fit {
            return None;
        }
        let whole = secrets::redact(self.text.trim_end());
        (whole.chars().count() < self.budget).then(|| whole.into_owned())
    }

    /// The best lines that fit the budget, in their order, with a note for each gap.
    fn excerpts(&self) -> String {
        let mut chosen = std::collections::BTreeMap::new();
        // One is for the newline that ends the digest when it is printed.
        let mut room = self.budget.saturating_sub(1);
        let width = if self.lines.len() < 8 {
            room / self.lines.len().max(1)
        } else {
            Self::WIDTH.min(room / 3)
        };
        let gap = Self::GAP.max(gap_note(self.count).chars().count() + 1);
        room = room.saturating_sub(gap);
        for index in rank::best(&self.lines, &self.text, self.budget) {
            let LogLine { number, range, .. } = &self.lines[index];
            let line = shorten(
                &secrets::redact(&self.text[range.clone()]),
                width.saturating_sub(2 * gap + 1),
            );
            // A line on its own splits a gap in two, and one between two chosen lines closes a gap.
            let follows = number
                .checked_sub(1)
                .is_none_or(|before| chosen.contains_key(&before));
            let precedes = number + 1 == self.count || chosen.contains_key(&(number + 1));
            let freed = (usize::from(follows) + usize::from(precedes)) * gap;
            if let Some(left) = (room + freed).checked_sub(line.chars().count() + 1 + gap) {
                room = left;
                chosen.insert(*number, line);
            }
        }
        let mut digest = Vec::new();
        let mut next = 0;
        for (number, line) in chosen {
            if number > next {
                digest.push(gap_note(number - next));
            }
            digest.push(line);
            next = number + 1;
        }
        if self.count > next {
            digest.push(gap_note(self.count - next));
        }
        digest.join("\n").chars().take(self.budget).collect()
    }
}

fn gap_note(lines: u64) -> String {
    format!("[… {}]", text::count(lines, "line"))
}

/// At most `width` characters of a line: its start and its end, where a message usually gives its cause.
fn shorten(line: &str, width: usize) -> String {
    let length = line.chars().count();
    if length <= width {
        return line.into();
    }
    let ending = width / 3;
    let mut short = text::clip(line, width - ending).into_owned();
    short.extend(line.chars().skip(length - ending));
    short
}
