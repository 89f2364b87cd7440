//! What a variant does about its rivals.

use anyhow::Result;

use crate::engine::facts::Fact;
use crate::engine::{cancel_all, set_state};
use crate::store::Record;
use crate::store::model::{Activity, Outcome, Phase};

/// Takes the win if it is still to be had, and then stops the rest unless all are to finish.
pub fn compete(record: &mut Record) -> Result<Fact> {
    set_state(record, Phase::Working(Activity::Competing))?;
    let has_won = record.claim_win()?;
    if has_won && record.variant.as_ref().is_some_and(|variant| !variant.all) {
        cancel_all(
            &mut record.rivals(),
            &Outcome::Cancelled.because(format!("loop {} won", record.id)),
        )?;
    }
    Ok(Fact::Placed { has_won })
}

/// What the others have taken from the budget, if there is one to share.
pub fn count_rivals_cost(record: &mut Record) -> Result<Option<Fact>> {
    if record.place().is_none() || record.settings.max_cost.is_none() {
        return Ok(None);
    }
    // Of two variants that end a turn at once, at least one then sees both costs.
    record.save()?;
    Ok(Some(Fact::RivalsSpent(record.rivals_cost())))
}
