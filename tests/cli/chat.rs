//! A conversation as ralph's hooks see it, and the tests that hold in both Gemini CLI and Claude Code.

use std::io::Write;

use serde_json::{Value, json};

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, wait_until};

pub const TAG: &str = "<promise>DONE</promise>";

/// How a CLI calls its hooks.
pub trait Cli: Default {
    const HOST: &str;
    const ENVIRONMENT: &[(&str, &str)] = &[];

    /// The user sends a message. Gives the hook's answer.
    fn submit(chat: &mut Chat<Self>, typed: &str) -> Value;
    /// The event for a turn that ends with this reply.
    fn end_of_turn(chat: &mut Chat<Self>, reply: &str) -> (&'static str, Value);
    /// Acts on the answer to that event, up to the next call to the model.
    fn next_prompt(chat: &mut Chat<Self>, answer: &Value) -> Option<String>;
}

pub struct Chat<C> {
    pub sandbox: Sandbox,
    /// What every payload holds.
    pub common: Value,
    pub cli: C,
}

impl<C: Cli> Chat<C> {
    pub fn new() -> Self {
        let mut sandbox = Sandbox::new();
        C::ENVIRONMENT
            .iter()
            .for_each(|(name, value)| sandbox.set_env(name, value));
        let transcript = sandbox.root.join("transcript.jsonl");
        let common =
            json!({"session_id": "A", "cwd": sandbox.project, "transcript_path": transcript});
        Self {
            sandbox,
            common,
            cli: C::default(),
        }
    }

    pub fn payload(&self, event: &str, fields: Value) -> String {
        let mut payload = self.common.clone();
        payload["hook_event_name"] = json!(event);
        payload
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        payload.to_string()
    }

    /// The hook's answer, or null.
    pub fn send(&self, event: &str, fields: Value) -> Value {
        let ran = self
            .sandbox
            .ralph_with_input(&["hook", C::HOST], self.payload(event, fields))
            .ok();
        if ran.stdout.is_empty() {
            Value::Null
        } else {
            ran.json()
        }
    }

    pub fn submit(&mut self, typed: &str) -> Value {
        C::submit(self, typed)
    }

    /// Starts a loop, and gives the notice.
    pub fn start(&mut self, arguments: &str) -> String {
        let answer = self.submit(&format!("/ralph {arguments}"));
        assert!(
            answer["hookSpecificOutput"]["additionalContext"].is_string(),
            "{answer}"
        );
        answer["systemMessage"].as_str().unwrap().to_owned()
    }

    pub fn stop(&mut self, reply: &str) -> Value {
        let (event, fields) = C::end_of_turn(self, reply);
        self.send(event, fields)
    }

    /// Ends a turn, and gives the prompt of the next one, if any.
    pub fn reply(&mut self, reply: &str) -> Option<String> {
        let answer = self.stop(reply);
        C::next_prompt(self, &answer)
    }

    pub fn write_transcript(&self, lines: &[Value]) {
        self.sandbox.write(
            "../transcript.jsonl",
            lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        );
    }

    pub fn newest(&self) -> Value {
        self.sandbox.ralph(&["status", "--json"]).ok().json()[0].clone()
    }

    /// The newest loop's state and iteration.
    pub fn progress(&self) -> (String, u64) {
        let newest = self.newest();
        (
            newest["state"].as_str().unwrap().into(),
            newest["iteration"].as_u64().unwrap(),
        )
    }

    /// Puts another conversation in this one's place, and gives this one.
    fn switch(&mut self, (common, cli): (Value, C)) -> (Value, C) {
        (
            std::mem::replace(&mut self.common, common),
            std::mem::replace(&mut self.cli, cli),
        )
    }

