//! What each line is worth among the others.
//!
//! A line starts with the worth of its signal. It loses some for being one of many alike, and for lying far from
//! where the log fails. It then lends worth to its neighbours, which is how messages of unknown tools get in.

use super::likeness::Likeness;
use super::signal::Signal;
use super::{Line, likeness};

const FAILURE: f32 = 100.0;

/// Outside the step that failed, a line worth less is noise, even if there is room for it.
const NOISE: f32 = 8.0;

/// The indexes of at most `most` lines, the best first.
pub fn best(lines: &[Line], text: &str, most: usize) -> Vec<usize> {
    let mut ranked: Vec<_> = worth(lines, text)
        .into_iter()
        .zip(0..)
        .filter(|(worth, _)| *worth > 0.0)
        .collect();
    let order = |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, order);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(order);
    ranked.into_iter().map(|(_, index)| index).collect()
}

fn worth(lines: &[Line], text: &str) -> Vec<f32> {
    let Some(end) = failure_end(lines, text) else {
        return Vec::new();
    };
    let step = step_start(&lines[..=end], text);
    let is_in_step = |index: usize| (step.unwrap_or(0)..=end).contains(&index);
    let distance = |index: usize| lines[end].number.abs_diff(lines[index].number) as f32;

    let likeness = likeness::of(lines, text);
    let mut own: Vec<_> = lines
        .iter()
        .zip(&likeness)
        .map(|(line, like)| weight(line.signal) * rarity(like))
        .collect();
    discount_crowd(&lines[..=end], &mut own);
    for (index, own) in own.iter_mut().enumerate() {
        *own *= 0.7 + 0.3 / (1.0 + distance(index) / 300.0);
        *own *= if is_in_step(index) { 1.0 } else { 0.4 };
    }
    let mut lent = lend(lines, &own, end);
    lend_to_headings(lines, text, &own, &mut lent);

    let mut worth = own;
    for (index, line) in lines.iter().enumerate() {
        // Whatever a command printed last is likely to say why it stopped.
        let last_words = if is_in_step(index) {
            60.0 / (1.0 + distance(index) / 8.0)
        } else {
            0.0
        };
        let dullness = if line.signal == Signal::Routine {
            0.1
        } else {
            1.0
        };
        let borrowed = lent[index].max(last_words) * novelty(&likeness[index]).sqrt() * dullness;
        let bulk = 1.0 + line.span.len().min(400) as f32 / 800.0;
        let total = worth[index].max(borrowed) / bulk;
        worth[index] = if total >= NOISE || is_in_step(index) {
            total
        } else {
            0.0
        };
    }
    // The command may go on for a few lines.
    let command = step
        .into_iter()
        .flat_map(|step| (step..end).zip([1.0, 0.4, 0.35, 0.3]));
    for (index, share) in command.chain([(end, 1.0)]) {
        worth[index] = worth[index].max(share * FAILURE);
    }
    worth
}

fn weight(signal: Signal) -> f32 {
    match signal {
        Signal::Routine | Signal::Plain | Signal::Command => 0.0,
        Signal::Warning => 10.0,
        Signal::Location => 20.0,
        Signal::Trouble => 28.0,
        Signal::Detail => 55.0,
        Signal::Failure | Signal::Exit => FAILURE,
        Signal::Summary => 120.0,
    }
}

/// 1 for a line that is new, and less for each earlier one that is the same, or the same but for its numbers.
fn novelty(likeness: &Likeness) -> f32 {
    1.0 / (1.0 + 0.3 * likeness.renumbered + 3.0 * likeness.same)
}

/// The list of all failed tests matters, but less than the first error of another kind.
fn rarity(likeness: &Likeness) -> f32 {
    novelty(likeness) / (1.0 + likeness.kindred / 10.0)
}

