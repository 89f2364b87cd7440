//! OpenCode.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{AgentError, Cause, Permission, Spec, Transcript, text};

pub const SPEC: Spec = Spec {
    name: "opencode",
    title: "OpenCode",
    program: "opencode",
    // A title saves a call to the model.
    headless: &["run", "--format", "json", "--title", "ralph"],
    // Without it, the first tool that would ask ends the turn.
    working: Permission {
        args: &["--auto"],
        meaning: "use every tool that its settings do not deny, with no sandbox",
    },
    sandboxed: None,
    read_only: Permission {
        args: &["--agent", "plan"],
        meaning: "do what its plan agent may",
    },
    permission_flags: &["--auto"],
    git_folder_flag: None,
    reports_cost: true,
    budget_flag: None,
    read,
    diagnose: |_, _| Cause::Unknown,
};

const DENIALS: [&str; 2] = [
    "The user has specified a rule",
    "The user rejected permission",
];

fn read(turn: &mut Transcript, event: &Value) {
    let part = &event["part"];
    match text(&event["type"]) {
        "step_start" => (turn.reply, turn.is_over) = (String::new(), false),
        "text" => turn.message(text(&part["text"])),
        "tool_use" => {
            let (name, state) = (text(&part["tool"]), &part["state"]);
            turn.tool(name, &state["input"]);
            if DENIALS
                .iter()
                .any(|denial| text(&state["error"]).starts_with(denial))
            {
                turn.deny(name, &state["input"]);
            }
        }
        "step_finish" => {
            let (tokens, cache) = (&part["tokens"], &part["tokens"]["cache"]);
            turn.count(
                &[&tokens["input"], &cache["read"], &cache["write"]],
                &[&tokens["output"], &tokens["reasoning"]],
            );
            // A model whose price OpenCode does not know costs 0.
            if let Some(cost) = part["cost"].as_f64().filter(|cost| *cost > 0.0) {
                *turn.usage.cost.get_or_insert(0.0) += cost;
            }
            turn.is_over = part["reason"] != "tool-calls";
            // An error that a later step gets past, such as a full context, is no failure.
            if part["reason"] == "stop" {
                turn.fault = None;
            }
        }
        "error" => {
            let (fault, reset) = read_error(&event["error"]);
            (turn.fault, turn.reset) = (Some(fault), reset);
        }
        _ => {}
    }
}

/// The fault, and when a usage limit ends.
pub fn read_error(error: &Value) -> (AgentError, Option<Timestamp>) {
    let (name, data) = (text(&error["name"]), &error["data"]);
    let message = data["message"].as_str().unwrap_or(name);
    let cause = match name {
        "ProviderAuthError" => Cause::Refused,
        _ => Cause::of(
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
