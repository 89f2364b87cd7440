//! A failure's history in words, the same for people and for agents.

use crate::proof::memory::{FailureHistory, Fate, Fix};
use crate::sys::text;

/// The failure and how often it came up, in one line.
pub fn recurrence(history: &FailureHistory) -> String {
    let times = text::count(history.times, "time");
    let loops = text::count(history.loops, "loop");
    let flakes = match history.flakes {
        0 => String::new(),
        flakes => format!(
            "; flaky, it passed with no change {}",
            text::count(flakes, "time")
        ),
    };
    let last = history.last.strftime("%F");
    text::one_line(
        &format!(
            "{} ({times} in {loops}, last on {last}{flakes})",
            history.fault
        ),
        500,
    )
}

/// The line of `recurrence`, and one more for each fix.
pub fn history(history: &FailureHistory) -> String {
    std::iter::once(recurrence(history))
        .chain(history.fixes.iter().map(fix))
        .collect::<Vec<_>>()
        .join("\n  ")
}

fn fix(fix: &Fix) -> String {
    let mut line = String::from(match fix.fate {
        Fate::Worked => "A fix that worked",
        Fate::DidNotLast => "A fix that worked, but did not last",
        Fate::DidNotWork => "A fix that did not work",
    });
    if let Some(sha) = &fix.commit {
        line += &format!(", in commit {}", text::short_sha(sha));
    }
    if let Some(subject) = &fix.subject {
        line += &format!(": \"{subject}\"");
    }
    if !fix.files.is_empty() {
        line += &format!(". It changed {}", fix.files);
    }
    text::one_line(&line, 700)
}
