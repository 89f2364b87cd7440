//! What follows from the guard's findings, whichever action took the snapshot that has them.

use super::Update;
use crate::store::model::{Feedback, FeedbackKind};

impl Update<'_> {
    /// Files with a finding are refused, so they are neither proved nor pushed. Commits without one are vetted.
    pub(super) fn settle_guard(&mut self) {
        let work = &mut self.state.work;
        let Some(snapshot) = &work.snapshot else {
            return;
        };
        let findings = snapshot.findings().to_vec();
        let vetted = &mut work.baseline.vetted;
        let mut back_to = None;
        if findings.iter().any(|finding| finding.commit.is_some()) {
            back_to.clone_from(&vetted.head);
        } else {
            vetted.head = snapshot.head().cloned();
            vetted.tree = snapshot.tree().cloned();
        }
        if findings.is_empty() {
            self.state.repeats.clear(FeedbackKind::Guard);
        } else if self.state.refusal().is_none() {
            self.refuse_and_tell(Feedback::Guard { findings, back_to });
        }
    }
}
