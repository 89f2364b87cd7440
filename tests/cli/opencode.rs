//! What the OpenCode plugin sends to the binary, and gets back. The plugin itself is tested in `tests/hosts`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

const TAG: &str = "<promise>DONE</promise>";

struct OpenCode(Sandbox);

impl OpenCode {
    fn new() -> Self {
        Self(Sandbox::new())
    }

    fn looping() -> Self {
        let opencode = Self::new();
        opencode.command("/ralph fix it");
        opencode
    }

    /// The reply, or null.
    fn send(&self, event: &str, fields: Value) -> Value {
        let mut payload = json!({"session": "A", "cwd": self.0.project, "event": event});
        payload
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        let ran = self
            .0
            .ralph_with_input(&["hook", "opencode"], payload.to_string())
            .ok();
        if ran.stdout.is_empty() {
            Value::Null
        } else {
            ran.json()
        }
    }

    fn command(&self, line: &str) -> Value {
        self.send("command", json!({"line": line}))
    }

    fn reply(&self, id: &str, text: &str) -> Value {
        self.send("idle", json!({"id": id, "finish": "stop", "reply": text}))
    }

    fn status(&self) -> Value {
        self.0.ralph(&["status", "--json"]).json()[0].clone()
    }
}

#[track_caller]
fn prompt(reply: &Value) -> &str {
    reply["prompt"].as_str().unwrap()
}

/// The message of a reply that starts no turn.
#[track_caller]
fn notice(reply: &Value) -> &str {
    assert_eq!(reply.as_object().unwrap().len(), 1, "{reply}");
    reply["message"].as_str().unwrap()
}

#[test]
fn with_no_loop_it_is_silent_and_writes_nothing() {
    let opencode = OpenCode::new();
    for mid_turn in [false, true] {
        assert_eq!(
            opencode.send(
                "message",
                json!({"text": "/ralph fix it", "mid_turn": mid_turn})
            ),
            Value::Null
        );
    }
    assert_eq!(opencode.reply("m1", TAG), Value::Null);
    assert_eq!(opencode.send("idle", json!({})), Value::Null);
    assert!(!opencode.0.state().exists());
}

#[test]
fn every_iteration_but_the_first_is_fresh() {
    let opencode = OpenCode::new();
    let task = "fix Al's \"x\"; keep $HOME, $(echo hi), !`echo hi`, *.rs";
    let first = opencode.command(&format!("/ralph {task}"));
    let second = opencode.reply("m1", "working");
    assert!(prompt(&first).starts_with(task) && prompt(&second).starts_with(task));
    assert_eq!([&first["fresh"], &second["fresh"]], [false, true]);
    assert_has(
        notice(&opencode.reply("m2", TAG)),
        "done after 2 iterations",
    );
}

#[test]
fn help_status_and_cancel_start_no_turn() {
    let opencode = OpenCode::looping();
    assert_has(notice(&opencode.command("/ralph:help ")), "/ralph:cancel");
    assert_has(notice(&opencode.command("/ralph:status ")), "running");
    assert_has(notice(&opencode.command("/ralph:cancel ")), "cancelled");
    assert_eq!(opencode.reply("m1", "working"), Value::Null);
}

#[test]
fn a_doubled_idle_counts_once() {
    let opencode = OpenCode::looping();
    prompt(&opencode.reply("m1", "working"));
    assert_eq!(opencode.reply("m1", "working"), Value::Null);
    assert_eq!(opencode.status()["iteration"], 2);
}

#[test]
fn a_turn_cut_short_by_the_user_gets_no_further_prompt() {
    let aborted = json!({"id": "m1", "finish": "stop", "reply": TAG, "error": {"name": "MessageAbortedError"}});
    let idle_before_the_abort = json!({"id": "m1", "reply": TAG});
    let refused = json!({"id": "m1", "finish": "tool-calls", "reply": TAG});
    for idle in [aborted, idle_before_the_abort, refused] {
        let opencode = OpenCode::looping();
        assert_has(
            notice(&opencode.send("idle", idle.clone())),
            "/ralph:resume",
        );
        assert_eq!(opencode.send("idle", idle), Value::Null);
        assert_eq!(opencode.reply("m2", "working"), Value::Null);
        assert_eq!(opencode.status()["state"], "interrupted");
    }
}

