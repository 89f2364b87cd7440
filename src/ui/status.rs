//! A loop as it stands now: in a line, in full, or as JSON.

use serde_json::{Value, json};

use super::{ago, failure, phase, request_url, usage, variants};
use crate::store::model::{Loop, Outcome, Phase};
use crate::sys::text;

/// A loop in one line.
pub fn summary(state: &Loop) -> String {
    let (name, task) = (
        state.as_seen().state.name(),
        text::one_line(&state.task, 50),
    );
    format!(
        "{}  {name:<11}  {:<8}  iteration {}  {task}",
        state.id,
        state.seat.name(),
        state.progress()
    )
}

/// A loop in full.
pub fn status(state: &Loop) -> String {
    let state = state.as_seen();
    let place = state.seat.title();
    let verdict = match state.ending().map(|ending| ending.outcome) {
        Some(Outcome::Limit) => "is at its limit".into(),
        Some(Outcome::Failed) => "has failed".into(),
        _ => format!("is {}", state.state.name()),
    };
    let unfinished = if state.ending().is_some() && state.finished < state.iteration {
        ", not finished"
    } else {
        ""
    };
    let mut lines = vec![
        format!("Loop {} {verdict}, in {place}", state.id),
        format!("  Task       {}", text::one_line(&state.task, 100)),
        format!("  Iteration  {}{unfinished}", state.progress()),
        match state.ending() {
            Some(ending) => format!("  Reason     {}", ending.reason),
            None => format!("  Now        {}", phase(&state).unwrap_or_default()),
        },
        format!("  Started    {}", ago(state.started)),
        format!("  Last step  {}", ago(state.updated)),
    ];
    lines.extend(
        state
            .tasks
            .as_ref()
            .map(|tasks| format!("  Tasks      {}/{}", tasks.progress().0, tasks.progress().1)),
    );
    if state.seat.host().is_none_or(|host| host.reports_cost) {
        lines.push(format!("  Spent      {}", usage(&state.spent.usage)));
    }
    lines.extend(
        failure(&state)
            .or(failed_turn(&state))
            .map(|failure| format!("  Failure    {failure}")),
    );
    lines.extend(
        state
            .branch()
            .map(|branch| format!("  Branch     {branch}")),
    );
    lines.extend(request_url(&state).map(|url| format!("  Request    {url}")));
    lines.extend(
        state
            .flags()
            .iter()
            .map(|flag| format!("  Review     {flag}")),
    );
    lines.extend(
        state
            .faults
            .flakes
            .iter()
            .map(|flake| format!("  Flaky      {flake}")),
    );
    if state.state == Phase::Turn && state.transcript.is_some() {
        lines.push(format!(
            "  If {place} is idle, it has dropped the turn, as on Esc; {} goes on.",
            state.seat.command("resume")
        ));
    }
    lines.join("\n")
}

pub fn status_json(state: &Loop) -> Value {
    let state = state.as_seen();
    let mut json = json!({
        "id": state.id,
        "host": state.seat.name(),
        "task": state.task,
        "iteration": state.iteration,
        "max_iterations": state.settings.max_iterations,
        "state": state.state.name(),
        "started": state.started,
        "updated": state.updated,
        "role": state.role,
        "cost": state.spent.usage.cost,
        "tasks": state.tasks.as_ref().map(|tasks| json!({"done": tasks.progress().0, "total": tasks.progress().1})),
        "failure": failure(&state).or(failed_turn(&state)),
        "flags": state.flags(),
        "flakes": state.faults.flakes,
        "branch": state.branch(),
        "variant": state.variant.as_ref().map(variants::json),
        "pull_request": request_url(&state),
    });
    match state.ending() {
        Some(ending) => json["reason"] = json!(ending.reason),
        None => json["phase"] = json!(phase(&state)),
    }
    json
}

fn failed_turn(state: &Loop) -> Option<String> {
    state
        .failed_turn
        .as_ref()
        .map(|failed| format!("in iteration {}, {}", failed.iteration, failed.message))
}
