//! Codex.

use serde_json::Value;

use super::{Cause, Permission, Spec, Transcript, items, text};

pub const SPEC: Spec = Spec {
    name: "codex",
    title: "Codex",
    program: "codex",
    headless: &[
        "exec",
        "--json",
        "--skip-git-repo-check",
        "-c",
        "approval_policy=never",
        // Or else it retries in silence for as long as the network is down.
        "-c",
        "features.unbounded_connection_retries=false",
    ],
    working: Permission {
        args: &[
            "-s",
            "workspace-write",
            "-c",
            "sandbox_workspace_write.network_access=true",
        ],
        meaning: "run commands that write to the project and use the network",
    },
    sandboxed: Some(Permission {
        args: &[
            "-s",
            "workspace-write",
            "-c",
            "sandbox_workspace_write.network_access=false",
        ],
        meaning: "run commands that write to the project, with no network and no commits",
    }),
    read_only: Permission {
        args: &["-s", "read-only"],
        meaning: "only read",
    },
    permission_flags: &[
        "-s",
        "--sandbox",
        "--dangerously-bypass-approvals-and-sandbox",
        "--yolo",
    ],
    git_folder_flag: Some("--add-dir"),
    reports_cost: false,
    budget_flag: None,
    read,
    diagnose: |_, _| Cause::Unknown,
};

/// Events and items of the type `error` are only warnings.
fn read(turn: &mut Transcript, event: &Value) {
    let item = &event["item"];
    match (text(&event["type"]), text(&item["type"])) {
        ("item.completed", "agent_message") => turn.message(text(&item["text"])),
        ("item.started", "command_execution") => turn.tool("shell", item),
        ("item.completed", "command_execution") if item["status"] == "declined" => {
            turn.deny("shell", item)
        }
        ("item.completed", "file_change") => items(&item["changes"])
            .iter()
            .for_each(|file| turn.tool("edit", file)),
        ("item.started", "mcp_tool_call") => turn.tool(text(&item["tool"]), &item["arguments"]),
        ("item.completed", "web_search") => turn.tool("search", item),
        ("turn.completed", _) => {
            turn.count(
                &[&event["usage"]["input_tokens"]],
                &[&event["usage"]["output_tokens"]],
            );
            turn.is_over = true;
        }
        ("turn.failed", _) => {
            let message = text(&event["error"]["message"]);
            turn.fail(cause(message), message);
            turn.is_over = true;
        }
        _ => {}
    }
}

pub fn cause(message: &str) -> Cause {
    // This one means an account with no credit left, which no wait restores.
    if message.starts_with("Quota exceeded") {
        Cause::Refused
    } else {
        Cause::of(status_in(message), message)
    }
}

/// `unexpected status 401 Unauthorized`, `exceeded retry limit, last status: 429`.
fn status_in(message: &str) -> Option<u64> {
    message
        .split_once("status")?
        .1
        .trim_start_matches([':', ' '])
        .get(..3)?
        .parse()
        .ok()
}
