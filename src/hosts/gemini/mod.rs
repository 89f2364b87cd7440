//! Gemini CLI: `BeforeAgent` sees each prompt, and `AfterAgent` ends a turn or starts the next in a fresh context.

mod setup;

use std::borrow::Cow::Borrowed;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Adapter;
use super::conversation::{Conversation, Response, Situation};
use super::slash::Command;
use crate::agents::{Extent, Turn};
use crate::engine::prompt::Shape;
use crate::store::model::{Host, Sign, TranscriptWatch};
use crate::sys::text;

/// The adapter for Gemini CLI.
pub static ADAPTER: Adapter = Adapter {
    host: &HOST,
    setup: &setup::GeminiSetup,
    shell_variable: "GEMINI_CLI",
    answer,
    notice,
};
static HOST: Host = Host {
    name: Borrowed("gemini"),
    title: Borrowed("Gemini CLI"),
    prefix: Borrowed("/ralph:"),
    reports_cost: false,
};

/// What `prompt_response` holds until the model has said anything.
const NO_TEXT: &str = "[no response text]";
const NO_REPLY: &str =
    "the model gave no reply, as after an API error or when Gemini's loop detection steps in";
const CUT_SHORT: &str = "Esc or Gemini's loop detection ended its turn";
/// What the start of a loop says. No event tells the approval mode, so the second one is always shown.
const WARNINGS: [&str; 3] = [
    "Gemini takes no command during a loop: press Esc first.",
    "Unless YOLO mode is on (Ctrl+Y), the loop halts at each approval prompt.",
    "Gemini shows each new iteration as blocked, and once as failed. Nothing is wrong.",
];

/// What Gemini CLI sends a hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct GeminiPayload {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    /// The transcript, which is a new file after each reset of the context.
    transcript_path: Option<PathBuf>,
    /// In `AfterAgent`, the last prompt that the user sent, however many iterations ago.
    prompt: String,
    /// All that the model has said since that prompt.
    prompt_response: String,
    reason: String,
}

/// What this adapter stores with a loop.
#[derive(Default, Serialize, Deserialize)]
struct GeminiState {
    /// The fingerprint of the prompt that started the loop.
    opening: String,
    /// The fingerprint of ralph's latest prompt, which comes back through `BeforeAgent`.
    sent: String,
    /// The length and fingerprint of the latest `prompt_response`.
    heard: (usize, String),
}

fn answer(payload: &str) -> Result<Option<Value>> {
    let payload: GeminiPayload =
        serde_json::from_str(payload).context("cannot read Gemini CLI's event")?;
    let mut conversation = Conversation::open(&HOST, &payload.session_id)?;
    match payload.hook_event_name.as_str() {
        "BeforeAgent" => before_agent(&mut conversation, &payload),
        "AfterAgent" => after_agent(&mut conversation, &payload),
        "SessionEnd" => {
            conversation.closed(payload.reason == "clear")?;
            Ok(None)
        }
        _ => Ok(None),
    }
}

fn before_agent(
    conversation: &mut Conversation<GeminiState>,
    payload: &GeminiPayload,
) -> Result<Option<Value>> {
    let has_loop = conversation.live().is_some() || conversation.has_just_ended();
    if has_loop && text::fingerprint(&payload.prompt) == conversation.memory.sent {
        if conversation.watch(transcript_watch(payload))? {
            return Ok(None);
        }
        return Ok(Some(deny("ralph: the loop has ended.")));
    }
    let typed = typed_line(&payload.prompt);
    let Some(command) = Command::parse_slash(typed.as_deref().unwrap_or(&payload.prompt)) else {
        conversation.moved_on()?;
        return Ok(None);
    };
    if command != Command::Cancel {
        conversation.cut_short(CUT_SHORT)?;
    }
    let situation = Situation {
        folder: &payload.cwd,
        shape: Shape {
            task_is_shown: true,
            is_escaped: true,
            limit: None,
        },
        warnings: WARNINGS.map(String::from).into(),
    };
    let memory = GeminiState {
        opening: text::fingerprint(&payload.prompt),
        ..GeminiState::default()
    };
    Ok(match conversation.command(command, situation, memory) {
        Response::Silent => None,
        Response::Notice(message) => Some(deny(&message)),
        Response::Turn { prompt, notice } => {
            conversation.watch(transcript_watch(payload))?;
            let context = json!({"hookEventName": "BeforeAgent", "additionalContext": prompt});
            Some(json!({"systemMessage": notice, "hookSpecificOutput": context}))
        }
    })
}

/// The line behind one of the extension's templates. Each is a paragraph that starts with its command in brackets.
/// Gemini appends the line only if it has arguments, and renames the command if the user has one of the same name.
pub fn typed_line(prompt: &str) -> Option<String> {
    let (verb, rest) = prompt.strip_prefix("[/ralph")?.split_once("]\n")?;
    let line = rest.split_once("\n\n").map_or("", |(_, line)| line);
    let arguments = line
        .split_once(char::is_whitespace)
        .map_or("", |(_, arguments)| arguments);
    Some(format!("/ralph{verb} {arguments}"))
}

fn after_agent(
    conversation: &mut Conversation<GeminiState>,
    payload: &GeminiPayload,
) -> Result<Option<Value>> {
    if conversation.live().is_none()
        || text::fingerprint(&payload.prompt) != conversation.memory.opening
    {
        conversation.moved_on()?;
        return Ok(None);
    }
    let said = if payload.prompt_response == NO_TEXT {
        ""
    } else {
        &payload.prompt_response
    };
    let (length, fingerprint) = &conversation.memory.heard;
    let new = match said.split_at_checked(*length) {
        Some((old, new)) if text::fingerprint(old) == *fingerprint => new,
        _ => said,
    };
    let turn = match new.trim() {
        "" => Turn::Failed(NO_REPLY.into()),
        reply => Turn::Replied(reply.into(), Extent::WholeTurn),
    };
    conversation.memory.heard = (said.len(), text::fingerprint(said));
    Ok(match conversation.turn_ended(turn, Shape::default())? {
        Response::Silent => None,
        Response::Notice(message) => Some(notice(&message)),
        Response::Turn { prompt, notice } => {
            conversation.memory.sent = text::fingerprint(&prompt);
            if !conversation.save()? {
                return Ok(None);
            }
            let clear =
                json!({"hookEventName": "AfterAgent", "clearContext": conversation.may_clear()});
            Some(
                json!({"decision": "deny", "reason": prompt, "systemMessage": notice, "hookSpecificOutput": clear}),
            )
        }
    })
}

/// The signs by which the transcript shows that Gemini dropped a turn.
fn transcript_watch(payload: &GeminiPayload) -> Option<TranscriptWatch> {
    let sign = |start: &str, reason: &str| Sign {
        kind: "info".into(),
        place: "/content".into(),
        start: start.into(),
        reason: reason.into(),
    };
    let signs = vec![
        sign("Request cancelled", "you pressed Esc"),
        sign(
            "A potential loop was detected",
            "Gemini's loop detection halted it",
        ),
    ];
    Some(TranscriptWatch {
        path: payload.transcript_path.clone()?,
        signs,
    })
}

fn deny(message: &str) -> Value {
    json!({"decision": "deny", "reason": message})
}

fn notice(message: &str) -> Value {
    json!({"systemMessage": message})
}