    fn switch_to_new(&mut self, session_id: &str) -> (Value, C) {
        let mut common = self.common.clone();
        common["session_id"] = json!(session_id);
        self.switch((common, C::default()))
    }
}

macro_rules! shared_tests {
    ($cli:ty) => {
        crate::chat::shared_tests!(
            $cli:
            a_cap_is_exact_wherever_it_stands
            the_default_cap_is_finite
            mistakes_are_refused_with_no_model_call
            three_empty_replies_fail_the_loop
            only_a_stated_promise_finishes
            the_transcript_has_no_say_in_the_promise
            other_conversations_neither_join_nor_disturb
            without_a_loop_nothing_is_said_or_written
            a_cancel_wins_against_a_running_check
            the_loop_stays_in_its_folder
            the_task_arrives_byte_for_byte
            an_unrelated_prompt_ends_the_loop_and_resume_brings_it_back
            a_closed_session_is_interrupted
            a_bad_payload_never_blocks_the_cli
        );
    };
    ($cli:ty: $($name:ident)*) => {
        $(#[test]
        fn $name() {
            crate::chat::$name(crate::chat::Chat::<$cli>::new());
        })*
    };
}
pub(crate) use shared_tests;

pub fn a_cap_is_exact_wherever_it_stands(mut chat: Chat<impl Cli>) {
    for arguments in ["fix it --max-iterations=3", "--max-iterations 3 fix it"] {
        assert_has(&chat.start(arguments), "at most 3 iterations");
        assert!(chat.reply("one").is_some() && chat.reply("two").is_some());
        assert_has(
            chat.stop("three")["systemMessage"].as_str().unwrap(),
            "cap of 3",
        );
        assert_eq!(chat.reply("four"), None);
        assert_eq!(chat.progress(), ("limit".into(), 3));
    }
}

pub fn the_default_cap_is_finite(mut chat: Chat<impl Cli>) {
    assert_has(&chat.start("fix it"), "at most 100 iterations");
    assert_eq!(chat.newest()["max_iterations"], 100);
}

pub fn mistakes_are_refused_with_no_model_call(mut chat: Chat<impl Cli>) {
    let options = [
        "--max-iteration 3",
        "--max-iterations 0",
        "--max-iterations -1",
        "--max-iterations abc",
    ];
    let mistakes = options
        .into_iter()
        .chain(["--completion-promise ''"])
        .map(|it| format!("/ralph fix it {it}"));
    for typed in mistakes.chain(["/ralph".into(), "/ralph \"\"".into()]) {
        let answer = chat.submit(&typed);
        assert!(
            answer["decision"] == "deny" || answer["decision"] == "block",
            "{typed}: {answer}"
        );
        assert_has(answer["reason"].as_str().unwrap(), "ralph: ");
    }
    assert!(chat.newest().is_null());
}

pub fn three_empty_replies_fail_the_loop(mut chat: Chat<impl Cli>) {
    chat.start("fix it --max-iterations 50");
    assert!(chat.reply("").is_some() && chat.reply("").is_some());
    assert_eq!(chat.reply(""), None);
    assert_eq!(chat.progress(), ("failed".into(), 1));
}

pub fn only_a_stated_promise_finishes(mut chat: Chat<impl Cli>) {
    chat.start("fix it");
    let prompt = chat.reply("working").unwrap();
    for reply in [
        &format!("I will print {TAG} later"),
        &format!("The tag is `{TAG}`, as you know."),
        &format!("```\n{TAG}\n```\nNow for the rest."),
        &format!("{prompt}\n\nnot yet"),
        "DONE",
        "All done, project complete",
        "<promise>NOT DONE</promise>",
        "<promise>DONE",
    ] {
        assert!(chat.reply(reply).is_some(), "{reply}");
    }
    assert_has(
        chat.stop(&format!("All tests pass. {TAG}"))["systemMessage"]
            .as_str()
            .unwrap(),
        "done after 10",
    );
}

pub fn the_transcript_has_no_say_in_the_promise(mut chat: Chat<impl Cli>) {
    chat.start("fix it");
    assert!(chat.reply("the transcript is missing").is_some());
    let tool_call = r#"{"type":"assistant","message":{"content":[{"type":"tool_use"}]}}"#;
    let promise = json!({"type": "assistant", "message": {"content": TAG}}).to_string();
    for transcript in [
        b"",
        tool_call.as_bytes(),
        promise.as_bytes(),
        b"\x1b[0m\n{\"cut\n\xff\xfe\n",
    ] {
        chat.sandbox.write("../transcript.jsonl", transcript);
        assert!(chat.reply("working").is_some());
        assert_eq!(chat.newest()["state"], "running");
    }
    assert_eq!(chat.reply(TAG), None);
    assert_eq!(chat.newest()["state"], "done");
}

pub fn other_conversations_neither_join_nor_disturb(mut chat: Chat<impl Cli>) {
    chat.start("task one");
    let first = chat.switch_to_new("");
    for stranger in ["", "B"] {
        chat.switch_to_new(stranger);
        assert!(chat.submit("hello").is_null() && chat.stop(TAG).is_null());
    }
    assert_eq!(chat.progress(), ("running".into(), 1));
    chat.start("task two");
    assert!(chat.reply("working").unwrap().starts_with("task two"));
    assert_eq!(chat.reply(TAG), None);

    chat.switch(first);
    let prompt = chat.reply("working").unwrap();
    assert!(
        prompt.starts_with("task one") && prompt.contains("iteration 2 "),
        "{prompt}"
    );
}

pub fn without_a_loop_nothing_is_said_or_written(mut chat: Chat<impl Cli>) {
    let pasted = "Here is my log:\n/ralph fix it\nWhy?";
    for prompt in [
        "what is ralph?",
        "ralph cancel",
        "keep going, do not stop",
        "$ralph is unset",
        pasted,
    ] {
        assert!(chat.submit(prompt).is_null(), "{prompt}");
        (0..4).for_each(|_| assert!(chat.stop(TAG).is_null()));
    }
    assert!(chat.send("SessionEnd", json!({"reason": "exit"})).is_null());
    assert!(!chat.sandbox.state().exists());
    assert_eq!(
        chat.sandbox.git(&["status", "--porcelain", "--ignored"]),
        ""
    );
}

pub fn a_cancel_wins_against_a_running_check<C: Cli>(mut chat: Chat<C>) {
    chat.start("fix it --check 'touch ../checking; sleep 600'");
    let (event, fields) = C::end_of_turn(&mut chat, TAG);
    let mut hook = chat.sandbox.spawn(&["hook", C::HOST]);
    hook.stdin
        .take()
        .unwrap()
        .write_all(chat.payload(event, fields).as_bytes())
        .unwrap();
    wait_until("the check runs", || chat.sandbox.has("../checking"));
    chat.sandbox.ralph(&["cancel"]).ok();
    assert_eq!(Ran::finish(hook).ok().stdout, "");
    assert_eq!(chat.reply("working"), None);
    chat.sandbox.ralph(&["cancel"]).ok();
    assert_eq!(chat.newest()["state"], "cancelled");
}

pub fn the_loop_stays_in_its_folder<C: Cli>(mut chat: Chat<C>) {
    chat.sandbox.write("app/main.rs", "");
    chat.sandbox.git(&["worktree", "add", "-q", "../linked"]);
    chat.start("fix it --check 'pwd >> ../checked; printf \"\\033[31mred\"; echo red >&2; false'");
    for folder in [
        chat.sandbox.project.join("app"),
        chat.sandbox.root.join("linked"),
    ] {
        chat.sandbox.write("changed", folder.to_str().unwrap());
        chat.common["cwd"] = json!(folder);
        let (event, fields) = C::end_of_turn(&mut chat, TAG);
        let mut hook = chat.sandbox.command(RALPH);
        let ran = Ran::of(
            hook.args(["hook", C::HOST]).current_dir(folder),
            chat.payload(event, fields),
        )
        .ok();
        let answer = if ran.stdout.is_empty() {
            Value::Null
        } else {
            ran.json()
        };
        assert!(C::next_prompt(&mut chat, &answer).is_some(), "{answer}");
    }
    let checked = chat.sandbox.read("../checked");
    assert!(
        checked.lines().count() >= 2 && checked.lines().all(|line| line.ends_with("project")),
        "{checked}"
    );
}

pub fn the_task_arrives_byte_for_byte(mut chat: Chat<impl Cli>) {
    let task = "fix Al's \"x\"; keep $HOME, $(touch a), `touch b`, *.rs\n\n\t<b> & --force ünï";
    for typed in [
        task.to_owned(),
        format!("\"{task}\""),
        format!("“{task}” --max-iterations 9"),
    ] {
        chat.start(&typed);
        (0..2).for_each(|_| {
            assert!(
                chat.reply("working")
                    .unwrap()
                    .starts_with(&format!("{task}\n"))
            )
        });
    }
    assert!(!chat.sandbox.has("a") && !chat.sandbox.has("b"));
}

pub fn an_unrelated_prompt_ends_the_loop_and_resume_brings_it_back(mut chat: Chat<impl Cli>) {
    chat.start("fix it");
    chat.reply("working");
    assert!(chat.submit("what time is it?").is_null());
    assert_eq!(chat.reply("noon"), None);
    assert_eq!(chat.progress(), ("cancelled".into(), 2));

    let answer = chat.submit("/ralph:resume");
    assert_has(
        answer["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap(),
        "fix it",
    );
    assert_has(&chat.reply("working").unwrap(), "iteration 3 ");
    assert_has(
        chat.submit("/ralph:cancel")["reason"].as_str().unwrap(),
        "cancelled after 2 iterations",
    );
}

pub fn a_closed_session_is_interrupted(mut chat: Chat<impl Cli>) {
    for (reason, told) in [("clear", "cleared"), ("exit", "exited")] {
        chat.start("fix it");
        chat.send("SessionEnd", json!({"reason": reason}));
        assert_eq!(chat.newest()["state"], "interrupted");
        assert_has(chat.newest()["reason"].as_str().unwrap(), told);
    }
}

pub fn a_bad_payload_never_blocks_the_cli<C: Cli>(chat: Chat<C>) {
    for payload in [&b"{"[..], b"7", b"{\"session_id\": 7}", b"\xff\xfe"] {
        let answer = chat
            .sandbox
            .ralph_with_input(&["hook", C::HOST], payload)
            .ok()
            .json();
        assert_eq!(
            answer.as_object().unwrap().keys().collect::<Vec<_>>(),
            ["systemMessage"]
        );
    }
}
