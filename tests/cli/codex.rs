//! Codex's hooks, with no background server. What the server does is proved in `tests/hosts`.

use std::fs::OpenOptions;
use std::io::Write;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, assert_lacks, wait_until};

const TAG: &str = "<promise>DONE</promise>";

struct Codex {
    sandbox: Sandbox,
    /// What every payload holds.
    common: Value,
}

impl Codex {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let common = json!({
            "session_id": "A", "turn_id": "t1", "transcript_path": null, "cwd": sandbox.project,
            "model": "any", "permission_mode": "bypassPermissions",
        });
        Self { sandbox, common }
    }

    fn with_transcript() -> Self {
        let mut codex = Self::new();
        codex.common["transcript_path"] = json!(codex.sandbox.root.join("rollout.jsonl"));
        codex
    }

    fn record(&self, item: Value) {
        self.append(format!("{}\n", json!({"type": "event_msg", "payload": item})).as_bytes());
    }

    fn append(&self, bytes: &[u8]) {
        let path = self.common["transcript_path"].as_str().unwrap();
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .unwrap()
            .write_all(bytes)
            .unwrap();
    }

    /// The reply, or null. Any field that Codex does not know would fail the hook.
    fn send(&self, event: &str, fields: Value) -> Value {
        let mut payload = self.common.clone();
        payload["hook_event_name"] = json!(event);
        payload
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        let ran = self
            .sandbox
            .ralph_with_input(&["hook", "codex"], payload.to_string())
            .ok();
        if ran.stdout.is_empty() {
            return Value::Null;
        }
        let reply = ran.json();
        for field in reply.as_object().unwrap().keys() {
            let is_context = field == "hookSpecificOutput" && event == "UserPromptSubmit";
            assert!(
                is_context || ["decision", "reason", "systemMessage"].contains(&field.as_str()),
                "{reply}"
            );
        }
        reply
    }

    fn prompt(&self, text: &str) -> Value {
        self.send("UserPromptSubmit", json!({"prompt": text}))
    }

    fn stop(&self, reply: &str) -> Value {
        self.send(
            "Stop",
            json!({"stop_hook_active": true, "last_assistant_message": reply}),
        )
    }

    fn next_turn(&mut self, id: &str) {
        self.common["turn_id"] = json!(id);
    }

    fn status(&self) -> Value {
        self.sandbox.ralph(&["status", "--json"]).json()[0].clone()
    }
}

#[track_caller]
fn blocked(reply: &Value) -> &str {
    assert_eq!(reply["decision"], "block", "{reply}");
    reply["reason"].as_str().unwrap()
}

#[track_caller]
fn shown(reply: &Value) -> &str {
    reply["systemMessage"].as_str().unwrap()
}

#[track_caller]
fn context(reply: &Value) -> &str {
    assert_eq!(reply["decision"], Value::Null, "{reply}");
    reply["hookSpecificOutput"]["additionalContext"]
        .as_str()
        .unwrap()
}

#[test]
fn with_no_loop_it_is_silent_and_writes_nothing() {
    let codex = Codex::with_transcript();
    for prompt in [
        "what is ralph?",
        "ralph cancel",
        "the log says: $ralph fix it",
        "$ralphie fix it",
    ] {
        assert_eq!(codex.prompt(prompt), Value::Null);
        assert_eq!(codex.stop(TAG), Value::Null);
    }
    assert_eq!(codex.send("Interrupt", json!({})), Value::Null);
    assert!(!codex.sandbox.state().exists());
}

#[test]
fn a_blocked_stop_carries_the_loop_to_its_promise() {
    let codex = Codex::new();
    let task = "fix Al's \"x\"; keep $HOME, $(echo hi), `echo hi`, *.rs";
    let start = codex.prompt(&format!("$ralph {task} --max-iterations 5"));
    assert_has(context(&start), TAG);
    assert_has(shown(&start), "context is kept");
    assert_lacks(shown(&start), "approval");

    let next = codex.stop(&format!("I will print {TAG} later"));
    assert!(blocked(&next).starts_with(task));
    assert_has(blocked(&next), "less-than sign");
    assert_has(shown(&next), "iteration 2 of 5");

    let end = codex.stop(TAG);
    assert_eq!(end["decision"], Value::Null);
    assert_has(shown(&end), "done after 2 iterations");
    assert_eq!(codex.stop("more"), Value::Null);
}

#[test]
fn the_start_warns_of_approval_prompts() {
    let mut codex = Codex::new();
    codex.common["permission_mode"] = json!("default");
    assert_has(
        shown(&codex.prompt("/prompts:ralph \"fix it\"")),
        "approval",
    );
}

