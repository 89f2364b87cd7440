//! What each line is worth among the others.
//!
//! A line starts with the worth of its signal. It loses some for being one of many alike, and for lying far from
//! where the log fails. It then lends worth to its neighbours, which is how messages of unknown tools get in.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::Line;
use super::signal::Signal;

/// The indexes of at most `most` lines, the best first.
pub fn best(lines: &[Line], text: &str, most: usize) -> Vec<usize> {
    let mut ranked: Vec<_> = worth(lines, text).into_iter().zip(0..).filter(|(worth, _)| *worth > 0.0).collect();
    let order = |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, order);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(order);
    ranked.into_iter().map(|(_, index)| index).collect()
}

fn worth(lines: &[Line], text: &str) -> Vec<f32> {
    let Some(end) = failure_end(lines, text) else { return Vec::new() };
    let novelty = novelty(lines, text, end);
    let mut own: Vec<_> = lines.iter().zip(&novelty).map(|(line, novelty)| weight(line.signal) * novelty).collect();
    discount_crowds(lines, &mut own, end);
    let step = lines[..=end].iter().rposition(|line| line.signal == Signal::Command && starts_step(line, text));
    for (index, own) in own.iter_mut().enumerate() {
        let distance = lines[end].number.abs_diff(lines[index].number) as f32;
        *own *= 0.6 + 0.4 / (1.0 + distance / 300.0);
        if index > end || step.is_some_and(|step| index < step) {
            *own *= 0.4;
        }
    }
    let mut worth = lend(lines, &own);
    if let Some(step) = step {
        worth[step] = weight(Signal::Failure);
    }
    for (index, line) in lines.iter().enumerate() {
        // Whatever a command printed last is likely to say why it stopped.
        let is_in_step = index <= end && step.is_none_or(|step| index > step);
        let distance = lines[end].number.abs_diff(line.number) as f32;
        let last_words = if is_in_step { 60.0 / (1.0 + distance / 8.0) } else { 0.0 };
        let borrowed = worth[index].max(last_words) * novelty[index].sqrt();
        let dullness = if line.signal == Signal::Routine { 0.1 } else { 1.0 };
        let bulk = 1.0 + line.span.len().min(400) as f32 / 800.0;
        worth[index] = own[index].max(borrowed * dullness) / bulk;
    }
    worth
}

fn weight(signal: Signal) -> f32 {
    match signal {
        Signal::Routine | Signal::Plain | Signal::Command => 0.0,
        Signal::Warning => 6.0,
        Signal::Location => 20.0,
        Signal::Trouble => 25.0,
        Signal::Detail => 60.0,
        Signal::Failure | Signal::Exit => 100.0,
        Signal::Summary => 120.0,
    }
}

fn starts_step(line: &Line, text: &str) -> bool {
    let line = &text[line.span.clone()];
    line.starts_with("##[group]") || line.starts_with("$ ")
}

/// The line on which the job fails. A CI service goes on to clean up, and says a lot about it.
fn failure_end(lines: &[Line], text: &str) -> Option<usize> {
    const CLEANUP: [&str; 4] =
        ["Post job cleanup.", "Running after_script", "Uploading artifacts for failed job", "Cleaning up project dir"];
    let starts = |line: &Line, marks: &[&str]| marks.iter().any(|mark| text[line.span.clone()].starts_with(mark));
    let verdict = lines.iter().rposition(|line| line.signal >= Signal::Failure && starts(line, &["##[error]"]));
    let cleanup = || lines.iter().position(|line| starts(line, &CLEANUP))?.checked_sub(1);
    verdict.or_else(cleanup).or(lines.len().checked_sub(1))
}

/// 1 for a line unlike any before it, and less for each earlier one that is the same or differs only in numbers.
fn novelty(lines: &[Line], text: &str, end: usize) -> Vec<f32> {
    let mut seen: HashMap<u64, f32, BuildHasherDefault<Prehashed>> = HashMap::default();
    seen.reserve(lines.len());
    let mut earlier = |hash| {
        let count = seen.entry(hash).or_default();
        std::mem::replace(count, *count + 1.0)
    };
    let mut novelty: Vec<_> = (lines.iter())
        .map(|line| {
            let (exact, shape) = hashes(&text[line.span.clone()]);
            let alike = earlier(shape);
            let same = if line.signal >= Signal::Location { earlier(!exact) } else { alike };
            1.0 / (1.0 + 0.5 * alike + 2.0 * same)
        })
        .collect();
    novelty[end] = 1.0;
    novelty
}

/// Hashes of the line, and of its letters alone.
fn hashes(line: &str) -> (u64, u64) {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3);
    line.trim_ascii_start().bytes().fold((1, 1), |(exact, shape), byte| {
        (mix(exact, byte), if byte.is_ascii_alphabetic() { mix(shape, byte) } else { shape })
    })
}

#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash.rotate_left(8) ^ u64::from(byte));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = (hash ^ hash >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Of hundreds of errors, the first few and the last few tell the most.
fn discount_crowds(lines: &[Line], worth: &mut [f32], end: usize) {
    const SIGNALS: usize = Signal::Exit as usize + 1;
    let mut after = [0.0_f32; SIGNALS];
    let share = |line: &Line, worth: f32| worth / weight(line.signal).max(1.0);
    for (line, &worth) in lines[..=end].iter().zip(&*worth) {
        after[line.signal as usize] += share(line, worth);
    }
    let mut before = [0.0_f32; SIGNALS];
    for (line, worth) in lines[..=end].iter().zip(worth) {
        let (kind, share) = (line.signal as usize, share(line, *worth));
        after[kind] -= share;
        *worth /= 1.0 + before[kind].min(2.0 * after[kind].max(0.0)) / 12.0;
        before[kind] += share;
    }
}

/// The most that each line gets from a neighbour. A message mostly follows its heading, so more goes forwards.
fn lend(lines: &[Line], own: &[f32]) -> Vec<f32> {
    let mut worth = vec![0.0_f32; lines.len()];
    let mut spread = |order: &mut dyn Iterator<Item = usize>, first: f32, fading: f32| {
        let (mut carried, mut from) = (0.0_f32, 0);
        for index in order {
            let line = &lines[index];
            if line.number.abs_diff(from) > 1 || carried < 0.5 {
                carried = 0.0;
            }
            let is_telling = line.signal >= Signal::Location;
            worth[index] = worth[index].max(carried * if is_telling { 1.15 } else { 1.0 });
            carried *= if line.signal == Signal::Routine { 0.3 } else { fading };
            (carried, from) = (carried.max(own[index] * first), line.number);
        }
    };
    spread(&mut (0..lines.len()), 0.75, 0.88);
    spread(&mut (0..lines.len()).rev(), 0.5, 0.7);
    worth
}
