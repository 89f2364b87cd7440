//! The questions that the hook of every CLI answers. None of them changes anything.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::store::Session;
use crate::store::model::Host;
use crate::ui;

/// A longer payload is a CLI's own event, and is not parsed twice.
const MAX_QUERY_BYTES: usize = 512;

#[derive(Deserialize)]
#[serde(tag = "hook_event_name")]
pub enum Query {
    /// From `ralph doctor`, to see that the installed command really runs.
    #[serde(rename = "ralph.ping")]
    Ping,
    /// From ralph's script in a CLI, to show what another call is doing between two turns.
    #[serde(rename = "ralph.activity")]
    Activity { session_id: String },
}

impl Query {
    pub fn read(payload: &str) -> Option<Self> {
        if payload.len() > MAX_QUERY_BYTES {
            return None;
        }
        serde_json::from_str(payload).ok()
    }

    pub fn answer(self, host: &'static Host) -> Value {
        match self {
            Self::Ping => json!({"ralph": env!("CARGO_PKG_VERSION")}),
            Self::Activity { session_id: id } => {
                let record = Session { host, id }.peek();
                json!({"activity": record.and_then(|record| ui::between_turns(&record))})
            }
        }
    }
}
