//! Claude Code's hook protocol, with and without the mod. What the CLI does with the replies is proved in `tests/hosts`.

use serde_json::{Value, json};

use crate::chat::{Chat, Cli, TAG};
use crate::sandbox::{assert_has, assert_lacks};

/// The Stop hook alone.
#[derive(Default)]
pub struct Classic;

#[derive(Default)]
pub struct Modded;

fn new_prompt(chat: &mut Chat<impl Cli>, prompt: &str) -> Value {
    chat.common["prompt_id"] = json!(fastrand::u64(..).to_string());
    chat.send("UserPromptSubmit", json!({"prompt": prompt}))
}

fn stop(reply: &str) -> (&'static str, Value) {
    (
        "Stop",
        json!({"last_assistant_message": reply, "stop_hook_active": true, "background_tasks": []}),
    )
}

impl Cli for Classic {
    const HOST: &str = "claude";

    fn submit(chat: &mut Chat<Self>, typed: &str) -> Value {
        new_prompt(chat, typed)
    }

    fn end_of_turn(_: &mut Chat<Self>, reply: &str) -> (&'static str, Value) {
        stop(reply)
    }

    fn next_prompt(_: &mut Chat<Self>, answer: &Value) -> Option<String> {
        answer["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .map(String::from)
    }
}

impl Cli for Modded {
    const HOST: &str = "claude";
    const ENVIRONMENT: &[(&str, &str)] = &[("RALPH_MOD", "1")];

    fn submit(chat: &mut Chat<Self>, typed: &str) -> Value {
        new_prompt(chat, typed)
    }

    fn end_of_turn(_: &mut Chat<Self>, reply: &str) -> (&'static str, Value) {
        stop(reply)
    }

