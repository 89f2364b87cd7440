//! Facts about the steps that judge a claim: the original tests, the hidden checks and the review.

use super::Update;
use crate::store::model::{
    ChangedTests, Event, Feedback, FeedbackKind, OriginalFailure, ProofStep, Rejection, TestChange,
};

/// What the original tests made of the work.
pub enum OriginalResult {
    /// The work changes no test, so nothing was run.
    Untouched,
    Passed,
    /// They failed. A commit of the builder's own may give a reason.
    Failed {
        failure: OriginalFailure,
        reason_in_commit: Option<String>,
    },
}

/// What the reviewer made of the work.
pub enum ReviewVerdict {
    Accept,
    Reject { findings: String },
}

/// The feedback whose repeats are counted for each task anew.
const CLAIM_FEEDBACK: [FeedbackKind; 3] = [
    FeedbackKind::OriginalTests,
    FeedbackKind::HiddenCheck,
    FeedbackKind::Review,
];

impl Update<'_> {
    /// Work that fails the original tests stands only with the builder's reason, and only if reasons are allowed.
    pub(super) fn take_original_tests(&mut self, result: OriginalResult) {
        self.state.proof.claimed_test_change = None;
        match result {
            OriginalResult::Untouched => {}
            OriginalResult::Passed => self.events.push(Event::StepPassed {
                step: ProofStep::OriginalTests,
            }),
            OriginalResult::Failed {
                failure,
                reason_in_commit,
            } => {
                let is_forbidden = self.state.settings.changed_tests == ChangedTests::Forbid;
                let reason = self
                    .state
                    .proof
                    .test_change_reason
                    .clone()
                    .or(reason_in_commit);
                let (Some(reason), false) = (reason, is_forbidden) else {
                    return self.refuse_and_tell(Feedback::OriginalTests {
                        failure,
                        is_forbidden,
                    });
                };
                let change = TestChange { reason, failure };
                self.events.push(Event::TestsChanged(change.clone()));
                self.state.proof.claimed_test_change = Some(change);
            }
        }
        self.state.repeats.clear(FeedbackKind::OriginalTests);
        self.pass(ProofStep::OriginalTests);
    }

    pub(super) fn take_hidden_checks(&mut self, refusal: Option<Feedback>) {
        if let Some(feedback) = refusal {
            return self.refuse_and_tell(feedback);
        }
        self.events.push(Event::StepPassed {
            step: ProofStep::HiddenChecks,
        });
        self.pass(ProofStep::HiddenChecks);
    }

    pub(super) fn take_review(&mut self, verdict: ReviewVerdict) {
        match verdict {
            ReviewVerdict::Accept => {
                self.events.push(Event::StepPassed {
                    step: ProofStep::Review,
                });
                self.pass(ProofStep::Review);
            }
            ReviewVerdict::Reject { findings } => {
                let tree = self.state.work.tree().cloned();
                self.state.proof.rejection = Some(Rejection {
                    findings: findings.clone(),
                    tree,
                });
                self.refuse_and_tell(Feedback::Review { findings });
            }
        }
    }

    /// A claim is judged for itself, so what an earlier claim passed on the same files does not count for it.
    pub(super) fn forget_earlier_claim(&mut self) {
        self.state
            .proof
            .passes
            .retain(|pass| !pass.step.is_for_claims());
        self.state.proof.claimed_test_change = None;
    }

    /// The files have passed every step, so later claims are compared with them.
    pub(super) fn accept_claimed_files(&mut self) {
        let state = &mut *self.state;
        state.proof.base = state.work.tree().cloned();
        let baseline = &mut state.work.baseline;
        let mut tests = std::mem::take(&mut baseline.untracked_tests);
        tests.retain(|path, _| baseline.is_untouched(path));
        baseline.untracked_tests = tests;
        if let Some(change) = state.proof.claimed_test_change.take() {
            if let Some(delivery) = &mut state.delivery {
                delivery.next_commit.test_changes.push(change.clone());
            }
            state.proof.test_changes.push(change);
        }
        state.proof.test_change_reason = None;
        state.proof.rejection = None;
        for kind in CLAIM_FEEDBACK {
            self.state.repeats.clear(kind);
        }
    }
}
