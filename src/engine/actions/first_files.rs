//! Tries a failing check on the files that the loop began with.

use anyhow::{Context as _, Result};

use super::in_copy;
use crate::engine::Fact;
use crate::engine::context::Context;
use crate::proof::{checks, failure};
use crate::store::model::{Activity, Feedback, Origin, Phase, RedSince};

pub fn try_check(context: &mut Context, name: String) -> Result<Fact> {
    let label = format!("{name}, on the files that the loop began with");
    context.show(Phase::Working(Activity::Checking(vec![label])))?;
    // The answer only adds to what is said, so the loop goes on without one.
    let red_since = red_since(context, &name).unwrap_or(RedSince::Unknown);
    Ok(Fact::TriedOnFirstFiles { name, red_since })
}

fn red_since(context: &Context, name: &str) -> Result<RedSince> {
    let red = |log: &str| RedSince::BeforeLoop(failure::from_log(Origin::Check, name, log));
    if let Some(Feedback::Check { log, .. }) = context.refusal()
        && context.work.is_unchanged()
    {
        return Ok(red(log));
    }
    let first = context
        .work
        .baseline
        .tree
        .as_ref()
        .context("the first files are not kept")?;
    let mut wanted = context.settings.checks.clone();
    wanted.retain(|check| check.name == name);
    Ok(match in_copy::run_checks(context, &wanted, first)? {
        None => RedSince::InLoop,
        // The program may be one that only the project's own folder can reach.
        Some(failed) if checks::is_missing_program(&failed.problem) => RedSince::Unknown,
        Some(failed) => red(&failed.log),
    })
}
