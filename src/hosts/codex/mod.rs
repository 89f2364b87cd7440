//! Codex, through its `UserPromptSubmit`, `Stop` and `Interrupt` hooks.
//!
//! Under Codex's background server each iteration is a turn of its own, which a [`watcher`] takes back out of the
//! history before it starts the next. Elsewhere the Stop hook blocks, and the whole loop is one long turn.

mod client;
mod goal;
mod setup;
#[cfg(unix)]
mod thread;
pub mod transcript;
#[cfg_attr(not(unix), path = "no_watcher.rs")]
mod watcher;

use std::borrow::Cow::Borrowed;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Adapter;
use super::conversation::{Conversation, Response, Situation};
use super::goal::{REFUSAL, Search, takeover};
use super::slash::Command;
use crate::agents::{Extent, Turn};
use crate::engine::prompt::Shape;
use crate::store::Inbox;
use crate::store::model::{Ending, Host, Outcome};
use crate::sys::process::Owner;
use crate::sys::text;
use crate::ui;

/// The adapter for Codex.
pub static ADAPTER: Adapter = Adapter {
    host: &HOST,
    setup: &setup::CodexSetup,
    shell_variable: "CODEX_THREAD_ID",
    answer,
    notice,
};
static HOST: Host = Host {
    name: Borrowed("codex"),
    title: Borrowed("Codex"),
    prefix: Borrowed("$ralph "),
    reports_cost: false,
};

/// The most bytes in a hook's text. Codex cuts the middle out at about 10,000.
const MAX_HOOK_TEXT: usize = 9_000;
const ASIDE: &str = include_str!("../../../prompts/codex-aside.md");

const ESC: &str = "Codex reads commands only between steps; Esc stops the loop at once.";
const SERVED: &str = "Codex's background server runs the loop: it goes on if this terminal closes, and it has the \
                      environment of the terminal that started that server.";
const CONTEXT_KEPT: &str = "The context is kept between iterations, as ralph can clear it only through Codex's \
                            background server. For a fresh one each time, use `ralph run`.";
const STILL_LISTED: &str =
    "Codex may go on listing this command as waiting to be sent; you can ignore that.";
const WILL_ASK: &str =
    "Codex may ask for approval, and the loop halts until someone answers; see /permissions.";
const QUOTES_LOST: &str = "This Codex strips the quotes from a custom prompt, and cuts it at a lone apostrophe. \
                           $ralph takes the text as typed.";

/// What Codex sends a hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexPayload {
    hook_event_name: String,
    session_id: String,
    /// The turn's id. Codex 0.116 gives none.
    turn_id: Option<String>,
    /// The id of a subagent, which shares its parent's session id.
    agent_id: Option<String>,
    transcript_path: Option<PathBuf>,
    cwd: PathBuf,
    permission_mode: String,
    prompt: String,
    last_assistant_message: Option<String>,
}

/// What this adapter stores with a loop.
#[derive(Default, Serialize, Deserialize)]
struct CodexState {
    /// Codex's id for the loop's latest turn.
    turn: Option<String>,
    watcher: Option<Owner>,
    /// The Stop hook has let the turn end, and counts on the watcher to start the next.
    is_handed_over: bool,
    /// The turn holds something of the user's that later prompts cannot carry, so it must stay in the history.
    must_stay: bool,
    /// The fingerprint of the prompt that the watcher has sent.
    sent: Option<String>,
    /// Why the watcher left the last turn in the history, if it did.
    why_kept: Option<String>,
}

fn answer(json: &str) -> Result<Option<Value>> {
    let payload: CodexPayload = serde_json::from_str(json).context("cannot read Codex's event")?;
    if payload.agent_id.is_some() {
        return Ok(None);
    }
    let open = || open(&payload);
    match payload.hook_event_name.as_str() {
        "UserPromptSubmit" => prompt_submitted(&mut open()?, &payload),
        "Stop" => stopped(&mut open()?, &payload),
        "Interrupt" => Ok(notice_if_any(open()?.end(interruption())?)),
        #[cfg(unix)]
        watcher::EVENT => {
            watcher::watch(json)?;
            Ok(None)
        }
        _ => Ok(None),
    }
}

