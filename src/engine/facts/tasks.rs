//! Facts about a loop's tasks: a claim is made, and then proved or void.

use std::collections::HashMap;

use super::{Ticks, Update};
use crate::engine::rules::proof;
use crate::store::model::{Assignment, Event, ProofStage, TaskEntry, TaskProgress, TaskStatus};
use crate::sys::text;
use crate::ui;

impl Update<'_> {
    /// The builder has had a turn on the current task, and may have claimed it.
    pub(super) fn count_attempt(&mut self, is_claimed: bool) {
        if let Some(entry) = self.state.tasks.current_entry() {
            entry.attempts += 1;
            if is_claimed && entry.status == TaskStatus::Open {
                entry.status = TaskStatus::Claimed;
            }
        }
        // A loop that never looks at the files has nothing to wait for.
        if is_claimed && !self.state.settings.watches_files() {
            self.state.proof.stage = ProofStage::Started;
        }
    }

    /// Takes in the list's file as the agent left it. A tick there is a claim.
    pub(super) fn merge_list(&mut self, listed: Vec<TaskEntry>) {
        let tasks = &mut self.state.tasks;
        let mut unseen: HashMap<_, _> = tasks
            .entries
            .iter()
            .enumerate()
            .map(|(at, it)| (it.key.clone(), at))
            .collect();
        for entry in listed {
            let is_ticked = entry.status == TaskStatus::Done;
            let Some(at) = unseen.remove(&entry.key) else {
                let status = if is_ticked {
                    TaskStatus::Claimed
                } else {
                    TaskStatus::Open
                };
                tasks.entries.push(TaskEntry { status, ..entry });
                continue;
            };
            let status = &mut tasks.entries[at].status;
            match (&*status, is_ticked) {
                // Unless ralph was stopped before it could tick the task, someone has opened it again.
                (TaskStatus::Done, false) if tasks.is_marked => *status = TaskStatus::Open,
                (TaskStatus::Done, _) => {}
                (_, true) => *status = TaskStatus::Claimed,
                (TaskStatus::Missing, false) => *status = TaskStatus::Open,
                (_, false) => {}
            }
        }
        for at in unseen.into_values() {
            if tasks.entries[at].status != TaskStatus::Done {
                tasks.entries[at].status = TaskStatus::Missing;
            }
        }
        tasks.is_marked = false;
    }

    pub(super) fn take_marks(&mut self, ticks: Option<Ticks>, next: Option<Assignment>) {
        if let Some(ticks) = ticks {
            self.take_ticked_files(ticks);
        }
        let key = |task: &Option<Assignment>| task.as_ref().map(|task| task.key.clone());
        if key(&self.state.tasks.current) != key(&next) {
            self.state.tasks.began_on = self.state.work.content().cloned();
        }
        self.state.tasks.current = next;
        self.state.tasks.is_marked = true;
    }

    /// A task with no list is claimed for exact files, so whatever changes those opens it again.
    pub(super) fn withdraw_single_claim(&mut self) {
        if !self.state.has_list() {
            self.state.tasks = TaskProgress::single();
        }
    }

    /// Once the proof has spoken, each claim is either proved or void.
    pub(super) fn settle_claims(&mut self) {
        if proof::due_action(self.state).is_some() {
            return;
        }
        let has_passed = proof::has_passed(self.state);
        for at in 0..self.state.tasks.entries.len() {
            match self.state.tasks.entries[at].status {
                TaskStatus::Claimed if has_passed => self.complete_task(at),
                TaskStatus::Claimed | TaskStatus::Open => self.leave_open_or_set_aside(at),
                TaskStatus::Done | TaskStatus::SetAside(_) | TaskStatus::Missing => {}
            }
        }
        // The builder's claim outlasts a refusal of the Doctor's work, and none of its own.
        if self.state.refusal().is_some() && self.state.turns.role.works_on_task() {
            self.withdraw_single_claim();
        }
    }

    fn complete_task(&mut self, at: usize) {
        let state = &mut *self.state;
        state.tasks.entries[at].status = TaskStatus::Done;
        if !state.has_list() {
            state.tasks.current = None;
            return;
        }
        let title = state.tasks.entries[at].title.clone();
        state.turns.stalled = 0;
        if state.tasks.began_on.as_ref() == state.work.content() {
            state.tasks.done_without_change.push(title.clone());
        }
        if let Some(delivery) = &mut state.delivery {
            delivery.push_is_due = true;
            delivery.next_commit.tasks_done.push(title.clone());
        }
        self.events.push(Event::TaskDone { title });
    }

    /// A task of a list is set aside once its attempts are used up, so that the others get their turn.
    fn leave_open_or_set_aside(&mut self, at: usize) {
        let attempts = self.state.tasks.entries[at].attempts;
        if !self.state.has_list() || attempts < self.state.settings.max_attempts {
            self.state.tasks.entries[at].status = TaskStatus::Open;
            return;
        }
        let why = self
            .state
            .refusal()
            .map_or("the agent did not finish it".into(), ui::feedback::summary);
        let reason = format!("after {}: {why}", text::count(attempts, "attempt"));
        let entry = &mut self.state.tasks.entries[at];
        self.events.push(Event::TaskSetAside {
            title: entry.title.clone(),
            reason: reason.clone(),
        });
        entry.status = TaskStatus::SetAside(reason);
        self.state.tasks.is_marked = false;
    }

    /// After a resume, a person has been told of deleted tasks and goes on without them. The rest are tried anew.
    pub(super) fn give_tasks_another_chance(&mut self) {
        let entries = &mut self.state.tasks.entries;
        entries.retain(|entry| entry.status != TaskStatus::Missing);
        for entry in entries {
            entry.attempts = 0;
            if matches!(entry.status, TaskStatus::SetAside(_)) {
                entry.status = TaskStatus::Open;
            }
        }
    }
}
