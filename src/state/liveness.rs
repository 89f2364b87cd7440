//! Whether a loop that is stored as live really is. It is worked out anew each time, from processes and transcripts.

use super::{Ending, Loop, Outcome, State};
use crate::process::Owner;

impl Loop {
    /// The ending of a loop whose driver died, or dropped its turn, before it could record one.
    pub fn abandonment(&self) -> Option<Ending> {
        let is_dead = |process: Option<Owner>| process.is_some_and(|process| !process.is_alive());
        let reason = match self.state {
            State::Ended(_) => return None,
            _ if is_dead(self.owner) => return Some(Ending::of_exit(self.seat.title())),
            _ if is_dead(self.worker) => "ralph's hook was killed between two turns",
            State::Turn => self.transcript.as_ref()?.dropped_turn(self.updated)?,
            _ => return None,
        };
        Some(Outcome::Interrupted.because(reason))
    }

    /// The loop as people should see it: no dead loop shows as running.
    pub fn as_seen(&self) -> Self {
        Self { state: self.abandonment().map_or_else(|| self.state.clone(), State::Ended), ..self.clone() }
    }

    pub fn is_live(&self) -> bool {
        self.ending().is_none() && self.abandonment().is_none()
    }
}
