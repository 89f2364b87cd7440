//! Looks at what the agent did, runs the Review Gate on it, and ticks the task list.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::{checks, commit, with_files};
use crate::engine::facts::Fact;
use crate::engine::set_state;
use crate::state::{Assignment, Chore, Gate, Role, Scope, Setback, Standing, State, TaskEntry};
use crate::store::Record;
use crate::tasks::TaskList;
use crate::tree::{Files, Ledger, Tree, audit};
use crate::{gate, secrets, text};

const MOST_NAMED: usize = 20;

pub fn look(record: &mut Record) -> Result<Fact> {
    commit::require_own_branch(record)?;
    let (commits, is_repair) = (record.delivery.is_some(), record.role == Role::Doctor);
    let (tree, tampered, exposed) = with_ledger(record, |files, ledger| {
        let mut exposed = files.adopt_changes(ledger, is_repair)?;
        exposed.retain(|path| commits && files.looks_secret(path));
        Ok((files.look(ledger)?, files.tampered(ledger)?, exposed))
    })?;
    if !exposed.is_empty() {
        return Err(super::blocked(format!(
            "the agent's own commit holds {}, which was left out and may be secret. It is not pushed: take it out of \
             the branch's history, or resume to push it",
            text::listing(&exposed)
        )));
    }
    let paths = record.work.ledger.stranded(&tree);
    let stranded = (commits && !paths.is_empty()).then_some(Setback::InnerRepository { paths });
    if record.settings.is_gated() && tree.object != record.work.tree.object {
        let audit =
            |files: Files| files.git.map(|git| audit::flags(git, &record.work.ledger, &tree.object)).transpose();
        // Git may have pruned the tree from the start, if the loop was stopped for weeks.
        let failed =
            |error: anyhow::Error| vec![text::one_line(&format!("the changes were not audited: {error:#}"), 200)];
        record.work.flags = with_files(record, audit).map_or_else(failed, Option::unwrap_or_default);
    }
    let (listed, broken_list) = match record.settings.tasks.as_deref().map(TaskList::read).transpose() {
        Ok(list) => (list.as_ref().map(task_entries), None),
        Err(error) => (None, Some(Setback::TaskList { error: secrets::redact(&format!("{error:#}")).into_owned() })),
    };
    Ok(Fact::Saw { tree, listed, setback: protection(tampered).or(stranded).or(broken_list) })
}

pub fn gate(record: &mut Record, scope: Scope) -> Result<Fact> {
    let (fixers, judges) = gate::in_order(&record.settings.checks);
    let mut checked = record.work.tree.clone();
    let mut setback = checks::run(record, &fixers, &checked, scope)?;
    if !fixers.is_empty() {
        checked = with_ledger(record, |files, ledger| {
            files.disown_changes(ledger, None)?;
            files.accept_protected(ledger)?;
            files.look(ledger)
        })?;
    }
    if setback.is_some() || judges.is_empty() {
        return Ok(Fact::Checked { tree: checked, scope, setback });
    }

    let untracked = with_files(record, |files| files.git.map(|git| git.untracked()).transpose())?;
    setback = checks::run(record, &judges, &checked, scope)?;
    let (tree, tampered) = with_ledger(record, |files, ledger| {
        files.disown_changes(ledger, untracked.as_deref())?;
        // A check may add files there, such as caches. It runs the agent's code, so it may not change any.
        let mut tampered = files.tampered(ledger)?;
        tampered.retain(|path| ledger.protected.contains_key(path));
        if tampered.is_empty() {
            files.accept_protected(ledger)?;
        }
        let tree = files.look(ledger)?;
        // Nor is what it does to an inner repository the agent's work.
        ledger.inner.clone_from(&tree.inner);
        Ok((tree, tampered))
    })?;
    let setback = protection(tampered).or(setback);
    let is_rewritten = setback.is_none() && record.delivery.is_some() && tree.object != checked.object;
    Ok(if is_rewritten { Fact::Rewritten(tree) } else { Fact::Checked { tree, scope, setback } })
}

fn protection(mut paths: Vec<String>) -> Option<Setback> {
    paths.truncate(MOST_NAMED);
    (!paths.is_empty()).then_some(Setback::Protected { paths })
}

pub fn mark(record: &mut Record) -> Result<Fact> {
    let (path, tasks) =
        record.settings.tasks.clone().zip(record.tasks.as_ref()).context("this loop has no task list")?;
    let keys = |wanted: fn(&Standing) -> bool| {
        tasks.entries.iter().filter(move |it| wanted(&it.standing)).map(|it| it.key.clone())
    };
    let done: HashSet<_> = keys(|standing| *standing == Standing::Done).collect();
    let set_aside: Vec<_> = keys(|standing| matches!(standing, Standing::SetAside(_))).collect();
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
    let wrong: Vec<_> =
        list.tasks().iter().filter(|task| known.contains(&task.key) && task.done != done.contains(&task.key)).collect();
    let (mut tree, mut is_only_marks) = (record.work.tree.clone(), true);
    if !wrong.is_empty() {
        // Saved first, so that after a crash the file's ticks are not taken for the agent's.
        set_state(record, State::Working(Chore::Ticking))?;
        let before = tree;
        let (unmarked, marked) = with_ledger(record, |files, ledger| -> Result<(Tree, Tree)> {
            let (unmarked, was_intact) = (files.look(ledger)?, files.tampered(ledger)?.is_empty());
            wrong.iter().try_for_each(|task| TaskList::set_done(&path, &task.key, !task.done))?;
            if was_intact {
                files.accept_protected(ledger)?;
            }
            Ok((unmarked, files.look(ledger)?))
        })?;
        (tree, is_only_marks) = (marked, unmarked.content == before.content || !record.settings.is_gated());
        list = TaskList::read(&path)?;
    }
    let next = list.next(&set_aside).map(|task| Assignment {
        key: task.key.clone(),
        title: title(task),
        details: task.details.clone(),
    });
    Ok(Fact::Marked { tree, is_only_marks, next })
}

/// The tasks that must be done, as the file has them.
pub fn task_entries(list: &TaskList) -> Vec<TaskEntry> {
    let required = list.tasks().iter().filter(|task| !task.optional);
    let standing = |done| if done { Standing::Done } else { Standing::Open };
    required
        .map(|task| TaskEntry { key: task.key.clone(), title: title(task), standing: standing(task.done), attempts: 0 })
        .collect()
}

fn title(task: &crate::tasks::Task) -> String {
    text::one_line(&format!("{} {}", task.id.as_deref().unwrap_or_default(), task.title), 2000)
}

/// Changes the ledger only if all of `work` succeeds.
fn with_ledger<T>(record: &mut Record, work: impl FnOnce(Files, &mut Ledger) -> Result<T>) -> Result<T> {
    let mut ledger = record.work.ledger.clone();
    let result = with_files(record, |files| work(files, &mut ledger))?;
    record.work.ledger = ledger;
    Ok(result)
}
