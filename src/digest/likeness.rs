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
        let hashes = hashes(text.as_bytes()[line.span.clone()].trim_ascii_start());
        let has_own_worth = line.signal > Signal::Plain;
        Likeness {
            same: tallies[0].add(hashes[0]),
            renumbered: tallies[1].add(hashes[1]),
            kindred: if has_own_worth { tallies[2].add(hashes[2] ^ line.signal as u64) } else { 0.0 },
        }
    };
    lines.iter().map(likeness).collect()
}

/// Hashes of the line, of its letters, and of its plain words.
fn hashes(line: &[u8]) -> [u64; 3] {
    const ENOUGH: usize = 400;
    let mix = |hash: u64, byte: u8| (hash.rotate_left(7) ^ u64::from(byte)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (mut all, mut letters, mut words) = (1, 1, 1);
    for word in line[..line.len().min(ENOUGH)].split(|&byte| byte == b' ') {
        let mut is_plain = !word.is_empty();
        for (at, &byte) in word.iter().enumerate() {
            all = mix(all, byte);
            if byte.is_ascii_alphabetic() || !byte.is_ascii() {
                letters = mix(letters, byte);
            } else {
                is_plain &= at + 1 == word.len() && at > 0 && !byte.is_ascii_digit();
            }
        }
        if is_plain {
            words = word.iter().fold(words, |hash, &byte| mix(hash, byte));
        }
    }
    [all, letters, words]
}

/// A counter of hashes with open addressing: a log can have millions of lines, and `HashMap` would hash each again.
struct Tally(Vec<(u32, f32)>);

impl Tally {
    fn new(most: usize) -> Self {
        Self(vec![(0, 0.0); (2 * most).next_power_of_two()])
    }

    /// Counts the hash, and says how often it came before.
    fn add(&mut self, hash: u64) -> f32 {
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
