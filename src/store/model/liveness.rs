//! Whether a loop that is stored as live really is. It is worked out anew each time, from processes and transcripts.

use super::{Ending, Loop, Outcome, Phase};

impl Loop {
    /// Whether its CLI or its `ralph run` is gone.
    pub fn has_lost_owner(&self) -> bool {
        self.attachment.owner.is_some_and(|owner| !owner.is_alive())
    }

    /// The ending of a loop whose driver died, or dropped its turn, before it could record one.
    pub fn abandonment(&self) -> Option<Ending> {
        if self.ending().is_some() {
            return None;
        }
        if self.has_lost_owner() {
            return Some(Ending::of_exit(self.driver.title()));
        }
        if self
            .attachment
            .worker
            .is_some_and(|worker| !worker.is_alive())
        {
            return Some(Outcome::Interrupted.because("ralph's hook was killed between two turns"));
        }
        if self.phase != Phase::Turn {
            return None;
        }
        let reason = self
            .attachment
            .transcript
            .as_ref()?
            .dropped_turn(self.updated)?;
        Some(Outcome::Interrupted.because(reason))
    }

    /// The loop as people should see it: no dead loop shows as running.
    pub fn as_seen(&self) -> Self {
        let mut seen = self.clone();
        if let Some(ending) = self.abandonment() {
            seen.phase = Phase::Ended(ending);
        }
        seen
    }

    pub fn is_live(&self) -> bool {
        self.ending().is_none() && self.abandonment().is_none()
    }
}
