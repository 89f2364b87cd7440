//! Looks at the files and the task list as a turn or a break has left them.

use std::time::UNIX_EPOCH;

use anyhow::Result;
use jiff::Timestamp;

use super::mark::task_entries;
use super::{commit, merge};
use crate::engine::Fact;
use crate::engine::context::{Context, with_files, with_git};
use crate::engine::facts::{Observation, RemoteFact};
use crate::proof::{checks, flags, undone};
use crate::store::Record;
use crate::store::model::{
    Activity, Feedback, Freshness, Loop, Phase, Snapshot, Vetted, time_between,
};
use crate::sys::{secrets, text};
use crate::tasks::TaskList;
use crate::workspace::Author;

/// How many protected files a refusal names.
const MAX_NAMED: usize = 20;

pub fn look(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Working(Activity::Judging))?;
    if let Some(need) = commit::obstacle(context)? {
        return Ok(Fact::NeedsHuman(need));
    }
    if merge::is_undone(context)? {
        return Ok(Fact::Remote(RemoteFact::MergeUndone));
    }
    let author = author(context);
    if author == Author::User {
        note_users_changes(context, None)?;
    }
    let last_head = context.work.head().cloned();
    let status = with_files(context, |files| files.status())?;
    let (snapshot, tampered) = context.with_baseline(|files, baseline| {
        let files = files.as_of(status.as_ref());
        // A loop from before the guard has vetted nothing yet.
        if baseline.vetted.head.is_none() {
            baseline.vetted = Vetted::from_start(last_head);
        }
        files.adopt_changes(baseline, author)?;
        Ok((files.look(baseline)?, files.tampered(baseline)?))
    })?;
    report_idle_checks(context)?;

    let mut refusal = merge::refuse_conflicts(context)?
        .or_else(|| refuse_tampering(tampered))
        .or_else(|| refuse_inner_work(context, &snapshot));
    let mut listed = None;
    if let Some(path) = &context.settings.tasks {
        match TaskList::read(path) {
            Ok(list) => listed = Some(task_entries(&list)),
            Err(error) => {
                let error = secrets::redact(&format!("{error:#}")).into_owned();
                refusal.get_or_insert(Feedback::TaskList { error });
            }
        }
    }
    report_undone_tasks(context, &snapshot);
    let flags = new_flags(context, &snapshot);
    context.status = status;
    Ok(Fact::Saw(Box::new(Observation {
        snapshot,
        listed,
        flags,
        refusal,
    })))
}

/// Whether a look now would find the loop's snapshot again. It leaves the loop as it is.
pub fn are_files_as_last_seen(record: &Record) -> bool {
    let now = with_files(record, |files| {
        let mut baseline = record.work.baseline.clone();
        files.adopt_changes(&mut baseline, Author::Builder)?;
        files.look(&baseline)
    });
    now.is_ok_and(|now| {
        record.work.content() == Some(&now.content) && record.work.head() == now.head()
    })
}

/// Reports the done tasks whose work is no longer in these files.
fn report_undone_tasks(context: &mut Context, snapshot: &Snapshot) {
    let (Some(tasks), Some(last), Some(now)) =
        (context.list(), context.work.tree(), snapshot.tree())
    else {
        return;
    };
    let undone = with_files(context, |files| match files.git {
        Some(git) => undone::tasks(files, git, &tasks.entries, last, now),
        None => Ok(Vec::new()),
    });
    context.report(match undone {
        Ok(keys) => Fact::Undone(keys),
        Err(error) => Fact::Warned(format!(
            "Ralph cannot tell whether earlier tasks' work is still there: {error:#}."
        )),
    });
}

/// Keeps the untracked files that the user has made or edited out of commits. `after` is when the agent stopped, if it
/// has been at work since the last look. A loop's own worktree holds nothing but its work.
pub fn note_users_changes(context: &mut Context, after: Option<Timestamp>) -> Result<()> {
    let commits_here = context.delivery.is_some() && context.worktree.is_none();
    let Some(last) = context.work.tree().filter(|_| commits_here).cloned() else {
        return Ok(());
    };
    let after = UNIX_EPOCH + time_between(Timestamp::UNIX_EPOCH, after.unwrap_or_default());
    context.with_baseline(|files, baseline| files.note_users_changes(baseline, &last, after))
}

/// Who has been at work. After a break that is the user, unless the agent has left something open.
fn author(state: &Loop) -> Author {
    let was_cut_short = state.turns.iteration > state.turns.finished;
    let snapshot = state.work.snapshot.as_ref();
    let has_findings = snapshot.is_some_and(|snapshot| !snapshot.findings().is_empty());
    if state.work.freshness == Freshness::AfterBreak && !was_cut_short && !has_findings {
        Author::User
    } else if state.turns.role.works_on_task() {
        Author::Builder
    } else {
        Author::Doctor
    }
}

/// Reports whether the checks have any file to look at.
pub fn report_idle_checks(context: &mut Context) -> Result<()> {
    let why = with_files(context, |files| {
        checks::idleness(&context.settings.checks, files.project, files.git)
    })?;
    context.report(Fact::NothingToCheck(why));
    Ok(())
}

pub fn refuse_tampering(mut paths: Vec<String>) -> Option<Feedback> {
    paths.truncate(MAX_NAMED);
    (!paths.is_empty()).then_some(Feedback::Protected { paths })
}

fn refuse_inner_work(context: &Context, snapshot: &Snapshot) -> Option<Feedback> {
    let paths = context.work.baseline.changed_repositories(snapshot);
    (context.delivery.is_some() && !paths.is_empty()).then_some(Feedback::InnerRepository { paths })
}

/// The flags for these files. `None` if those that the loop has still hold.
fn new_flags(context: &Context, snapshot: &Snapshot) -> Option<Vec<String>> {
    let tree = snapshot.tree()?;
    if !context.settings.is_gated() || context.work.tree() == Some(tree) {
        return None;
    }
    // Git may have pruned the tree from the start, if the loop was stopped for weeks.
    match with_git(context, |git| {
        flags::flags(git, &context.work.baseline, tree)
    }) {
        Ok(flags) => Some(flags),
        Err(error) => Some(vec![text::one_line(
            &format!("the changes were not audited: {error:#}"),
            200,
        )]),
    }
}