fn open(payload: &CodexPayload) -> Result<Conversation<CodexState>> {
    let mut conversation = Conversation::<CodexState>::open(&HOST, &payload.session_id)?;
    // The watcher of an earlier ralph could not read what this one saves, and would let go of the loop.
    if conversation
        .live()
        .is_some_and(|record| record.has_older_format())
        && conversation.is_turn_due()
        && conversation.memory.sent.is_none()
        && let Some(watcher) = conversation.memory.watcher
    {
        watcher.kill();
        watcher::attach(&mut conversation, payload)?;
    }
    Ok(conversation)
}

fn prompt_submitted(
    conversation: &mut Conversation<CodexState>,
    payload: &CodexPayload,
) -> Result<Option<Value>> {
    if conversation.memory.sent == Some(fingerprint(&payload.prompt)) {
        return own_prompt(conversation, payload);
    }
    if let Some(command) = Command::parse(&payload.prompt) {
        return run_command(conversation, command, payload);
    }
    let is_loops_turn = conversation.live().is_some()
        && conversation.memory.turn.is_some()
        && payload.turn() == conversation.memory.turn;
    if is_loops_turn {
        conversation.steer(&payload.prompt)?;
        if payload.has_image() || payload.prompt.chars().count() > Inbox::NOTE_LIMIT {
            conversation.memory.must_stay = true;
            conversation.save()?;
        }
    } else {
        conversation.moved_on()?;
    }
    Ok(None)
}

/// Answers the prompt with which the watcher has started the next iteration.
fn own_prompt(
    conversation: &mut Conversation<CodexState>,
    payload: &CodexPayload,
) -> Result<Option<Value>> {
    let why_kept = conversation.memory.why_kept.take();
    let remark = why_kept
        .map(|why| format!("; the last one stays in the context ({why})"))
        .unwrap_or_default();
    conversation.memory = CodexState {
        turn: payload.turn(),
        ..CodexState::default()
    };
    let is_saved = watcher::attach(conversation, payload)?;
    Ok(Some(match conversation.live() {
        Some(record) if is_saved => notice(&(ui::turn(record) + &remark)),
        _ => block("ralph: the loop has ended."),
    }))
}

fn run_command(
    conversation: &mut Conversation<CodexState>,
    command: Command,
    payload: &CodexPayload,
) -> Result<Option<Value>> {
    let turn = payload.turn();
    let is_loops_turn =
        conversation.live().is_some() && turn.is_some() && turn == conversation.memory.turn;
    let begins = matches!(command, Command::Start(_) | Command::Resume(_));
    let situation = Situation {
        folder: &payload.cwd,
        shape: Shape {
            task_is_shown: true,
            is_escaped: false,
            limit: Some(MAX_HOOK_TEXT),
        },
        warnings: if begins {
            warnings(payload)
        } else {
            Vec::new()
        },
    };
    let memory = CodexState {
        turn,
        must_stay: payload.has_image(),
        ..CodexState::default()
    };
    let response = if begins && goal::is_active(payload, Search::Whole) {
        Response::Notice(REFUSAL.into())
    } else {
        conversation.command(command, situation, memory)
    };
    Ok(match response {
        Response::Turn { prompt, notice } => {
            watcher::attach(conversation, payload)?;
            Some(with_context(&notice, &prompt))
        }
        // Blocking a message ends the turn that it was sent in, which only a cancel should do.
        Response::Notice(message) if is_loops_turn && command == Command::Cancel => {
            Some(block(&format!("{message}\n{STILL_LISTED}")))
        }
        Response::Notice(message) if is_loops_turn || payload.is_mid_turn() => {
            Some(with_context(&message, ASIDE))
        }
        Response::Notice(message) => Some(block(&message)),
        Response::Silent => None,
    })
}

