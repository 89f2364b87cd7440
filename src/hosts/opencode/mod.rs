//! OpenCode, whose events come from the plugin in `hooks/opencode`.

mod setup;

use std::borrow::Cow::Borrowed;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Adapter;
use super::conversation::{Conversation, Response, Situation};
use super::slash::Command;
use crate::agents::opencode::read_error;
use crate::agents::{Extent, Turn};
use crate::engine::prompt::Shape;
use crate::store::model::{Ending, Host, Outcome, Usage};

/// The adapter for OpenCode.
pub static ADAPTER: Adapter = Adapter {
    host: &HOST,
    setup: &setup::OpencodeSetup,
    shell_variable: "OPENCODE",
    answer,
    notice,
};
static HOST: Host = Host {
    name: Borrowed("opencode"),
    title: Borrowed("OpenCode"),
    prefix: Borrowed("/ralph:"),
    reports_cost: true,
};

const HEADLESS: &str =
    "ralph: `opencode run` exits after one turn, so it cannot loop; use `ralph run` instead.";

const WILL_ASK: &str =
    "OpenCode is set to ask for some permissions, and the loop halts until someone answers.";

/// What ralph's plugin sends the hook.
#[derive(Deserialize)]
struct OpencodePayload {
    #[serde(default)]
    session: String,
    #[serde(flatten)]
    event: OpencodeEvent,
}

/// What has happened in a session.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum OpencodeEvent {
    Command(TypedCommand),
    /// A message that the user wrote.
    Message {
        text: String,
        mid_turn: bool,
    },
    Idle(IdleEvent),
    #[serde(other)]
    Other,
}

/// One of ralph's commands, as the user typed it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TypedCommand {
    line: String,
    cwd: PathBuf,
    headless: bool,
    /// OpenCode's setting of that name.
    permission: Value,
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
}

/// What this adapter stores with a loop.
#[derive(Default, Serialize, Deserialize)]
struct OpencodeState {
    /// The last message of the turn that was judged last, since OpenCode can go idle twice.
    judged: Option<String>,
}

fn answer(payload: &str) -> Result<Option<Value>> {
    let OpencodePayload { session, event } =
        serde_json::from_str(payload).context("cannot read OpenCode's event")?;
    let mut conversation = Conversation::<OpencodeState>::open(&HOST, &session)?;
    let response = match event {
        OpencodeEvent::Command(typed) => command(&mut conversation, &typed)?,
        OpencodeEvent::Message { text, mid_turn } => {
            if mid_turn {
                conversation.steer(&text)?;
            } else {
                conversation.moved_on()?;
            }
            Response::Silent
        }
        OpencodeEvent::Idle(idle) => went_idle(&mut conversation, idle)?,
        OpencodeEvent::Other => Response::Silent,
    };
    Ok(match response {
        Response::Silent => None,
        Response::Notice(message) => Some(notice(&message)),
        Response::Turn { prompt, notice } => {
            Some(json!({"message": notice, "prompt": prompt, "fresh": conversation.may_clear()}))
        }
    })
}

fn notice(message: &str) -> Value {
    json!({"message": message})
}

fn command(
    conversation: &mut Conversation<OpencodeState>,
    typed: &TypedCommand,
) -> Result<Response> {
    let command = Command::parse(&typed.line)
        .context("the plugin sent an unknown command; run `ralph install`")?;
    if typed.headless && matches!(command, Command::Start(_) | Command::Resume(_)) {
        return Ok(Response::Notice(HEADLESS.into()));
    }
    let mut warnings = Vec::new();
    if asks_permission(&typed.permission) {
        warnings.push(WILL_ASK.into());
    }
    let situation = Situation {
        folder: &typed.cwd,
        shape: Shape::default(),
        warnings,
    };
    Ok(conversation.command(command, situation, OpencodeState::default()))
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
    conversation.spend(Usage {
        cost: idle.cost.filter(|cost| *cost > 0.0),
        ..Usage::default()
    });
    match idle.into_turn() {
        Ok(turn) => conversation.turn_ended(turn, Shape::default()),
        // Ending takes the stored state, so the turn's cost is saved first.
        Err(interruption) => {
            conversation.save()?;
            conversation.end(interruption)
        }
    }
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
