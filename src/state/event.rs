//! The lines of a loop's event log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Doubt, Ending, Seat};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Started { seat: Seat, task: String },
    Resumed { seat: Seat },
    TurnStarted { iteration: u32, cap: Option<u32> },
    TurnEnded { iteration: u32, claimed: bool, doubt: Option<Doubt> },
    TurnFailed { iteration: u32, message: String },
    Waiting { until: String },
    Steered { note: String },
    Ended(Ending),
}
