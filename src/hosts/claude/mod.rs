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
use super::slash::Command;
use crate::agents::{AgentError, Cause};
use crate::engine::prompt::Shape;
use crate::engine::{Extent, Turn};
use crate::store::model::{Host, Outcome, Sign, TranscriptWatch};
use crate::sys::text;

pub static ADAPTER: Adapter = Adapter {
    host: &HOST,
    setup: &setup::Claude,
    answer,
    notice,
};
static HOST: Host = Host {
    name: Borrowed("claude"),
    title: Borrowed("Claude Code"),
    prefix: Borrowed("/ralph:"),
    reports_cost: false,
};

/// Claude Code swaps an `additionalContext` of over 10,000 characters for a preview.
const IN_CONTEXT: Shape = Shape {
    task_is_shown: false,
    is_escaped: false,
    limit: Some(9_500),
};
const CUT_SHORT: &str =
    "its turn ended without the Stop hook, as on Esc or at Claude Code's cap on continuations";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    hook_event_name: String,
    session_id: String,
    /// The same from a prompt until the end of its turn.
    prompt_id: String,
    /// Only in a subagent's events.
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
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BackgroundTask {
    r#type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    /// The loop's turn runs, under this prompt id.
    Running(String),
    /// The turn has ended while agents work in the background. Their report carries it on.
    Paused,
    /// The turn is over, and the mod is to start the next.
    #[default]
    Due,
    /// The mod is sending the prompt that has this fingerprint.
    Sent(String),
}

type Talk = Conversation<Phase>;

fn answer(payload: &str) -> Result<Option<Value>> {
    let event: Event = serde_json::from_str(payload).context("cannot read Claude Code's event")?;
    if event.agent_id.is_some() {
        return Ok(None);
    }
    let talk = &mut Talk::open(&HOST, &event.session_id)?;
    let is_running = matches!(talk.memory, Phase::Running(_) | Phase::Sent(_));
    match event.hook_event_name.as_str() {
        "UserPromptSubmit" => prompt_submitted(talk, &event),
        "Stop" => stop(talk, &event),
        "StopFailure" if is_running => stop_failure(talk, &event),
        "Notification" if is_running && event.notification_type == "idle_prompt" => {
            talk.cut_short(CUT_SHORT).map(|()| None)
        }
        // Between two turns this may be the mod's own reset. If it is the user's, `ModTurnEnded` shows that.
        "SessionEnd"
            if talk.memory == Phase::Due && ["clear", "resume"].contains(&&*event.reason) =>
        {
            Ok(None)
        }
        "SessionEnd" => talk
            .closed(["clear", "resume"].contains(&&*event.reason))
            .map(|()| None),
        "ModCommand" => {
            Ok(Command::parse_slash(&event.prompt).and_then(|it| show(command(talk, it, &event))))
        }
        "ModEsc" => talk
            .end(Outcome::Interrupted.because("you pressed Esc"))
            .map(show),
        "ModTurnEnded" => mod_turn_ended(talk, &event),
        "ModReset" => mod_reset(talk, &event),
        _ => Ok(None),
    }
}