/// The line on which the job fails. A CI service goes on to clean up, and says a lot about it.
fn failure_end(lines: &[Line], text: &str) -> Option<usize> {
    const CLEANUP: [&str; 4] = [
        "Post job cleanup.",
        "Running after_script",
        "Uploading artifacts for failed job",
        "Cleaning up project dir",
    ];
    let starts =
        |line: &Line, mark: &str| text.as_bytes()[line.span.clone()].starts_with(mark.as_bytes());
    let is_cleanup = |line: &Line| CLEANUP.iter().any(|mark| starts(line, mark));
    let verdict = lines
        .iter()
        .rposition(|line| line.signal >= Signal::Failure && starts(line, "##[error]"));
    // In a log that was cut short, the last such error may only be one of the tool's own.
    let is_final = |&verdict: &usize| {
        lines[verdict].signal == Signal::Exit
            || lines[verdict..]
                .iter()
                .any(|line| is_cleanup(line) || starts(line, "##[group]Run "))
    };
    let cleanup = || lines.iter().position(is_cleanup)?.checked_sub(1);
    verdict
        .filter(is_final)
        .or_else(cleanup)
        .or(lines.len().checked_sub(1))
}

/// The line that starts the last step: GitHub's heading, or the command as GitLab echoes it.
fn step_start(lines: &[Line], text: &str) -> Option<usize> {
    let last = |mark| {
        lines.iter().rposition(|line| {
            line.signal == Signal::Command && text[line.span.clone()].starts_with(mark)
        })
    };
    last("##[group]").or_else(|| last("$ "))
}

/// Of hundreds of failures, the first few and the last few are shown in full, and the others by name.
fn discount_crowd(lines: &[Line], worth: &mut [f32]) {
    let share = |line: &Line, worth: f32| {
        if line.signal == Signal::Failure {
            worth / FAILURE
        } else {
            0.0
        }
    };
    let all: f32 = lines
        .iter()
        .zip(&*worth)
        .map(|(line, &worth)| share(line, worth))
        .sum();
    let mut before = 0.0_f32;
    for (line, worth) in lines.iter().zip(worth) {
        let depth = before.min(2.0 * (all - before).max(0.0));
        before += share(line, *worth);
        *worth /= 1.0
            + depth
                / if line.signal >= Signal::Failure {
                    40.0
                } else {
                    10.0
                };
    }
}

/// The most that each line gets from a neighbour. A message mostly follows its heading, so more goes forwards.
fn lend(lines: &[Line], own: &[f32], end: usize) -> Vec<f32> {
    let mut worth = vec![0.0_f32; lines.len()];
    let mut spread = |index: usize, (carried, from): &mut (f32, u64), first: f32, fading: f32| {
        let line = &lines[index];
        if line.number.abs_diff(*from) > 1 || *carried < 0.5 || index == end + 1 {
            *carried = 0.0;
        }
        let is_telling = line.signal >= Signal::Location;
        worth[index] = worth[index].max(*carried * if is_telling { 1.25 } else { 1.0 });
        *carried *= if line.signal == Signal::Routine {
            0.3
        } else {
            fading
        };
        // A line of little worth lends even less, so that the names of failures come before their surroundings.
        *carried =
            carried.max(own[index] * first * (0.4 + 0.6 * own[index].min(FAILURE) / FAILURE));
        *from = line.number;
    };
    let (mut forwards, mut backwards) = ((0.0, 0), (0.0, 0));
    for index in 0..lines.len() {
        spread(index, &mut forwards, 0.75, 0.9);
        spread(lines.len() - 1 - index, &mut backwards, 0.55, 0.75);
    }
    worth
}

/// Linters and test runners name the file once, above an indented list of what is wrong in it.
fn lend_to_headings(lines: &[Line], text: &str, own: &[f32], lent: &mut [f32]) {
    const FARTHEST: u64 = 200;
    let mut heading = 0;
    for (index, line) in lines.iter().enumerate() {
        if !line.is_indented(text) {
            heading = index;
        } else if line.signal == Signal::Failure && line.number - lines[heading].number < FARTHEST {
            lent[heading] = lent[heading].max(0.9 * own[index]);
        }
    }
}
