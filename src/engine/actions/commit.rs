//! Commits the files that have passed.

use anyhow::{Context as _, Result};
use regex::bytes::Regex;

use crate::engine::Fact;
use crate::engine::context::{Context, delivery, with_files, with_git};
use crate::proof::digest;
use crate::store::Record;
use crate::store::model::{Activity, Event, Loop, NextCommit, Phase, Role};
use crate::sys::{secrets, text};
use crate::ui;
use crate::workspace::git::GitError;

/// What keeps a commit from being built, or turns a merge request back into a draft.
const SKIP_MARKERS: &str = r"(?im-u)\[ *(skip[ _-]*(ci|actions|circleci)|(ci|actions)[ _-]*skip|no[ _-]*ci) *\]|\*\*\*NO_CI\*\*\*|^skip-checks: *true|\A\s*((draft|wip):|(fixup|squash|amend)!)";

pub fn commit(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Working(Activity::Committing))?;
    if let Some(need) = obstacle(context)? {
        return Ok(Fact::NeedsHuman(need));
    }
    let next = &delivery(context)?.next_commit;
    let message = without_markers(&ui::proof::with_trailers(
        message(context, next)?,
        &next.test_changes,
    ))?;
    let tree = context
        .work
        .tree()
        .context("the project is not in a git repository")?;
    let left_out = context.work.baseline.left_out_paths();
    match with_git(context, |git| Ok(git.commit(tree, &left_out, &message)))? {
        Ok(()) => {}
        Err(GitError::Refused(refusal)) => {
            let log = format!("git commit {}\n{}", refusal.exit, refusal.output);
            return Ok(Fact::CommitRefused {
                log: digest::shrink(&log, digest::BUDGET),
            });
        }
        Err(GitError::Other(error)) => return Err(error),
    }
    let snapshot = with_files(context, |files| files.look(&context.work.baseline))?;
    if let Some(sha) = snapshot.head()
        && context.work.head() != Some(sha)
    {
        let subject = message.lines().next().unwrap_or_default().to_owned();
        context.log(Event::Committed {
            sha: sha.clone(),
            subject,
        });
    }
    Ok(Fact::Committed(snapshot))
}

/// What a person must put right, if a commit now would land anywhere but on top of the loop's own branch.
pub fn obstacle(record: &Record) -> Result<Option<String>> {
    let Some(delivery) = &record.delivery else {
        return Ok(None);
    };
    let own = &delivery.branch;
    let (operation, branch) = with_git(record, |git| {
        Ok((git.unfinished_operation()?, git.branch()))
    })?;
    let obstacle = match (operation, branch) {
        (Some(operation), _) => format!("a {operation} is in progress; finish or abort it"),
        (None, None) => format!("HEAD is detached; switch back to {own}"),
        (None, Some(branch)) if branch != *own => {
            format!("the work tree is on {branch}; switch back to {own}")
        }
        (None, Some(_)) => return Ok(None),
    };
    Ok(Some(format!(
        "nothing was committed, as {obstacle}, then resume"
    )))
}

/// The agent's message, or else ralph's own.
fn message(state: &Loop, next: &NextCommit) -> Result<String> {
    let subject = subject(state, next);
    let given = match &next.message {
        Some(body) if body.starts_with('\n') => without_markers(&format!("{subject}{body}"))?,
        Some(message) => without_markers(message)?,
        None => String::new(),
    };
    if !given.is_empty() {
        return Ok(given);
    }
    without_markers(&format!(
        "{subject}\n\nIteration {} of ralph loop {}.",
        state.turns.iteration, state.id
    ))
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

fn subject(state: &Loop, next: &NextCommit) -> String {
    let subject = match (state.turns.role, state.red()) {
        (Role::Doctor, Some(red)) => format!("Fix CI: {}", ui::feedback::red_jobs(red)),
        (Role::Doctor | Role::Builder, _) => task_subject(state, next),
    };
    text::one_line(&subject, 72)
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
