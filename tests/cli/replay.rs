//! Replays the hook payloads that the real CLIs sent during one loop. `tests/hosts/run --record` records them.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{RALPH, Ran, Sandbox};

/// The fields of a reply that hold ralph's own wording, which a recording does not pin.
const PROSE: [&str; 5] = [
    "additionalContext",
    "message",
    "prompt",
    "reason",
    "systemMessage",
];

fn read_json(name: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/hosts")
        .join(name);
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn without_prose(mut reply: Value) -> Value {
    for (key, value) in reply.as_object_mut().into_iter().flatten() {
        if PROSE.contains(&key.as_str()) {
            assert_ne!(value.as_str().unwrap(), "", "{key} is empty");
            *value = json!("$TEXT");
        } else {
            *value = without_prose(value.take());
        }
    }
    reply
}

/// A recorded payload, with this sandbox's paths and the prompt that ralph sent last.
fn filled_in(recorded: &Value, sandbox: &Sandbox, sent: &Value) -> String {
    let mut payload = recorded.clone();
    for value in payload.as_object_mut().unwrap().values_mut() {
        if value == "$SENT" {
            *value = sent.clone();
        } else if let Value::String(text) = value {
            *text = text
                .replace("$PROJECT", sandbox.project.to_str().unwrap())
                .replace("$ROOT", sandbox.root.to_str().unwrap());
        }
    }
    payload.to_string()
}

/// Each call must get the reply that the real CLI acted on, and the loop must end as it did there.
fn replay(host: &str) {
    let recording = read_json(&format!("recordings/{host}.json"));
    let package = recording["package"].as_str().unwrap();
    assert_eq!(
        recording["version"],
        read_json("package.json")["dependencies"][package],
        "the recording is of another version; run `tests/hosts/run --record {host}`"
    );

    let sandbox = Sandbox::new();
    let mut sent = Value::Null;
    for call in recording["calls"].as_array().unwrap() {
        let mut hook = sandbox.command(RALPH);
        hook.args(["hook", host]);
        for (name, value) in call["env"].as_object().unwrap() {
            hook.env(name, value.as_str().unwrap());
        }
        let ran = Ran::of(&mut hook, filled_in(&call["payload"], &sandbox, &sent)).ok();
        assert_eq!(ran.stderr, "", "{call}");
        let reply = if ran.stdout.is_empty() {
            Value::Null
        } else {
            ran.json()
        };
        if let Some(prompt) = reply.get("prompt").or(reply.get("reason")) {
            sent = prompt.clone();
        }
        assert_eq!(
            without_prose(reply),
            call["reply"],
            "{call}\n{}",
            ran.stdout
        );
    }

    let loops = sandbox.ralph(&["status", "--json"]).json();
    assert_eq!(loops.as_array().unwrap().len(), 1);
    assert_eq!(loops[0]["task"], "Write the greeting");
    assert_eq!(loops[0]["state"], "done");
    assert_eq!(loops[0]["iteration"], 3);
}

#[test]
fn a_real_loop_in_claude_code() {
    replay("claude");
}

#[test]
fn a_real_loop_in_codex() {
    replay("codex");
}

#[test]
fn a_real_loop_in_gemini_cli() {
    replay("gemini");
}

#[test]
fn a_real_loop_in_opencode() {
    replay("opencode");
}

#[test]
fn a_real_loop_in_pi() {
    replay("pi");
}
