//! Looks after a pull request whose work is proved: its comments, the answers to them, and auto-merge.

use anyhow::{Context as _, Result};

use super::pull_request::with_forge;
use super::remote::disturbance;
use crate::engine::Fact;
use crate::engine::context::{Context, delivery};
use crate::engine::facts::RemoteFact;
use crate::store::model::{Activity, AutoMerge, CommitId, Phase, PullRequest};
use crate::ui;

pub fn read_comments(context: &mut Context) -> Result<Fact> {
    let request = request(context)?;
    let bots = context.settings.git.bots.clone();
    let handled = delivery(context)?.outside.handled.clone();
    let comments = match with_forge(context, |forge| forge.comments(&request, &bots, &handled)) {
        Ok(comments) => comments,
        Err(error) => return Ok(Fact::Delayed(error.into())),
    };
    if !comments.is_empty()
        && let Some(fact) = disturbance(context)?
    {
        return Ok(fact);
    }
    Ok(Fact::Remote(RemoteFact::Heard(comments)))
}

pub fn post_answer(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Working(Activity::Answering))?;
    let request = request(context)?;
    let answer = delivery(context)?.outside.answers.first().cloned();
    let answer = answer.context("no answer is due")?;
    let body = ui::answer_body(&answer, &head(context)?);
    let posted = with_forge(context, |forge| forge.answer(&request, &answer.to, &body));
    Ok(match posted {
        Ok(()) => Fact::Remote(RemoteFact::Answered),
        Err(error) => Fact::Delayed(error.into()),
    })
}

/// A forge that will not agree now is asked again after the next look. A person can still merge meanwhile.
pub fn start_auto_merge(context: &mut Context) -> Result<Fact> {
    let (request, head) = (request(context)?, head(context)?);
    // This is saved first, so that after a crash ralph knows that it may be on.
    context.report(auto_merge(AutoMerge::Asked(head.clone())));
    context.save()?;
    match with_forge(context, |forge| forge.start_auto_merge(&request, &head)) {
        Ok(true) => Ok(auto_merge(AutoMerge::On(head))),
        Ok(false) => Ok(auto_merge(AutoMerge::Asked(head))),
        Err(error) => {
            context.report(Fact::Warned(format!("Auto-merge is not on: {error}")));
            Ok(auto_merge(AutoMerge::Asked(head)))
        }
    }
}

pub fn stop_auto_merge(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Working(Activity::UpdatingPullRequest))?;
    let request = request(context)?;
    let stopped = with_forge(context, |forge| forge.stop_auto_merge(&request));
    Ok(match stopped {
        Ok(()) => auto_merge(AutoMerge::Off),
        Err(error) => Fact::Delayed(error.into()),
    })
}

fn auto_merge(now: AutoMerge) -> Fact {
    Fact::Remote(RemoteFact::AutoMerge(now))
}

fn request(context: &Context) -> Result<PullRequest> {
    let request = context.pull_request().cloned();
    request.context("the loop has no pull request")
}

fn head(context: &Context) -> Result<CommitId> {
    let head = context.work.head().cloned();
    head.context("the branch has no commit")
}
