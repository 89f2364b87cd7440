//! Claude Code: `UserPromptSubmit` sees each prompt, and `Stop` judges each turn.
//!
//! Where the plugin's mod is loaded, `Stop` lets the turn end. The mod then resets the context and sends the next
//! prompt, and tells of that in the `Mod…` events. Without it, `Stop` continues the turn, and the context is kept.

mod setup;

use std::borrow::Cow::Borrowed;
use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Adapter;
use super::conversation::{Conversation, Response, Situation};
use super::goal::{self, Search};
use super::slash::Command;
use crate::agents::{AgentError, Cause};
use crate::agents::{Extent, Turn};
use crate::engine::prompt::Shape;
use crate::store::model::{Host, Outcome, Sign, TranscriptWatch};
use crate::sys::text;

/// The adapter for Claude Code.
pub static ADAPTER: Adapter = Adapter {
    host: &HOST,
    setup: &setup::ClaudeSetup,
    shell_variable: "CLAUDECODE",
    answer,
    notice,
};
static HOST: Host = Host {
    name: Borrowed("claude"),
    title: Borrowed("Claude Code"),
    prefix: Borrowed("/ralph:"),
    reports_cost: false,
};

/// The shape of a prompt in `additionalContext`, which Claude Code swaps for a preview past 10,000 characters.
const IN_CONTEXT: Shape = Shape {
    task_is_shown: false,
    is_escaped: false,
    limit: Some(9_500),
};
const CUT_SHORT: &str =
    "its turn ended without the Stop hook, as on Esc or at Claude Code's cap on continuations";

/// What Claude Code, or ralph's mod in it, sends a hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaudePayload {
    hook_event_name: String,
    session_id: String,
    /// An id that stays the same from a prompt until the end of its turn.
    prompt_id: String,
    /// The subagent's id, in a subagent's events only.
    agent_id: Option<String>,
    cwd: PathBuf,
    transcript_path: Option<PathBuf>,
    permission_mode: String,
    prompt: String,
    source: Option<String>,
    last_assistant_message: Option<String>,
    background_tasks: Vec<BackgroundTask>,
    error: String,
    reason: String,
    notification_type: String,
    /// From the mod: the conversation's id by now, which a clear changes.
    current_session_id: String,
    /// From the mod: why it could not reset the context.
    refusal: Option<String>,
    /// From the mod: it is to send only the prompt's opening, so that the rest stays off the screen.
    wants_opening: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BackgroundTask {
    r#type: String,
}

/// Where the loop's turn stands in Claude Code. It is stored with the loop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ClaudeState {
    /// The loop's turn runs, under this prompt id.
    Running(String),
    /// The turn has ended while agents work in the background. Their report carries it on.
    Paused,
    /// The turn is over, and the mod is to start the next.
    #[default]
    Due,
    /// The mod is sending the prompt that has this fingerprint.
    Sent(String),
    /// Like `Sent`, for only the opening of a prompt. `UserPromptSubmit` adds the rest.
    SentOpening { fingerprint: String, rest: String },
}

fn answer(payload: &str) -> Result<Option<Value>> {
    let payload: ClaudePayload =
        serde_json::from_str(payload).context("cannot read Claude Code's event")?;
    if payload.agent_id.is_some() {
        return Ok(None);
    }
    let conversation = &mut Conversation::<ClaudeState>::open(&HOST, &payload.session_id)?;
    let is_running = matches!(
        conversation.memory,
        ClaudeState::Running(_) | ClaudeState::Sent(_) | ClaudeState::SentOpening { .. }
    );
    match payload.hook_event_name.as_str() {
        "UserPromptSubmit" => prompt_submitted(conversation, &payload),
        "Stop" => stop(conversation, &payload),
        "StopFailure" if is_running => stop_failure(conversation, &payload),
        "Notification" if is_running && payload.notification_type == "idle_prompt" => {
            conversation.cut_short(CUT_SHORT)?;
            Ok(None)
        }
        "SessionEnd" => {
            let is_replaced = matches!(payload.reason.as_str(), "clear" | "resume");
            // Between two turns this may be the mod's own reset. If it is the user's, `ModTurnEnded` shows that.
            let may_be_own_reset = is_replaced && conversation.memory == ClaudeState::Due;
            if !may_be_own_reset {
                conversation.closed(is_replaced)?;
            }
            Ok(None)
        }
        "ModCommand" => match Command::parse_slash(&payload.prompt) {
            Some(typed) => Ok(notice_if_any(command(conversation, typed, &payload))),
            None => Ok(None),
        },
        "ModEsc" => {
            let response = conversation.end(Outcome::Interrupted.because("you pressed Esc"))?;
            Ok(notice_if_any(response))
        }
        "ModTurnEnded" => mod_turn_ended(conversation, &payload),
        "ModReset" => mod_reset(conversation, &payload),
        _ => Ok(None),
    }
}

