//! Makes the task list's marks agree with what has passed, and chooses the next task.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::with_ledger;
use crate::engine::facts::Fact;
use crate::engine::set_state;
use crate::store::Record;
use crate::store::model::{Activity, Assignment, Gate, Phase, Snapshot, TaskEntry, TaskStatus};
use crate::sys::text;
use crate::tasks::TaskList;

pub fn mark(record: &mut Record) -> Result<Fact> {
    let (path, tasks) = record
        .settings
        .tasks
        .clone()
        .zip(record.tasks.as_ref())
        .context("this loop has no task list")?;
    let keys = |wanted: fn(&TaskStatus) -> bool| {
        tasks
            .entries
            .iter()
            .filter(move |it| wanted(&it.standing))
            .map(|it| it.key.clone())
    };
    let done: HashSet<_> = keys(|standing| *standing == TaskStatus::Done).collect();
    let set_aside: Vec<_> = keys(|standing| matches!(standing, TaskStatus::SetAside(_))).collect();
    let known: HashSet<_> = keys(|_| true).collect();

    let mut list = match TaskList::read(&path) {
        Ok(list) => list,
        // The gate has told the agent to mend it.
        Err(_) if tasks.current.is_some() && matches!(record.work.gate, Gate::Failed(_)) => {
            return Ok(Fact::Marked {
                tree: record.work.tree.clone(),
                is_only_marks: true,
                next: tasks.current.clone(),
            });
        }
        Err(error) => return Err(error),
    };
    let wrong: Vec<_> = list
        .tasks()
        .iter()
        .filter(|task| known.contains(&task.key) && task.done != done.contains(&task.key))
        .collect();
    let (mut tree, mut is_only_marks) = (record.work.tree.clone(), true);
    if !wrong.is_empty() {
        // Saved first, so that after a crash the file's ticks are not taken for the agent's.
        set_state(record, Phase::Working(Activity::Ticking))?;
        let before = tree;
        let (unmarked, marked) =
            with_ledger(record, |files, ledger| -> Result<(Snapshot, Snapshot)> {
                let (unmarked, was_intact) =
                    (files.look(ledger)?, files.tampered(ledger)?.is_empty());
                wrong
                    .iter()
                    .try_for_each(|task| TaskList::set_done(&path, &task.key, !task.done))?;
                if was_intact {
                    files.accept_protected(ledger)?;
                }
                Ok((unmarked, files.look(ledger)?))
            })?;
        (tree, is_only_marks) = (
            marked,
            unmarked.content == before.content || !record.settings.is_gated(),
        );
        list = TaskList::read(&path)?;
    }
    let next = list.next(&set_aside).map(|task| Assignment {
        key: task.key.clone(),
        title: title(task),
        details: task.details.clone(),
    });
    Ok(Fact::Marked {
        tree,
        is_only_marks,
        next,
    })
}

/// The tasks that must be done, as the file has them.
pub fn task_entries(list: &TaskList) -> Vec<TaskEntry> {
    let required = list.tasks().iter().filter(|task| !task.optional);
    let standing = |done| {
        if done {
            TaskStatus::Done
        } else {
            TaskStatus::Open
        }
    };
    required
        .map(|task| TaskEntry {
            key: task.key.clone(),
            title: title(task),
            standing: standing(task.done),
            attempts: 0,
        })
        .collect()
}

fn title(task: &crate::tasks::Task) -> String {
    text::one_line(
        &format!("{} {}", task.id.as_deref().unwrap_or_default(), task.title),
        2000,
    )
}
