//! Merges other people's commits into the work tree, and finds out what has become of such a merge.

use anyhow::{Context as _, Result};

use crate::engine::Fact;
use crate::engine::context::{Context, delivery, with_files, with_git};
use crate::engine::facts::RemoteFact;
use crate::store::model::{
    Activity, Commit, Feedback, Freshness, Loop, Phase, Reading, Trouble, Yardsticks,
};
use crate::sys::text;
use crate::workspace::Files;
use crate::workspace::git::Git;

pub fn merge(context: &mut Context) -> Result<Fact> {
    let merge = delivery(context)?.outside.merge.clone();
    let theirs = merge.context("no merge is due")?.theirs;
    if let Some(lock) = with_git(context, |git| Ok(git.lock()))? {
        return Ok(Fact::Delayed(Trouble::Locked(lock)));
    }
    if let Some(need) = super::commit::obstacle(context)? {
        return Ok(Fact::NeedsHuman(need));
    }
    // Once this is saved, a resume knows an unfinished merge for ralph's own.
    context.show(Phase::Working(Activity::Merging {
        branch: theirs.branch.clone(),
    }))?;
    with_files(context, |files| {
        let git = files.git.context("the project is not in git")?;
        if !git.has_taken_in(&theirs.sha) {
            if context.work.freshness != Freshness::Current {
                return Ok(Fact::Remote(RemoteFact::MergeUndone));
            }
            if let Err(error) = git.merge(&theirs.sha) {
                return Ok(cannot_merge(&theirs, &format!("{error:#}")));
            }
        }
        take_stock(context, files, git, &theirs)
    })
}

/// What came in is not the agent's change, so all that its work is measured against takes it in too.
fn take_stock(state: &Loop, files: Files, git: Git, theirs: &Commit) -> Result<Fact> {
    let conflicts = git.unmerged()?;
    let mut baseline = state.work.baseline.clone();
    let is_protected = |path: &&String| {
        let path = git.top.join(path);
        let mut protected = baseline.protected.keys();
        protected.any(|it| state.project.join(it) == path)
    };
    if let Some(path) = conflicts.iter().find(is_protected) {
        git.text(&["merge", "--abort"])?;
        let why = format!("{path} conflicts, and is protected from the agent");
        return Ok(cannot_merge(theirs, &why));
    }
    if let Err(error) = git.update_submodules() {
        let error = error.context("the submodules cannot be brought in line with the merge");
        return Ok(Fact::Delayed(super::remote::fetch_trouble(&error)));
    }
    files.accept_protected(&mut baseline)?;
    let ours = state.work.head().context("the branch has no commit")?;
    let mut trees = Vec::new();
    for tree in state.clone().earlier_trees() {
        // Git may have pruned a tree that no commit holds. The step that needs it says so.
        let carried = git.carry_forward(tree, ours, &theirs.sha);
        trees.push(carried.map_or(tree.clone(), Into::into));
    }
    Ok(Fact::Remote(RemoteFact::Merged {
        snapshot: files.look(&baseline)?,
        yardsticks: Yardsticks {
            trees,
            protected: baseline.protected,
        },
        conflicts,
    }))
}

fn cannot_merge(theirs: &Commit, why: &str) -> Fact {
    Fact::NeedsHuman(format!(
        "{} of {} cannot be merged in: {why}. Put that right or merge it yourself, then resume",
        text::short_sha(&theirs.sha),
        theirs.branch
    ))
}

/// Whether a merge that ralph made has gone from the work tree.
pub fn is_undone(context: &Context) -> Result<bool> {
    match context.outside().and_then(|outside| outside.merge.as_ref()) {
        Some(merge) => with_git(context, |git| Ok(!git.has_taken_in(&merge.theirs.sha))),
        None => Ok(false),
    }
}

/// Whether the unfinished merge in the work tree is ralph's own.
pub fn is_own(state: &Loop, git: Git) -> bool {
    let merge = state.outside().and_then(|outside| outside.merge.as_ref());
    merge.is_some_and(|merge| git.merge_head().as_deref() == Some(&*merge.theirs.sha))
}

/// The conflicts that are left. One that leaves no markers, such as a deleted file, takes the agent's word or `git add`.
pub fn refuse_conflicts(context: &Context) -> Result<Option<Feedback>> {
    let Some(Feedback::Conflict { theirs, paths }) = context.open_feedback() else {
        return Ok(None);
    };
    let mut paths = paths.clone();
    with_git(context, |git| {
        let unmerged = match context.turns.promise {
            Reading::Stated => Vec::new(),
            Reading::Absent | Reading::Doubtful(_) => git.unmerged()?,
        };
        paths.retain(|path| unmerged.contains(path) || git.has_markers(path, &theirs.sha));
        Ok(())
    })?;
    let theirs = theirs.clone();
    Ok((!paths.is_empty()).then_some(Feedback::Conflict { theirs, paths }))
}
