//! Counts, for each line, the earlier lines that are like it.

use std::collections::HashMap;

use super::line::LogLine;
use super::severity::Severity;

/// How many earlier lines are like a line, in each of three ways.
pub struct Likeness {
    pub same: f32,
    /// The same but for numbers and punctuation.
    pub renumbered: f32,
    /// The same but for names, paths and quotations: the same message about something else.
    pub same_message: f32,
}

/// The likeness of each line.
pub fn measure(lines: &[LogLine], text: &str) -> Vec<Likeness> {
    let mut same = Tally::default();
    let mut renumbered = Tally::default();
    let mut same_message = Tally::default();
    let likeness = |line: &LogLine| {
        let bytes = start(line, text).iter();
        let letters = bytes.clone().filter(|&&byte| is_letter(byte));
        Likeness {
            same: same.add(bytes.fold(1, mix)),
            renumbered: renumbered.add(letters.fold(1, mix)),
            same_message: if line.severity > Severity::Plain {
                same_message.add(kind(line, text))
            } else {
                0.0
            },
        }
    };
    lines.iter().map(likeness).collect()
}

/// A hash of the line's severity and its plain words: those of letters alone, but for a closing mark.
pub fn kind(line: &LogLine, text: &str) -> u64 {
    let is_plain = |word: &&[u8]| match word {
        [] => false,
        [only] => is_letter(*only),
        [most @ .., last] => !last.is_ascii_digit() && most.iter().all(|&byte| is_letter(byte)),
    };
    let words = start(line, text)
        .split(|&byte| byte == b' ')
        .filter(is_plain);
    words.fold(mix(1, &(line.severity as u8)), |hash, word| {
        word.iter().fold(hash, mix)
    })
}

/// As much of a line as tells it from others.
fn start<'a>(line: &LogLine, text: &'a str) -> &'a [u8] {
    let line = text.as_bytes()[line.range.clone()].trim_ascii_start();
    &line[..line.len().min(400)]
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

/// Adds a byte to a hash.
fn mix(hash: u64, byte: &u8) -> u64 {
    (hash.rotate_left(7) ^ u64::from(*byte)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// A counter of hashes.
#[derive(Default)]
pub struct Tally(HashMap<u64, f32>);

impl Tally {
    /// Counts the hash, and says how often it came before.
    pub fn add(&mut self, hash: u64) -> f32 {
        let count = self.0.entry(hash).or_default();
        let earlier = *count;
        *count += 1.0;
        earlier
    }
}
