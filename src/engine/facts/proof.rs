//! Facts about the files: what a look found, and what the steps of the proof made of them.

use super::{Observation, Ticks, Update, keep_latest};
use crate::engine::rules::proof;
use crate::proof::{checks, digest};
use crate::store::model::{
    Event, Feedback, FeedbackKind, Freshness, Pass, ProofStage, ProofStep, Reading, Scope,
    Snapshot, StepWord, TaskStatus,
};
use crate::ui;

/// How many passes are kept in mind for each step.
const MAX_PASSES: usize = 20;

impl Update<'_> {
    pub(super) fn see(&mut self, observation: Observation) {
        let Observation {
            snapshot,
            listed,
            flags,
            refusal,
        } = observation;
        let was_due = proof::due_action(self.state).is_some();
        let is_changed = self.state.work.content() != Some(&snapshot.content);
        let has_new_head = self.state.work.head() != snapshot.head();
        let is_after_turn = self.state.work.freshness == Freshness::AfterTurn;

        self.state.work.snapshot = Some(snapshot);
        self.state.work.freshness = Freshness::Current;
        self.state.is_approved &= !is_changed;
        if let Some(flags) = flags {
            self.state.work.flags = flags;
        }
        if let Some(listed) = listed {
            self.merge_list(listed, is_after_turn);
        }
        if is_after_turn {
            self.count_stall(is_changed || has_new_head);
            self.offer_repair(is_changed);
        } else if is_changed {
            self.withdraw_single_claim();
        } else if has_new_head {
            // Ralph was stopped just after a commit.
            self.begin_next_commit();
        }

        let has_promised = is_after_turn && self.state.turns.promise == Reading::Stated;
        let is_claimed = has_promised || self.state.tasks.any(TaskStatus::Claimed);
        // With no change and no claim, only a failed check is known to fail again, unless it lacked its program.
        let may_pass_now = self.state.failures.lacks_program
            || self
                .state
                .refusal()
                .is_some_and(|feedback| feedback.kind() != FeedbackKind::Check);
        if let Some(feedback) = refusal {
            self.refuse_and_tell(feedback);
        } else if self.state.has_passed(ProofStep::Checks) {
            self.state.proof.stage = ProofStage::Started;
            self.state.proof.checked_tree = self.state.work.tree().cloned();
        } else if is_changed && !is_after_turn && !is_claimed && !was_due {
            // A turn that was cut short is taken again before anything of it is judged or committed.
            self.state.proof.stage = ProofStage::NotStarted;
        } else if is_claimed || is_changed || may_pass_now {
            self.state.proof.stage = ProofStage::Started;
            self.state.proof.partly_checked = None;
        } else if is_after_turn && self.state.refusal().is_some() {
            self.state.repeats.note_again(FeedbackKind::Check);
        }
    }

    fn count_stall(&mut self, has_progressed: bool) {
        let stalled = &mut self.state.turns.stalled;
        *stalled = if has_progressed { 0 } else { *stalled + 1 };
    }

    pub(super) fn take_checks(
        &mut self,
        snapshot: Snapshot,
        scope: Scope,
        refusal: Option<Feedback>,
    ) {
        let content = snapshot.content.clone();
        let tree = snapshot.tree().cloned();
        self.state.work.snapshot = Some(snapshot);
        self.state.failures.lacks_program = matches!(&refusal, Some(Feedback::Check { problem, .. }) if checks::is_missing_program(problem));
        if let Some(feedback) = refusal {
            // What the full checks find may lie in files that have not changed.
            if scope == Scope::Full {
                self.state.proof.checked_tree = None;
            }
            return self.refuse(feedback);
        }
        self.state.proof.stage = ProofStage::Started;
        self.state.proof.checked_tree = tree;
        self.state.repeats.clear(FeedbackKind::Check);
        match scope {
            Scope::Full => self.pass(ProofStep::Checks),
            Scope::Changed => self.state.proof.partly_checked = Some(content),
        }
    }

    /// Notes that a step has passed on the files as they are now.
    pub(super) fn pass(&mut self, step: ProofStep) {
        self.note_last_word(step, true);
        if let Some(files) = self.state.work.content().cloned()
            && !self.state.has_passed(step)
        {
            self.state.proof.passes.push(Pass { step, files });
            keep_latest(
                &mut self.state.proof.passes,
                MAX_PASSES * ProofStep::ALL.len(),
            );
        }
    }

    fn note_last_word(&mut self, step: ProofStep, has_passed: bool) {
        if let Some(files) = self.state.work.content().cloned() {
            let words = &mut self.state.proof.last_words;
            words.retain(|word| word.step != step);
            words.push(StepWord {
                step,
                files,
                has_passed,
            });
        }
    }

    /// The files have changed under ralph since they were checked, so they must be checked again.
    pub(super) fn check_again(&mut self, snapshot: Snapshot) {
        self.state.work.snapshot = Some(snapshot);
        self.state.proof.stage = ProofStage::Started;
        self.state.proof.rewrites += 1;
    }

    /// Ralph's own ticks are no change to the work, so what had passed before them has passed with them.
    pub(super) fn take_ticked_files(&mut self, ticks: Ticks) {
        let Ticks {
            snapshot,
            are_only_change,
        } = ticks;
        if !proof::has_passed(self.state) {
            self.state.work.snapshot = Some(snapshot);
            return;
        }
        if !are_only_change {
            return self.check_again(snapshot);
        }
        self.state.proof.checked_tree = snapshot.tree().cloned();
        if self.state.proof.base.as_ref() == self.state.work.tree() {
            self.state.proof.base = snapshot.tree().cloned();
        }
        self.carry_passes_to(snapshot, true);
    }

    /// Moves on to files that differ only by what ralph has done to them. With `is_same_work`, what had passed still has.
    pub(super) fn carry_passes_to(&mut self, snapshot: Snapshot, is_same_work: bool) {
        let passed: Vec<_> = ProofStep::ALL
            .into_iter()
            .filter(|step| is_same_work && self.state.has_passed(*step))
            .collect();
        if is_same_work && self.state.proof.partly_checked.as_ref() == self.state.work.content() {
            self.state.proof.partly_checked = Some(snapshot.content.clone());
        }
        self.state.work.snapshot = Some(snapshot);
        for step in passed {
            self.pass(step);
        }
    }

    /// Refuses the files, for a reason that has no event of its own.
    pub(super) fn refuse_and_tell(&mut self, feedback: Feedback) {
        self.events.push(Event::Refused {
            reason: ui::feedback::summary(&feedback),
        });
        self.refuse(feedback);
    }

    fn refuse(&mut self, feedback: Feedback) {
        let mut steps = ProofStep::ALL.into_iter();
        if let Some(step) = steps.find(|step| step.refusal() == feedback.kind()) {
            self.note_last_word(step, false);
        }
        self.count_repeat(&feedback);
        self.state.proof.stage = ProofStage::Refused(feedback);
    }

    /// A check that fails the same way on new files is ordinary work. Any other feedback is news only if both it and
    /// the files are.
    pub(super) fn count_repeat(&mut self, feedback: &Feedback) {
        let signature = digest::signature(&feedback.details());
        let files = self.state.work.content().map(ToString::to_string);
        let files = files.unwrap_or_default();
        let marks = match feedback.kind() {
            FeedbackKind::Check => vec![format!("{signature} {files}")],
            _ => vec![signature.clone(), files],
        };
        self.state.repeats.note(feedback.kind(), signature, marks);
    }

    /// Once the files have passed, what a look at them found earlier is mended.
    pub(super) fn settle_repeats(&mut self) {
        if proof::has_passed(self.state) {
            for kind in [
                FeedbackKind::Protected,
                FeedbackKind::InnerRepository,
                FeedbackKind::TaskList,
            ] {
                self.state.repeats.clear(kind);
            }
        }
    }

    pub(super) fn flag(&mut self, flag: String) {
        if !self.state.work.flags.contains(&flag) {
            self.state.work.flags.push(flag);
        }
    }
}
