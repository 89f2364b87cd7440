//! What a loop says when it has ended.

use super::{feedback, proof};
use crate::store::model::{Feedback, Loop, Outcome, TaskStatus};
use crate::sys::text;
use crate::ui::fragments::{failure, left_out, request_url};
use crate::ui::status::summary;
use crate::ui::variant_branch;

/// Why a loop ended, and what can be done about it.
pub fn ending(state: &Loop) -> String {
    let is_done = state.ending().is_some_and(|it| it.outcome == Outcome::Done);
    lines(state, is_done || state.settings.is_gated())
}

/// The ending for `--quiet`, which does not list the steps of a proof that was never asked for.
pub fn quiet_ending(state: &Loop) -> String {
    lines(state, state.settings.is_gated())
}

fn lines(state: &Loop, shows_proof: bool) -> String {
    let Some(ending) = state.ending() else {
        return summary(state);
    };
    let verdict = match ending.outcome {
        Outcome::Limit => "stopped",
        outcome => outcome.name(),
    };
    let when = match (state.turns.finished, state.turns.iteration) {
        (0, 0) => "before its first iteration".into(),
        (0, 1) => "in its first iteration".into(),
        (0, latest) => format!("in iteration {latest}"),
        (finished, _) => format!("after {}", text::count(finished, "iteration")),
    };
    let reason = ending.reason.trim_end_matches('.');
    let mut lines = vec![format!("ralph: {verdict} {when}: {reason}.")];
    lines.extend(findings_on_tasks_set_aside(state));
    match (&state.proof.rejection, failure(state)) {
        (Some(rejection), _) => lines.push(format!(
            "Open findings:\n{}",
            text::printable(&rejection.findings)
        )),
        (None, Some(failure)) if !reason.contains(&failure) => {
            lines.push(format!("Last failure: {failure}"))
        }
        (None, _) => {}
    }
    lines.extend(feedback::red_already(state));
    if state.refusal() == Some(&Feedback::HiddenCheck) {
        lines.push(format!(
            "To see which hidden check failed: ralph log {} --hidden",
            state.id
        ));
    }
    if shows_proof {
        lines.push(format!("Proof: {}.", proof::summary(state)));
    }
    lines.extend(proof::test_changes(state).map(|change| format!("Changed tests: {change}")));
    lines.extend(
        feedback::flags(state)
            .iter()
            .map(|flag| format!("Flag: {flag}")),
    );
    lines.extend(
        state
            .failures
            .flakes
            .iter()
            .map(|flake| format!("Flaky: {flake}")),
    );
    lines.extend(left_out(state));
    lines.extend(
        state
            .worktree
            .as_ref()
            .and_then(variant_branch::whereabouts),
    );
    lines.extend(request_url(state).map(|url| format!("Pull request: {url}")));
    lines.extend(
        state
            .delivery
            .as_ref()
            .and_then(|delivery| delivery.pull_request_trouble.clone()),
    );
    if state.is_salvaged {
        lines.push(
            "It cannot be resumed. Its work is still in the files, so start a new loop.".into(),
        );
    } else if ending.outcome != Outcome::Done {
        let is_spent = state
            .settings
            .max_cost
            .is_some_and(|most| state.spent.of_budget() >= most);
        lines.push(if is_spent {
            format!(
                "To go on: ralph resume {} --max-cost USD, with a higher limit",
                state.id
            )
        } else if state
            .settings
            .max_tokens
            .is_some_and(|most| state.spent.of_token_budget() >= most)
        {
            format!(
                "To go on: ralph resume {} --max-tokens N, with a higher limit",
                state.id
            )
        } else {
            format!("To go on: {} {}", state.driver.command("resume"), state.id)
        });
    }
    lines.join("\n")
}

/// Why the reviewer rejected each task that was then given up on.
fn findings_on_tasks_set_aside(state: &Loop) -> Vec<String> {
    const MAX_SHOWN: usize = 5;
    let entries = state.tasks.entries.iter();
    let set_aside = entries.filter(|entry| matches!(entry.status, TaskStatus::SetAside(_)));
    let rejected = set_aside.filter_map(|entry| {
        let findings = text::printable(entry.findings.as_ref()?);
        Some(format!(
            "Open findings on “{}”, which was set aside:\n{}",
            text::one_line(&entry.title, 100),
            text::clip(&findings, 1500)
        ))
    });
    let mut lines: Vec<_> = rejected.collect();
    if lines.len() > MAX_SHOWN {
        let more = text::count(lines.split_off(MAX_SHOWN).len(), "more task");
        lines.push(format!(
            "For the findings on {more}: ralph report {}",
            state.id
        ));
    }
    lines
}