fn prompt_submitted(talk: &mut Talk, event: &Event) -> Result<Option<Value>> {
    let running = Phase::Running(event.prompt_id.clone());
    if matches!(&talk.memory, Phase::Sent(sent) if *sent == fingerprint(&event.prompt)) {
        talk.memory = running;
        return Ok((!talk.save()?).then(|| block("ralph: the loop has ended.")));
    }
    let is_mid_turn = talk.memory == running && !event.prompt_id.is_empty();
    let was_cut_short = matches!(talk.memory, Phase::Running(_)) && !is_mid_turn;
    if let Some(typed) = Command::parse_slash(&event.prompt) {
        if was_cut_short && typed != Command::Cancel {
            talk.cut_short(CUT_SHORT)?;
        }
        return Ok(match command(talk, typed, event) {
            Response::Silent => None,
            Response::Notice(message) => Some(block(&message)),
            Response::Turn { prompt, notice } => {
                // The mod reports Esc itself.
                talk.watch(transcript(event).filter(|_| !has_mod()))?;
                Some(add_context(event, &prompt, &notice))
            }
        });
    }
    let is_automatic = event.prompt.starts_with("<task-notification>")
        || event
            .source
            .as_deref()
            .is_some_and(|source| !["user", "sdk"].contains(&source));
    if is_automatic && talk.memory == Phase::Paused {
        talk.memory = running;
        talk.save()?;
    } else if is_automatic && was_cut_short {
        talk.cut_short(CUT_SHORT)?;
    } else if !is_automatic && is_mid_turn {
        talk.steer(&event.prompt)?;
    } else if !is_automatic {
        talk.moved_on()?;
    }
    Ok(None)
}

fn command(talk: &mut Talk, command: Command, event: &Event) -> Response {
    let shape = Shape {
        task_is_shown: true,
        ..IN_CONTEXT
    };
    let situation = Situation {
        folder: &event.cwd,
        shape,
        warnings: warnings(event),
    };
    talk.command(command, situation, Phase::Running(event.prompt_id.clone()))
}

fn warnings(event: &Event) -> Vec<String> {
    let is_capped = env::var_os("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP").is_none_or(|cap| cap != "0");
    let asks = ["default", "plan", "acceptEdits"].contains(&&*event.permission_mode);
    let warnings = [
        (
            has_mod(),
            "A command waits for the end of the iteration; Esc stops the loop at once.",
        ),
        (
            !has_mod(),
            "The context is kept between iterations, since ralph's mod is not loaded.",
        ),
        (
            !has_mod(),
            "Claude Code takes no command during a loop: press Esc first.",
        ),
        (
            !has_mod() && is_capped,
            "It may end the loop after nine replies in a row with no tool call; \
             CLAUDE_CODE_STOP_HOOK_BLOCK_CAP=0 lifts that cap.",
        ),
        (
            asks,
            "In this permission mode, the loop halts at each permission prompt (see /permissions).",
        ),
    ];
    warnings
        .into_iter()
        .filter(|&(applies, _)| applies)
        .map(|(_, warning)| warning.into())
        .collect()
}