/// What the start of a loop says about this Codex.
fn warnings(payload: &CodexPayload) -> Vec<String> {
    let is_served =
        payload.transcript_path.is_some() && watcher::can_hand_over(&payload.session_id);
    // Only a Codex that still has custom prompts gives no turn id.
    let is_custom_prompt = payload.turn_id.is_none() && payload.prompt.starts_with("/prompts:");
    let mut warnings = vec![ESC, if is_served { SERVED } else { CONTEXT_KEPT }];
    if payload.permission_mode != "bypassPermissions" {
        warnings.push(WILL_ASK);
    }
    if is_custom_prompt {
        warnings.push(QUOTES_LOST);
    }
    warnings.into_iter().map(String::from).collect()
}

fn stopped(
    conversation: &mut Conversation<CodexState>,
    payload: &CodexPayload,
) -> Result<Option<Value>> {
    // Some turns start without a prompt, such as those of `/goal`.
    if payload.turn_id.is_some() && payload.turn_id != conversation.memory.turn {
        return Ok(None);
    }
    conversation.memory.is_handed_over = false;
    let shape = Shape {
        task_is_shown: false,
        is_escaped: payload.turn_id.is_some(),
        limit: Some(MAX_HOOK_TEXT),
    };
    let turn = Turn::Replied(
        payload.last_assistant_message.clone().unwrap_or_default(),
        Extent::FinalMessage,
    );
    let (prompt, notice) = match conversation.turn_ended(turn, shape)? {
        Response::Turn { prompt, notice } => (prompt, notice),
        other => return Ok(notice_if_any(other)),
    };
    if goal::is_active(payload, Search::Recent) {
        return Ok(notice_if_any(conversation.end(takeover())?));
    }
    if conversation.memory.watcher.is_some_and(Owner::is_alive)
        && watcher::can_hand_over(&payload.session_id)
    {
        conversation.memory.is_handed_over = true;
        conversation.leave_to(conversation.memory.watcher)?;
        return Ok(None);
    }
    Ok(Some(
        json!({"decision": "block", "reason": prompt, "systemMessage": notice}),
    ))
}

impl CodexPayload {
    /// The id of the running turn, from the transcript if the payload has none.
    fn turn(&self) -> Option<String> {
        if self.turn_id.is_some() {
            return self.turn_id.clone();
        }
        let latest = transcript::latest_turn(self.transcript_path.as_ref()?)?;
        Some(latest.id)
    }

    /// Whether the model is already at work in this turn.
    fn is_mid_turn(&self) -> bool {
        let latest = self
            .transcript_path
            .as_deref()
            .and_then(transcript::latest_turn);
        latest.is_some_and(|latest| {
            latest.is_under_way && self.turn_id.as_ref().is_none_or(|id| *id == latest.id)
        })
    }

    /// Whether the prompt has an attachment, for which Codex leaves a mark in the text.
    fn has_image(&self) -> bool {
        self.prompt.contains("[Image #")
    }
}

fn interruption() -> Ending {
    Outcome::Interrupted.because("you stopped its turn")
}

fn fingerprint(prompt: &str) -> String {
    text::fingerprint(prompt.trim())
}

// Codex fails a hook whose reply has any field that it does not know.

fn notice(message: &str) -> Value {
    json!({"systemMessage": message})
}

fn notice_if_any(response: Response) -> Option<Value> {
    if let Response::Notice(message) = response {
        Some(notice(&message))
    } else {
        None
    }
}

/// Shows the message in place of a call to the model.
fn block(message: &str) -> Value {
    json!({"decision": "block", "reason": message})
}

fn with_context(message: &str, context: &str) -> Value {
    let output =
        json!({"hookEventName": "UserPromptSubmit", "additionalContext": context.trim_end()});
    json!({"systemMessage": message, "hookSpecificOutput": output})
}
