//! How to run Claude Code for one turn, and what its events mean.

use jiff::Timestamp;
use serde_json::Value;

use super::definition::{BuiltinAgent, CliCommand, EventFormat, Permission, Reader, strings};
use super::error::Cause;
use super::transcript::{Transcript, items, text};
use crate::store::model::Usage;

/// The settings that turn the sandbox on. Without the last two, Claude Code quietly runs commands outside the
/// sandbox when it cannot run them inside.
const SANDBOX: &str =
    r#"{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}"#;

pub const AGENT: BuiltinAgent = BuiltinAgent {
    name: "claude",
    format: EventFormat {
        title: "Claude Code",
        reports_cost: true,
        read: Reader::Lines(read_event),
        read_log: |_, _| false,
        subagent_report: None,
        diagnose: |_, _| Cause::Unknown,
    },
    command,
};

fn command() -> CliCommand {
    CliCommand {
        program: "claude".into(),
        headless: strings(&["-p", "--output-format", "stream-json", "--verbose"]),
        working: Permission {
            args: strings(&["--allowedTools", "Bash", "--permission-mode", "acceptEdits"]),
            meaning: "edit the project and run any command, with no sandbox".into(),
        },
        sandboxed: Some(Permission {
            args: strings(&[
                "--allowedTools",
                "Bash",
                "--permission-mode",
                "acceptEdits",
                "--settings",
                SANDBOX,
            ]),
            meaning: "edit the project, and run commands in its sandbox only".into(),
        }),
        read_only: Permission {
            args: strings(&["--permission-mode", "dontAsk"]),
            meaning: "read, and do what its settings allow".into(),
        },
        permission_flags: strings(&["--permission-mode", "--dangerously-skip-permissions"]),
        git_folder_flag: None,
        budget_flag: Some("--max-budget-usd".into()),
        // Or else most refusals to start come with no event, and so with no reason.
        variables: vec![("CLAUDE_CODE_STARTUP_FAILURE_RESULTS".into(), "1".into())],
    }
}

fn read_event(transcript: &mut Transcript, event: &Value) {
    match text(&event["type"]) {
        "assistant" => read_message(transcript, event),
        "rate_limit_event" => {
            // The same event warns of limits that are not reached yet.
            let limit = &event["rate_limit_info"];
            transcript.reset = match limit["resetsAt"].as_i64() {
                Some(second) if limit["status"] == "rejected" => {
                    Timestamp::from_second(second).ok()
                }
                _ => None,
            };
        }
        "system" => read_notice(transcript, event),
        "result" => read_result(transcript, event),
        _ => {}
    }
}

fn read_notice(transcript: &mut Transcript, event: &Value) {
    let id = |task: &Value| text(&task["task_id"]).to_owned();
    match text(&event["subtype"]) {
        // It comes again when the end of background work starts the agent.
        "init" => transcript.is_over = false,
        "task_started" => {
            transcript.background.insert(id(event));
        }
        "task_notification" => {
            transcript.background.remove(&id(event));
        }
        "background_tasks_changed" => {
            transcript.background = items(&event["tasks"]).iter().map(id).collect();
        }
        _ => {}
    }
}

fn read_message(transcript: &mut Transcript, event: &Value) {
    let blocks = items(&event["message"]["content"]);
    let is_own = event["parent_tool_use_id"].is_null();
    if let Some(error) = event["error"].as_str() {
        let cause = Cause::from_claude(error);
        if is_own {
            transcript.fail(
                cause,
                blocks.first().map_or(error, |block| text(&block["text"])),
            );
        }
        return;
    }
    for block in blocks {
        match text(&block["type"]) {
            "text" if is_own => transcript.add_message(text(&block["text"])),
            "tool_use" => transcript.add_tool_call(text(&block["name"]), &block["input"]),
            _ => {}
        }
    }
}

/// Counts a result's tokens. `modelUsage` is the total so far, with subagents; `usage` is only since the last result, without them.
fn read_tokens(transcript: &mut Transcript, event: &Value) {
    let models = event["modelUsage"].as_object();
    if let Some(models) = models.filter(|models| !models.is_empty()) {
        transcript.usage = Usage::default();
        for usage in models.values() {
            let input = [
                "inputTokens",
                "cacheCreationInputTokens",
                "cacheReadInputTokens",
            ];
            transcript.add_tokens(&input.map(|key| &usage[key]), &[&usage["outputTokens"]]);
        }
    } else {
        let usage = &event["usage"];
        let input = [
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ];
        transcript.add_tokens(&input.map(|key| &usage[key]), &[&usage["output_tokens"]]);
    }
}

/// The cause of a refusal to start. Only what needed the network may go better next time.
fn startup_cause(reason: &str) -> Cause {
    match reason {
        "org_config_required_unavailable"
        | "remote_settings_required_unavailable"
        | "org_verify_failed"
        | "worktree_unverified" => Cause::Overloaded,
        _ => Cause::Refused,
    }
}

fn read_result(transcript: &mut Transcript, event: &Value) {
    read_tokens(transcript, event);
    transcript.usage.cost = event["total_cost_usd"].as_f64().filter(|cost| *cost >= 0.0);
    if let Some(denial) = items(&event["permission_denials"]).last() {
        transcript.deny(text(&denial["tool_name"]), &denial["tool_input"]);
    }
    let earlier = transcript.error.take();
    let result = text(&event["result"]);
    // `subtype` says "success" even after an API error.
    if event["is_error"] == true {
        let said = [result, text(&event["errors"][0]), text(&event["subtype"])];
        let message = said
            .into_iter()
            .find(|said| !said.is_empty())
            .unwrap_or_default();
        let cause = match earlier.map(|error| error.cause) {
            _ if let Some(reason) = event["startup_failure_reason"].as_str() => {
                startup_cause(reason)
            }
            None | Some(Cause::Unknown) => {
                Cause::classify(event["api_error_status"].as_u64(), message)
            }
            Some(cause) => cause,
        };
        transcript.fail(cause, message);
    } else if result != transcript.reply {
        transcript.add_message(result);
    }
    transcript.is_over = true;
}
