//! The message of ralph's next commit.

use std::collections::HashSet;

use anyhow::Result;
use regex::bytes::Regex;

use crate::engine::context::{delivery, with_git};
use crate::store::Record;
use crate::store::model::{Loop, NextCommit, Role, UnfinishedTask};
use crate::sys::{secrets, text};
use crate::ui;

/// What keeps a commit from being built, or turns a merge request back into a draft.
const SKIP_MARKERS: &str = r"(?im-u)\[ *(skip[ _-]*(ci|actions|circleci)|(ci|actions)[ _-]*skip|no[ _-]*ci) *\]|\*\*\*NO_CI\*\*\*|^skip-checks: *true|\A\s*((draft|wip):|(fixup|squash|amend)!)";

/// The agent's message, or else ralph's own. Either names the tasks whose unfinished edits the commit holds.
pub fn compose(record: &Record) -> Result<String> {
    let next = &delivery(record)?.next_commit;
    let unfinished = unfinished_in_commit(record, next);
    let subject = subject(record, next, &unfinished);
    let mut message = match &next.message {
        Some(body) if body.starts_with('\n') => without_markers(&format!("{subject}{body}"))?,
        Some(message) => without_markers(message)?,
        None => String::new(),
    };
    if message.is_empty() {
        message = format!(
            "{subject}\n\nIteration {} of ralph loop {}.",
            record.turns.iteration, record.id
        );
    }
    for task in unfinished {
        message += &format!("\n\nIt holds unfinished work on: {}", task.title);
    }
    without_markers(&ui::proof::with_trailers(message, &next.test_changes))
}

/// The message of the one commit that lands a member's work: that of its `last` own, which the hooks have accepted.
pub fn landing_message(member: &Loop, last: &str) -> Result<String> {
    let mut message = without_markers(last)?;
    if message.is_empty() || message.starts_with("Work on: ") || message.starts_with("Unfinished: ")
    {
        message = format!(
            "{}\n\nThe work of ralph loop {}.",
            member.headline(),
            member.id
        );
    }
    let mut changes = member.proof.test_changes.clone();
    changes.retain(|change| !message.contains(&format!("Test-change: {}", change.reason)));
    without_markers(&ui::proof::with_trailers(message, &changes))
}

/// The tasks that were set aside, and whose edits no later turn has undone.
fn unfinished_in_commit<'a>(record: &Record, next: &'a NextCommit) -> Vec<&'a UnfinishedTask> {
    // Git may have pruned a tree that no commit holds.
    let changes = |tree: &str| -> HashSet<_> {
        let diff = ["diff-tree", "-r", "-z", "--name-only", "HEAD", tree];
        let paths = with_git(record, |git| git.paths(&diff));
        paths.unwrap_or_default().into_iter().collect()
    };
    let is_held = |task: &&UnfinishedTask| {
        let tree = record.work.tree();
        tree.is_some_and(|tree| !changes(&task.tree).is_disjoint(&changes(tree)))
    };
    next.unfinished.iter().filter(is_held).collect()
}

fn without_markers(message: &str) -> Result<String> {
    let markers = Regex::new(SKIP_MARKERS)?;
    let mut message = secrets::redact(message).into_owned().into_bytes();
    // Taking one marker out could join two halves of another.
    while markers.is_match(&message) {
        message = markers.replace_all(&message, &b""[..]).into_owned();
    }
    Ok(String::from_utf8_lossy(&message).trim().to_owned())
}

fn subject(state: &Loop, next: &NextCommit, unfinished: &[&UnfinishedTask]) -> String {
    let mut parts: Vec<_> = unfinished
        .iter()
        .map(|task| format!("Unfinished: {}", task.title))
        .collect();
    let is_all_unfinished = unfinished
        .last()
        .is_some_and(|task| state.work.tree() == Some(&task.tree));
    match (state.turns.role, state.red()) {
        (Role::Doctor, Some(red)) => parts.push(format!("Fix CI: {}", ui::feedback::red_jobs(red))),
        (Role::Caretaker, _) => parts.push("Address review comments".into()),
        _ if is_all_unfinished => {}
        _ => parts.insert(0, task_subject(state, next)),
    }
    text::one_line(&parts.join("; "), 72)
}

fn task_subject(state: &Loop, next: &NextCommit) -> String {
    if !next.tasks_done.is_empty() {
        next.tasks_done.join("; ")
    } else if state.has_list() {
        format!(
            "Work on: {}",
            state.current_task().map_or(&state.task, |task| &task.title)
        )
    } else if state.tasks.are_all_done() {
        state.headline()
    } else {
        format!("Work on: {}", state.headline())
    }
}
