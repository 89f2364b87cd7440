//! Cursor's CLI, after its documented output.

use serde_json::Value;

use super::{Cause, Permission, Spec, Transcript, items, text};

pub const SPEC: Spec = Spec {
    name: "cursor",
    title: "Cursor CLI",
    program: "cursor-agent",
    headless: &["--print", "--output-format", "stream-json", "--trust"],
    working: Permission {
        args: &["--force"],
        meaning: "use every tool that its settings do not deny",
    },
    sandboxed: Some(Permission {
        args: &["--force", "--sandbox", "enabled"],
        meaning: "use every tool that its settings do not deny, inside its sandbox",
    }),
    read_only: Permission {
        args: &["--mode", "ask"],
        meaning: "only read",
    },
    permission_flags: &["--force", "-f", "--yolo", "--mode"],
    git_folder_flag: None,
    reports_cost: false,
    budget_flag: None,
    read,
    // A failure has no event: only an exit code, and a message on stderr.
    diagnose: |_, message| Cause::of(None, message),
};

fn read(turn: &mut Transcript, event: &Value) {
    match text(&event["type"]) {
        "assistant" => {
            items(&event["message"]["content"])
                .iter()
                .for_each(|block| turn.words(text(&block["text"])));
        }
        "tool_call" => {
            let mut fields = event["tool_call"].as_object().into_iter().flatten();
            let call = fields.find_map(|(key, call)| Some((key.strip_suffix("ToolCall")?, call)));
            let function = &event["tool_call"]["function"];
            let (name, call) = call.unwrap_or((text(&function["name"]), function));
            if event["subtype"] == "started" {
                turn.tool(name, &call["args"]);
            } else if !call["result"]["rejected"].is_null() {
                turn.deny(name, &call["args"]);
            }
        }
        // Its `result` runs all of the turn's messages together, so it is not the reply.
        "result" => {
            let usage = &event["usage"];
            let input =
                ["inputTokens", "cacheReadTokens", "cacheWriteTokens"].map(|key| &usage[key]);
            turn.count(&input, &[&usage["outputTokens"]]);
            if event["is_error"] == true {
                turn.fail(Cause::Unknown, text(&event["result"]));
            } else if turn.reply.is_empty() && !turn.has_used_tools {
                turn.message(text(&event["result"]));
            }
            turn.is_over = true;
        }
        _ => {}
    }
}
