//! How to run OpenCode for one turn, and what its events mean.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::definition::{
    BuiltinAgent, CliCommand, EventFormat, Permission, Reader, SubagentReport, strings,
};
use super::error::{AgentError, Cause};
use super::opencode_log;
use super::transcript::{Transcript, text};
use crate::store::model::Usage;

pub const AGENT: BuiltinAgent = BuiltinAgent {
    name: "opencode",
    format: EventFormat {
        title: "OpenCode",
        reports_cost: true,
        read: Reader::Lines(read_event),
        read_log: opencode_log::read,
        subagent_report: Some(SubagentReport {
            args: &["export", "--pure"],
            read: read_export,
        }),
        diagnose: |_, _| Cause::Unknown,
    },
    command,
};

fn command() -> CliCommand {
    CliCommand {
        program: "opencode".into(),
        // A title saves a call to the model. Only the log shows a usage limit.
        headless: strings(&[
            "run",
            "--print-logs",
            "--format",
            "json",
            "--title",
            "ralph",
        ]),
        // Without it, the first tool that would ask ends the turn.
        working: Permission {
            args: strings(&["--auto"]),
            meaning: "use every tool that its settings do not deny, with no sandbox".into(),
        },
        sandboxed: None,
        read_only: Permission {
            args: strings(&["--agent", "plan"]),
            meaning: "do what its plan agent may".into(),
        },
        permission_flags: strings(&["--auto"]),
        git_folder_flag: None,
        budget_flag: None,
        variables: Vec::new(),
    }
}

/// How the error of a tool call that was not permitted starts.
const DENIALS: [&str; 2] = [
    "The user has specified a rule",
    "The user rejected permission",
];

fn read_event(transcript: &mut Transcript, event: &Value) {
    let part = &event["part"];
    transcript.sleeps.remove(text(&event["sessionID"]));
    match text(&event["type"]) {
        "step_start" => {
            transcript.reply.clear();
            transcript.is_over = false;
        }
        "text" => transcript.add_message(text(&part["text"])),
        "tool_use" => {
            let name = text(&part["tool"]);
            let state = &part["state"];
            transcript.add_tool_call(name, &state["input"]);
            if name == "task"
                && let Some(id) = state["metadata"]["sessionId"].as_str()
            {
                transcript.subagents.insert(id.to_owned());
            }
            if DENIALS
                .iter()
                .any(|denial| text(&state["error"]).starts_with(denial))
            {
                transcript.deny(name, &state["input"]);
            }
        }
        "step_finish" => {
            add_usage(transcript, part);
            transcript.is_over = part["reason"] != "tool-calls";
            // An error that a later step gets past, such as a full context, is no failure.
            if part["reason"] == "stop" {
                transcript.error = None;
            }
        }
        "error" => {
            let (error, reset) = read_error(&event["error"]);
            transcript.error = Some(error);
            transcript.reset = reset;
        }
        _ => {}
    }
}

/// Adds the tokens and cost of a step, or of a whole session.
fn add_usage(transcript: &mut Transcript, part: &Value) {
    let tokens = &part["tokens"];
    let cache = &tokens["cache"];
    transcript.add_tokens(
        &[&tokens["input"], &cache["read"], &cache["write"]],
        &[&tokens["output"], &tokens["reasoning"]],
    );
    // A model whose price OpenCode does not know costs 0.
    if let Some(cost) = part["cost"].as_f64().filter(|cost| *cost > 0.0) {
        *transcript.usage.cost.get_or_insert(0.0) += cost;
    }
}

/// The sum of what some of OpenCode's messages have used.
pub fn total_usage(messages: &[Value]) -> Usage {
    Transcript::total_usage(messages, add_usage)
}

/// Reads what `opencode export` prints about a session. Its figures leave out the session's own subagents.
fn read_export(transcript: &mut Transcript, export: &Value) -> bool {
    add_usage(transcript, &export["info"]);
    export["info"]["cost"].is_number()
}

/// Reads one of OpenCode's errors. Also gives the end of the usage limit, if the error names one.
pub fn read_error(error: &Value) -> (AgentError, Option<Timestamp>) {
    let name = text(&error["name"]);
    let data = &error["data"];
    let message = data["message"].as_str().unwrap_or(name);
    let cause = match name {
        "ProviderAuthError" => Cause::Refused,
        _ => Cause::classify(
            data["statusCode"].as_u64(),
            &format!("{message} {}", text(&data["responseBody"])),
        ),
    };
    let wait = text(&data["responseHeaders"]["retry-after"])
        .parse()
        .ok()
        .map(Duration::from_secs);
    (
        AgentError {
            cause,
            message: message.to_owned(),
        },
        wait.and_then(|wait| Timestamp::now().checked_add(wait).ok()),
    )
}