fn stop(talk: &mut Talk, event: &Event) -> Result<Option<Value>> {
    match &talk.memory {
        Phase::Running(id) if *id == event.prompt_id => {}
        // A turn that ralph did not see begin, so the loop's own is over.
        Phase::Running(_) => return talk.moved_on().map(|()| None),
        // A message or report that slipped in between two iterations got a turn of its own.
        Phase::Paused | Phase::Due | Phase::Sent(_) => return Ok(None),
    }
    // A shell in the background may be a server that never ends, so only agents are waited for.
    if event
        .background_tasks
        .iter()
        .any(|task| ["subagent", "workflow"].contains(&&*task.r#type))
    {
        talk.memory = Phase::Paused;
        return talk.save().map(|_| None);
    }
    let reply = event.last_assistant_message.clone().unwrap_or_default();
    judge(talk, event, Turn::Replied(reply, Extent::FinalMessage))
}

fn stop_failure(talk: &mut Talk, event: &Event) -> Result<Option<Value>> {
    let error = event
        .last_assistant_message
        .clone()
        .unwrap_or_else(|| event.error.clone());
    if has_mod() {
        let fault = AgentError {
            cause: Cause::from_claude(&event.error),
            message: error,
        };
        return judge(talk, event, fault.into_turn(&HOST.title, None));
    }
    // This hook cannot start a turn.
    talk.end(Outcome::Interrupted.because(format!("the turn failed: {error}")))
        .map(show)
}

fn judge(talk: &mut Talk, event: &Event, turn: Turn) -> Result<Option<Value>> {
    if has_mod() {
        talk.memory = Phase::Due;
    }
    Ok(match talk.turn_ended(turn, IN_CONTEXT)? {
        Response::Turn { prompt, notice } => {
            (!has_mod()).then(|| add_context(event, &prompt, &notice))
        }
        other => show(other),
    })
}

/// Tells the mod what to do now: `reset` the context, `keep` it and go on, `wait` and ask again, or nothing.
fn mod_turn_ended(talk: &mut Talk, event: &Event) -> Result<Option<Value>> {
    if event.current_session_id != event.session_id {
        return talk.closed(true).map(|()| None);
    }
    if talk.live().is_none() {
        // Nothing shows what `StopFailure` prints, so the mod tells how such a loop ended.
        let ending = (event.reason == "error").then(|| talk.recent_ending(&event.cwd));
        return Ok(ending.flatten().map(|it| notice(&it)));
    }
    let step = match (&talk.memory, event.reason.as_str()) {
        (_, "refusal") => {
            return talk
                .end(Outcome::Interrupted.because("the model refused to answer"))
                .map(show);
        }
        // `StopFailure` runs beside the mod, and may be pausing before the next try.
        (Phase::Running(_), "error") => "wait",
        (Phase::Due, _) if !talk.is_turn_due() => "wait",
        (Phase::Due, _) if talk.may_clear() => "reset",
        (Phase::Due, _) => "keep",
        _ => return Ok(None),
    };
    Ok(Some(json!({"step": step})))
}

/// Gives the mod the prompt to send.
fn mod_reset(talk: &mut Talk, event: &Event) -> Result<Option<Value>> {
    let Response::Turn {
        mut prompt,
        mut notice,
    } = talk.due_turn(Shape::default())?
    else {
        return Ok(None);
    };
    // Claude Code would take a leading slash for a command, and refuse the prompt.
    if prompt.trim_start().starts_with('/') {
        prompt.insert_str(0, "The task:\n");
    }
    if let Some(refusal) = &event.refusal {
        notice = format!(
            "{notice} (the context is kept: {})",
            text::one_line(refusal, 200)
        );
    }
    talk.memory = Phase::Sent(fingerprint(&prompt));
    let is_saved = if event.current_session_id == event.session_id {
        talk.save()
    } else {
        talk.hand_over(&event.current_session_id)
    };
    Ok(is_saved?.then(|| json!({"prompt": prompt, "systemMessage": notice})))
}

fn transcript(event: &Event) -> Option<TranscriptWatch> {
    let esc = Sign {
        kind: "user".into(),
        place: "/message/content/0/text".into(),
        start: "[Request interrupted by user".into(),
        reason: "you pressed Esc".into(),
    };
    Some(TranscriptWatch {
        path: event.transcript_path.clone()?,
        signs: vec![esc],
    })
}

/// The mod sets this variable once it is loaded in the terminal UI.
fn has_mod() -> bool {
    env::var_os("RALPH_MOD").is_some_and(|value| !value.is_empty())
}

/// Blind to white space, which Claude Code may change in a prompt.
fn fingerprint(prompt: &str) -> String {
    text::fingerprint(prompt.split_whitespace().collect::<String>())
}

fn add_context(event: &Event, prompt: &str, notice: &str) -> Value {
    let output = json!({"hookEventName": event.hook_event_name, "additionalContext": prompt});
    json!({"systemMessage": notice, "hookSpecificOutput": output})
}

fn block(message: &str) -> Value {
    let output = json!({"hookEventName": "UserPromptSubmit", "suppressOriginalPrompt": true});
    json!({"decision": "block", "reason": message, "hookSpecificOutput": output})
}

fn show(response: Response) -> Option<Value> {
    if let Response::Notice(message) = response {
        Some(notice(&message))
    } else {
        None
    }
}

fn notice(message: &str) -> Value {
    json!({"systemMessage": message})
}
