//! Each event of the log, as one line.

use crate::store::model::{CiReport, Doubt, Event, Failure, ProofStep, Role, Verdict};
use crate::sys::text;

/// The line for an event.
pub fn event(event: &Event) -> String {
    match event {
        Event::Started { driver, task } => {
            format!(
                "started in {}: {}",
                driver.name(),
                text::one_line(task, 100)
            )
        }
        Event::Resumed { driver } => format!("resumed in {}", driver.name()),
        Event::TurnStarted {
            iteration,
            cap,
            role,
            task,
        } => {
            let cap = cap.map_or(String::new(), |cap| format!(" of {cap}"));
            let job = match role {
                Role::Doctor => Some("the CI Doctor's turn"),
                Role::Caretaker => Some("the Caretaker's turn"),
                Role::Builder => task.as_deref(),
            };
            format!(
                "iteration {iteration}{cap}{}",
                job.map_or(String::new(), |job| format!(
                    ": {}",
                    text::one_line(job, 100)
                ))
            )
        }
        Event::TurnEnded { claimed: true, .. } => "the agent says that it has finished".into(),
        Event::TurnEnded {
            doubt: Some(doubt), ..
        } => format!("the tag did not count: {}", why(*doubt)),
        Event::TurnEnded { .. } => "the turn ended with no promise".into(),
        Event::TurnFailed { message, .. } => format!("the turn failed: {message}"),
        Event::Spent { usage, .. } if usage.unpriced_tries > 0 => match usage.cost {
            Some(cost) => {
                format!("the turn cost over ${cost:.2}, as its subagents' cost is unknown")
            }
            None => "the turn was cut short before it told its cost".into(),
        },
        Event::Spent { usage, .. } => format!("the turn used {}", super::terms::usage(usage)),
        Event::Checked {
            name,
            took,
            problem: None,
            ..
        } => format!("check `{name}` passed in {took}"),
        Event::Checked {
            name,
            problem: Some(problem),
            gist,
            ..
        } => Failure::quoting(format!("check `{name}` failed: it {problem}"), gist),
        Event::Skipped { name } => format!("check `{name}` skipped: it has no files to look at"),
        Event::Rerun { of, number, most } => format!("rerun {number} of {most}: {of}"),
        Event::Flaked(fault) => {
            format!("a flake, which failed and then passed with no change: {fault}")
        }
        Event::Refused { reason } => reason.clone(),
        Event::StepPassed {
            step: ProofStep::Review,
        } => "the reviewer accepted the work".into(),
        Event::StepPassed { step } => format!("the {} passed", super::proof::title(*step)),
        Event::TestsChanged(change) => {
            format!("tests were changed: {}", super::proof::test_change(change))
        }
        Event::TaskDone { title } => format!("task done: {}", text::one_line(title, 100)),
        Event::TaskSetAside { title, reason } => {
            format!("task set aside: {}, {reason}", text::one_line(title, 100))
        }
        Event::Committed { sha, subject } => {
            format!("committed {}: {subject}", text::short_sha(sha))
        }
        Event::Pushed { sha, branch } => format!("pushed {} to {branch}", text::short_sha(sha)),
        Event::Ci { sha, report } => ci(sha, report),
        Event::PullRequest { url, draft } => {
            format!(
                "pull request {}: {}",
                if *draft { "in draft" } else { "ready" },
                text::one_line(url, 200)
            )
        }
        Event::MergedIn { sha, branch } => {
            format!("merged in {} from {branch}", text::short_sha(sha))
        }
        Event::Commented { text, .. } => text.clone(),
        Event::Answered { author } => format!("answered {author}"),
        Event::AutoMerge { sha } => format!("auto-merge is on for {}", text::short_sha(sha)),
        Event::Placed { has_won: true } => "it is the first to pass, and wins".into(),
        Event::Placed { has_won: false } => "it passed, but another variant was first".into(),
        Event::Kept { sha, branch } => {
            format!("kept its work on {branch}, as {}", text::short_sha(sha))
        }
        Event::Warning { message } => message.clone(),
        Event::Approved => "you approved".into(),
        Event::Waiting(awaited) => awaited.to_string(),
        Event::Steered { note } => format!("you added: {}", text::one_line(note, 200)),
        Event::Ended(ending) => format!("{}: {}", ending.outcome.name(), ending.reason),
    }
}

fn ci(sha: &str, report: &CiReport) -> String {
    let jobs: Vec<_> = report
        .jobs
        .iter()
        .filter(|job| job.verdict == report.verdict)
        .map(|job| &job.name)
        .collect();
    let verdict = match &report.verdict {
        Verdict::Absent => "no pipeline yet".into(),
        verdict if jobs.is_empty() => verdict.to_string(),
        verdict => format!("{verdict} ({})", text::listing(&jobs)),
    };
    let link = match &report.url {
        Some(url) if report.verdict != Verdict::Pending => url.as_str(),
        _ => "",
    };
    text::one_line(
        &format!("CI on {}: {verdict} {link}", text::short_sha(sha)),
        400,
    )
}

/// Why a tag did not count.
fn why(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::InSentence => "it was part of a sentence",
        Doubt::Quoted => "it was quoted",
        Doubt::NotLast => "more text came after it",
        Doubt::Misspelt => "it was not the one asked for",
    }
}
