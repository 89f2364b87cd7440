//! Gets the checked commit onto the remote: by a push, or by finding that the user has pushed it.

use anyhow::{Context as _, Result};

use crate::engine::Fact;
use crate::engine::context::{Context, delivery, with_git};
use crate::store::model::{Activity, Awaited, Commit, Event, Phase, Trouble};
use crate::workspace::git::GitError;

/// How git says that the network is at fault, and not the push.
const NETWORK_FAULTS: [&str; 6] = [
    "Could not resolve host",
    "Connection timed out",
    "Connection reset",
    "Failed to connect",
    "returned error: 5",
    "Network is unreachable",
];

pub fn push(context: &mut Context) -> Result<Fact> {
    let Some((remote, Commit { sha, branch })) = destination(context)? else {
        return Ok(Fact::Pushed);
    };
    context.show(Phase::Working(Activity::Pushing {
        branch: branch.clone(),
    }))?;
    match with_git(context, |git| Ok(git.push(&remote, &sha, &branch)))? {
        Ok(()) => {
            context.log(Event::Pushed { sha, branch });
            Ok(Fact::Pushed)
        }
        Err(GitError::Refused(refusal))
            if NETWORK_FAULTS
                .iter()
                .any(|fault| refusal.output.contains(fault)) =>
        {
            Ok(Fact::Delayed(Trouble::Transient {
                message: refusal.to_string(),
                retry_after: None,
            }))
        }
        Err(GitError::Refused(refusal)) => Ok(Fact::Delayed(Trouble::Final(refusal.to_string()))),
        Err(GitError::Other(error)) => Err(error),
    }
}

pub fn look_for_users_push(context: &mut Context) -> Result<Fact> {
    let Some((remote, Commit { sha, branch })) = destination(context)? else {
        return Ok(Fact::Pushed);
    };
    context.show(Phase::Waiting(Awaited::UsersPush {
        remote: remote.clone(),
        branch: branch.clone(),
    }))?;
    // A remote that does not answer now may do so later.
    let (tip, listed) = with_git(context, |git| {
        Ok((
            git.tip(&branch),
            git.list_remote(&remote).unwrap_or_default(),
        ))
    })?;
    if listed
        .tips
        .get(&branch)
        .is_some_and(|pushed| *pushed == *sha)
    {
        Ok(Fact::Pushed)
    } else if tip.is_some_and(|tip| tip != *sha) {
        Ok(Fact::HeadMoved)
    } else {
        Ok(Fact::Delayed(Trouble::NotYet))
    }
}

/// The remote, and the commit that is to go there. `None` in a repository that has no remote.
fn destination(context: &Context) -> Result<Option<(String, Commit)>> {
    let head = context
        .head_commit()
        .context("the branch has no commit to push")?;
    Ok(delivery(context)?
        .remote
        .clone()
        .map(|remote| (remote, head)))
}