#[test]
fn commands_between_turns_call_no_model() {
    let codex = Codex::new();
    assert_has(blocked(&codex.prompt("$ralph help")), "$ralph cancel");
    assert_has(blocked(&codex.prompt("$ralph status")), "no loop");
    assert_has(blocked(&codex.prompt("$ralph cancel")), "no loop");
    assert_has(
        blocked(&codex.prompt("$ralph fix it --max-iteration 3")),
        "--max-iterations",
    );
}

#[test]
fn only_a_cancel_ends_the_turn_that_it_is_sent_in() {
    let codex = Codex::new();
    codex.prompt("$ralph fix it");
    for command in [
        "$ralph status",
        "$ralph help",
        "$ralph other --max-iterations 0",
    ] {
        assert_has(context(&codex.prompt(command)), "already answered");
    }
    assert_eq!(codex.status()["state"], "running");
    assert_has(blocked(&codex.prompt("$ralph cancel")), "cancelled");
    assert_eq!(codex.stop("more"), Value::Null);
}

#[test]
fn a_command_does_not_end_an_ordinary_turn() {
    let codex = Codex::with_transcript();
    codex.record(json!({"type": "task_started", "turn_id": "t1"}));
    blocked(&codex.prompt("$ralph status"));
    codex.record(json!({"type": "function_call"}));
    assert_has(context(&codex.prompt("$ralph status")), "already answered");
}

#[test]
fn a_message_steers_its_own_turn_and_ends_the_loop_in_another() {
    let mut codex = Codex::new();
    codex.prompt("$ralph fix it");
    assert_eq!(codex.prompt("use v2"), Value::Null);
    assert_has(blocked(&codex.stop("working")), "use v2");

    codex.next_turn("t2");
    assert_eq!(codex.prompt("what time is it?"), Value::Null);
    assert_eq!(codex.stop("noon"), Value::Null);
    assert_eq!(codex.status()["state"], "cancelled");
}

#[test]
fn other_sessions_subagents_and_turns_do_not_count() {
    let codex = Codex::new();
    codex.prompt("$ralph fix it");
    for (field, value) in [
        ("session_id", "B"),
        ("session_id", ""),
        ("agent_id", "child"),
        ("turn_id", "goal"),
    ] {
        assert_eq!(
            codex.send("Stop", json!({field: value, "last_assistant_message": TAG})),
            Value::Null
        );
    }
    let subagents_task =
        json!({"agent_id": "child", "turn_id": "its own", "prompt": "$ralph cancel"});
    assert_eq!(codex.send("UserPromptSubmit", subagents_task), Value::Null);
    assert_has(shown(&codex.stop("working")), "iteration 2 of");
}

#[test]
fn esc_interrupts_the_loop_and_resume_takes_it_up() {
    let mut codex = Codex::new();
    codex.prompt("$ralph fix it");
    codex.stop("working");
    assert_has(shown(&codex.send("Interrupt", json!({}))), "$ralph resume");
    assert_eq!(codex.stop("late"), Value::Null);
    assert_eq!(codex.status()["state"], "interrupted");

    codex.next_turn("t2");
    assert!(context(&codex.prompt("$ralph resume")).starts_with("fix it"));
    assert_has(shown(&codex.stop(TAG)), "done after 2 iterations");
}

#[test]
fn a_checks_output_reaches_only_the_prompt() {
    let codex = Codex::new();
    codex.sandbox.script(
        "../check",
        "echo '\x1b[31mout\x1b[0m'; echo '\x1b[31mcrimson\x1b[0m' >&2; test -e ../green",
    );
    codex.prompt("$ralph fix it --check ../check");
    assert_has(blocked(&codex.stop(TAG)), "crimson");
    codex.sandbox.write("../green", "");
    assert_has(shown(&codex.stop(TAG)), "done");
}

#[test]
fn a_prompt_that_codex_would_cut_goes_to_a_file() {
    let codex = Codex::new();
    let task = "é".repeat(6000);
    codex.prompt(&format!("$ralph {task}"));
    let next = codex.stop("working");
    assert!(blocked(&next).len() < 10_000);
    let path = blocked(&next)
        .lines()
        .find(|line| line.ends_with("prompt.md"))
        .unwrap();
    assert!(codex.sandbox.read(path).starts_with(&task));
}

