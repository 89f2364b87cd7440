//! How to run Gemini CLI for one turn, and what its events mean.

use serde_json::Value;

use super::definition::{BuiltinAgent, CliCommand, EventFormat, Permission, Reader, strings};
use super::error::Cause;
use super::transcript::{Transcript, text};

pub const AGENT: BuiltinAgent = BuiltinAgent {
    name: "gemini",
    format: EventFormat {
        title: "Gemini CLI",
        reports_cost: false,
        read: Reader::Lines(read_event),
        read_log: |_, _| false,
        subagent_report: None,
        diagnose,
    },
    command,
};

fn command() -> CliCommand {
    CliCommand {
        program: "gemini".into(),
        headless: strings(&["--output-format", "stream-json", "--skip-trust"]),
        // No lesser mode has a shell tool when it runs without a terminal.
        working: Permission {
            args: strings(&["-y"]),
            meaning: "use every tool, with no sandbox".into(),
        },
        sandboxed: Some(Permission {
            args: strings(&["-s", "-y"]),
            meaning: "use every tool, inside its sandbox".into(),
        }),
        read_only: Permission {
            args: strings(&["--approval-mode", "default"]),
            meaning: "read, and do what its settings allow".into(),
        },
        permission_flags: strings(&["--approval-mode", "-y", "--yolo"]),
        git_folder_flag: None,
        budget_flag: None,
        variables: Vec::new(),
    }
}

fn read_event(transcript: &mut Transcript, event: &Value) {
    match text(&event["type"]) {
        "message" if event["role"] == "assistant" => transcript.add_words(text(&event["content"])),
        "tool_use" => transcript.add_tool_call(text(&event["tool_name"]), &event["parameters"]),
        "tool_result" if event["error"]["type"] == "policy_violation" => {
            transcript.deny(text(&event["error"]["message"]), &Value::Null);
        }
        // The result that follows such an error has no message of its own.
        "error" if event["severity"] == "error" => {
            let message = text(&event["message"]);
            let cause = if message.starts_with("The model response was blocked") {
                Cause::Refused
            } else {
                Cause::Unknown
            };
            transcript.fail(cause, message);
        }
        "result" => {
            transcript.add_tokens(
                &[&event["stats"]["input_tokens"]],
                &[&event["stats"]["output_tokens"]],
            );
            let message = text(&event["error"]["message"]);
            if event["status"] == "success" {
                transcript.error = None;
            } else if !message.is_empty() || transcript.error.is_none() {
                transcript.fail(Cause::Unknown, message);
            }
            transcript.is_over = true;
        }
        _ => {}
    }
}

/// The cause that an exit code gives. After an API error it is the HTTP status, of which Unix keeps only the low byte.
fn diagnose(code: i32, message: &str) -> Cause {
    // Sign-in, input, sandbox, settings and folder trust.
    const CANNOT_START: [i32; 5] = [41, 42, 44, 52, 55];
    const STATUSES: [u16; 10] = [400, 401, 402, 403, 429, 500, 502, 503, 504, 529];
    if CANNOT_START.contains(&code) {
        return Cause::Refused;
    }
    let status = STATUSES
        .into_iter()
        .find(|&status| i32::from(status) % 256 == code % 256);
    match status {
        Some(status) => Cause::classify(Some(status.into()), message),
        None if message.starts_with("[API Error") => Cause::classify(None, message),
        None => Cause::Unknown,
    }
}
