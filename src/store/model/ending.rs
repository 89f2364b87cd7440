//! How a loop ended, and why.

use serde::{Deserialize, Serialize};

use crate::sys::secrets;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Limit,
    Blocked,
    Cancelled,
    Interrupted,
    Failed,
}

impl Outcome {
    pub fn because(self, reason: impl AsRef<str>) -> Ending {
        Ending {
            outcome: self,
            reason: secrets::line(reason.as_ref(), 1000),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Limit => "limit",
            Self::Blocked => "blocked",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
            Self::Failed => "failed",
        }
    }
}

impl Ending {
    /// For a loop whose CLI or `ralph run` is gone.
    pub fn of_exit(driver: &str) -> Self {
        Outcome::Interrupted.because(format!("{driver} exited before the loop ended"))
    }
}
