//! An event as one would say it aloud: short, with no hashes, links or markup.

use crate::store::model::{Awaited, Event, Outcome, Role, Verdict};
use crate::sys::{secrets, text};

/// The sentence for an event, or `None` if it is too small to interrupt anyone with.
pub fn sentence(event: &Event) -> Option<String> {
    Some(match event {
        Event::Started { task, .. } => {
            format!(
                "Ralph has started: {}.",
                spoken(
                    task.lines()
                        .find(|line| line.contains(char::is_alphanumeric))?
                )
            )
        }
        Event::Resumed { .. } => "Ralph is back at work.".into(),
        Event::TurnStarted {
            iteration,
            role: Role::Doctor,
            ..
        } => {
            format!("Iteration {iteration}: the CI Doctor takes over.")
        }
        Event::TurnStarted {
            iteration,
            task: Some(task),
            ..
        } => format!("Iteration {iteration}: {}.", spoken(task)),
        Event::TurnStarted { iteration, .. } => format!("Iteration {iteration} begins."),
        Event::TurnFailed { iteration, .. } => {
            format!("The agent failed in iteration {iteration}.")
        }
        Event::Checked {
            name,
            problem: Some(_),
            ..
        } => format!("The check {} failed.", spoken(name)),
        Event::Flaked(fault) => {
            format!("{} is flaky: it passed with no change.", spoken(&fault.job))
        }
        Event::Refused { reason } => format!("The work was not accepted: {}.", spoken(reason)),
        Event::TaskDone { title } => format!("Task done: {}.", spoken(title)),
        Event::TaskSetAside { title, .. } => format!("Task set aside: {}.", spoken(title)),
        Event::Commented { author, .. } => format!("There is a comment from {}.", spoken(author)),
        Event::Pushed { .. } => "The work is pushed.".into(),
        Event::Ci { report, .. } if report.verdict == Verdict::Green => "CI is green.".into(),
        Event::Ci { report, .. } if report.verdict == Verdict::Red => {
            let job = report.jobs.iter().find(|job| job.verdict == Verdict::Red);
            format!(
                "CI is red{}.",
                job.map_or(String::new(), |job| format!(" in {}", spoken(&job.name)))
            )
        }
        Event::PullRequest { draft: true, .. } => "A draft pull request is open.".into(),
        Event::PullRequest { .. } => "The pull request is ready for review.".into(),
        Event::Waiting(Awaited::Approval) => "Ralph is waiting for your approval.".into(),
        Event::Waiting(awaited) if !matches!(awaited, Awaited::Ci { .. }) => {
            format!("Ralph is {}.", spoken(&awaited.to_string()))
        }
        Event::Ended(ending) => match ending.outcome {
            Outcome::Done => "Ralph is done.".into(),
            Outcome::Cancelled => "The loop was cancelled.".into(),
            Outcome::Blocked => format!("Ralph needs you: {}.", spoken(&ending.reason)),
            _ => format!("Ralph has stopped: {}.", spoken(&ending.reason)),
        },
        _ => return None,
    })
}

/// Makes written text fit to be said aloud.
fn spoken(written: &str) -> String {
    const MAX_WORDS: usize = 16;
    let line = secrets::line(written, 400).replace(['`', '*', '#', '<', '>', '[', ']'], "");
    let is_hash = |word: &str| {
        word.len() >= 7
            && word.chars().all(|c| c.is_ascii_hexdigit())
            && word.contains(|c: char| c.is_ascii_digit())
    };
    let words = line.split_whitespace().filter(|word| !word.contains("://"));
    let words: Vec<_> = words
        .map(|word| if is_hash(word) { "the commit" } else { word })
        .take(MAX_WORDS)
        .collect();
    text::clip(&words.join(" "), 140)
        .trim_end_matches(['.', ',', ':', ';'])
        .to_owned()
}
