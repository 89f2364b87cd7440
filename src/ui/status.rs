//! A loop as it stands now: in a line, in full, or as JSON.

use serde_json::{Value, json};

use super::fragments::failure;
use super::fragments::request_url;
use super::phase::phase;
use super::terms::ago;
use super::terms::usage;
use super::variant_branch;
use crate::store::model::{Loop, Outcome, Phase};
use crate::sys::{process, text};
use crate::ui::{feedback, proof};

/// A loop in one line.
pub fn summary(state: &Loop) -> String {
    let (name, task) = (
        state.as_seen().phase.name(),
        text::one_line(state.name(), 50),
    );
    format!(
        "{}  {name:<11}  {:<8}  iteration {}  {task}",
        state.id,
        state.driver.name(),
        state.progress()
    )
}

/// A loop in full.
pub fn status(state: &Loop) -> String {
    let orphans = orphans(state);
    let state = state.as_seen();
    let place = state.driver.title();
    let verdict = match state.ending().map(|ending| ending.outcome) {
        Some(Outcome::Limit) => "is at its limit".into(),
        Some(Outcome::Failed) => "has failed".into(),
        _ => format!("is {}", state.phase.name()),
    };
    let unfinished = if state.ending().is_some() && state.turns.finished < state.turns.iteration {
        ", not finished"
    } else {
        ""
    };
    let mut lines = vec![
        format!("Loop {} {verdict}", state.id),
        format!("  Task       {}", text::one_line(state.name(), 100)),
        format!("  Iteration  {}{unfinished}", state.progress()),
        match state.ending() {
            Some(ending) => format!("  Reason     {}", ending.reason),
            None => format!("  Now        {}", phase(&state).unwrap_or_default()),
        },
        match state.driver.host() {
            Some(_) => format!("  Started    {}, in {place}", ago(state.started)),
            None => format!("  Started    {}, by `{place}`", ago(state.started)),
        },
        format!("  Last step  {}", ago(state.updated)),
    ];
    lines.extend(
        state
            .list()
            .map(|tasks| format!("  Tasks      {}/{}", tasks.done(), tasks.total())),
    );
    if state.driver.host().is_none_or(|host| host.reports_cost) {
        lines.push(format!("  Spent      {}", usage(&state.spent.usage)));
    }
    lines.extend(
        failure(&state)
            .or(failed_turn(&state))
            .map(|failure| format!("  Failure    {failure}")),
    );
    lines.push(format!("  Proof      {}", proof::summary(&state)));
    lines.extend(
        proof::test_changes(&state).map(|change| format!("  Tests      changed: {change}")),
    );
    lines.extend(
        state
            .branch()
            .map(|branch| format!("  Branch     {branch}")),
    );
    lines.extend(request_url(&state).map(|url| format!("  Request    {url}")));
    lines.extend(
        feedback::flags(&state)
            .iter()
            .map(|flag| format!("  Flag       {flag}")),
    );
    lines.extend(
        state
            .failures
            .flakes
            .iter()
            .map(|flake| format!("  Flaky      {flake}")),
    );
    if state.phase == Phase::Turn && state.attachment.transcript.is_some() {
        lines.push(format!(
            "  If {place} is idle, it has dropped the turn, as on Esc; {} goes on.",
            state.driver.command("resume")
        ));
    }
    lines.extend(orphans.map(|warning| format!("  {warning}")));
    lines.join("\n")
}

/// The warning for a loop whose ralph was killed, while programs that it started live on.
fn orphans(state: &Loop) -> Option<String> {
    let is_killed = state.ending().is_none() && state.has_lost_owner();
    (is_killed && process::is_marked_running(&state.id)).then(|| {
        format!(
            "Its agent or a check is still running; `ralph cancel {}` ends it.",
            state.id
        )
    })
}

pub fn status_json(state: &Loop) -> Value {
    let orphans = orphans(state);
    let state = state.as_seen();
    let mut json = json!({
           "id": state.id,
           "host": state.driver.name(),
           "task": state.task,
           "iteration": state.turns.iteration,
           "max_iterations": state.settings.max_iterations,
           "state": state.phase.name(),
           "started": state.started,
           "updated": state.updated,
           "role": state.turns.role,
           "cost": state.spent.usage.cost,
           "tasks": state.list().map(|tasks| json!({"done": tasks.done(), "total": tasks.total()})),
           "failure": failure(&state).or(failed_turn(&state)),
           "proof": proof::account(&state),
    "test_changes": state.proof.all_test_changes().collect::<Vec<_>>(),
    "flags": feedback::flags(&state),
           "flakes": state.failures.flakes,
           "branch": state.branch(),
           "variant": variant_branch::json(&state),
           "pull_request": request_url(&state),
       });
    match state.ending() {
        Some(ending) => json["reason"] = json!(ending.reason),
        None => json["phase"] = json!(phase(&state)),
    }
    if let Some(warning) = orphans {
        json["warning"] = json!(warning);
    }
    json
}

fn failed_turn(state: &Loop) -> Option<String> {
    state
        .turns
        .last_failure
        .as_ref()
        .map(|failed| format!("in iteration {}, {}", failed.iteration, failed.message))
}
