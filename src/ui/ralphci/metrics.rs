//! `metrics.json`. What ralph does not know is `null`, never zero.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::store::model::{Event, Loop, Outcome, Role, Usage, Verdict};
use crate::sys::secrets;
use crate::ui::history::{History, Iteration};

/// The whole content of the file.
pub fn to_json(state: &Loop, history: &History) -> Value {
    let fixes = proven_fixes(history);
    let finished: Vec<_> = history
        .iterations
        .iter()
        .filter(|iteration| iteration.has_replied())
        .collect();
    let events = || history.entries().map(|entry| &entry.event);
    let judged = |wanted: Verdict| -> HashSet<_> {
        events()
            .filter_map(verdict)
            .filter(|(_, verdict)| **verdict == wanted)
            .map(|(sha, _)| sha)
            .collect()
    };
    // The commit that the loop started from may be green, but not through its work.
    let is_own = |sha: &str| {
        state
            .delivery
            .as_ref()
            .is_some_and(|delivery| *delivery.start != *sha)
    };
    let first_green = history.entries().find(|it| {
        verdict(&it.event).is_some_and(|(sha, it)| *it == Verdict::Green && is_own(sha))
    });
    let pushes: Vec<_> = events()
        .filter_map(|it| {
            if let Event::Pushed { sha, .. } = it {
                Some(&**sha)
            } else {
                None
            }
        })
        .collect();
    let (green, red) = (judged(Verdict::Green), judged(Verdict::Red));
    json!({
        "startTime": format!("{:.3}", state.started),
        "endTime": state.ending().map(|_| format!("{:.3}", state.updated)),
        "iterations": finished.iter().map(|it| row(it, fixes.contains(&it.number))).collect::<Vec<_>>(),
        "summary": {
            "totalIterations": finished.len(),
            "totalTokens": tokens(&state.spent.usage),
            "totalCost": state.spent.usage.cost,
            "ciQueriesTotal": events().filter_map(verdict).count(),
            "ciFailuresEncountered": red.len(),
            "ciFailuresFixed": fixes.len(),
            "tasksCompleted": events().filter(|event| matches!(event, Event::TaskDone { .. })).count(),
            "timeToFirstCIGreen": first_green.map(|entry| entry.at.duration_since(state.started).as_millis()),
            "totalDurationMs": state.elapsed(state.updated).as_millis(),
            "ciPushesTotal": pushes.len(),
            "ciPushesGreen": pushes.iter().filter(|sha| green.contains(*sha)).count(),
        },
    })
}

fn row(iteration: &Iteration, has_fixed_ci: bool) -> Value {
    let is_doctor = iteration.role == Role::Doctor;
    let known = tokens(&iteration.usage).map(|_| iteration.usage);
    json!({
        "iteration": iteration.number,
        "timestamp": format!("{:.3}", iteration.entries.last().map_or(iteration.began, |entry| entry.at)),
        "agentRole": if is_doctor { "ci-doctor" } else { "build" },
        "ciStatusAtStart": status(iteration.ci_before.as_ref()),
        "ciQueriesMade": iteration.events().filter_map(verdict).count(),
        "taskWorkedOn": iteration.task.as_deref().map(secrets::redact),
        "ciFailureFixed": has_fixed_ci,
        "outcome": outcome(iteration),
        "tokensUsed": tokens(&iteration.usage),
        "tokensIn": known.map(|usage| usage.input_tokens),
        "tokensOut": known.map(|usage| usage.output_tokens),
        "costUsd": iteration.usage.cost,
        "durationMs": iteration.took().as_millis(),
    })
}

fn outcome(iteration: &Iteration) -> &'static str {
    let has = |wanted: fn(&Event) -> bool| iteration.events().any(wanted);
    if iteration.passed_checks() == Some(false) {
        "review-gate-failed"
    } else if has(|event| matches!(event, Event::TaskDone { .. })) {
        "success-local"
    } else if iteration.role == Role::Doctor
        && has(|event| matches!(event, Event::Committed { .. }))
    {
        "ci-fix-attempted"
    } else if has(
        |event| matches!(event, Event::Ended(ending) if ending.outcome == Outcome::Blocked),
    ) {
        "needs-human"
    } else {
        "in-progress"
    }
}

/// The Doctor's turns whose commit was followed by a green, with no red in between.
fn proven_fixes(history: &History) -> Vec<u32> {
    let (mut fixes, mut offered) = (Vec::new(), None);
    for iteration in &history.iterations {
        for event in iteration.events() {
            match (event, verdict(event)) {
                (Event::Committed { .. }, _) if iteration.role == Role::Doctor => {
                    offered = Some(iteration.number)
                }
                (_, Some((_, Verdict::Green))) => fixes.extend(offered.take()),
                (_, Some((_, Verdict::Red))) => offered = None,
                _ => {}
            }
        }
    }
    fixes
}

fn verdict(event: &Event) -> Option<(&str, &Verdict)> {
    if let Event::Ci { sha, report } = event {
        Some((sha, &report.verdict))
    } else {
        None
    }
}

/// A verdict in RalphCI's words.
pub fn status(verdict: Option<&Verdict>) -> &'static str {
    match verdict {
        Some(Verdict::Green) => "success",
        Some(Verdict::Red) => "failed",
        Some(Verdict::Pending) => "running",
        Some(Verdict::Human(_)) => "unknown",
        Some(Verdict::Absent) | None => "not_run",
    }
}

fn tokens(usage: &Usage) -> Option<u64> {
    Some(usage.input_tokens.saturating_add(usage.output_tokens)).filter(|&tokens| tokens > 0)
}
