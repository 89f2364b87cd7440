//! Claude Code.

use jiff::Timestamp;
use serde_json::Value;

use super::{Cause, Permission, Spec, Transcript, items, text};

/// Without the last two, Claude Code quietly runs commands outside the sandbox when it cannot run them inside.
const SANDBOX: &str =
    r#"{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}"#;

pub const SPEC: Spec = Spec {
    name: "claude",
    title: "Claude Code",
    program: "claude",
    headless: &["-p", "--output-format", "stream-json", "--verbose"],
    working: Permission {
        args: &["--allowedTools", "Bash", "--permission-mode", "acceptEdits"],
        meaning: "edit the project and run any command, with no sandbox",
    },
    sandboxed: Some(Permission {
        args: &[
            "--allowedTools",
            "Bash",
            "--permission-mode",
            "acceptEdits",
            "--settings",
            SANDBOX,
        ],
        meaning: "edit the project, and run commands in its sandbox only",
    }),
    read_only: Permission {
        args: &["--permission-mode", "dontAsk"],
        meaning: "read, and do what its settings allow",
    },
    permission_flags: &["--permission-mode", "--dangerously-skip-permissions"],
    git_folder_flag: None,
    reports_cost: true,
    budget_flag: Some("--max-budget-usd"),
    read,
    diagnose: |_, _| Cause::Unknown,
};

fn read(turn: &mut Transcript, event: &Value) {
    match text(&event["type"]) {
        "assistant" => read_message(turn, event),
        "rate_limit_event" => {
            // The same event warns of limits that are not reached yet.
            let limit =
                Some(&event["rate_limit_info"]).filter(|limit| limit["status"] == "rejected");
            turn.reset =
                limit.and_then(|limit| Timestamp::from_second(limit["resetsAt"].as_i64()?).ok());
        }
        "result" => read_result(turn, event),
        _ => {}
    }
}

fn read_message(turn: &mut Transcript, event: &Value) {
    let (blocks, is_own) = (
        items(&event["message"]["content"]),
        event["parent_tool_use_id"].is_null(),
    );
    if let Some(error) = event["error"].as_str() {
        let cause = Cause::of_claude(error);
        if is_own {
            turn.fail(
                cause,
                blocks.first().map_or(error, |block| text(&block["text"])),
            );
        }
        return;
    }
    for block in blocks {
        match text(&block["type"]) {
            "text" if is_own => turn.message(text(&block["text"])),
            "tool_use" => turn.tool(text(&block["name"]), &block["input"]),
            _ => {}
        }
    }
}

fn read_result(turn: &mut Transcript, event: &Value) {
    let usage = &event["usage"];
    let input = [
        "input_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
    ]
    .map(|key| &usage[key]);
    turn.count(&input, &[&usage["output_tokens"]]);
    turn.usage.cost = event["total_cost_usd"].as_f64().filter(|cost| *cost >= 0.0);
    if let Some(denial) = items(&event["permission_denials"]).last() {
        turn.deny(text(&denial["tool_name"]), &denial["tool_input"]);
    }
    let (earlier, result) = (turn.fault.take(), text(&event["result"]));
    // `subtype` says "success" even after an API error.
    if event["is_error"] == true {
        let said = [result, text(&event["errors"][0]), text(&event["subtype"])];
        let message = said
            .into_iter()
            .find(|said| !said.is_empty())
            .unwrap_or_default();
        let cause = match earlier.map(|fault| fault.cause) {
            _ if event["startup_failure_reason"].is_string() => Cause::Refused,
            None | Some(Cause::Unknown) => Cause::of(event["api_error_status"].as_u64(), message),
            Some(cause) => cause,
        };
        turn.fail(cause, message);
    } else if result != turn.reply {
        turn.message(result);
    }
    turn.is_over = true;
}
