//! How to run Codex for one turn, and what its events mean.

use serde_json::Value;

use super::definition::{BuiltinAgent, CliCommand, EventFormat, Permission, Reader, strings};
use super::error::Cause;
use super::transcript::{Transcript, items, text};

pub const AGENT: BuiltinAgent = BuiltinAgent {
    name: "codex",
    format: EventFormat {
        title: "Codex",
        reports_cost: false,
        read: Reader::Lines(read_event),
        read_log: |_, _| false,
        subagent_report: None,
        diagnose: |_, _| Cause::Unknown,
    },
    command,
};

fn command() -> CliCommand {
    CliCommand {
        program: "codex".into(),
        headless: strings(&[
            "exec",
            "--json",
            "--skip-git-repo-check",
            "-c",
            "approval_policy=never",
            // Or else it retries in silence for as long as the network is down.
            "-c",
            "features.unbounded_connection_retries=false",
        ]),
        working: Permission {
            args: strings(&[
                "-s",
                "workspace-write",
                "-c",
                "sandbox_workspace_write.network_access=true",
            ]),
            meaning: "run commands that write to the project and use the network".into(),
        },
        sandboxed: Some(Permission {
            args: strings(&[
                "-s",
                "workspace-write",
                "-c",
                "sandbox_workspace_write.network_access=false",
            ]),
            meaning: "run commands that write to the project, with no network and no commits"
                .into(),
        }),
        read_only: Permission {
            args: strings(&["-s", "read-only"]),
            meaning: "only read".into(),
        },
        permission_flags: strings(&[
            "-s",
            "--sandbox",
            "--dangerously-bypass-approvals-and-sandbox",
            "--yolo",
        ]),
        git_folder_flag: Some("--add-dir".into()),
        budget_flag: None,
        variables: Vec::new(),
    }
}

/// Adds one event to the transcript. Events and items of the type `error` are only warnings.
fn read_event(transcript: &mut Transcript, event: &Value) {
    let item = &event["item"];
    match (text(&event["type"]), text(&item["type"])) {
        ("item.completed", "agent_message") => transcript.add_message(text(&item["text"])),
        ("item.started", "command_execution") => transcript.add_tool_call("shell", item),
        ("item.completed", "command_execution") if item["status"] == "declined" => {
            transcript.deny("shell", item)
        }
        ("item.completed", "file_change") => {
            for file in items(&item["changes"]) {
                transcript.add_tool_call("edit", file);
            }
        }
        ("item.started", "mcp_tool_call") => {
            transcript.add_tool_call(text(&item["tool"]), &item["arguments"])
        }
        ("item.completed", "web_search") => transcript.add_tool_call("search", item),
        ("turn.completed", _) => {
            transcript.add_tokens(
                &[&event["usage"]["input_tokens"]],
                &[&event["usage"]["output_tokens"]],
            );
            transcript.is_over = true;
        }
        ("turn.failed", _) => {
            let message = text(&event["error"]["message"]);
            transcript.fail(cause(message), message);
            transcript.is_over = true;
        }
        _ => {}
    }
}

/// The cause of a failed turn, by Codex's message.
pub fn cause(message: &str) -> Cause {
    // This one means an account with no credit left, which no wait restores.
    if message.starts_with("Quota exceeded") {
        Cause::Refused
    } else {
        Cause::classify(status_in(message), message)
    }
}

/// The HTTP status in a message: `unexpected status 401 Unauthorized`, `exceeded retry limit, last status: 429`.
fn status_in(message: &str) -> Option<u64> {
    let (_, rest) = message.split_once("status")?;
    let digits = rest.trim_start_matches([':', ' ']).get(..3)?;
    digits.parse().ok()
}
