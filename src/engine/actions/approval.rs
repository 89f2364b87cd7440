//! Looks whether the user has approved the finished work.

use anyhow::Result;

use crate::engine::Fact;
use crate::engine::context::{Context, with_files};
use crate::store::model::{Awaited, Phase, Trouble};

pub fn look(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Waiting(Awaited::Approval))?;
    if context.inbox().approved != Some(context.revision) {
        return Ok(Fact::Delayed(Trouble::NotYet));
    }
    // People edit while they review.
    if context.settings.is_gated() {
        let now = with_files(context, |files| files.look(&context.work.baseline))?;
        if context.work.content() != Some(&now.content) {
            let need =
                "files have changed since they were checked; resume to have them checked again";
            return Ok(Fact::NeedsHuman(need.into()));
        }
    }
    Ok(Fact::Approved)
}
