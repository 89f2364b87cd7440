//! The one budget of a crew, and its one pause for a usage limit.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::engine::{self, Fact, Upcoming};
use crate::store::Record;
use crate::store::model::{Awaited, Ending, Loop, Phase, Tally};
use crate::sys::process;
use crate::sys::span::Span;

/// How often a paused loop reads the clock.
const PAUSE_POLL: Duration = Duration::from_millis(200);

pub struct Budget(Mutex<Accounts>);

struct Accounts {
    /// The lead as it was before its latest step.
    lead: Loop,
    /// What each member has used, by its number.
    members: HashMap<u32, Tally>,
    /// The loops whose turn is under way. It counts already, so that no two take the last one.
    in_turn: HashSet<String>,
    /// The end and the length of the latest wait for a usage limit.
    pause: Option<(Timestamp, Span)>,
}

impl Accounts {
    fn note(&mut self, state: &Record) {
        self.in_turn.remove(&state.id);
        let Some(part) = &state.part else {
            // A member whose file is damaged has no part either.
            if state.id == self.lead.id {
                self.lead.clone_from(state);
            }
            return;
        };
        let tally = Tally {
            turns: state.turns.finished,
            usage: state.spent.usage,
            notes_given: state
                .turns
                .steering_given
                .saturating_sub(state.own_inbox().sent),
        };
        self.members.insert(part.number, tally);
    }

    fn tally(&self) -> Tally {
        self.members
            .values()
            .fold(Tally::default(), |mut sum, own| {
                sum += *own;
                sum
            })
    }

    fn limit(&self, step: Upcoming) -> Option<Ending> {
        let mut tally = self.tally();
        tally.turns += self.in_turn.len() as u32;
        engine::shared_limit(&self.lead, tally, step)
    }
}

impl Budget {
    pub fn new(lead: &Loop, members: &[Record]) -> Self {
        let mut accounts = Accounts {
            lead: lead.clone(),
            members: HashMap::new(),
            in_turn: HashSet::new(),
            pause: None,
        };
        members.iter().for_each(|member| accounts.note(member));
        Self(Mutex::new(accounts))
    }

    fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lead as it was before its latest step.
    pub fn lead(&self) -> Loop {
        self.accounts().lead.clone()
    }

    /// What all members have used.
    pub fn tally(&self) -> Tally {
        self.accounts().tally()
    }

    /// The limit that would forbid another turn.
    pub fn limit(&self) -> Option<Ending> {
        self.accounts().limit(Upcoming::Turn)
    }

    /// The wait for a usage limit that is under way.
    pub fn pause(&self) -> Option<Awaited> {
        let (until, pause) = self.accounts().pause?;
        (Timestamp::now() < until).then_some(Awaited::LimitReset { pause })
    }

    /// Takes in what a loop has used.
    pub fn note(&self, state: &Record) {
        self.accounts().note(state);
    }

    /// Lets a loop take its next step, once any pause is over. Gives the limit that forbids it.
    pub fn admit(&self, record: &mut Record, step: Upcoming) -> Result<Option<Ending>> {
        self.note(record);
        match step {
            Upcoming::Turn | Upcoming::Review => {}
            Upcoming::Pause { until, length } => {
                let pause = &mut self.accounts().pause;
                *pause = (*pause).max(Some((until, length)));
                return Ok(None);
            }
            Upcoming::Oversee | Upcoming::Other => return Ok(None),
        }
        self.sit_out_pause(record)?;
        let mut accounts = self.accounts();
        if let Some(limit) = accounts.limit(step) {
            return Ok(Some(limit));
        }
        if step == Upcoming::Turn {
            accounts.in_turn.insert(record.id.clone());
        }
        if record.part.is_some() {
            // An agent that can stop itself is told what is left.
            let mut all = accounts.lead.spent.usage;
            all += accounts
                .tally()
                .usage
                .since(accounts.lead.crew.counted.usage);
            engine::apply(record, Fact::OthersSpent(all.since(record.spent.usage)));
        }
        Ok(None)
    }

    fn sit_out_pause(&self, record: &mut Record) -> Result<()> {
        while let Some(pause) = self.pause() {
            let phase = Phase::Waiting(pause);
            if record.phase != phase {
                engine::enter(record, phase)?;
            }
            if record.time_left().is_zero() || !process::sleep(PAUSE_POLL, &|| record.must_stop()) {
                break;
            }
        }
        Ok(())
    }
}
