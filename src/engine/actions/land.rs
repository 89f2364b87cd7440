//! Moves a lead's branch and files to the commits that have passed as merged.

use anyhow::{Context as _, Result};

use super::commit;
use crate::engine::context::{Context, with_files, with_git};
use crate::engine::{CrewFact, Fact};
use crate::store::model::{Activity, Phase, Trouble};
use crate::sys::process::signals;
use crate::workspace::git::Git;

pub fn land(context: &mut Context) -> Result<Fact> {
    if let Some(lock) = with_git(context, |git| Ok(git.lock()))? {
        return Ok(Fact::Delayed(Trouble::Locked(lock)));
    }
    // Once this is saved, a resume finishes the move.
    context.show(Phase::Working(Activity::Landing))?;
    if let Some(need) = commit::obstacle(context)? {
        return Ok(Fact::NeedsHuman(need));
    }
    let landing = context.crew.landing.clone().context("no landing is due")?;
    let last = landing.tasks.last().context("no task is to land")?;
    let tip = &last.commit;
    if with_git(context, |git| Ok(git.head()))?.as_deref() == Some(&*landing.onto) {
        if is_stale(context, tip)? {
            return Ok(Fact::Crew(CrewFact::Overtaken));
        }
        if let Some(hindrance) = move_files(context, tip)? {
            return Ok(hindrance);
        }
    } else if !with_git(context, |git| Ok(git.contains("HEAD", tip)))? {
        return Ok(Fact::Crew(CrewFact::Overtaken));
    }
    with_git(context, |git| git.update_submodules())?;
    // A member's fixer may have rewritten a protected file. Only the user is at work in this folder.
    let fixed = context.with_baseline(|files, baseline| {
        let fixed = files.tampered(baseline)?;
        files.accept_protected(baseline).map(|()| fixed)
    })?;
    // Changes of the lead's own, such as a repair, stay to be judged.
    let base = match &context.proof.base {
        Some(base) if Some(base) != context.work.tree() => {
            let carried = with_git(context, |git| git.carry_forward(base, &landing.onto, tip));
            // Git may have pruned a tree that no commit holds. The step that needs it says so.
            carried.map_or(base.clone(), Into::into)
        }
        _ => last.tree.clone(),
    };
    Ok(Fact::Crew(CrewFact::Landed { fixed, base }))
}

/// Whether a landing from before a resume has to be made anew: git has pruned it, or the checks have changed and no
/// file has moved yet.
fn is_stale(context: &Context, tip: &str) -> Result<bool> {
    if !context.was_resumed {
        return Ok(false);
    }
    if with_git(context, |git| Ok(git.resolve(&format!("{tip}^{{tree}}"))))?.is_none() {
        return Ok(true);
    }
    let now = with_files(context, |files| files.look(&context.work.baseline))?;
    Ok(context.crew.has_outdated_proof && now.tree() == context.work.tree())
}

/// Fast-forwards to `tip`, or gives what keeps it from that.
fn move_files(context: &Context, tip: &str) -> Result<Option<Fact>> {
    let top = with_git(context, |git| Ok(git.top.to_owned()))?;
    // Nothing may leave the user's files half moved, so this git bears no mark, heeds no stop and runs no hook.
    let git = Git::at(&top);
    let _shield = signals::shield();
    let Err(mut error) = git.merge(tip) else {
        return Ok(None);
    };
    if let Some(lock) = git.lock() {
        return Ok(Some(Fact::Delayed(Trouble::Locked(lock))));
    }
    let now = with_files(context, |files| files.look(&context.work.baseline))?;
    let tree = now.tree().context("the project is not in git")?;
    if git.stage_arrived(tree, tip)? {
        // A power cut has stopped an earlier try, whose ticks must not pass for the user's.
        match git.merge(tip) {
            Ok(()) => return Ok(None),
            Err(again) => error = again,
        }
    } else if Some(tree) != context.work.tree() {
        // An edit of the user's is in the way. It is committed first, like any other.
        return Ok(Some(Fact::Crew(CrewFact::Overtaken)));
    }
    Ok(Some(Fact::NeedsHuman(format!(
        "finished tasks cannot land in your folder: {error:#}. Put that right, then resume"
    ))))
}

/// Finds out whether the lead's uncommitted changes go beyond the task list.
pub fn sort_changes(context: &mut Context) -> Result<Fact> {
    let tree = context.work.tree().context("the project is not in git")?;
    let is_list_only = with_files(context, |files| {
        let git = files.git.context("the project is not in git")?;
        let paths = git.list(&["diff-tree", "-r", "-z", "--name-only", "HEAD", tree])?;
        Ok(paths.iter().all(|path| files.is_in_task_list(path)))
    })?;
    Ok(Fact::Crew(CrewFact::FoundChanges { is_list_only }))
}
