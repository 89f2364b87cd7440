//! Gemini CLI's hook protocol. What the CLI does with the replies is proved in `tests/hosts`.

use serde_json::{Value, json};

use crate::chat::{Chat, Cli, TAG};
use crate::sandbox::{assert_has, assert_lacks};

/// The state that Gemini keeps from a prompt of the user's until the end of the loop.
#[derive(Default)]
pub struct Gemini {
    opening: String,
    said: Vec<String>,
}

impl Cli for Gemini {
    const HOST: &str = "gemini";

    fn submit(chat: &mut Chat<Self>, typed: &str) -> Value {
        chat.cli = Self {
            opening: expanded(typed),
            said: Vec::new(),
        };
        chat.send("BeforeAgent", json!({"prompt": chat.cli.opening}))
    }

    fn end_of_turn(chat: &mut Chat<Self>, reply: &str) -> (&'static str, Value) {
        chat.cli
            .said
            .extend(Some(reply.to_owned()).filter(|reply| !reply.is_empty()));
        let said = if chat.cli.said.is_empty() {
            "[no response text]".into()
        } else {
            chat.cli.said.join("\n")
        };
        (
            "AfterAgent",
            json!({"prompt": chat.cli.opening, "prompt_response": said, "stop_hook_active": true}),
        )
    }

    fn next_prompt(chat: &mut Chat<Self>, answer: &Value) -> Option<String> {
        let prompt = answer["reason"]
            .as_str()
            .filter(|_| answer["decision"] == "deny")?;
        chat.send("BeforeAgent", json!({"prompt": prompt}))
            .is_null()
            .then(|| prompt.to_owned())
    }
}

/// What Gemini makes of a command: the extension's template, then the typed line if that has arguments.
fn expanded(typed: &str) -> String {
    let name = typed.split_whitespace().next().unwrap();
    if !name.starts_with("/ralph") {
        return typed.into();
    }
    let file = format!(
        "{}/hooks/gemini/commands{}.toml",
        env!("CARGO_MANIFEST_DIR"),
        name.replace(':', "/")
    );
    let command: toml_edit::DocumentMut = std::fs::read_to_string(file).unwrap().parse().unwrap();
    let template = command["prompt"].as_str().unwrap();
    if typed == name {
        template.into()
    } else {
        format!("{template}\n\n{typed}")
    }
}

fn looping() -> Chat<Gemini> {
    let mut chat = Chat::new();
    chat.start("print TEST");
    chat
}

#[test]
fn each_iteration_clears_the_context_and_shows_one_line() {
    let answer = looping().stop("working");
    assert_eq!(answer["decision"], "deny");
    assert_eq!(answer["hookSpecificOutput"]["clearContext"], true);
    assert_eq!(
        answer["systemMessage"],
        "ralph: iteration 2 of 100: the agent has not said that it is done"
    );
}

#[test]
fn a_failed_first_turn_keeps_the_conversation_that_the_task_may_refer_to() {
    assert_eq!(
        looping().stop("")["hookSpecificOutput"]["clearContext"],
        false
    );
}

#[test]
fn only_the_new_part_of_the_response_counts() {
    let mut chat = Chat::<Gemini>::new();
    chat.start("fix it --check 'test -f ok'");
    assert!(chat.reply(TAG).is_some());
    chat.sandbox.write("ok", "");
    // After an API error, the response is the same as before, and so still ends with the tag.
    assert!(chat.reply("").is_some());
    assert_eq!(chat.progress(), ("running".into(), 2));
}

#[test]
fn the_tag_must_end_the_text_since_a_tool_call_may_have_followed_it() {
    assert_has(
        &looping()
            .reply(&format!("{TAG}\nThe tests fail after all."))
            .unwrap(),
        "more text came after it",
    );
}

#[test]
fn a_bare_or_renamed_command_starts_a_loop() {
    let renamed = expanded("/ralph x").replace("\n\n/ralph x", "\n\n/ralph.ralph fix it");
    for prompt in ["/ralph fix it", &renamed] {
        let chat = Chat::<Gemini>::new();
        chat.send("BeforeAgent", json!({"prompt": prompt}));
        assert_eq!(chat.newest()["task"], "fix it");
    }
}

#[test]
fn a_cancel_between_the_two_hooks_stops_the_prompt_that_is_on_its_way() {
    let mut chat = looping();
    let prompt = chat.stop("working")["reason"].clone();
    chat.sandbox.ralph(&["cancel"]).ok();
    assert_eq!(
        chat.send("BeforeAgent", json!({"prompt": prompt}))["decision"],
        "deny"
    );
    assert!(chat.submit("hello").is_null());
}

#[test]
fn the_end_of_another_prompts_turn_ends_the_loop() {
    let mut chat = looping();
    chat.cli.opening = "a prompt that no hook has seen".into();
    assert!(chat.stop("hello").is_null());
    assert_eq!(chat.newest()["state"], "cancelled");
}

#[test]
fn a_command_that_gets_through_shows_that_the_turn_is_over() {
    let status = looping().submit("/ralph:status").to_string();
    assert_has(&status, "is interrupted");
    assert_lacks(&status, "running");
}

#[test]
fn the_transcript_tells_of_esc_and_of_loop_detection() {
    for (note, reason) in [
        ("Request cancelled.", "Esc"),
        ("A potential loop was detected. This…", "loop detection"),
    ] {
        let chat = looping();
        let line =
            |kind, at: &str| json!({"id": "1", "timestamp": at, "type": kind, "content": note});
        let now = jiff::Timestamp::now().to_string();
        for harmless in [line("info", "2020-01-01T00:00:00Z"), line("gemini", &now)] {
            chat.write_transcript(&[harmless]);
            assert_eq!(chat.newest()["state"], "running");
        }
        chat.write_transcript(&[line("info", &now), json!({"$set": {"lastUpdated": now}})]);
        assert_eq!(chat.newest()["state"], "interrupted");
        assert_has(chat.newest()["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn a_long_prompt_is_sent_whole_and_in_ascii() {
    let (mut chat, task) = (Chat::<Gemini>::new(), "größer 🙂 ".repeat(20_000) + "end");
    chat.start(&task);
    let (event, fields) = Gemini::end_of_turn(&mut chat, "working");
    let ran = chat
        .sandbox
        .ralph_with_input(&["hook", "gemini"], chat.payload(event, fields));
    assert!(ran.stdout.is_ascii());
    assert!(ran.json()["reason"].as_str().unwrap().starts_with(&task));
}

crate::chat::shared_tests!(Gemini);