#[test]
fn an_api_error_is_tried_again_under_the_same_number() {
    let opencode = OpenCode::looping();
    let error =
        json!({"name": "APIError", "data": {"message": "scripted failure", "statusCode": 400}});
    prompt(&opencode.send("idle", json!({"id": "m1", "error": error})));
    assert_eq!(opencode.status()["iteration"], 1);
    opencode.0.ralph(&["log"]).says("scripted failure");
}

#[test]
fn a_refused_key_is_not_tried_again() {
    let opencode = OpenCode::looping();
    let error = json!({"name": "APIError", "data": {"message": "bad key", "statusCode": 401}});
    assert_has(
        notice(&opencode.send("idle", json!({"id": "m1", "error": error}))),
        "bad key",
    );
    assert_eq!(opencode.status()["state"], "failed");
}

#[test]
fn a_message_steers_during_a_turn_and_ends_the_loop_between_turns() {
    let opencode = OpenCode::looping();
    opencode.send("message", json!({"text": "use v2", "mid_turn": true}));
    assert_has(prompt(&opencode.reply("m1", "working")), "use v2");
    opencode.send(
        "message",
        json!({"text": "what time is it?", "mid_turn": false}),
    );
    assert_eq!(opencode.reply("m2", "noon"), Value::Null);
    assert_eq!(opencode.status()["state"], "cancelled");
}

#[test]
fn a_cost_limit_holds_where_the_price_is_known() {
    let opencode = OpenCode::new();
    opencode.command("/ralph fix it --max-cost 1");
    let costing = |cost: f64| {
        opencode.send(
            "idle",
            json!({"finish": "stop", "reply": "working", "cost": cost}),
        )
    };
    assert_has(&costing(0.0)["message"].to_string(), "cannot hold");
    assert_eq!(
        (&opencode.status()["cost"], &opencode.status()["state"]),
        (&Value::Null, &"limit".into())
    );
    opencode.command("/ralph fix it --max-cost 1");
    prompt(&costing(0.4));
    prompt(&costing(0.4));
    assert_has(notice(&costing(0.4)), "spent $1.20");
}

#[test]
fn a_checks_output_reaches_only_the_prompt() {
    let opencode = OpenCode::new();
    opencode.0.script(
        "../check",
        "echo '\x1b[31mout\x1b[0m'; echo '\x1b[31mcrimson\x1b[0m' >&2; test -e ../green",
    );
    opencode.command("/ralph fix it --check ../check");
    assert_has(prompt(&opencode.reply("m1", TAG)), "crimson");
    opencode.0.write("../green", "");
    assert_has(notice(&opencode.reply("m2", TAG)), "done");
}

#[test]
fn a_subagents_promise_does_not_count() {
    let opencode = OpenCode::looping();
    opencode.send(
        "message",
        json!({"session": "child", "text": "look around", "mid_turn": false}),
    );
    assert_eq!(
        opencode.send(
            "idle",
            json!({"session": "child", "finish": "stop", "reply": TAG})
        ),
        Value::Null
    );
    assert_eq!(opencode.status()["state"], "running");
}

#[test]
fn the_start_warns_of_permission_prompts() {
    let start = |permission| {
        OpenCode::new().send(
            "command",
            json!({"line": "/ralph fix it", "permission": permission}),
        )
    };
    assert_has(
        &start(json!({"bash": {"git push": "ask"}}))["message"].to_string(),
        "halts",
    );
    assert_lacks(
        &start(json!({"*": "allow"}))["message"].to_string(),
        "halts",
    );
}

#[test]
fn opencode_run_is_pointed_to_ralph_run() {
    let opencode = OpenCode::new();
    assert_has(
        notice(&opencode.send(
            "command",
            json!({"line": "/ralph fix it", "headless": true}),
        )),
        "`ralph run`",
    );
    assert!(!opencode.0.state().exists());
}
