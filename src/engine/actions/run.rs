//! What a loop does about the other loops of its run.

use anyhow::Result;

use crate::engine::context::Context;
use crate::engine::{Fact, cancel_all};
use crate::store::model::{Activity, Outcome, Phase};

/// Takes the win if it is still to be had, and then stops the rest unless all are to finish.
pub fn compete(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Working(Activity::Competing))?;
    let mut run = context.open_run()?;
    let has_won = run.award_win(&context.id)?;
    if has_won && run.stops_at_first_win() {
        let ending = Outcome::Cancelled.because(format!("loop {} won", context.id));
        cancel_all(&mut run.others(&context.id), &ending)?;
    }
    Ok(Fact::Placed { has_won })
}

pub fn count_cost(context: &mut Context) -> Result<Fact> {
    // Of two loops that end a turn at once, at least one then sees both costs.
    context.save()?;
    Ok(Fact::OthersSpent(
        context.open_run()?.spent_by_others(&context.id),
    ))
}
