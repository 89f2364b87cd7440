//! Looks at what the agent did, and runs the Review Gate on it.

use anyhow::Result;

use super::tick::task_entries;
use super::{checks, commit, with_files, with_ledger};
use crate::engine::facts::Fact;
use crate::engine::set_state;
use crate::proof::flags;
use crate::store::Record;
use crate::store::model::{Activity, Feedback, Phase, Role, Scope};
use crate::sys::{secrets, text};
use crate::tasks::TaskList;
use crate::workspace::{Files, stamps};

const MAX_NAMED: usize = 20;
const RESTLESS: &str =
    "files changed during each run of the checks, so their last change is unchecked";

pub fn look(record: &mut Record) -> Result<Fact> {
    set_state(record, Phase::Working(Activity::Judging))?;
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
    note_idleness(record)?;
    let paths = record.work.ledger.stranded(&tree);
    let stranded = (commits && !paths.is_empty()).then_some(Feedback::InnerRepository { paths });
    if record.settings.is_gated() && tree.object != record.work.tree.object {
        let audit = |files: Files| {
            files
                .git
                .map(|git| flags::flags(git, &record.work.ledger, &tree.object))
                .transpose()
        };
        // Git may have pruned the tree from the start, if the loop was stopped for weeks.
        let failed = |error: anyhow::Error| {
            vec![text::one_line(
                &format!("the changes were not audited: {error:#}"),
                200,
            )]
        };
        record.work.flags =
            with_files(record, audit).map_or_else(failed, Option::unwrap_or_default);
    }
    let (listed, broken_list) = match record
        .settings
        .tasks
        .as_deref()
        .map(TaskList::read)
        .transpose()
    {
        Ok(list) => (list.as_ref().map(task_entries), None),
        Err(error) => (
            None,
            Some(Feedback::TaskList {
                error: secrets::redact(&format!("{error:#}")).into_owned(),
            }),
        ),
    };
    Ok(Fact::Saw {
        tree,
        listed,
        setback: protection(tampered).or(stranded).or(broken_list),
    })
}

pub fn gate(record: &mut Record, scope: Scope) -> Result<Fact> {
    let (fixers, judges) = crate::proof::checks::in_order(&record.settings.checks);
    let mut checked = record.work.tree.clone();
    let mut setback = checks::run(record, &fixers, &checked, scope)?;
    if !fixers.is_empty() {
        checked = with_ledger(record, |files, ledger| {
            files.disown_changes(ledger, None)?;
            files.accept_protected(ledger)?;
            files.look(ledger)
        })?;
        note_idleness(record)?;
    }
    if setback.is_some() || judges.is_empty() {
        return Ok(Fact::Checked {
            tree: checked,
            scope,
            setback,
        });
    }

    let untracked = with_files(record, |files| {
        files.git.map(|git| git.untracked()).transpose()
    })?;
    let loose = with_files(record, |files| files.outside_git())?;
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
    // As in git, a new file is only something that a check has left behind.
    let is_changed = tree.object != checked.object
        || stamps::of(&record.project, loose.keys().cloned()) != loose;
    if setback.is_none() && is_changed {
        // With no commit to match, a check may write to a file on every run, as long as a second run passes too.
        if record.delivery.is_some() || record.work.rewrites == 0 {
            return Ok(Fact::Rewritten(tree));
        }
        if !record.work.flags.iter().any(|flag| flag == RESTLESS) {
            record.work.flags.push(RESTLESS.into());
        }
    }
    Ok(Fact::Checked {
        tree,
        scope,
        setback,
    })
}

fn note_idleness(record: &mut Record) -> Result<()> {
    record.work.idleness = with_files(record, |files| {
        crate::proof::checks::idleness(&record.settings.checks, files.project, files.git)
    })?;
    Ok(())
}

fn protection(mut paths: Vec<String>) -> Option<Feedback> {
    paths.truncate(MAX_NAMED);
    (!paths.is_empty()).then_some(Feedback::Protected { paths })
}
