//! Gemini CLI.

use serde_json::Value;

use super::{Cause, Permission, Spec, Transcript, text};

pub const SPEC: Spec = Spec {
    name: "gemini",
    title: "Gemini CLI",
    program: "gemini",
    headless: &["--output-format", "stream-json", "--skip-trust"],
    // No lesser mode has a shell tool when it runs without a terminal.
    working: Permission {
        args: &["-y"],
        meaning: "use every tool, with no sandbox",
    },
    sandboxed: Some(Permission {
        args: &["-s", "-y"],
        meaning: "use every tool, inside its sandbox",
    }),
    read_only: Permission {
        args: &["--approval-mode", "default"],
        meaning: "read, and do what its settings allow",
    },
    permission_flags: &["--approval-mode", "-y", "--yolo"],
    git_folder_flag: None,
    reports_cost: false,
    budget_flag: None,
    read,
    diagnose,
};

fn read(turn: &mut Transcript, event: &Value) {
    match text(&event["type"]) {
        "message" if event["role"] == "assistant" => turn.words(text(&event["content"])),
        "tool_use" => turn.tool(text(&event["tool_name"]), &event["parameters"]),
        "tool_result" if event["error"]["type"] == "policy_violation" => {
            turn.deny(text(&event["error"]["message"]), &Value::Null);
        }
        "result" => {
            turn.count(
                &[&event["stats"]["input_tokens"]],
                &[&event["stats"]["output_tokens"]],
            );
            if event["status"] != "success" {
                turn.fail(Cause::Unknown, text(&event["error"]["message"]));
            }
            turn.is_over = true;
        }
        _ => {}
    }
}

/// After an API error the exit code is the HTTP status, of which Unix keeps only the low byte.
fn diagnose(code: i32, message: &str) -> Cause {
    // Sign-in, input, sandbox, settings and folder trust.
    const CANNOT_START: [i32; 5] = [41, 42, 44, 52, 55];
    const STATUSES: [u16; 10] = [400, 401, 402, 403, 429, 500, 502, 503, 504, 529];
    match STATUSES
        .into_iter()
        .find(|&status| i32::from(status) % 256 == code % 256)
    {
        _ if CANNOT_START.contains(&code) => Cause::Refused,
        Some(status) => Cause::of(Some(status.into()), message),
        None if message.starts_with("[API Error") => Cause::of(None, message),
        None => Cause::Unknown,
    }
}
