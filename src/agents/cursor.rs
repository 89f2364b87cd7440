//! How to run Cursor's CLI for one turn, and what its documented events mean.

use serde_json::Value;

use super::definition::{BuiltinAgent, CliCommand, EventFormat, Permission, Reader, strings};
use super::error::Cause;
use super::transcript::{Transcript, items, text};

pub const AGENT: BuiltinAgent = BuiltinAgent {
    name: "cursor",
    format: EventFormat {
        title: "Cursor CLI",
        reports_cost: false,
        read: Reader::Lines(read_event),
        read_log: |_, _| false,
        subagent_report: None,
        // A failure has no event: only an exit code, and a message on stderr.
        diagnose: |_, message| Cause::classify(None, message),
    },
    command,
};

fn command() -> CliCommand {
    CliCommand {
        program: "cursor-agent".into(),
        headless: strings(&["--print", "--output-format", "stream-json", "--trust"]),
        working: Permission {
            args: strings(&["--force"]),
            meaning: "use every tool that its settings do not deny".into(),
        },
        sandboxed: Some(Permission {
            args: strings(&["--force", "--sandbox", "enabled"]),
            meaning: "use every tool that its settings do not deny, inside its sandbox".into(),
        }),
        read_only: Permission {
            args: strings(&["--mode", "ask"]),
            meaning: "only read".into(),
        },
        permission_flags: strings(&["--force", "-f", "--yolo", "--mode"]),
        git_folder_flag: None,
        budget_flag: None,
        variables: Vec::new(),
    }
}

fn read_event(transcript: &mut Transcript, event: &Value) {
    match text(&event["type"]) {
        "assistant" => {
            for block in items(&event["message"]["content"]) {
                transcript.add_words(text(&block["text"]));
            }
        }
        "tool_call" => {
            let mut fields = event["tool_call"].as_object().into_iter().flatten();
            let call = fields.find_map(|(key, call)| Some((key.strip_suffix("ToolCall")?, call)));
            let function = &event["tool_call"]["function"];
            let (name, call) = call.unwrap_or((text(&function["name"]), function));
            if event["subtype"] == "started" {
                transcript.add_tool_call(name, &call["args"]);
            } else if !call["result"]["rejected"].is_null() {
                transcript.deny(name, &call["args"]);
            }
        }
        // Its `result` runs all of the turn's messages together, so it is not the reply.
        "result" => {
            let usage = &event["usage"];
            let input =
                ["inputTokens", "cacheReadTokens", "cacheWriteTokens"].map(|key| &usage[key]);
            transcript.add_tokens(&input, &[&usage["outputTokens"]]);
            if event["is_error"] == true {
                transcript.fail(Cause::Unknown, text(&event["result"]));
            } else if transcript.reply.is_empty() && !transcript.has_used_tools {
                transcript.add_message(text(&event["result"]));
            }
            transcript.is_over = true;
        }
        _ => {}
    }
}