fn prompt_submitted(
    conversation: &mut Conversation<ClaudeState>,
    payload: &ClaudePayload,
) -> Result<Option<Value>> {
    let running = ClaudeState::Running(payload.prompt_id.clone());
    let sent = match &conversation.memory {
        ClaudeState::Sent(fingerprint) => Some((fingerprint, None)),
        ClaudeState::SentOpening { fingerprint, rest } => Some((fingerprint, Some(rest))),
        _ => None,
    };
    if let Some((sent, rest)) = sent
        && *sent == fingerprint(&payload.prompt)
    {
        let reply = rest.map(|rest| json!({"hookSpecificOutput": context(payload, rest)}));
        conversation.memory = running;
        if conversation.save()? {
            return Ok(reply);
        }
        return Ok(Some(block("ralph: the loop has ended.")));
    }
    let is_mid_turn = conversation.memory == running && !payload.prompt_id.is_empty();
    let was_cut_short = matches!(conversation.memory, ClaudeState::Running(_)) && !is_mid_turn;
    if let Some(typed) = Command::parse_slash(&payload.prompt) {
        if was_cut_short && typed != Command::Cancel {
            conversation.cut_short(CUT_SHORT)?;
        }
        return Ok(match command(conversation, typed, payload) {
            Response::Silent => None,
            Response::Notice(message) => Some(block(&message)),
            Response::Turn { prompt, notice } => {
                // The mod reports Esc itself.
                let watch = if has_mod() {
                    None
                } else {
                    transcript_watch(payload)
                };
                conversation.watch(watch)?;
                Some(add_context(payload, &prompt, &notice))
            }
        });
    }
    let is_automatic = payload.prompt.starts_with("<task-notification>")
        || payload
            .source
            .as_deref()
            .is_some_and(|source| !["user", "sdk"].contains(&source));
    if is_automatic && conversation.memory == ClaudeState::Paused {
        conversation.memory = running;
        conversation.save()?;
    } else if is_automatic && was_cut_short {
        conversation.cut_short(CUT_SHORT)?;
    } else if !is_automatic && is_mid_turn {
        conversation.steer(&payload.prompt)?;
    } else if !is_automatic {
        conversation.moved_on()?;
    }
    Ok(None)
}

fn command(
    conversation: &mut Conversation<ClaudeState>,
    command: Command,
    payload: &ClaudePayload,
) -> Response {
    let begins = matches!(command, Command::Start(_) | Command::Resume(_));
    if begins && has_goal(payload, Search::Whole) {
        return Response::Notice(goal::REFUSAL.into());
    }
    let shape = Shape {
        task_is_shown: true,
        ..IN_CONTEXT
    };
    let situation = Situation {
        folder: &payload.cwd,
        shape,
        warnings: warnings(payload),
    };
    conversation.command(
        command,
        situation,
        ClaudeState::Running(payload.prompt_id.clone()),
    )
}

/// What the start of a loop says about this Claude Code.
fn warnings(payload: &ClaudePayload) -> Vec<String> {
    let is_capped = env::var_os("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP").is_none_or(|cap| cap != "0");
    let asks = ["default", "plan", "acceptEdits"].contains(&&*payload.permission_mode);
    let mut warnings = Vec::new();
    if has_mod() {
        warnings.push("A command waits for the end of the iteration; Esc stops the loop at once.");
    } else {
        warnings.push("The context is kept between iterations, since ralph's mod is not loaded.");
        warnings.push("Claude Code takes no command during a loop: press Esc first.");
        if is_capped {
            warnings.push(
                "It may end the loop after nine replies in a row with no tool call; \
                 CLAUDE_CODE_STOP_HOOK_BLOCK_CAP=0 lifts that cap.",
            );
        }
    }
    if asks {
        warnings.push(
            "In this permission mode, the loop halts at each permission prompt (see /permissions).",
        );
    }
    warnings.into_iter().map(String::from).collect()
}

