//! Makes the task list's marks agree with what has passed, and chooses the next task.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context as _, Result};

use crate::engine::Fact;
use crate::engine::context::Context;
use crate::engine::facts::Ticks;
use crate::store::model::{Activity, Assignment, Phase, TaskEntry, TaskStatus};
use crate::sys::text;
use crate::tasks::{Task, TaskList};

pub fn mark(context: &mut Context) -> Result<Fact> {
    let path = context
        .settings
        .tasks
        .clone()
        .context("this loop has no task list")?;
    let mut list = match TaskList::read(&path) {
        Ok(list) => list,
        // The agent is being told to mend it.
        Err(_) if context.tasks.current.is_some() && context.refusal().is_some() => {
            let mut next = context.tasks.current.clone();
            next.take_if(|task| context.tasks.is_set_aside(&task.key));
            return Ok(Fact::Marked { ticks: None, next });
        }
        Err(error) => return Err(error),
    };
    let entries = &context.tasks.entries;
    let is_done: HashMap<_, _> = entries
        .iter()
        .map(|entry| (&entry.key, entry.status == TaskStatus::Done))
        .collect();
    let is_wrong = |task: &&Task| {
        is_done
            .get(&task.key)
            .is_some_and(|&is_done| is_done != task.done)
    };
    let wrong: Vec<_> = list.tasks().iter().filter(is_wrong).collect();
    let set_aside = entries
        .iter()
        .filter(|entry| matches!(entry.status, TaskStatus::SetAside(_)));
    let set_aside: Vec<_> = set_aside.map(|entry| entry.key.clone()).collect();

    let mut ticks = None;
    if !wrong.is_empty() {
        ticks = Some(flip_marks(context, &path, &list, &wrong)?);
        list = TaskList::read(&path)?;
    }
    let next = list.next(&set_aside).map(assignment);
    Ok(Fact::Marked { ticks, next })
}

/// A task as an agent is given it.
pub fn assignment(task: &Task) -> Assignment {
    Assignment {
        key: task.key.clone(),
        title: title(task),
        details: task.details.clone(),
    }
}

fn flip_marks(
    context: &mut Context,
    path: &Path,
    list: &TaskList,
    tasks: &[&Task],
) -> Result<Ticks> {
    let earlier = context.status.take();
    // The loop is saved first, so that after a crash the file's ticks are not taken for the agent's.
    context.show(Phase::Working(Activity::Ticking))?;
    let is_gated = context.settings.is_gated();
    let (before, snapshot) = context.with_baseline(|files, baseline| {
        let status = match earlier {
            Some(status) => Some(status),
            None => files.status()?,
        };
        let before = is_gated.then(|| files.as_of(status.as_ref()).look(baseline));
        let before = before.transpose()?;
        let was_intact = files.tampered(baseline)?.is_empty();
        for task in tasks {
            TaskList::set_done(path, &task.key, !task.done)?;
        }
        if was_intact {
            files.accept_protected(baseline)?;
        }
        let status = status.filter(|_| !list.has_database());
        let status = files.status_after_write(status, path)?;
        Ok((before, files.as_of(status.as_ref()).look(baseline)?))
    })?;
    let are_only_change =
        before.is_none_or(|before| context.work.content() == Some(&before.content));
    Ok(Ticks {
        snapshot,
        are_only_change,
    })
}

/// The tasks that must be done, as the file has them.
pub fn task_entries(list: &TaskList) -> Vec<TaskEntry> {
    let entry = |task: &Task| {
        let status = if task.done {
            TaskStatus::Done
        } else {
            TaskStatus::Open
        };
        TaskEntry {
            criteria: task.criteria(),
            ..TaskEntry::new(task.key.clone(), title(task), status)
        }
    };
    list.tasks()
        .iter()
        .filter(|task| !task.optional)
        .map(entry)
        .collect()
}

fn title(task: &Task) -> String {
    text::one_line(
        &format!("{} {}", task.id.as_deref().unwrap_or_default(), task.title),
        2000,
    )
}
