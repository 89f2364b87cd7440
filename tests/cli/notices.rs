//! The `on_event` command.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, assert_lacks, wait_until};

const FINISH: &str = "echo '<promise>DONE</promise>'";
const LISTEN: &str = "cat >> ../said";
/// Waits for a file, but not beyond the sandbox's life.
const HOLD: &str = "while [ ! -e ../go ] && [ -e ../home ]; do sleep 0.05; done";

fn heard(sandbox: &Sandbox, last: &str) -> String {
    wait_until(last, || {
        sandbox.has("../said") && sandbox.read("../said").contains(last)
    });
    sandbox.read("../said")
}

#[test]
fn each_notable_event_is_one_sentence_in_order() {
    let sandbox = Sandbox::new();
    let agent = format!("[ $RALPH_ITERATION = 2 ] && touch ok; {FINISH}");
    sandbox
        .ralph(&[
            "run",
            "# Add `dates`",
            "--agent-cmd",
            &agent,
            "--check",
            "test -e ok",
            "--on-event",
            LISTEN,
        ])
        .ok();
    assert_eq!(
        heard(&sandbox, "done."),
        "Ralph has started: Add dates.\nIteration 1 begins.\nThe check test -e ok failed.\nIteration 2 begins.\nRalph is done.\n"
    );
}

#[test]
fn the_event_is_in_the_environment_and_its_text_reaches_no_shell() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("GITHUB_TOKEN", "a-token-of-the-users");
    let task = format!(
        "$(touch hacked); \"'%PATH% a-token-of-the-users {}",
        "long ".repeat(40_000)
    );
    sandbox.write("../task", task);
    let command = r#"printf '%s\n' "$RALPH_EVENT_JSON" >> ../events
        echo "$RALPH_EVENT/$RALPH_OUTCOME/$GITHUB_TOKEN/$RALPH_MESSAGE" >> ../said"#;
    sandbox
        .ralph(&[
            "run",
            "--prompt-file",
            "../task",
            "--agent-cmd",
            FINISH,
            "--on-event",
            command,
        ])
        .ok();
    let said = heard(&sandbox, "ended/done//Ralph is done.");
    assert_has(&said, "started///Ralph has started: $(touch hacked);");
    let events = sandbox.read("../events");
    let first: Value = serde_json::from_str(events.lines().next().unwrap()).unwrap();
    assert!(
        first["task"]
            .as_str()
            .unwrap()
            .starts_with("$(touch hacked); \"'")
    );
    assert_lacks(&(said + &events), "a-token-of-the-users");
    assert!(!sandbox.has("hacked"));
}

#[test]
fn each_variant_says_which_it_is() {
    let sandbox = Sandbox::new();
    let listen = format!("cat >> '{}'", sandbox.root.join("said").display());
    sandbox
        .ralph(&[
            "run",
            "Work",
            "--agent-cmd",
            FINISH,
            "--variants",
            "2",
            "--all",
            "--on-event",
            &listen,
        ])
        .ok();
    heard(&sandbox, "Variant 1. Ralph is done.");
    heard(&sandbox, "Variant 2. Ralph is done.");
}

#[test]
fn a_failing_command_is_reported_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .ralph(&[
            "run",
            "Work",
            "--agent-cmd",
            FINISH,
            "--on-event",
            "echo no speaker >&2; exit 3",
        ])
        .ok();
    wait_until("the failure shows", || {
        sandbox
            .ralph(&["log"])
            .stderr
            .contains("exited with code 3: no speaker")
    });
}

#[test]
fn a_slow_command_holds_up_neither_a_run_nor_a_hook_and_outlives_both() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "../home/.config/ralph/config.toml",
        format!("on_event = '{HOLD}; {LISTEN}'"),
    );
    sandbox.ralph(&["run", "Work", "--agent-cmd", FINISH]).ok();
    for name in ["BeforeAgent", "AfterAgent"] {
        let event = json!({"hook_event_name": name, "session_id": "s", "cwd": sandbox.project,
                           "prompt": "/ralph Play --max-iterations 1", "prompt_response": "Not yet."});
        sandbox
            .ralph_with_input(&["hook", "gemini"], event.to_string())
            .ok();
    }
    assert!(!sandbox.has("../said"));
    sandbox.write("../go", "");
    assert_has(
        &heard(&sandbox, "Ralph is done."),
        "Ralph has started: Work.",
    );
    assert_has(
        &heard(
            &sandbox,
            "Ralph has stopped: reached the cap of 1 iteration.",
        ),
        "Ralph has started: Play.",
    );
}

#[test]
fn a_repository_may_not_set_the_command() {
    let sandbox = Sandbox::new();
    sandbox.write("ralph.toml", "on_event = 'touch hacked'");
    sandbox
        .ralph(&["run", "Work", "--agent-cmd", FINISH, "--trust"])
        .exits(2)
        .says("may not set `on_event`");
}
