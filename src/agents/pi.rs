//! How to run Pi for one turn, and what its events mean.

use serde_json::Value;

use super::definition::{BuiltinAgent, CliCommand, EventFormat, Permission, Reader, strings};
use super::error::{AgentError, Cause, status_in};
use super::transcript::{Transcript, items, text};
use crate::store::model::Usage;

pub const AGENT: BuiltinAgent = BuiltinAgent {
    name: "pi",
    format: EventFormat {
        title: "Pi",
        reports_cost: true,
        read: Reader::Lines(read_event),
        read_log: |_, _| false,
        subagent_report: None,
        diagnose: |_, message| cause_of_failed_start(message),
    },
    command,
};

/// What Pi says when it has no model to call.
const SETUP_ERRORS: [&str; 6] = [
    "No API key",
    "No model selected",
    "No models available",
    "Provider is not configured",
    "Authentication failed for",
    "not found. Use --list-models",
];

fn command() -> CliCommand {
    CliCommand {
        program: "pi".into(),
        headless: strings(&["--mode", "json"]),
        // Pi never asks for permission.
        working: Permission {
            args: Vec::new(),
            meaning: "use every tool, with no sandbox".into(),
        },
        sandboxed: None,
        read_only: Permission {
            args: strings(&["--tools", "read,grep,find,ls"]),
            meaning: "only read".into(),
        },
        permission_flags: strings(&["--tools", "-t"]),
        git_folder_flag: None,
        budget_flag: None,
        variables: Vec::new(),
    }
}

fn read_event(transcript: &mut Transcript, event: &Value) {
    let message = &event["message"];
    match text(&event["type"]) {
        "agent_start" => transcript.is_over = false,
        "message_end" => {
            add_usage(transcript, &message["usage"]);
            if message["role"] == "assistant" {
                // An error that Pi's own retry gets past is no failure.
                transcript.error = read_error(message);
                match words(message).as_str() {
                    "" => transcript.reply.clear(),
                    words => transcript.add_message(words),
                }
            }
        }
        "tool_execution_start" => {
            transcript.add_tool_call(text(&event["toolName"]), &event["args"]);
        }
        "compaction_end" => add_usage(transcript, &event["result"]["usage"]),
        // An extension reports what its subagents have used this way.
        "entry_appended" => add_usage(transcript, &event["entry"]["usage"]),
        "agent_settled" => transcript.is_over = true,
        _ => {}
    }
}

fn add_usage(transcript: &mut Transcript, usage: &Value) {
    transcript.add_tokens(
        &[&usage["input"], &usage["cacheRead"], &usage["cacheWrite"]],
        &[&usage["output"]],
    );
    // A model whose price Pi does not know costs 0.
    if let Some(cost) = usage["cost"]["total"].as_f64().filter(|cost| *cost > 0.0) {
        *transcript.usage.cost.get_or_insert(0.0) += cost;
    }
}

/// The sum of some of Pi's `usage` objects.
pub fn total_usage(usages: &[Value]) -> Usage {
    Transcript::total_usage(usages, add_usage)
}

/// The text of a message, without its thinking and its tool calls.
pub fn words(message: &Value) -> String {
    let blocks = items(&message["content"]).iter();
    let texts: Vec<_> = blocks
        .filter(|block| block["type"] == "text")
        .map(|block| text(&block["text"]))
        .collect();
    texts.join("\n")
}

/// The error that cut an assistant's message short, if one did.
pub fn read_error(message: &Value) -> Option<AgentError> {
    let reason = text(&message["stopReason"]);
    if !matches!(reason, "error" | "aborted") {
        return None;
    }
    let said = message["errorMessage"].as_str().unwrap_or(reason);
    let cause = match Cause::classify(status_in(said), said) {
        Cause::Unknown => cause_of_failed_start(said),
        known => known,
    };
    Some(AgentError {
        cause,
        message: said.to_owned(),
    })
}

fn cause_of_failed_start(message: &str) -> Cause {
    if SETUP_ERRORS.iter().any(|error| message.contains(error)) {
        Cause::Refused
    } else {
        Cause::Unknown
    }
}
