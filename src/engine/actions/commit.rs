//! Commits what passed the gate.

use anyhow::Result;
use regex::bytes::Regex;

use super::{blocked, with_files, with_git};
use crate::engine::facts::Fact;
use crate::engine::set_state;
use crate::proof::digest;
use crate::store::Record;
use crate::store::model::{Activity, Delivery, Event, Loop, Phase, Role};
use crate::sys::{secrets, text};
use crate::workspace::git::{GitError, Refusal};

/// What keeps a commit from being built, or turns a merge request back into a draft.
const SKIP_MARKERS: &str = r"(?im-u)\[ *(skip[ _-]*(ci|actions|circleci)|(ci|actions)[ _-]*skip|no[ _-]*ci) *\]|\*\*\*NO_CI\*\*\*|^skip-checks: *true|\A\s*((draft|wip):|(fixup|squash|amend)!)";

pub fn commit(record: &mut Record) -> Result<Fact> {
    set_state(record, Phase::Working(Activity::Committing))?;
    require_own_branch(record)?;
    let (message, work) = (message(record)?, &record.work);
    let committed = with_git(record, |git| {
        Ok(git.commit(&work.tree.object, &work.ledger.left_out_paths(), &message))
    })?;
    if let Err(error) = committed {
        let GitError::Refused(Refusal { exit, output, .. }) = error else {
            return Err(error.into());
        };
        return Ok(Fact::CommitFailed {
            log: digest::shrink(&format!("git commit {exit}\n{output}"), digest::BUDGET),
        });
    }
    let tree = with_files(record, |files| files.look(&work.ledger))?;
    if tree.head != work.tree.head {
        let subject = message.lines().next().unwrap_or_default().to_owned();
        record.log(Event::Committed {
            sha: tree.head.clone(),
            subject,
        });
    }
    Ok(Fact::Committed(tree))
}

/// Stops the loop if a commit now would land anywhere but on top of its own branch.
pub fn require_own_branch(record: &Record) -> Result<()> {
    let Some(delivery) = &record.delivery else {
        return Ok(());
    };
    let own = &delivery.branch;
    let obstacle = with_git(record, |git| {
        Ok(match (git.unfinished_operation()?, git.branch()) {
            (Some(operation), _) => {
                Some(format!("a {operation} is in progress; finish or abort it"))
            }
            (None, None) => Some(format!("HEAD is detached; switch back to {own}")),
            (None, Some(branch)) => (branch != *own)
                .then(|| format!("the work tree is on {branch}; switch back to {own}")),
        })
    })?;
    obstacle.map_or(Ok(()), |obstacle| {
        Err(blocked(format!(
            "nothing was committed, as {obstacle}, then resume"
        )))
    })
}

fn message(state: &Loop) -> Result<String> {
    let delivery = super::delivery(state)?;
    let own = || {
        format!(
            "{}\n\nIteration {} of ralph loop {}.",
            subject(state, delivery),
            state.iteration,
            state.id
        )
    };
    let markers = Regex::new(SKIP_MARKERS)?;
    let clean = |message: String| {
        // Taking one marker out could join two halves of another.
        let mut message = secrets::redact(&message).into_owned().into_bytes();
        while markers.is_match(&message) {
            message = markers.replace_all(&message, &b""[..]).into_owned();
        }
        Some(String::from_utf8_lossy(&message).trim().to_owned())
            .filter(|message| !message.is_empty())
    };
    let with_subject = |given: String| {
        if given.starts_with('\n') {
            subject(state, delivery) + &given
        } else {
            given
        }
    };
    Ok(delivery
        .message
        .clone()
        .map(with_subject)
        .and_then(clean)
        .or_else(|| clean(own()))
        .unwrap_or_default())
}

fn subject(state: &Loop, delivery: &Delivery) -> String {
    let red = delivery.red.as_ref().filter(|_| state.role == Role::Doctor);
    let subject = match (red, &state.tasks) {
        (Some(red), _) => format!("Fix CI: {}", red.jobs()),
        (None, Some(_)) if !delivery.tasks_done.is_empty() => delivery.tasks_done.join("; "),
        (None, Some(tasks)) => format!(
            "Work on: {}",
            tasks
                .current
                .as_ref()
                .map_or(&state.task, |task| &task.title)
        ),
        (None, None) if state.claimed => state.headline(),
        (None, None) => format!("Work on: {}", state.headline()),
    };
    text::one_line(&subject, 72)
}
