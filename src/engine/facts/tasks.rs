//! Facts about a loop's tasks: a claim is made, and then proved or void.

use std::collections::{HashMap, HashSet};

use super::{Ticks, Update};
use crate::engine::rules::proof;
use crate::store::model::{
    Assignment, Event, Feedback, FeedbackKind, Freshness, Loop, ProofStage, TaskEntry,
    TaskProgress, TaskStatus, TaskWork, UnfinishedTask,
};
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

    pub(super) fn claim_without_turn(&mut self) {
        self.count_attempt(true);
        self.state.work.freshness = Freshness::AfterTurn;
    }

    /// Takes in the list's file. The builder's tick claims its current task, and no other. The user's claims any.
    pub(super) fn merge_list(&mut self, listed: Vec<TaskEntry>, is_after_turn: bool) {
        let turns = &self.state.turns;
        let tasks = &mut self.state.tasks;
        // After a break, the file may still be as a turn left it.
        let is_by_user = !is_after_turn && tasks.is_marked && turns.iteration == turns.finished;
        let current = match &tasks.current {
            Some(task) if turns.role.works_on_task() => Some(&task.key),
            _ => None,
        };
        let mut unseen: HashMap<_, _> = tasks
            .entries
            .iter()
            .enumerate()
            .map(|(at, it)| (it.key.clone(), at))
            .collect();
        let known = tasks.entries.len();
        let mut void_ticks = Vec::new();
        for listed in listed {
            let is_ticked = listed.status == TaskStatus::Done;
            let at = unseen.remove(&listed.key).unwrap_or_else(|| {
                tasks.entries.push(TaskEntry {
                    status: TaskStatus::Open,
                    ..listed.clone()
                });
                tasks.entries.len() - 1
            });
            let entry = &mut tasks.entries[at];
            let may_claim = is_by_user || current == Some(&entry.key);
            match (&entry.status, is_ticked) {
                // Unless ralph was stopped before it could tick the task, someone has opened it again.
                (TaskStatus::Done, false) if tasks.is_marked => entry.status = TaskStatus::Open,
                (TaskStatus::Done | TaskStatus::Claimed, _) => {}
                (_, true) if may_claim => entry.status = TaskStatus::Claimed,
                (TaskStatus::Missing, _) => entry.status = TaskStatus::Open,
                (_, true) if entry.times_undone == 0 => void_ticks.push(listed.title),
                _ => {}
            }
            if entry.criteria.is_empty() || (is_by_user && !entry.is_rewritten) {
                entry.criteria = listed.criteria;
            } else {
                let kept: HashSet<_> = listed.criteria.iter().collect();
                entry.is_rewritten = !entry.criteria.iter().all(|line| kept.contains(line));
            }
            if !is_after_turn && !entry.is_rewritten && current == Some(&entry.key) {
                tasks.may_be_reworded = true;
            }
        }
        // A task that the agent rewords keeps its attempts, or it would never be set aside.
        let mut gone = unseen
            .values()
            .map(|&at| &tasks.entries[at])
            .filter(|entry| !matches!(entry.status, TaskStatus::Done | TaskStatus::Missing));
        if let (Some(old), None) = (gone.next(), gone.next()) {
            let attempts = old.attempts;
            if let [reworded] = &mut tasks.entries[known..] {
                reworded.attempts = attempts;
            }
        }
        for at in unseen.into_values() {
            if tasks.entries[at].status != TaskStatus::Done {
                tasks.entries[at].status = TaskStatus::Missing;
            }
        }
        tasks.is_marked = false;
        if !void_ticks.is_empty() {
            let titles = text::listing(&void_ticks);
            let message =
                format!("A turn can claim only its own task, so these stay open: {titles}.");
            self.events.push(Event::Warning { message });
        }
    }

    /// Opens the done tasks again whose work has gone from the files.
    pub(super) fn reopen_undone(&mut self, keys: &[String]) {
        let tasks = &mut self.state.tasks;
        let mut titles = Vec::new();
        let mut lost = Vec::new();
        for entry in tasks
            .entries
            .iter_mut()
            .filter(|entry| keys.contains(&entry.key))
        {
            // With its work gone, a task that is set aside has nothing left to prove.
            if entry.status != TaskStatus::Done {
                entry.work = None;
                continue;
            }
            entry.status = TaskStatus::Open;
            // Only once, so that two tasks which undo each other come to an end.
            if entry.times_undone == 0 {
                entry.attempts = 0;
            }
            entry.times_undone += 1;
            lost.extend(entry.work.take());
            titles.push(entry.title.clone());
        }
        let Some(first) = lost.into_iter().min_by_key(|work| work.iteration) else {
            return;
        };
        // The loss is no part of the current task's work, so to make it good will not undo that task.
        tasks.changes_from = Some(first.from);
        tasks.is_marked = false;
        let titles = text::listing(&titles);
        let message = format!(
            "The work of these tasks has gone from the files, so they are open again: {titles}."
        );
        self.events.push(Event::Warning { message });
    }

    pub(super) fn take_marks(&mut self, ticks: Option<Ticks>, next: Option<Assignment>) {
        if let Some(ticks) = ticks {
            self.take_ticked_files(ticks);
        }
        let key = |task: &Option<Assignment>| task.as_ref().map(|task| task.key.clone());
        let tasks = &mut self.state.tasks;
        let is_new = key(&tasks.current) != key(&next);
        if is_new {
            tasks.began_on = self.state.work.fingerprint().cloned();
            tasks.changes_from = self.state.work.tree().cloned();
            // A task that is taken up again goes on from the work that it has left in the files.
            let entry = tasks
                .entries
                .iter()
                .find(|entry| Some(&entry.key) == next.as_ref().map(|task| &task.key));
            if let Some(work) = entry.and_then(|entry| entry.work.as_ref()) {
                tasks.began_on = None;
                tasks.changes_from = Some(work.from.clone());
            }
        }
        if is_new || tasks.may_be_reworded {
            tasks.current = next;
        }
        tasks.may_be_reworded = false;
        tasks.is_marked = true;
        // Tasks that left nothing to commit are no part of the next commit.
        if self.state.work.is_committed()
            && let Some(delivery) = &mut self.state.delivery
        {
            delivery.next_commit.tasks_done.clear();
            delivery.next_commit.task_keys.clear();
            delivery.next_commit.unfinished.clear();
        }
    }

    /// Opens the tasks with these keys again, since git has refused their commit.
    pub(super) fn open_uncommitted_tasks(&mut self, keys: &[String]) {
        let tasks = &mut self.state.tasks;
        for entry in &mut tasks.entries {
            if entry.status == TaskStatus::Done && keys.contains(&entry.key) {
                entry.status = TaskStatus::Open;
                tasks.is_marked = false;
                tasks.done_without_change.retain(|it| *it != entry.title);
                self.events.push(Event::Warning {
                    message: format!("task open again, as it is not committed: {}", entry.title),
                });
            }
        }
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
        if has_passed && proof::is_claim(self.state) {
            self.accept_claimed_files();
        }
        let is_proved = has_passed && self.state.tasks.any(TaskStatus::Claimed);
        for at in 0..self.state.tasks.entries.len() {
            match self.state.tasks.entries[at].status {
                TaskStatus::Claimed if has_passed => self.complete_task(at),
                TaskStatus::Claimed | TaskStatus::Open => self.leave_open_or_set_aside(at),
                TaskStatus::Done | TaskStatus::SetAside(_) | TaskStatus::Missing => {}
            }
        }
        if is_proved {
            self.take_up_refused_claims();
        }
        // The builder's claim outlasts a conflict, or a refusal of a repair, and none of its own.
        let is_builder_s = |refusal: &Feedback| refusal.role().works_on_task();
        if self.state.refusal().is_some_and(is_builder_s) && self.state.turns.role.works_on_task() {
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
        if state.tasks.began_on.is_some()
            && state.tasks.began_on.as_ref() == state.work.fingerprint()
        {
            state.tasks.done_without_change.push(title.clone());
        }
        state.tasks.entries[at].work = work_so_far(state);
        if let Some(delivery) = &mut state.delivery {
            delivery.push_is_due = true;
            let next = &mut delivery.next_commit;
            next.tasks_done.push(title.clone());
            next.unfinished.retain(|task| task.title != title);
            next.task_keys.push(state.tasks.entries[at].key.clone());
        }
        self.events.push(Event::TaskDone { title });
    }

    /// Gives one more turn to each task that a check refused, now that a later task has passed on top of its work.
    /// Failing tests, for one, can pass only together with the task after them.
    fn take_up_refused_claims(&mut self) {
        for entry in &mut self.state.tasks.entries {
            if matches!(entry.status, TaskStatus::SetAside(_)) && entry.work.is_some() {
                entry.status = TaskStatus::Open;
                entry.attempts = self.state.settings.max_attempts.saturating_sub(1);
                entry.is_taken_up_again = true;
                let title = &entry.title;
                let message = format!(
                    "The checks now pass with its work, so this task is open again: {title}."
                );
                self.events.push(Event::Warning { message });
            }
        }
    }

    /// A task of a list is set aside once its attempts are used up, so that the others get their turn.
    fn leave_open_or_set_aside(&mut self, at: usize) {
        let attempts = self.state.tasks.entries[at].attempts;
        let is_current = self
            .state
            .current_task()
            .is_some_and(|task| task.key == self.state.tasks.entries[at].key);
        let is_out_of_rounds = is_current
            && self.state.repeats.count(FeedbackKind::Review) >= self.state.settings.review.rounds;
        if !self.state.has_list()
            || (attempts < self.state.settings.max_attempts && !is_out_of_rounds)
        {
            self.state.tasks.entries[at].status = TaskStatus::Open;
            return;
        }
        let why = self
            .state
            .refusal()
            .map_or("the agent did not finish it".into(), ui::feedback::summary);
        let reason = format!("after {}: {why}", text::count(attempts, "attempt"));
        let failed_a_check = matches!(self.state.refusal(), Some(Feedback::Check { .. }));
        let work = work_so_far(self.state).filter(|work| work.from != work.to);
        let entry = &mut self.state.tasks.entries[at];
        let may_pass_later =
            failed_a_check && entry.status == TaskStatus::Claimed && !entry.is_taken_up_again;
        entry.work = work.filter(|_| may_pass_later);
        self.events.push(Event::TaskSetAside {
            title: entry.title.clone(),
            reason: reason.clone(),
        });
        entry.status = TaskStatus::SetAside(reason);
        let title = entry.title.clone();
        self.state.tasks.is_marked = false;
        // The findings were about this task, so the next one starts without them.
        if self
            .state
            .refusal()
            .is_some_and(|feedback| feedback.kind() == FeedbackKind::Review)
        {
            self.state.proof.stage = ProofStage::Started;
        }
        let rejection = self.state.proof.rejection.take();
        self.state.tasks.entries[at].findings = rejection.map(|it| it.findings);
        self.state.repeats.clear(FeedbackKind::Review);
        self.note_unfinished(title);
    }

    /// The edits of a task that is set aside stay in the work tree, and the commit that takes them is to say whose
    /// they are.
    fn note_unfinished(&mut self, title: String) {
        let is_refused = self.state.refusal().is_some();
        let (Some(tree), Some(delivery)) = (self.state.work.tree(), &mut self.state.delivery)
        else {
            return;
        };
        let next = &mut delivery.next_commit;
        if is_refused {
            next.message = None;
        }
        next.unfinished.retain(|task| task.title != title);
        next.unfinished.push(UnfinishedTask {
            title,
            tree: tree.clone(),
        });
    }

    /// After a resume, a person has been told of deleted tasks and goes on without them. The rest are tried anew.
    pub(super) fn give_tasks_another_chance(&mut self) {
        let entries = &mut self.state.tasks.entries;
        entries.retain(|entry| entry.status != TaskStatus::Missing);
        for entry in entries {
            entry.attempts = 0;
            entry.findings = None;
            if matches!(entry.status, TaskStatus::SetAside(_)) {
                entry.status = TaskStatus::Open;
                entry.work = None;
            }
        }
    }
}

/// The changes that have been made for the current task. `None` outside git.
fn work_so_far(state: &Loop) -> Option<TaskWork> {
    Some(TaskWork {
        from: state.tasks.changes_from.clone()?,
        to: state.work.tree()?.clone(),
        iteration: state.turns.iteration,
    })
}
