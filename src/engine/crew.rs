//! What the driver of a lead and its members needs of the engine: a say before each step, and their shared limits.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::context::Context;
use super::rules::{Action, Step, limits};
use super::stop::{self, Stop};
use super::{CrewFact, Fact, apply, save};
use crate::store::model::{Attachment, Awaited, Commit, Ending, Loop, Phase, Tally};
use crate::store::{Change, Record};
use crate::sys::span::Span;
use crate::ui;

/// The kinds of step that concern the other loops of a crew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upcoming {
    Turn,
    Review,
    /// A wait for the agent's usage limit to reset.
    Pause {
        until: Timestamp,
        length: Span,
    },
    /// The lead has nothing to do until its members have news. The driver does that step.
    Oversee,
    Other,
}

/// Is called before each step of a loop. It may wait, apply facts, or give the loop's ending.
pub type Gate<'a> = &'a mut dyn FnMut(&mut Record, Upcoming) -> Result<Option<Ending>>;

impl From<&Step> for Upcoming {
    fn from(step: &Step) -> Self {
        match step {
            Step::Turn(_) => Self::Turn,
            Step::Do(Action::Review) => Self::Review,
            Step::Wait {
                until,
                phase: Phase::Waiting(Awaited::LimitReset { pause }),
            } => Self::Pause {
                until: *until,
                length: *pause,
            },
            Step::Oversee => Self::Oversee,
            _ => Self::Other,
        }
    }
}

/// The gate of a loop that works alone.
pub fn no_gate(_: &mut Record, step: Upcoming) -> Result<Option<Ending>> {
    ensure!(
        step != Upcoming::Oversee,
        "only `ralph resume` can go on with tasks in parallel"
    );
    Ok(None)
}

/// Gives the driver its say about a step.
pub(super) fn pass(context: &mut Context, gate: Gate, step: &Step) -> Result<(), Stop> {
    let step = Upcoming::from(step);
    let ending = context.lend(|record| gate(record, step));
    // While the driver waited, the files may have changed, or the loop been stopped.
    if (context.leads() || context.part.is_some()) && step != Upcoming::Other {
        context.status = None;
        stop::ensure_running(context)?;
    }
    ending?.map_or(Ok(()), |ending| Err(Stop::Interrupted(ending)))
}

/// The limit of the lead's that forbids this step to any loop of its crew, once `members` is counted.
pub fn shared_limit(lead: &Loop, members: Tally, step: Upcoming) -> Option<Ending> {
    let now = Timestamp::now();
    let mut lead = lead.clone();
    Fact::Crew(CrewFact::Counted(members)).apply(&mut lead, now);
    let limit = match step {
        Upcoming::Review => limits::on_spending(&lead),
        _ => limits::reached(&lead, now),
    };
    Some(ui::reasons::ending(&lead, &limit?))
}

/// Brings back a member that has stopped, done or not, with the task, agents and limits of a `fresh` one.
pub fn recall(record: &mut Record, fresh: Loop, incoming: Option<Commit>) -> Result<()> {
    if let Some(ending) = record.abandonment() {
        record.apply(Fact::Ended(ending), record.updated);
    }
    let mut settings = fresh.settings;
    let turns = record.turns.finished;
    let time = record.elapsed(record.updated);
    settings.max_iterations = settings.max_iterations.map(|cap| cap.saturating_add(turns));
    settings.max_time = settings.max_time.map(|left| Span::rounded(left.0 + time));
    let resumed = Fact::Resumed {
        driver: fresh.driver,
        settings: Box::new(settings),
    };
    apply(record, resumed);
    let task = fresh.task;
    apply(record, Fact::Crew(CrewFact::Recalled { task, incoming }));
    *record.attachment_mut() = Attachment {
        owner: fresh.attachment.owner,
        ..Attachment::default()
    };
    Ok(save(record)?)
}
