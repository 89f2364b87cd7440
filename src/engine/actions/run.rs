//! What a loop does about the other loops of its run.

use anyhow::Result;

use crate::engine::context::{Context, with_git};
use crate::engine::{Fact, cancel_all};
use crate::store::Record;
use crate::store::model::{Activity, Outcome, Phase};

/// Takes the win if it is still to be had, and then stops the rest unless all are to finish.
pub fn compete(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Working(Activity::Competing))?;
    let mut run = context.open_run()?;
    if let Some(need) = swapped_work(context, &run.others(&context.id)) {
        context.report(Fact::Warned(need.clone()));
        return Ok(Fact::NeedsHuman(format!(
            "{need}; look at its branch, and resume to accept it"
        )));
    }
    let has_won = run.award_win(&context.id)?;
    if has_won && run.stops_at_first_win() {
        let ending = Outcome::Cancelled.because(format!("loop {} won", context.id));
        cancel_all(&mut run.others(&context.id), &ending)?;
    }
    Ok(Fact::Placed { has_won })
}

/// Says so, once, if the loop has taken a rival's work from the stash that they share.
fn swapped_work(context: &Context, rivals: &[Record]) -> Option<String> {
    let own = context.branch()?;
    let branches: Vec<_> = rivals
        .iter()
        .filter_map(|rival| rival.branch().cloned())
        .collect();
    // Git may find fault with old objects, which is no reason to withhold the win.
    let rival = with_git(context, |git| git.holds_stash_of(&branches, own)).ok()??;
    let message =
        format!("this variant holds work from {rival}, as all worktrees share one git stash");
    (!context.warnings.contains(&message)).then_some(message)
}

pub fn count_cost(context: &mut Context) -> Result<Fact> {
    // Of two loops that end a turn at once, at least one then sees both costs.
    context.save()?;
    Ok(Fact::OthersSpent(
        context.open_run()?.spent_by_others(&context.id),
    ))
}