    fn next_prompt(chat: &mut Chat<Self>, answer: &Value) -> Option<String> {
        assert!(answer["hookSpecificOutput"].is_null(), "{answer}");
        from_mod(chat, "ModTurnEnded", "answer")["step"].as_str()?;
        let prompt = from_mod(chat, "ModReset", "answer")["prompt"]
            .as_str()?
            .to_owned();
        new_prompt(chat, &prompt).is_null().then_some(prompt)
    }
}

fn from_mod(chat: &Chat<Modded>, event: &str, reason: &str) -> Value {
    chat.send(
        event,
        json!({"current_session_id": chat.common["session_id"], "reason": reason}),
    )
}

fn looping<C: Cli>() -> Chat<C> {
    let mut chat = Chat::new();
    chat.start("fix it");
    chat
}

#[test]
fn the_start_warns_only_of_what_applies() {
    let mut classic = Chat::<Classic>::new();
    classic.common["permission_mode"] = json!("default");
    let notice = classic.start("fix it");
    for warning in [
        "context is kept",
        "Esc first",
        "BLOCK_CAP=0",
        "permission prompt",
    ] {
        assert_has(&notice, warning);
        assert_lacks(&Chat::<Modded>::new().start("fix it"), warning);
    }
}

#[test]
fn an_active_goal_refuses_a_start_and_ends_a_loop() {
    fn holds<C: Cli>() {
        let goal = |met, failed| json!({"attachment": {"type": "goal_status", "met": met, "failed": failed}});
        let active = || goal(false, false);
        let mention = json!({"type": "user", "message": active().to_string()});
        let mut chat = Chat::<C>::new();
        chat.write_transcript(&[goal(true, false), active(), mention.clone()]);
        let refusal = chat.submit("/ralph fix it");
        assert_has(refusal["reason"].as_str().unwrap(), "/goal clear");
        assert_eq!(chat.newest(), Value::Null);

        for last in [goal(true, false), goal(false, true)] {
            chat.write_transcript(&[active(), last, mention.clone()]);
            chat.start("fix it");
            assert!(chat.reply("working").is_some());
        }
        chat.write_transcript(&[active()]);
        assert_eq!(chat.reply("working"), None);
        assert_has(
            chat.newest()["reason"].as_str().unwrap(),
            "/goal has taken over",
        );
    }
    holds::<Classic>();
    holds::<Modded>();
}

#[test]
fn a_prompt_too_long_for_the_stop_hook_goes_into_a_file() {
    let (mut chat, task) = (Chat::<Classic>::new(), "a long task, ".repeat(1000) + "end");
    chat.start(&task);
    let prompt = chat.reply("working").unwrap();
    let path = prompt
        .lines()
        .find(|line| line.ends_with("prompt.md"))
        .unwrap();
    assert!(prompt.len() < 10_000 && chat.sandbox.read(path).starts_with(&task));
}

#[test]
fn subagents_neither_spend_an_iteration_nor_finish_the_loop() {
    let mut chat = looping::<Classic>();
    let running = |kind| json!({"last_assistant_message": TAG, "background_tasks": [{"id": "1", "type": kind}]});
    assert!(chat.send("Stop", running("subagent")).is_null());
    for event in ["Stop", "SubagentStop"] {
        assert!(
            chat.send(
                event,
                json!({"agent_id": "1", "last_assistant_message": TAG})
            )
            .is_null()
        );
    }
    chat.send("Notification", json!({"notification_type": "idle_prompt"}));
    assert_eq!(chat.progress(), ("running".into(), 1));

    assert!(
        chat.submit("<task-notification>done</task-notification>")
            .is_null()
    );
    assert_has(&chat.reply("working").unwrap(), "iteration 2");
    chat.send("Stop", running("shell"));
    assert_eq!(chat.newest()["state"], "done");
}

#[test]
fn background_work_that_ends_after_esc_does_not_wake_the_loop() {
    let mut chat = looping::<Classic>();
    chat.submit("<task-notification>done</task-notification>");
    assert_eq!(chat.reply("noted"), None);
    assert_eq!(chat.newest()["state"], "interrupted");
}

#[test]
fn a_message_during_a_turn_steers_later_iterations() {
    let mut chat = looping::<Modded>();
    assert!(
        chat.send("UserPromptSubmit", json!({"prompt": "use v2"}))
            .is_null()
    );
    assert_has(&chat.reply("working").unwrap(), "use v2");
}

#[test]
fn a_second_stop_before_the_next_prompt_is_no_iteration() {
    let mut chat = looping::<Modded>();
    chat.stop("working");
    assert_has(&chat.reply(TAG).unwrap(), "iteration 2");
}

#[test]
fn the_loop_follows_the_mods_clear_but_not_the_users() {
    let mut chat = looping::<Modded>();
    chat.stop("working");
    assert_eq!(from_mod(&chat, "ModTurnEnded", "answer")["step"], "reset");
    chat.send("SessionEnd", json!({"reason": "clear"}));
    let prompt = chat.send("ModReset", json!({"current_session_id": "B"}))["prompt"].clone();
    chat.common["session_id"] = json!("B");
    assert!(chat.submit(prompt.as_str().unwrap()).is_null());
    chat.stop("working");
    assert_eq!(chat.progress(), ("running".into(), 3));

    chat.send("SessionEnd", json!({"reason": "clear"}));
    assert!(
        chat.send("ModTurnEnded", json!({"current_session_id": "C"}))
            .is_null()
    );
    assert_eq!(chat.newest()["state"], "interrupted");
}

#[test]
fn a_refused_reset_is_reported() {
    let mut chat = looping::<Modded>();
    chat.stop("working");
    let answer = chat.send(
        "ModReset",
        json!({"current_session_id": "A", "refusal": "vetoed"}),
    );
    assert_eq!(
        answer["systemMessage"],
        "ralph: iteration 2 of 100: the agent has not said that it is done (the context is kept: vetoed)"
    );
}

#[test]
fn the_mod_sends_only_the_task_unless_the_rest_is_too_long_for_the_hook() {
    let task = "fix it\n\nall of it";
    let mut chat = Chat::<Modded>::new();
    chat.start(task);
    let next = |chat: &mut Chat<Modded>| {
        chat.stop("working");
        let fields = json!({"current_session_id": "A", "wants_opening": true});
        let answer = chat.send("ModReset", fields);
        let sent = answer["prompt"].as_str().unwrap().to_owned();
        let rest = chat.submit(&sent)["hookSpecificOutput"]["additionalContext"].take();
        (sent, rest)
    };
    let (sent, rest) = next(&mut chat);
    assert_eq!(sent, task);
    assert_has(rest.as_str().unwrap(), "iteration 2 ");

    for word in ["one ", "two ", "six "] {
        chat.sandbox.ralph(&["steer", &word.repeat(900)]).ok();
    }
    let (sent, rest) = next(&mut chat);
    assert!(sent.starts_with(task) && sent.contains("iteration 3 ") && rest.is_null());
}

#[test]
fn a_cancel_stops_the_prompt_that_the_mod_is_sending() {
    let mut chat = looping::<Modded>();
    chat.stop("working");
    let prompt = from_mod(&chat, "ModReset", "answer")["prompt"].clone();
    chat.sandbox.ralph(&["cancel"]).ok();
    assert_eq!(chat.submit(prompt.as_str().unwrap())["decision"], "block");
}

#[test]
fn the_mod_tries_a_failed_turn_again_and_shows_why_it_gave_up() {
    let mut chat = looping::<Modded>();
    let failure =
        json!({"error": "invalid_request", "last_assistant_message": "Prompt is too long"});
    assert_eq!(from_mod(&chat, "ModTurnEnded", "error")["step"], "wait");
    for _ in 0..2 {
        chat.send("StopFailure", failure.clone());
        assert_eq!(from_mod(&chat, "ModTurnEnded", "error")["step"], "keep");
        assert_has(
            &Modded::next_prompt(&mut chat, &Value::Null).unwrap(),
            "iteration 1",
        );
    }
    chat.send("StopFailure", failure);
    let notice = from_mod(&chat, "ModTurnEnded", "error").to_string();
    assert_has(&notice, "Prompt is too long");
    assert_has(&notice, "/ralph:resume");
}

#[test]
fn an_error_that_no_retry_can_mend_ends_the_loop_at_once() {
    let chat = looping::<Modded>();
    chat.send("StopFailure", json!({"error": "billing_error"}));
    assert_eq!(chat.progress(), ("failed".into(), 1));
}

#[test]
fn without_the_mod_an_api_error_interrupts_the_loop() {
    let chat = looping::<Classic>();
    chat.send("StopFailure", json!({"error": "rate_limit"}));
    assert_eq!(chat.newest()["state"], "interrupted");
    assert_has(chat.newest()["reason"].as_str().unwrap(), "rate_limit");
}

#[test]
fn without_the_mod_esc_shows_in_the_transcript_and_the_cap_in_idleness() {
    let chat = looping::<Classic>();
    let content = json!([{"type": "text", "text": "[Request interrupted by user]"}]);
    let now = jiff::Timestamp::now();
    chat.write_transcript(&[
        json!({"type": "user", "timestamp": now, "message": {"content": content}}),
    ]);
    assert_eq!(chat.newest()["reason"], "you pressed Esc");

    let chat = looping::<Classic>();
    chat.send(
        "Notification",
        json!({"notification_type": "permission_prompt"}),
    );
    assert_eq!(chat.newest()["state"], "running");
    chat.send("Notification", json!({"notification_type": "idle_prompt"}));
    assert_eq!(chat.newest()["state"], "interrupted");
}

mod classic {
    crate::chat::shared_tests!(super::Classic);
}

mod modded {
    crate::chat::shared_tests!(super::Modded);
}