#[test]
fn a_turn_that_ends_with_no_stop_interrupts_the_loop() {
    let endings = [
        (
            json!({"type": "task_complete", "turn_id": "t1", "error": {"message": "Quota exceeded."}}),
            "Quota exceeded.",
        ),
        (
            json!({"type": "task_complete", "turn_id": "t1"}),
            "without a Stop",
        ),
        (
            json!({"type": "turn_aborted", "turn_id": "t1"}),
            "you stopped",
        ),
    ];
    for (ending, reason) in endings {
        let codex = Codex::with_transcript();
        codex.prompt("$ralph fix it");
        codex.append(b"\x1b\xff{\"cut\n");
        codex.record(json!({"type": "task_complete", "turn_id": "t0", "error": {"message": "an earlier turn's"}}));
        codex.record(ending);
        wait_until("the loop is interrupted", || {
            codex.status()["state"] == "interrupted"
        });
        assert_has(codex.status()["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn an_active_goal_refuses_a_start_and_ends_a_loop() {
    let codex = Codex::with_transcript();
    let set_goal =
        |status| codex.record(json!({"type": "thread_goal_updated", "goal": {"status": status}}));
    set_goal("active");
    assert_has(blocked(&codex.prompt("$ralph fix it")), "/goal clear");
    assert_eq!(codex.status(), Value::Null);

    set_goal("paused");
    context(&codex.prompt("$ralph fix it"));
    set_goal("active");
    let end = codex.stop("working");
    assert_eq!(end["decision"], Value::Null);
    assert_has(shown(&end), "/goal has taken over");
    assert_has(blocked(&codex.prompt("$ralph resume")), "/goal clear");
}

#[test]
fn an_upgrade_during_a_turn_replaces_the_earlier_ralphs_watcher() {
    let codex = Codex::with_transcript();
    codex.prompt("$ralph fix it");
    let id = codex.status()["id"].as_str().unwrap().to_owned();
    let mut projects = codex.sandbox.state().join("projects").read_dir().unwrap();
    let path = projects
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join(&id)
        .join("state.json");
    let stored = || serde_json::from_str::<Value>(&codex.sandbox.read(&path)).unwrap();
    let before = stored()["attachment"].clone();

    // The loop as format 1 held it. This ralph's watcher stands in for the earlier one.
    let mut old: Value =
        serde_json::from_str(include_str!("../fixtures/format-1-conversation/state.json")).unwrap();
    let seat = json!({"host": "codex", "title": "Codex", "prefix": "$ralph ", "reports_cost": false, "session": "A"});
    for (key, value) in [
        ("id", json!(id)),
        ("seat", json!({"conversation": seat})),
        ("project", json!(codex.sandbox.project)),
        ("state", json!("turn")),
        ("owner", before["owner"].clone()),
        ("memory", before["memory"].clone()),
        ("transcript", Value::Null),
    ] {
        old[key] = value;
    }
    old["settings"]["max_iterations"] = json!(9);
    codex.sandbox.write(&path, old.to_string());

    blocked(&codex.stop("working"));
    let old_watcher = &before["memory"]["watcher"];
    assert_ne!(&stored()["attachment"]["memory"]["watcher"], old_watcher);
    codex.record(json!({"type": "turn_aborted", "turn_id": "t1"}));
    wait_until("the new watcher ends the loop", || {
        codex.status()["state"] == "interrupted"
    });
}

#[test]
fn in_0_116_the_transcript_tells_the_turns_apart() {
    let mut codex = Codex::with_transcript();
    codex.common.as_object_mut().unwrap().remove("turn_id");
    codex.record(json!({"type": "task_started", "turn_id": "t1"}));
    assert_has(
        shown(&codex.prompt("/prompts:ralph fix it\n")),
        "strips the quotes",
    );
    codex.prompt("use v2");
    assert_has(blocked(&codex.stop("working")), "use v2");

    codex.record(json!({"type": "task_started", "turn_id": "t2"}));
    codex.prompt("what time is it?");
    assert_eq!(codex.stop("noon"), Value::Null);
    assert_eq!(codex.status()["state"], "cancelled");
}

#[test]
fn a_payload_that_does_not_parse_lets_the_turn_end() {
    let reply = Sandbox::new()
        .ralph_with_input(&["hook", "codex"], "{\"prompt\": ")
        .ok()
        .json();
    assert_eq!(reply.as_object().unwrap().len(), 1);
    assert_has(shown(&reply), "cannot read Codex's event");
}

#[test]
fn a_refused_command_leaves_the_running_loop_alone_or_says_that_it_has_ended() {
    let codex = Codex::new();
    codex.prompt("$ralph first");
    codex.stop(TAG);
    let done = codex.status()["id"].as_str().unwrap().to_owned();
    codex.prompt("$ralph second");
    assert_has(
        shown(&codex.prompt(&format!("$ralph resume {done}"))),
        "is done",
    );
    assert_eq!(codex.status()["state"], "running");

    let refusal = codex.prompt("$ralph third --ci-provider local");
    assert_has(shown(&refusal), "local CI has nothing to run");
    assert_has(shown(&refusal), "you started another loop");
}
