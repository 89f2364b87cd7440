//! What Pi's extension sends to the binary, and how Pi is set up. The real Pi is tested in `tests/hosts`.

use std::io::Write;

use serde_json::{Value, json};

use crate::agents::print;
use crate::install::add_cli;
use crate::sandbox::{Ran, Sandbox, assert_has, wait_until};
use crate::scripted::TAG;

const EXTENSION: &str = "../home/.pi/agent/extensions/ralph.js";

fn payload(sandbox: &Sandbox, mut event: Value) -> String {
    event["session"] = json!("A");
    event["cwd"] = json!(sandbox.project);
    event.to_string()
}

/// The reply, or null.
fn send(sandbox: &Sandbox, event: Value) -> Value {
    let ran = sandbox.ralph_with_input(&["hook", "pi"], payload(sandbox, event));
    serde_json::from_str(&ran.ok().stdout).unwrap_or_default()
}

fn start(sandbox: &Sandbox, arguments: &str) -> Value {
    let line = format!("/ralph {arguments}");
    send(sandbox, json!({"event": "command", "line": line}))
}

/// An assistant's message that has 100 tokens in and 10 out, and costs 40 cents.
fn message(text: &str) -> Value {
    let content = json!([{"type": "thinking", "thinking": TAG}, {"type": "text", "text": text}]);
    let usage = json!({"input": 70, "cacheRead": 30, "output": 10, "cost": {"total": 0.4}});
    json!({"role": "assistant", "content": content, "stopReason": "stop", "usage": usage})
}

fn error(said: &str) -> Value {
    json!({"role": "assistant", "content": [], "stopReason": "error", "errorMessage": said})
}

fn settled(message: Value) -> Value {
    json!({"event": "settled", "usages": [message["usage"]], "message": message})
}

fn notice_after(sandbox: &Sandbox, message: Value) -> String {
    let answer = send(sandbox, settled(message));
    answer["message"].as_str().unwrap().to_owned()
}

fn activity(sandbox: &Sandbox, session: &str) -> Value {
    let query = json!({"hook_event_name": "ralph.activity", "session_id": session});
    let ran = sandbox.ralph_with_input(&["hook", "pi"], query.to_string());
    ran.ok().json()["activity"].take()
}

fn events(messages: &[Value]) -> String {
    let ends = messages
        .iter()
        .map(|message| json!({"type": "message_end", "message": message}));
    print(&Vec::from_iter(
        ends.chain([json!({"type": "agent_settled"})]),
    ))
}

#[test]
fn each_iteration_leads_with_why_the_loop_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", "# CSV export\n\n- [ ] Parse\n- [ ] Print\n");
    sandbox.script(
        "../check",
        "test ! -e bug || { echo 'error: a bug'; exit 1; }",
    );
    let started = start(&sandbox, "--tasks tasks.md --check ../check");
    assert_has(started["message"].as_str().unwrap(), ": CSV export\n");
    assert_eq!(
        notice_after(&sandbox, message("Not yet.")),
        "ralph: iteration 2 of 100: the agent has not said that it is done\nTask: Parse (0 of 2 done)"
    );
    sandbox.write("parser", "");
    assert_eq!(
        notice_after(&sandbox, message(TAG)),
        "ralph: iteration 3 of 100: tasks are left\nTask: Print (1 of 2 done)"
    );
    assert_has(
        &notice_after(&sandbox, error("400 scripted")),
        "iteration 3 of 100: the last try failed: Pi: 400 scripted\n",
    );
    assert_has(
        &notice_after(&sandbox, message(&format!("I will say {TAG} later"))),
        "iteration 4 of 100: the tag in the last reply did not count\n",
    );
    sandbox.write("bug", "");
    let notice = notice_after(&sandbox, message(TAG));
    assert_has(&notice, "iteration 5 of 100: check `../check` ");
    assert_has(&notice, "`error: a bug`\nTask: Print");
}

