//! A run of variants as a whole: what it will do, and how they compare.

use super::variant_branch::size;
use crate::store::model::{Checkout, Loop, Place, Run};
use crate::sys::span::Span;
use crate::sys::{secrets, text};

pub const HEADINGS: [&str; 8] = [
    "Loop",
    "Agent",
    "Result",
    "Iterations",
    "Time",
    "Cost",
    "Diff",
    "Branch",
];

/// What will happen, and how to stop it.
pub fn start(run: &Run, group: &[&Loop]) -> String {
    let Some(first) = group.first() else {
        return String::new();
    };
    let verb = if first.was_resumed {
        "resumed"
    } else {
        "started"
    };
    let (count, task) = (
        text::count(group.len(), "variant"),
        text::one_line(&first.task, 70),
    );
    let rest = if !run.stops_at_first_win() {
        "the rest run to their end"
    } else {
        "the rest are stopped"
    };
    let mut lines = vec![
        format!(
            "ralph: {verb} {count} as run {}, {} at a time: {task}",
            run.id, run.jobs
        ),
        format!(
            "Each runs until its agent prints {}, {}.",
            first.settings.tag(),
            super::start::limits(first)
        ),
        format!(
            "The first to pass wins, and {rest}. Limits on time and cost are for all of them together."
        ),
    ];
    lines.extend(super::start::plan(first));
    if first.settings.ci.enabled && first.delivery.is_none() {
        lines.push("Each commits what passes on a branch of its own, and passes only when CI is green there.".into());
    }
    lines.push("To stop them: Ctrl-C, or `ralph cancel` in another terminal.".into());
    lines.extend(first.warnings.iter().cloned());
    secrets::shown(&lines.join("\n"))
}

/// The variants side by side, for a terminal.
pub fn table(group: &[&Loop]) -> String {
    let rows: Vec<_> = [HEADINGS.map(String::from)]
        .into_iter()
        .chain(group.iter().map(|state| row(state)))
        .collect();
    text::columns(&rows, 0..0)
}

/// The same table in Markdown, with each cell set as code.
pub fn markdown_table(group: &[&Loop]) -> String {
    let line = |cells: [String; 8]| format!("| {} |", cells.join(" | "));
    let code = |cell: String| format!("`{}`", cell.replace('`', "'").replace('|', "¦"));
    let head = [HEADINGS.map(String::from), HEADINGS.map(|_| "---".into())];
    head.into_iter()
        .chain(group.iter().map(|state| row(state).map(code)))
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn row(state: &Loop) -> [String; 8] {
    let state = state.as_seen();
    let unknown = || "-".to_owned();
    let diff = state.worktree.as_ref().and_then(|worktree| worktree.diff);
    let has_begun = state
        .worktree
        .as_ref()
        .is_some_and(|worktree| worktree.checkout != Checkout::Unused);
    let queued = state.run.as_ref().map(|run| run.queued).unwrap_or_default();
    let time = has_begun.then(|| Span::rounded(state.running_time().saturating_sub(queued)));
    [
        state.id.clone(),
        secrets::line(&state.driver.agent_name(), 24),
        if is_winner(&state) {
            "won"
        } else {
            state.phase.name()
        }
        .into(),
        state.turns.finished.to_string(),
        time.map_or_else(unknown, |time| time.to_string()),
        state
            .spent
            .usage
            .cost
            .map_or_else(unknown, |cost| format!("${cost:.2}")),
        diff.map_or_else(unknown, size),
        match state.branch() {
            Some(branch) if has_begun || diff.is_some() => branch.clone(),
            _ => unknown(),
        },
    ]
}

fn is_winner(state: &Loop) -> bool {
    state.place() == Some(Place::Won) && state.is_done()
}

pub fn status(group: &[&Loop]) -> String {
    let title = |first: &&Loop| {
        format!(
            "Run {}: {}\n",
            first.run_id(),
            text::one_line(&first.task, 100)
        )
    };
    group.first().map(title).unwrap_or_default() + &comparison(group)
}

/// The table, and what there is to do with the result.
pub fn comparison(group: &[&Loop]) -> String {
    format!("{}\n\n{}", table(group), verdict(group))
}

pub fn verdict(group: &[&Loop]) -> String {
    let run = group.first().map_or("", |first| first.run_id());
    match group.iter().find(|state| is_winner(state)) {
        Some(winner) => format!("Loop {} won.\n{}", winner.id, super::ending::ending(winner)),
        None if group.iter().any(|state| state.is_live()) => {
            format!("To stop them all: ralph cancel {run}")
        }
        None => {
            let reason = |state: &&Loop| {
                Some(format!(
                    "  {}  {}\n",
                    state.id,
                    state.as_seen().ending()?.reason
                ))
            };
            format!(
                "No variant won:\n{}To go on: ralph resume {run}",
                group.iter().filter_map(reason).collect::<String>()
            )
        }
    }
}
