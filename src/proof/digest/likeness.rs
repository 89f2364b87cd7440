//! Counts, for each line, the earlier lines that are like it.

use super::Line;
use super::signal::Signal;

pub struct Likeness {
    pub same: f32,
    /// The same but for numbers and punctuation.
    pub renumbered: f32,
    /// The same but for names, paths and quotations: the same message about something else.
    pub kindred: f32,
}

pub fn of(lines: &[Line], text: &str) -> Vec<Likeness> {
    let mut tallies = [(); 3].map(|()| Tally::new(lines.len()));
    let likeness = |line: &Line| {
        let bytes = start(line, text).iter();
        let letters = bytes.clone().filter(|&&byte| is_letter(byte));
        Likeness {
            same: tallies[0].add(bytes.fold(1, mix)),
            renumbered: tallies[1].add(letters.fold(1, mix)),
            kindred: if line.signal > Signal::Plain {
                tallies[2].add(kind(line, text))
            } else {
                0.0
            },
        }
    };
    lines.iter().map(likeness).collect()
}

/// A hash of the line's signal and its plain words: those of letters alone, but for a closing mark.
pub fn kind(line: &Line, text: &str) -> u64 {
    let is_plain = |word: &&[u8]| match word {
        [] => false,
        [only] => is_letter(*only),
        [most @ .., last] => !last.is_ascii_digit() && most.iter().all(|&byte| is_letter(byte)),
    };
    let words = start(line, text)
        .split(|&byte| byte == b' ')
        .filter(is_plain);
    words.fold(mix(1, &(line.signal as u8)), |hash, word| {
        word.iter().fold(hash, mix)
    })
}

/// As much of a line as tells it from others.
fn start<'a>(line: &Line, text: &'a str) -> &'a [u8] {
    let line = text.as_bytes()[line.span.clone()].trim_ascii_start();
    &line[..line.len().min(400)]
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

fn mix(hash: u64, byte: &u8) -> u64 {
    (hash.rotate_left(7) ^ u64::from(*byte)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// A counter of hashes with open addressing: a log can have millions of lines, and `HashMap` would hash each again.
pub struct Tally(Vec<(u32, f32)>);

impl Tally {
    /// It has room for `most` different hashes.
    pub fn new(most: usize) -> Self {
        Self(vec![(0, 0.0); (2 * most).next_power_of_two()])
    }

    /// Counts the hash, and says how often it came before.
    pub fn add(&mut self, hash: u64) -> f32 {
        let (mask, check) = (self.0.len() - 1, hash as u32);
        let mut slot = (hash >> 40) as usize & mask;
        while self.0[slot].1 > 0.0 && self.0[slot].0 != check {
            slot = (slot + 1) & mask;
        }
        let earlier = self.0[slot].1;
        self.0[slot] = (check, earlier + 1.0);
        earlier
    }
}
