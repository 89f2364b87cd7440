//! Commits the files that have passed.

use anyhow::{Context as _, Result};

use super::commit_message;
use crate::engine::Fact;
use crate::engine::context::{Context, with_files, with_git};
use crate::proof::digest;
use crate::store::Record;
use crate::store::model::{Activity, Event, Phase, Trouble};
use crate::workspace::git::{Git, GitError, Refusal};

pub fn commit(context: &mut Context) -> Result<Fact> {
    if let Some(lock) = with_git(context, |git| Ok(git.lock()))? {
        return Ok(Fact::Delayed(Trouble::Locked(lock)));
    }
    context.show(Phase::Working(Activity::Committing))?;
    if let Some(need) = obstacle(context)? {
        return Ok(Fact::NeedsHuman(need));
    }
    let message = commit_message::compose(context)?;
    let tree = context
        .work
        .tree()
        .context("the project is not in a git repository")?;
    match with_git(context, |git| Ok(git.commit(tree, &message)))? {
        Ok(()) => {}
        Err(GitError::Refused(refusal)) => {
            return with_git(context, |git| Ok(explain(git, &refusal, message)));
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

/// Tells a git hook's refusal, which an edit can cure, from trouble of git's own.
fn explain(git: Git, refusal: &Refusal, message: String) -> Fact {
    if let Some(lock) = git.lock_behind(refusal) {
        return Fact::Delayed(Trouble::Locked(lock));
    }
    // What hangs may be a hook or the signer.
    let may_be_signer = refusal.is_fatal() || refusal.exit.code().is_none();
    if may_be_signer && let Err(error) = git.check_signer() {
        return Fact::Delayed(Trouble::Final(format!("nothing was committed, as {error}")));
    }
    if refusal.is_fatal() {
        return Fact::Delayed(Trouble::Transient {
            message: format!("nothing was committed, as {refusal}"),
            retry_after: None,
        });
    }
    let log = format!("git commit {}\n{}", refusal.exit, refusal.output);
    Fact::CommitRefused {
        log: digest::shrink(&log, digest::BUDGET),
        message,
    }
}

/// What a person must put right, if a commit now would land anywhere but on top of the loop's own branch.
pub fn obstacle(record: &Record) -> Result<Option<String>> {
    let Some(delivery) = &record.delivery else {
        return Ok(None);
    };
    let own = &delivery.branch;
    let (operation, branch) = with_git(record, |git| {
        let operation = if super::merge::is_own(record, git) {
            None
        } else {
            git.unfinished_operation()?
        };
        Ok((operation, git.branch()))
    })?;
    // A commit concludes these two, and the guard sends their conflicts back to the agent.
    let operation = operation.filter(|it| !["cherry-pick", "revert"].contains(it));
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
