//! What a loop says before its first turn.

use super::fragments::left_out;
use crate::store::model::{Driver, Loop, ProviderName, Push};
use crate::sys::{secrets, text};

/// What will happen, and how to stop it.
pub fn start(state: &Loop, warnings: &[String]) -> String {
    let verb = if state.was_resumed {
        "resumed"
    } else {
        "started"
    };
    let tag = state.settings.tag();
    let goal = match state.list().map(|tasks| tasks.total() - tasks.done()) {
        None => format!("the agent prints {tag}"),
        Some(0) => "the work is verified (no task is open)".into(),
        Some(1) => format!("the agent prints {tag} for the one open task"),
        Some(open) => format!("the agent has printed {tag} for each of {open} open tasks"),
    };
    let cancel = match &state.driver {
        Driver::Conversation { host, .. } => format!(
            "{}, or `ralph cancel` in a terminal",
            host.command("cancel")
        ),
        Driver::Terminal(_) => "Ctrl-C, or `ralph cancel` in another terminal".into(),
    };
    let mut lines = vec![
        format!(
            "ralph: {verb} loop {}: {}",
            state.id,
            text::one_line(state.name(), 70)
        ),
        format!("It runs until {goal}, {}.", limits(state)),
    ];
    lines.extend(plan(state));
    lines.push(format!("To stop it: {cancel}."));
    lines.extend(state.warnings.iter().chain(warnings).cloned());
    secrets::shown(&lines.join("\n"))
}

pub(super) fn limits(state: &Loop) -> String {
    let settings = &state.settings;
    let cap = settings
        .max_iterations
        .map(|cap| format!("for at most {}", text::count(cap, "iteration")));
    let mut limits = vec![cap.unwrap_or("with no cap on iterations".into())];
    limits.extend(settings.max_time.map(|time| format!("within {time}")));
    limits.extend(
        settings
            .max_cost
            .map(|cost| format!("for up to ${cost:.2}")),
    );
    limits.extend(
        settings
            .max_tokens
            .map(|most| format!("for up to {most} tokens")),
    );
    limits.extend(settings.max_stall.map(|most| {
        format!(
            "or until no file has changed for {}",
            text::count(most, "iteration")
        )
    }));
    limits.join(", ")
}

/// A task that was taken from an issue. Its text is shown whole, since the user has not typed it.
fn issue(state: &Loop) -> Option<String> {
    let issue = state
        .settings
        .issue
        .as_ref()
        .filter(|_| !state.was_resumed)?;
    let quoted: String = state
        .task
        .lines()
        .map(|line| format!("\n> {line}"))
        .collect();
    Some(format!("The task, from {}:{quoted}", issue.url))
}

/// The commands that the loop will run, and what it will do with git.
pub(super) fn plan(state: &Loop) -> Vec<String> {
    let settings = &state.settings;
    let (fixers, judges) = crate::proof::checks::in_order(&settings.checks);
    let setup = settings
        .setup
        .iter()
        .filter(|_| state.worktree.is_some() || state.leads());
    let mut lines = Vec::from_iter(issue(state));
    lines.extend(setup.map(|line| format!("Setup: {line}")));
    lines.extend(fixers.iter().map(|fixer| format!("Fixer: {}", fixer.run)));
    lines.extend(judges.iter().map(|check| format!("Check: {}", check.run)));
    if !settings.hidden_checks.is_empty() {
        lines.push(format!(
            "On a claim: {}.",
            text::count(settings.hidden_checks.len(), "hidden check")
        ));
    }
    if settings.review.enabled
        && let Ok(reviewer) = crate::proof::review::launch(state, state.home())
    {
        lines.push(format!(
            "Reviewer, in a copy of the project: {}.",
            reviewer.description
        ));
    }
    lines.extend(
        settings
            .ci
            .setup
            .iter()
            .filter(|_| settings.ci.provider == ProviderName::Local)
            .chain(&settings.ci.commands)
            .filter(|_| state.delivery.is_some() && settings.ci.enabled)
            .map(|line| format!("Local CI: {line}")),
    );
    lines.extend(super::sandbox::at_start(state));
    lines.extend(super::crew::plan(state));
    if let Some(delivery) = &state.delivery {
        let push = match (&delivery.remote, settings.git.push) {
            (None, _) => String::new(),
            (Some(_), Push::Never) => ", waits for your own push,".into(),
            (Some(remote), _) => format!(", pushes it to {remote},"),
        };
        let (branch, provider) = (&delivery.branch, &settings.ci.provider);
        lines.push(if settings.ci.enabled {
            format!("It commits what passes on {branch}{push} and ends only when CI ({provider}) is green.")
        } else {
            format!("It commits what passes on {branch}, and pushes nothing.")
        });
        if let (Some(upstream), Some(base)) = (&delivery.upstream, &delivery.base) {
            lines.push(format!("Its pull request goes to {base} on {upstream}."));
        }
        lines.extend(left_out(state));
    }
    lines
}
