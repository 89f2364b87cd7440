//! Pi, whose events come from the extension in `hooks/pi`.

mod setup;

use std::borrow::Cow::Borrowed;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::Adapter;
use super::conversation::{Conversation, Response};
use super::relay::{self, LostCall, RelayPayload, TypedCommand, TypedMessage};
use crate::agents::{Extent, Turn, pi};
use crate::store::model::{Ending, Host, Outcome};

/// The adapter for Pi.
pub static ADAPTER: Adapter = Adapter {
    host: &HOST,
    setup: &setup::SETUP,
    shell_variable: "PI_SESSION_ID",
    answer,
    notice: relay::notice,
};
static HOST: Host = Host {
    name: Borrowed("pi"),
    title: Borrowed("Pi"),
    prefix: Borrowed("/ralph:"),
    reports_cost: true,
};

/// What has happened in a session.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum PiEvent {
    Command(TypedCommand),
    Message(TypedMessage),
    Lost(LostCall),
    Settled(SettledRun),
    /// Pi is unloading the extension, which could then start no further turn.
    Shutdown {
        reason: String,
    },
    #[serde(other)]
    Other,
}

/// The end of a turn that ralph's prompt began, after Pi's own retries.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SettledRun {
    aborted: bool,
    /// The model's last message.
    message: Value,
    /// Each `usage` that the session has recorded during the turn.
    usages: Vec<Value>,
}

fn answer(payload: &str) -> Result<Option<Value>> {
    let RelayPayload { session, event } =
        serde_json::from_str(payload).context("cannot read Pi's event")?;
    let mut conversation = Conversation::<()>::open(&HOST, &session)?;
    let response = match event {
        PiEvent::Command(typed) => conversation.relayed_command(&typed, "pi -p", Vec::new())?,
        PiEvent::Message(typed) => conversation.relayed_message(&typed)?,
        PiEvent::Settled(run) => {
            conversation.relayed_turn(run.turn(), pi::total_usage(&run.usages))?
        }
        PiEvent::Shutdown { reason } => {
            match reason.as_str() {
                "reload" => conversation.cut_short("Pi reloaded its extensions")?,
                reason => conversation.closed(reason != "quit")?,
            }
            Response::Silent
        }
        PiEvent::Lost(lost) => conversation.relayed_loss(&lost)?,
        PiEvent::Other => Response::Silent,
    };
    Ok(conversation.relayed_answer(response))
}

impl SettledRun {
    /// The turn, unless the user cut it short.
    fn turn(&self) -> Result<Turn, Ending> {
        if self.aborted {
            return Err(Outcome::Interrupted.because("you stopped its turn"));
        }
        Ok(match pi::read_error(&self.message) {
            Some(error) => error.into_turn(&HOST.title, None),
            None => Turn::Replied(pi::words(&self.message), Extent::FinalMessage),
        })
    }
}