fn stop(
    conversation: &mut Conversation<ClaudeState>,
    payload: &ClaudePayload,
) -> Result<Option<Value>> {
    match &conversation.memory {
        ClaudeState::Running(id) if *id == payload.prompt_id => {}
        // A turn that ralph did not see begin, so the loop's own is over.
        ClaudeState::Running(_) => {
            conversation.moved_on()?;
            return Ok(None);
        }
        // A message or report that slipped in between two iterations got a turn of its own.
        ClaudeState::Paused
        | ClaudeState::Due
        | ClaudeState::Sent(_)
        | ClaudeState::SentOpening { .. } => return Ok(None),
    }
    // A shell in the background may be a server that never ends, so only agents are waited for.
    if payload
        .background_tasks
        .iter()
        .any(|task| ["subagent", "workflow"].contains(&&*task.r#type))
    {
        conversation.memory = ClaudeState::Paused;
        conversation.save()?;
        return Ok(None);
    }
    let reply = payload.last_assistant_message.clone().unwrap_or_default();
    judge(
        conversation,
        payload,
        Turn::Replied(reply, Extent::FinalMessage),
    )
}

fn stop_failure(
    conversation: &mut Conversation<ClaudeState>,
    payload: &ClaudePayload,
) -> Result<Option<Value>> {
    let message = payload
        .last_assistant_message
        .clone()
        .unwrap_or_else(|| payload.error.clone());
    if has_mod() {
        let error = AgentError {
            cause: Cause::from_claude(&payload.error),
            message,
        };
        return judge(conversation, payload, error.into_turn(&HOST.title, None));
    }
    // This hook cannot start a turn.
    conversation
        .end(Outcome::Interrupted.because(format!("the turn failed: {message}")))
        .map(notice_if_any)
}

/// Hands an ended turn to the engine.
fn judge(
    conversation: &mut Conversation<ClaudeState>,
    payload: &ClaudePayload,
    turn: Turn,
) -> Result<Option<Value>> {
    if has_mod() {
        conversation.memory = ClaudeState::Due;
    }
    Ok(match conversation.turn_ended(turn, IN_CONTEXT)? {
        Response::Turn { .. } if has_goal(payload, Search::Recent) => {
            notice_if_any(conversation.end(goal::takeover())?)
        }
        Response::Turn { .. } if has_mod() => None,
        Response::Turn { prompt, notice } => Some(add_context(payload, &prompt, &notice)),
        other => notice_if_any(other),
    })
}

/// Tells the mod what to do now: `reset` the context, `keep` it and go on, `wait` and ask again, or nothing.
fn mod_turn_ended(
    conversation: &mut Conversation<ClaudeState>,
    payload: &ClaudePayload,
) -> Result<Option<Value>> {
    if payload.current_session_id != payload.session_id {
        conversation.closed(true)?;
        return Ok(None);
    }
    if conversation.live().is_none() {
        if payload.reason != "error" {
            return Ok(None);
        }
        // Nothing shows what `StopFailure` prints, so the mod tells how such a loop ended.
        return Ok(conversation
            .recent_ending(&payload.cwd)
            .map(|ending| notice(&ending)));
    }
    let step = match (&conversation.memory, payload.reason.as_str()) {
        (_, "refusal") => {
            return conversation
                .end(Outcome::Interrupted.because("the model refused to answer"))
                .map(notice_if_any);
        }
        // `StopFailure` runs beside the mod, and may be pausing before the next try.
        (ClaudeState::Running(_), "error") => "wait",
        (ClaudeState::Due, _) if !conversation.is_turn_due() => "wait",
        (ClaudeState::Due, _) if conversation.may_clear() => "reset",
        (ClaudeState::Due, _) => "keep",
        _ => return Ok(None),
    };
    Ok(Some(json!({"step": step})))
}

/// Gives the mod the prompt to send.
fn mod_reset(
    conversation: &mut Conversation<ClaudeState>,
    payload: &ClaudePayload,
) -> Result<Option<Value>> {
    let Response::Turn {
        mut prompt,
        mut notice,
    } = conversation.due_turn(Shape::default())?
    else {
        return Ok(None);
    };
    let task = conversation.live().map_or("", |record| &record.task);
    let rest = payload
        .wants_opening
        .then(|| split_off_rest(&mut prompt, task))
        .flatten();
    // Claude Code would take a leading slash for a command, and refuse the prompt.
    if prompt.trim_start().starts_with('/') {
        prompt.insert_str(0, "The task:\n");
    }
    if let Some(refusal) = &payload.refusal {
        notice = format!(
            "{notice} (the context is kept: {})",
            text::one_line(refusal, 200)
        );
    }
    let fingerprint = fingerprint(&prompt);
    conversation.memory = match rest {
        Some(rest) => ClaudeState::SentOpening { fingerprint, rest },
        None => ClaudeState::Sent(fingerprint),
    };
    let is_saved = if payload.current_session_id == payload.session_id {
        conversation.save()
    } else {
        conversation.hand_over(&payload.current_session_id)
    };
    if !is_saved? {
        return Ok(None);
    }
    Ok(Some(json!({"prompt": prompt, "systemMessage": notice})))
}

/// Cuts a prompt down to the task that it opens with, or else to its first paragraph. Gives the rest, and cuts
/// nothing if that is too long for `additionalContext`.
fn split_off_rest(prompt: &mut String, task: &str) -> Option<String> {
    let start = if prompt.starts_with(task) {
        task.len()
    } else {
        0
    };
    let end = start + prompt[start..].find("\n\n")?;
    let fits = IN_CONTEXT
        .limit
        .is_none_or(|limit| prompt.len() - end <= limit);
    (fits && end > 0).then(|| prompt.split_off(end).trim_start().to_owned())
}

/// The sign by which the transcript shows an Esc.
fn transcript_watch(payload: &ClaudePayload) -> Option<TranscriptWatch> {
    let esc = Sign {
        kind: "user".into(),
        place: "/message/content/0/text".into(),
        start: "[Request interrupted by user".into(),
        reason: "you pressed Esc".into(),
    };
    Some(TranscriptWatch {
        path: payload.transcript_path.clone()?,
        signs: vec![esc],
    })
}

/// Whether a `/goal` is active. The transcript records one that was cleared as met.
fn has_goal(payload: &ClaudePayload, search: Search) -> bool {
    let read_line = |line: &Value| {
        let status = &line["attachment"];
        (status["type"] == "goal_status").then(|| status["met"] != true && status["failed"] != true)
    };
    let transcript = payload.transcript_path.as_ref();
    transcript.is_some_and(|path| goal::is_active_in(path, search, "goal_status", read_line))
}

/// Whether ralph's mod is loaded. It sets this variable, in the terminal UI only.
fn has_mod() -> bool {
    env::var_os("RALPH_MOD").is_some_and(|value| !value.is_empty())
}

/// A fingerprint that ignores white space, which Claude Code may change in a prompt.
fn fingerprint(prompt: &str) -> String {
    text::fingerprint(prompt.split_whitespace().collect::<String>())
}

/// A reply that gives the model the prompt, and the user the notice.
fn add_context(payload: &ClaudePayload, prompt: &str, notice: &str) -> Value {
    json!({"systemMessage": notice, "hookSpecificOutput": context(payload, prompt)})
}

fn context(payload: &ClaudePayload, text: &str) -> Value {
    json!({"hookEventName": payload.hook_event_name, "additionalContext": text})
}

/// A reply that shows the message in place of a call to the model.
fn block(message: &str) -> Value {
    let output = json!({"hookEventName": "UserPromptSubmit", "suppressOriginalPrompt": true});
    json!({"decision": "block", "reason": message, "hookSpecificOutput": output})
}

fn notice_if_any(response: Response) -> Option<Value> {
    if let Response::Notice(message) = response {
        Some(notice(&message))
    } else {
        None
    }
}

fn notice(message: &str) -> Value {
    json!({"systemMessage": message})
}