#[test]
fn the_activity_is_told_only_between_turns_and_asking_changes_nothing() {
    let sandbox = Sandbox::new();
    assert_eq!(activity(&sandbox, "A"), Value::Null);
    assert!(!sandbox.state().exists());
    sandbox.script("../slow", "touch ../checking; sleep 600");
    start(&sandbox, "fix it --check ../slow");
    assert_eq!(activity(&sandbox, "A"), Value::Null);

    let mut hook = sandbox.spawn(&["hook", "pi"]);
    let event = payload(&sandbox, settled(message(TAG)));
    let stdin = hook.stdin.take();
    stdin.unwrap().write_all(event.as_bytes()).unwrap();
    wait_until("the check runs", || sandbox.has("../checking"));
    assert_eq!(
        activity(&sandbox, "A"),
        "ralph: running the check `../slow`"
    );
    assert_eq!(activity(&sandbox, "B"), Value::Null);

    send(&sandbox, json!({"event": "shutdown", "reason": "quit"}));
    assert_eq!(Ran::finish(hook).ok().stdout, "");
    assert_eq!(activity(&sandbox, "A"), Value::Null);
    assert_eq!(sandbox.status()["state"], "interrupted");
}

#[test]
fn an_aborted_turn_is_paid_for_and_its_promise_does_not_count() {
    let sandbox = Sandbox::new();
    start(&sandbox, "fix it");
    let mut event = settled(message(TAG));
    event["aborted"] = json!(true);
    assert_eq!(send(&sandbox, event)["prompt"], Value::Null);
    assert_eq!(sandbox.status()["state"], "interrupted");
    assert_eq!(sandbox.status()["cost"], 0.4);
}

#[test]
fn under_ralph_run_only_the_last_message_counts_and_pis_own_retry_is_no_failure() {
    let sandbox = Sandbox::new();
    let first = events(&[message(TAG), error("429 slow down"), message("Not yet.")]);
    sandbox.cli("pi", &[first, events(&[message(TAG)])]);
    sandbox
        .run_cli(&[])
        .ok()
        .says("200 tokens in, 20 out, $0.80")
        .says("done after 2 iterations");
    assert_eq!(sandbox.callers(), ["pi", "pi"]);
}

#[test]
fn a_refusal_is_final_in_each_of_pis_spellings() {
    for script in [
        events(&[error("401 no such key")]),
        events(&[error(r#"403: {"message":"forbidden"}"#)]),
        events(&[error("OpenAI API error (401): no such key")]),
        "echo 'No API key found for the selected model.' >&2; exit 1".into(),
    ] {
        let sandbox = Sandbox::new();
        sandbox.cli("pi", &[script]);
        sandbox.run_cli(&[]).exits(1);
        assert_eq!(sandbox.callers(), ["pi"]);
    }
}

#[test]
fn install_doctor_and_uninstall() {
    let sandbox = Sandbox::new();
    add_cli(&sandbox, "pi", "1.11.0");
    let ran = sandbox.ralph(&["install"]).ok();
    ran.says("Pi 1.11.0: installed in ~/.pi/agent");
    assert_has(&sandbox.read(EXTENSION), "Managed by ralph");
    sandbox.ralph(&["doctor", "pi"]).ok();
    sandbox.ralph(&["uninstall", "pi"]).ok();
    assert!(!sandbox.has("../home/.pi"));

    sandbox.ralph(&["install"]).ok();
    let settings = r#"{"extensions": ["-extensions/ralph.js"]}"#;
    sandbox.write("../home/.pi/agent/settings.json", settings);
    sandbox.ralph(&["doctor"]).exits(1).says("`pi config`");
}

#[test]
fn pis_variable_moves_the_folder_and_may_start_with_a_tilde() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PI_CODING_AGENT_DIR", "~/elsewhere");
    sandbox.ralph(&["install", "pi"]).ok();
    assert!(sandbox.has("../home/elsewhere/extensions/ralph.js"));
}
