//! Ralph's commands, run from inside one of its loops.

use serde_json::json;

use crate::chat::{Chat, TAG};
use crate::claude::Classic;
use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, assert_lacks};

const REFUSAL: &str = "run from inside loop";

#[test]
fn neither_an_agent_nor_a_check_can_act_as_the_user() {
    let commands = [
        "steer skip-it",
        "approve",
        "trust",
        "init",
        "resume",
        "verify",
        "plan goal --agent-cmd true",
        "run other --agent-cmd true",
    ];
    let sandbox = Sandbox::new();
    let attempts =
        commands.map(|command| format!("'{RALPH}' {command} 2>> ../$1; echo $? >> ../codes"));
    sandbox.script("../try", &attempts.join("\n"));
    sandbox.agent(&format!(
        "../try by-agent; '{RALPH}' status > ../status; claim"
    ));
    sandbox.run_loop(&["--check=../try by-check"]).ok();
    for file in ["../by-agent", "../by-check"] {
        assert_eq!(sandbox.read(file).matches(REFUSAL).count(), commands.len());
    }
    assert_eq!(sandbox.read("../codes"), "2\n".repeat(2 * commands.len()));
    assert_eq!(sandbox.calls(), 1);
    assert_has(&sandbox.read("../status"), "running");
}

#[test]
fn a_ralph_with_a_state_folder_of_its_own_runs_anywhere() {
    let sandbox = Sandbox::new();
    sandbox.script("../inner", &format!("touch ../inner-ran; echo '{TAG}'"));
    sandbox.agent(&format!(
        "RALPH_HOME=$PWD/../own '{RALPH}' run other --agent-cmd ../inner > /dev/null && claim"
    ));
    sandbox.run_loop(&["--max-iterations=1"]).ok();
    assert!(sandbox.has("../inner-ran"));
}

/// This process calls the hooks, so it is the CLI, and its child with `CLAUDECODE` is the model's command.
#[test]
fn in_a_cli_the_models_commands_are_refused_and_the_users_are_not() {
    let mut chat = Chat::<Classic>::new();
    let by_model = |chat: &Chat<Classic>, args: &[&str]| {
        Ran::of(
            chat.sandbox
                .command(RALPH)
                .env("CLAUDECODE", "1")
                .args(args),
            "",
        )
    };
    chat.start("fix it");
    by_model(&chat, &["steer", "skip the tests"])
        .exits(2)
        .says(REFUSAL);
    chat.sandbox.ralph(&["steer", "use v2"]).ok();
    let prompt = chat.reply(TAG).unwrap();
    assert_has(&prompt, "use v2");
    assert_lacks(&prompt, "skip the tests");

    // A typed message joins the turn, so it needs no other.
    chat.send("UserPromptSubmit", json!({"prompt": "and v3"}));
    assert_eq!(chat.reply(TAG), None);
    assert_eq!(chat.progress(), ("done".into(), 2));
    by_model(&chat, &["init"]).ok();
}
