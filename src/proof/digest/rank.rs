//! What each line is worth among the others.
//!
//! A line starts with the worth of its severity. It loses some for being one of many alike, and for lying far from
//! where the log fails. It then lends worth to its neighbours, which is how messages of unknown tools get in.

use super::likeness;
use super::likeness::Likeness;
use super::line::LogLine;
use super::severity::Severity;

/// The worth of a line that names a failure, which sets the scale.
const FAILURE: f32 = 100.0;

/// The least worth that a line needs outside the step that failed, even if there is room for it.
const NOISE: f32 = 8.0;

/// The indexes of at most `most` lines, the best first.
pub fn best(lines: &[LogLine], text: &str, most: usize) -> Vec<usize> {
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

/// The worth of each line.
fn worth(lines: &[LogLine], text: &str) -> Vec<f32> {
    let Some(end) = failure_end(lines, text) else {
        return Vec::new();
    };
    let step = step_start(&lines[..=end], text);
    let is_in_step = |index: usize| (step.unwrap_or(0)..=end).contains(&index);
    let distance = |index: usize| lines[end].number.abs_diff(lines[index].number) as f32;

    let likeness = likeness::measure(lines, text);
    let mut own: Vec<_> = lines
        .iter()
        .zip(&likeness)
        .map(|(line, like)| weight(line.severity) * rarity(like))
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
        let dullness = if line.severity == Severity::Routine {
            0.1
        } else {
            1.0
        };
        let borrowed = lent[index].max(last_words) * novelty(&likeness[index]).sqrt() * dullness;
        let bulk = 1.0 + line.range.len().min(400) as f32 / 800.0;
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

/// The worth that a line starts with.
fn weight(severity: Severity) -> f32 {
    match severity {
        Severity::Routine | Severity::Plain | Severity::Command => 0.0,
        Severity::Warning => 10.0,
        Severity::Location => 20.0,
        Severity::Trouble => 28.0,
        Severity::Detail => 55.0,
        Severity::Failure | Severity::Exit => FAILURE,
        Severity::Summary => 120.0,
    }
}

/// 1 for a line that is new, and less for each earlier one that is the same, or the same but for its numbers.
fn novelty(likeness: &Likeness) -> f32 {
    1.0 / (1.0 + 0.3 * likeness.renumbered + 3.0 * likeness.same)
}

/// A line's novelty, less for each earlier one with the same message. The list of all failed tests matters, but less
/// than the first error of another kind.
fn rarity(likeness: &Likeness) -> f32 {
    novelty(likeness) / (1.0 + likeness.same_message / 10.0)
}

/// The line on which the job fails. A CI service goes on to clean up, and says a lot about it.
fn failure_end(lines: &[LogLine], text: &str) -> Option<usize> {
    const CLEANUP: [&str; 4] = [
        "Post job cleanup.",
        "Running after_script",
        "Uploading artifacts for failed job",
        "Cleaning up project dir",
    ];
    let starts = |line: &LogLine, mark: &str| {
        text.as_bytes()[line.range.clone()].starts_with(mark.as_bytes())
    };
    let is_cleanup = |line: &LogLine| CLEANUP.iter().any(|mark| starts(line, mark));
    let verdict = lines
        .iter()
        .rposition(|line| line.severity >= Severity::Failure && starts(line, "##[error]"));
    // In a log that was cut short, the last such error may only be one of the tool's own.
    let is_final = |&verdict: &usize| {
        lines[verdict].severity == Severity::Exit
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
fn step_start(lines: &[LogLine], text: &str) -> Option<usize> {
    let last = |mark| {
        lines.iter().rposition(|line| {
            line.severity == Severity::Command && text[line.range.clone()].starts_with(mark)
        })
    };
    last("##[group]").or_else(|| last("$ "))
}

/// Lowers the worth of lines amid hundreds of failures, so that the first and last few are shown in full, and the
/// others by name.
fn discount_crowd(lines: &[LogLine], worth: &mut [f32]) {
    let share = |line: &LogLine, worth: f32| {
        if line.severity == Severity::Failure {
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
        let tolerance = if line.severity >= Severity::Failure {
            40.0
        } else {
            10.0
        };
        *worth /= 1.0 + depth / tolerance;
    }
}

/// The most that each line gets from a neighbour. A message mostly follows its heading, so more goes forwards.
fn lend(lines: &[LogLine], own: &[f32], end: usize) -> Vec<f32> {
    let mut worth = vec![0.0_f32; lines.len()];
    let mut spread = |index: usize, (carried, from): &mut (f32, u64), first: f32, fading: f32| {
        let line = &lines[index];
        if line.number.abs_diff(*from) > 1 || *carried < 0.5 || index == end + 1 {
            *carried = 0.0;
        }
        let is_telling = line.severity >= Severity::Location;
        worth[index] = worth[index].max(*carried * if is_telling { 1.25 } else { 1.0 });
        *carried *= if line.severity == Severity::Routine {
            0.3
        } else {
            fading
        };
        // A line of little worth lends even less, so that the names of failures come before their surroundings.
        *carried =
            carried.max(own[index] * first * (0.4 + 0.6 * own[index].min(FAILURE) / FAILURE));
        *from = line.number;
    };
    let mut forwards = (0.0, 0);
    let mut backwards = (0.0, 0);
    for index in 0..lines.len() {
        spread(index, &mut forwards, 0.75, 0.9);
        spread(lines.len() - 1 - index, &mut backwards, 0.55, 0.75);
    }
    worth
}

/// Lends worth to the line above an indented failure. Linters and test runners name the file there, once.
fn lend_to_headings(lines: &[LogLine], text: &str, own: &[f32], lent: &mut [f32]) {
    const MAX_DISTANCE: u64 = 200;
    let mut heading = 0;
    for (index, line) in lines.iter().enumerate() {
        if !line.is_indented(text) {
            heading = index;
        } else if line.severity == Severity::Failure
            && line.number - lines[heading].number < MAX_DISTANCE
        {
            lent[heading] = lent[heading].max(0.9 * own[index]);
        }
    }
}
