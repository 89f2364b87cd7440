//! Whether a loop that is stored as live really is. It is worked out anew each time, from processes and transcripts.

use super::{Ending, Loop, Outcome, Phase};

impl Loop {
    /// Whether its CLI or its `ralph run` is gone.
    pub fn has_lost_owner(&self) -> bool {
        self.owner.is_some_and(|owner| !owner.is_alive())
    }

    /// The ending of a loop whose driver died, or dropped its turn, before it could record one.
    pub fn abandonment(&self) -> Option<Ending> {
        let reason = match self.state {
            Phase::Ended(_) => return None,
            _ if self.has_lost_owner() => return Some(Ending::of_exit(self.seat.title())),
            _ if self.worker.is_some_and(|worker| !worker.is_alive()) => {
                "ralph's hook was killed between two turns"
            }
            Phase::Turn => self.transcript.as_ref()?.dropped_turn(self.updated)?,
            _ => return None,
        };
        Some(Outcome::Interrupted.because(reason))
    }

    /// The loop as people should see it: no dead loop shows as running.
    pub fn as_seen(&self) -> Self {
        Self {
            state: self
                .abandonment()
                .map_or_else(|| self.state.clone(), Phase::Ended),
            ..self.clone()
        }
    }

    pub fn is_live(&self) -> bool {
        self.ending().is_none() && self.abandonment().is_none()
    }
}
