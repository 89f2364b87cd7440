//! Facts about the agent's turns.

use super::{Update, keep_latest};
use crate::agents::Turn;
use crate::engine::reply::Reply;
use crate::engine::rules::waits;
use crate::store::model::{
    Activity, Event, FailedTurn, Freshness, LastTurn, NextTry, Note, Phase, Reading, Role, Turns,
    Usage,
};
use crate::sys::secrets;

const MAX_NOTES: usize = 5;

impl Update<'_> {
    pub(super) fn begin_turn(&mut self, role: Role) {
        let state = &mut *self.state;
        let task = state.current_task().filter(|_| role.works_on_task());
        let task = task.map(|task| task.key.clone());
        state.turns.before = last_turn(&state.turns, role, task.as_ref());
        state.turns.task = task;
        state.phase = Phase::Turn;
        state.turns.iteration = state.turns.finished + 1;
        state.turns.role = role;
        state.is_approved = false;
        state.spent.is_unpriced = true;
        state.spent.is_uncounted = true;
        state.spent.are_others_counted = false;

        let mut task = None;
        if role.works_on_task() {
            state.turns.steering_given = state.turns.steering_sent;
            self.withdraw_single_claim();
            self.forget_earlier_claim();
            let part = self.state.part.as_ref().map(|part| &part.title);
            task = self
                .state
                .current_task()
                .map(|task| &task.title)
                .or(part)
                .cloned();
        }
        let iteration = self.state.turns.iteration;
        self.events.push(Event::TurnStarted {
            iteration,
            cap: self.state.settings.max_iterations,
            role,
            task,
        });
    }

    pub(super) fn spend(&mut self, usage: Usage) {
        if usage == Usage::default() {
            return;
        }
        self.state.spent.usage += usage;
        if usage.cost.is_some() {
            self.state.spent.is_unpriced = false;
        }
        if usage.tokens() > 0 {
            self.state.spent.is_uncounted = false;
        }
        self.events.push(Event::Spent {
            iteration: self.state.turns.iteration,
            usage,
        });
    }

    pub(super) fn spend_on_review(&mut self, usage: Usage) {
        self.spend(usage);
        self.state.spent.are_others_counted = false;
    }

    pub(super) fn take_reply(&mut self, reply: Reply) {
        self.take_drafts(reply.answers);
        let state = &mut *self.state;
        let iteration = state.turns.iteration;
        state.phase = Phase::Working(Activity::Judging);
        state.turns.finished = iteration;
        state.turns.failures_in_a_row = 0;
        state.turns.promise = reply.promise;
        state.proof.rewrites = 0;
        if let Some(need) = reply.plea {
            state.needs_human = Some(format!("the agent needs a person: {need}"));
            if reply.promise == Reading::Stated {
                state.turns.promise = Reading::Absent;
            }
        }
        if reply.test_change.is_some() {
            state.proof.test_change_reason = reply.test_change;
        }
        state.turns.last_words = reply.last_words;
        if let Some(text) = reply.note {
            state.turns.notes.push(Note { iteration, text });
            keep_latest(&mut state.turns.notes, MAX_NOTES);
        }
        if state.settings.watches_files() {
            state.work.freshness = Freshness::AfterTurn;
        }
        if let Some(delivery) = &mut state.delivery {
            delivery.unread.clone_from(&delivery.watched);
            delivery.push_is_put_off = false;
            if reply.commit_message.is_some() {
                delivery.next_commit.message = reply.commit_message;
            }
        }
        let claimed = state.turns.promise == Reading::Stated;
        self.events.push(Event::TurnEnded {
            iteration,
            claimed,
            doubt: state.turns.doubt(),
        });
        if state.turns.role.works_on_task() {
            self.count_attempt(claimed);
        }
    }

    pub(super) fn fail_turn(&mut self, turn: &Turn) {
        let message = match turn {
            Turn::Replied(..) => "the agent gave no reply",
            Turn::Failed(message) | Turn::Overloaded(message) | Turn::Refused(message) => message,
            Turn::Limited { message, .. } => message,
        };
        let message = secrets::line(message, 600);
        let turns = &mut self.state.turns;
        let streak = waits::Streak::of(turns);
        let pause = waits::pause_after_turn(turn, streak, self.now);
        let next_try = pause.and_then(|pause| {
            Some(NextTry {
                at: self.now.checked_add(pause.0).ok()?,
                pause,
            })
        });

        // A usage limit passes by itself, so however often it comes, it counts as one failure.
        let is_limit = matches!(turn, Turn::Limited { .. });
        if !is_limit || turns.failures_in_a_row == 0 {
            turns.failures_in_a_row += 1;
        }
        let iteration = turns.iteration;
        let limits_in_a_row = if is_limit { streak.limits + 1 } else { 0 };
        turns.last_failure = Some(FailedTurn {
            iteration,
            message: message.clone(),
            limits_in_a_row,
            overloads: streak.overloads + u32::from(matches!(turn, Turn::Overloaded(_))),
            next_try,
        });
        let spent = &mut self.state.spent;
        spent.is_unpriced = false;
        if std::mem::take(&mut spent.is_uncounted) && matches!(turn, Turn::Failed(_)) {
            spent.uncounted_tries += 1;
        }
        self.events.push(Event::TurnFailed { iteration, message });
    }
}

/// How the latest turn ended, as far as that concerns a new one with this role and task.
fn last_turn(turns: &Turns, role: Role, task: Option<&String>) -> Option<LastTurn> {
    if turns.iteration > turns.finished {
        Some(LastTurn::CutShort)
    } else if turns.finished == 0 || turns.role != role || turns.task.as_ref() != task {
        None
    } else if turns.promise == Reading::Stated {
        Some(LastTurn::Claimed)
    } else {
        Some(LastTurn::Unfinished)
    }
}
