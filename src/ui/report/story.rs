//! What happened: each iteration, check, commit and warning.

use std::collections::HashMap;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{charts, dollars, link};
use crate::store::Record;
use crate::store::model::{CiReport, CommitId, Entry, Event, Loop, Outcome, Role, Verdict};
use crate::sys::span::Span;
use crate::sys::{files, text};
use crate::ui;
use crate::ui::feedback;
use crate::ui::history::{History, Iteration};

/// How much of the end of an agent's output is shown, and for how many of the latest iterations.
const OUTPUT_BYTES: u64 = 4000;
const MAX_OUTPUTS: usize = 200;

/// The iterations of a loop and of its members, in the order in which they began.
pub fn iterations(loops: &[(&Record, &History)], zone: &TimeZone) -> Value {
    let mut all: Vec<_> = loops
        .iter()
        .flat_map(|&(record, history)| history.iterations.iter().map(move |it| (record, it)))
        .collect();
    if loops.len() > 1 {
        all.sort_by_key(|(_, iteration)| iteration.began);
    }
    let first_with_output = all.len().saturating_sub(MAX_OUTPUTS);
    let describe = |(place, (record, iteration)): (usize, (&Record, &Iteration))| {
        let events = iteration
            .entries
            .iter()
            .filter(|it| !matches!(it.event, Event::TurnStarted { .. }))
            .map(|it| {
                let time = zone.to_datetime(it.at).strftime("%T").to_string();
                json!({"time": time, "text": ui::event::event(&it.event), "tone": tone(&it.event)})
            });
        let job = match (iteration.role, &record.part) {
            (Role::Doctor, _) => "Repair the red pipeline",
            (_, Some(part)) => &part.title,
            (_, None) => "Work on the task",
        };
        json!({
            "number": iteration.number,
            "role": charts::role(iteration),
            "role_name": ui::terms::role(iteration.role),
            "task": text::one_line(iteration.task.as_deref().unwrap_or(job), 200),
            "loop_id": record.id,
        "passed": iteration.passed_checks(),
            "ci": iteration.ci().map(verdict),
            "time": iteration.has_replied().then(|| Span::rounded(iteration.took())),
            "cost": iteration.usage.cost.map(dollars),
            "events": events.collect::<Vec<_>>(),
            "output": (place >= first_with_output).then(|| output(record, iteration.number)).flatten(),
        })
    };
    all.into_iter().enumerate().map(describe).collect()
}

fn output(record: &Record, iteration: u32) -> Option<String> {
    let (text, facts) = files::tail(&record.output_path(iteration), OUTPUT_BYTES).ok()?;
    Some(format!(
        "{}{}",
        if facts.len() > OUTPUT_BYTES {
            "…"
        } else {
            ""
        },
        text.trim_start_matches('\u{FFFD}').trim()
    ))
}

fn tone(event: &Event) -> &'static str {
    match event {
        Event::Checked { problem: None, .. }
        | Event::StepPassed { .. }
        | Event::TaskDone { .. } => "good",
        Event::Checked { .. }
        | Event::Refused { .. }
        | Event::TurnFailed { .. }
        | Event::TaskSetAside { .. } => "bad",
        Event::Ci { report, .. } => verdict_tone(&report.verdict),
        Event::Ended(ending) if ending.outcome == Outcome::Done => "good",
        Event::Ended(_)
        | Event::Warning { .. }
        | Event::Rerun { .. }
        | Event::TestsChanged(_)
        | Event::Flaked(_) => "warn",
        _ => "plain",
    }
}

fn verdict(verdict: &Verdict) -> Value {
    json!({"name": verdict.to_string(), "tone": verdict_tone(verdict)})
}

fn verdict_tone(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Green => "good",
        Verdict::Red => "bad",
        Verdict::Human(_) => "warn",
        Verdict::Pending | Verdict::Absent => "plain",
    }
}

/// Each check, with how often it ran and failed.
pub fn checks<'a>(entries: impl Iterator<Item = &'a Entry>) -> Value {
    let mut checks: Vec<(&str, Vec<bool>, Duration)> = Vec::new();
    for entry in entries {
        let Event::Checked {
            name,
            took,
            problem,
            ..
        } = &entry.event
        else {
            continue;
        };
        let place = checks
            .iter()
            .position(|(known, ..)| known == name)
            .unwrap_or_else(|| {
                checks.push((name, Vec::new(), Duration::ZERO));
                checks.len() - 1
            });
        checks[place].1.push(problem.is_none());
        checks[place].2 += took.0;
    }
    let describe = |(name, runs, time): (&str, Vec<bool>, Duration)| {
        let passes = runs.iter().filter(|&&passed| passed).count();
        json!({"name": name, "runs": runs.len(), "passes": passes, "latest": runs[runs.len().saturating_sub(12)..], "time": Span::rounded(time)})
    };
    checks.into_iter().map(describe).collect()
}

/// Each commit that ralph made, pushed or asked CI about, with CI's last word on it.
pub fn commits(history: &History) -> Value {
    let (mut order, mut subjects, mut reports) =
        (Vec::new(), HashMap::new(), HashMap::<_, &CiReport>::new());
    for entry in history.entries() {
        match &entry.event {
            Event::Committed { sha, subject } => drop(subjects.insert(sha, subject.as_str())),
            Event::Kept { sha, .. } => drop(
                subjects
                    .entry(sha)
                    .or_insert("What was left in the worktree"),
            ),
            Event::Ci { sha, report } => drop(reports.insert(sha, report)),
            _ => {}
        }
        if let Event::Committed { sha, .. }
        | Event::Kept { sha, .. }
        | Event::Pushed { sha, .. }
        | Event::Ci { sha, .. } = &entry.event
            && !order.contains(&sha)
        {
            order.push(sha);
        }
    }
    let describe = |sha: &CommitId| {
        let report = reports.get(sha);
        let failed = report
            .iter()
            .flat_map(|report| &report.jobs)
            .filter(|job| job.verdict == Verdict::Red);
        json!({
            "sha": text::short_sha(sha),
            "subject": subjects.get(sha),
            "ci": report.map(|report| verdict(&report.verdict)),
            "url": link(report.and_then(|report| report.url.as_deref())),
            "failed": text::listing(&failed.map(|job| &job.name).collect::<Vec<_>>()),
        })
    };
    order.into_iter().map(describe).collect()
}

/// The trouble that did not stop the loop.
pub fn warnings(record: &Record, history: &History, more: Option<String>) -> Value {
    let logged = history.entries().filter_map(|entry| match &entry.event {
        Event::Warning { message } => Some(message),
        _ => None,
    });
    let mut warnings = Vec::new();
    for warning in record.warnings.iter().chain(logged).chain(&more) {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    json!(warnings)
}

/// The log of what keeps the work from being accepted, as the agent was shown it.
pub fn failure(state: &Loop) -> Option<String> {
    state
        .refusal()
        .and_then(feedback::evidence)
        .or_else(|| feedback::evidence(&state.repair()?.feedback))
}
