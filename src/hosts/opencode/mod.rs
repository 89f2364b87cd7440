//! OpenCode, whose events come from the plugin in `hooks/opencode`.

mod setup;

use std::borrow::Cow::Borrowed;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Adapter;
use super::conversation::{Conversation, Response};
use super::relay::{self, LostCall, RelayPayload, TypedCommand, TypedMessage};
use crate::agents::opencode::{read_error, total_usage};
use crate::agents::{Extent, Turn};
use crate::store::model::{Ending, Host, Outcome, Usage};

/// The adapter for OpenCode.
pub static ADAPTER: Adapter = Adapter {
    host: &HOST,
    setup: &setup::SETUP,
    shell_variable: "OPENCODE",
    answer,
    notice: relay::notice,
};
static HOST: Host = Host {
    name: Borrowed("opencode"),
    title: Borrowed("OpenCode"),
    prefix: Borrowed("/ralph:"),
    reports_cost: true,
};

const WILL_ASK: &str =
    "OpenCode is set to ask for some permissions, and the loop halts until someone answers.";

/// What has happened in a session.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum OpencodeEvent {
    Command {
        #[serde(flatten)]
        typed: TypedCommand,
        /// OpenCode's setting of that name.
        #[serde(default)]
        permission: Value,
    },
    Message(TypedMessage),
    Lost(LostCall),
    Idle(IdleEvent),
    #[serde(other)]
    Other,
}

/// The end of a turn, with its last message.
#[derive(Deserialize)]
struct IdleEvent {
    id: Option<String>,
    finish: Option<String>,
    reply: Option<String>,
    error: Option<Value>,
    /// The cost of the whole turn, subagents included. A model whose price OpenCode does not know costs 0.
    cost: Option<f64>,
    /// The `tokens` of each of the model's messages. An earlier plugin sends none.
    #[serde(default)]
    usages: Vec<Value>,
}

/// What this adapter stores with a loop.
#[derive(Default, Serialize, Deserialize)]
struct OpencodeState {
    /// The last message of the turn that was judged last, since OpenCode can go idle twice.
    judged: Option<String>,
}

fn answer(payload: &str) -> Result<Option<Value>> {
    let RelayPayload { session, event } =
        serde_json::from_str(payload).context("cannot read OpenCode's event")?;
    let mut conversation = Conversation::<OpencodeState>::open(&HOST, &session)?;
    let response = match event {
        OpencodeEvent::Command { typed, permission } => {
            let warnings = Vec::from_iter(asks_permission(&permission).then(|| WILL_ASK.into()));
            conversation.relayed_command(&typed, "opencode run", warnings)?
        }
        OpencodeEvent::Message(typed) => conversation.relayed_message(&typed)?,
        OpencodeEvent::Idle(idle) => went_idle(&mut conversation, idle)?,
        OpencodeEvent::Lost(lost) => conversation.relayed_loss(&lost)?,
        OpencodeEvent::Other => Response::Silent,
    };
    Ok(conversation.relayed_answer(response))
}

/// Whether any rule of the `permission` setting makes OpenCode ask.
fn asks_permission(permission: &Value) -> bool {
    permission == "ask"
        || permission
            .as_object()
            .is_some_and(|rules| rules.values().any(asks_permission))
}

fn went_idle(conversation: &mut Conversation<OpencodeState>, idle: IdleEvent) -> Result<Response> {
    if idle.id.is_some() && idle.id == conversation.memory.judged {
        return Ok(Response::Silent);
    }
    conversation.memory.judged = idle.id.clone();
    let usage = Usage {
        cost: idle.cost.filter(|cost| *cost > 0.0),
        ..total_usage(&idle.usages)
    };
    conversation.relayed_turn(idle.into_turn(), usage)
}

impl IdleEvent {
    /// The turn, unless the user cut it short.
    fn into_turn(self) -> Result<Turn, Ending> {
        match (self.error, self.finish.as_deref()) {
            (Some(error), _) if error["name"] != "MessageAbortedError" => {
                let (error, reset) = read_error(&error);
                Ok(error.into_turn(&HOST.title, reset))
            }
            (Some(_), _) | (None, None) => {
                Err(Outcome::Interrupted.because("you stopped its turn"))
            }
            (None, Some("tool-calls")) => {
                Err(Outcome::Interrupted.because("a tool call was refused"))
            }
            (None, Some(_)) => Ok(Turn::Replied(
                self.reply.unwrap_or_default(),
                Extent::FinalMessage,
            )),
        }
    }
}
