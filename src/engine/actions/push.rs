//! Gets the checked commit onto the remote: by a push, or by finding that the user has pushed it.

use crate::engine::facts::RemoteFact;
use anyhow::{Context as _, Result};

use crate::engine::Fact;
use crate::engine::context::{Context, delivery, with_git};
use crate::proof::digest;
use crate::store::model::{Activity, Awaited, Commit, Event, Phase, Trouble};
use crate::workspace::git::PushFailure;

pub fn push(context: &mut Context) -> Result<Fact> {
    let Some((remote, Commit { sha, branch })) = destination(context)? else {
        return Ok(Fact::Pushed);
    };
    context.show(Phase::Working(Activity::Pushing {
        branch: branch.clone(),
    }))?;
    let failure = with_git(context, |git| git.push(&remote, &sha, &branch))?;
    Ok(match failure {
        None => {
            context.log(Event::Pushed { sha, branch });
            Fact::Pushed
        }
        Some(PushFailure::Hook(refusal)) => {
            let log = format!("git push {}\n{}", refusal.exit, refusal.output);
            Fact::PushRefused {
                log: digest::shrink(&log, digest::BUDGET),
            }
        }
        Some(PushFailure::Outage(refusal)) => Fact::Delayed(Trouble::Transient {
            message: refusal.to_string(),
            retry_after: None,
        }),
        Some(PushFailure::Rejected(refusal)) if refusal.is_lost_race() => {
            Fact::Remote(RemoteFact::PushLost)
        }
        Some(PushFailure::Rejected(refusal) | PushFailure::Denied(refusal)) => {
            Fact::Delayed(Trouble::Final(refusal.to_string()))
        }
    })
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
            git.list_remote(&git.pushed_to(&remote)).unwrap_or_default(),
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
