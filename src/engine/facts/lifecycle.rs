//! Facts about a loop as a whole: its start, its time, its end, a resume, and its part in a run.

use super::{Preparation, Update};
use crate::engine::rules::limits;
use crate::store::model::{
    Activity, Awaited, Checkout, DiffStat, Driver, Ending, Event, Freshness, Phase, Place,
    ProofStage, Repeats, Settings, Usage, time_between,
};
use crate::sys::secrets;

/// A clock that seems to be further behind than this many seconds has been set back.
const MAX_CLOCK_DRIFT: i64 = 60;

impl Update<'_> {
    pub(super) fn prepare(&mut self, preparation: Preparation) {
        let state = &mut *self.state;
        if let Some((baseline, snapshot)) = preparation.files {
            state.proof.checked_tree = snapshot.tree().cloned();
            state.proof.base = snapshot.tree().cloned();
            state.proof.first_commit = snapshot.head().cloned();
            state.work.baseline = baseline;
            state.work.snapshot = Some(snapshot);
        }
        if let Some((delivery, provider)) = preparation.delivery {
            state.delivery = Some(delivery);
            state.settings.ci.provider = provider;
        }
        state.failures.lacks_program = preparation.lacks_program;
        state.warnings.extend(preparation.warnings);
    }

    /// Time is added up turn by turn, so that a clock that is set back cannot undo what `--max-time` has counted.
    pub(super) fn count_time(&mut self) {
        if self.state.since.duration_since(self.now).as_secs() > MAX_CLOCK_DRIFT {
            let message = "the clock was set back, so the last turn's time is not counted".into();
            self.events.push(Event::Warning { message });
        }
        self.state.spent.earlier = self.state.elapsed(self.now);
        self.state.since = self.now;
    }

    pub(super) fn skip_stopped_time(&mut self) {
        self.state.spent.earlier = self.state.elapsed(self.state.updated);
        self.state.since = self.now;
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        if let Phase::Waiting(awaited) = &phase
            && self.state.phase != phase
        {
            self.events.push(Event::Waiting(awaited.clone()));
        }
        self.state.phase = phase;
    }

    /// Tells the user, once, of trouble that does not stop the loop. Gives the message as it is shown.
    pub(super) fn warn(&mut self, message: &str) -> String {
        let message = secrets::line(message, 400);
        if !self.state.warnings.contains(&message) {
            self.state.warnings.push(message.clone());
            self.events.push(Event::Warning {
                message: message.clone(),
            });
        }
        message
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.events.push(Event::Ended(ending.clone()));
        self.state.phase = Phase::Ended(ending);
    }

    /// A resume forgets whatever a person may have put right while the loop was stopped.
    pub(super) fn resume(&mut self, driver: Driver, settings: Settings) {
        self.events.push(Event::Resumed {
            driver: driver.clone(),
        });
        if let Some(allowance) = limits::spent_allowance(self.state) {
            self.state.spent.allowance = Some(allowance);
        }
        self.skip_stopped_time();
        if !settings.proves_like(&self.state.settings) {
            self.forget_proof();
            self.outdate_landing();
        }

        let state = &mut *self.state;
        state.driver = driver;
        state.settings = settings;
        state.was_resumed = true;
        state.phase = match state.run {
            Some(_) => Phase::Waiting(Awaited::Queue),
            None => Phase::Working(Activity::Resuming),
        };
        state.needs_human = None;
        state.repeats = Repeats::default();
        state.turns.failures_in_a_row = 0;
        state.turns.stalled = 0;
        state.proof.rewrites = 0;
        state.spent.is_unpriced = false;
        state.spent.usage.unpriced_tries = 0;
        state.spent.is_uncounted = false;
        state.spent.uncounted_tries = 0;
        state.spent.are_others_counted = false;
        if state.settings.watches_files() && state.work.freshness == Freshness::Current {
            state.work.freshness = Freshness::AfterBreak;
        }
        self.give_tasks_another_chance();
        self.read_ci_afresh();
        self.see_remote_afresh();
    }

    /// A claim was about the task as it stood.
    pub(super) fn revise_task(&mut self, task: String) {
        self.state.task = task;
        self.withdraw_single_claim();
        self.forget_proof();
    }

    /// Neither a pass nor a refusal holds once the question has changed.
    fn forget_proof(&mut self) {
        let proof = &mut self.state.proof;
        proof.passes.clear();
        proof.partly_checked = None;
        proof.checked_tree = None;
        if matches!(proof.stage, ProofStage::Refused(_)) {
            proof.stage = ProofStage::NotStarted;
        }
        self.state.is_approved = false;
    }

    pub(super) fn leave_queue(&mut self) {
        if let Some(run) = &mut self.state.run {
            run.queued += time_between(self.state.since, self.now);
        }
    }

    pub(super) fn count_others(&mut self, usage: Usage) {
        self.state.spent.by_others = usage.cost.unwrap_or_default();
        self.state.spent.tokens_by_others = usage.tokens();
        self.state.spent.are_others_counted = true;
    }

    pub(super) fn place(&mut self, place: Place) {
        if let Some(run) = &mut self.state.run {
            run.place = Some(place);
        }
        self.events.push(Event::Placed {
            has_won: place == Place::Won,
        });
    }

    pub(super) fn set_checkout(&mut self, checkout: Checkout) {
        if let Some(worktree) = &mut self.state.worktree {
            worktree.checkout = checkout;
        }
    }

    pub(super) fn close_worktree(&mut self, checkout: Checkout, diff: Option<DiffStat>) {
        self.set_checkout(checkout);
        if let Some(worktree) = &mut self.state.worktree {
            worktree.diff = diff;
        }
    }
}
