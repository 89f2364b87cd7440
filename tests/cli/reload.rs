//! `resume --reload`, and the word that settings have changed.
#![cfg(unix)]

use serde_json::json;

use crate::chat::{Chat, TAG};
use crate::claude::Classic;
use crate::sandbox::{Sandbox, assert_has, assert_lacks};

const WRONG: &str = "[[check]]\nrun = 'echo wrong suite; false'\n";
const RIGHT: &str = "[[check]]\nrun = 'touch $HOME/checked'\n";

/// A loop that has stopped at its cap of one turn, with these settings.
fn stopped(settings: &str, options: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("ralph.toml", settings);
    sandbox.write("../task.md", "Use tabs\r\n");
    sandbox.commit_all("Set up");
    sandbox.agent("echo $N > work; claim");
    sandbox
        .run_loop(&[options, &["--max-iterations", "1"]].concat())
        .exits(1);
    sandbox
}

#[test]
fn a_corrected_check_is_named_and_is_taken_only_on_request() {
    let sandbox = stopped(WRONG, &[]);
    sandbox.write("ralph.toml", format!("# A comment\n{WRONG}"));
    assert_eq!(sandbox.status()["changed"], json!([]));

    sandbox.write("ralph.toml", RIGHT);
    assert_eq!(sandbox.status()["changed"], json!(["checks"]));
    sandbox.ralph(&["status"]).ok().says("started: checks.");
    sandbox
        .ralph(&["resume"])
        .exits(1)
        .says("`ralph resume --reload`");
    assert!(!sandbox.has("../home/checked"));

    sandbox
        .ralph(&["resume", "--reload"])
        .ok()
        .says("Reloaded: checks.");
    assert!(sandbox.has("../home/checked"));
    assert_lacks(&sandbox.prompt(3), "wrong suite");
}

#[test]
fn files_that_passed_the_old_checks_must_pass_the_new() {
    let sandbox = Sandbox::new();
    sandbox.write("ralph.toml", "");
    sandbox.write("../home/.config/ralph/config.toml", RIGHT);
    sandbox.agent("touch work; if [ $N != 1 ]; then claim; else echo working; fi");
    sandbox.run_loop(&["--max-iterations", "1"]).exits(1);
    assert!(sandbox.has("../home/checked"));
    sandbox.write("../home/.config/ralph/config.toml", WRONG);
    sandbox
        .ralph(&["resume", "--reload"])
        .exits(1)
        .says("wrong suite");
    assert_eq!(sandbox.status()["changed"], json!([]));
}

#[test]
fn flags_and_what_the_loop_was_built_on_stay() {
    let sandbox = stopped(RIGHT, &["--check", "false"]);
    let changed = format!("max_stall = 7\nprotect = ['a']\nmodel = 'm'\n{WRONG}[ci]\n");
    sandbox.write("ralph.toml", changed);
    sandbox
        .ralph(&["resume", "--reload"])
        .exits(1)
        .says("Reloaded: max_stall.")
        .says("Not reloaded: checks, as a flag set it")
        .says("Not reloaded: protect, which only a new loop")
        .says("Not reloaded: ci.enabled")
        .says("Not reloaded: agent.model")
        .says("Check: false");
    assert_eq!(sandbox.status()["max_iterations"], 2);
}

#[test]
fn settings_that_cannot_work_leave_the_loop_as_it_was() {
    let sandbox = stopped(WRONG, &[]);
    for (settings, error) in [
        ("chek = 1", "chek"),
        ("", "lose its last"),
        ("max_stall = 3", "lose its last"),
    ] {
        sandbox.write("ralph.toml", settings);
        sandbox.ralph(&["status"]).ok().says("Changed since");
        sandbox.ralph(&["resume", "--reload"]).exits(2).says(error);
        assert_eq!(sandbox.status()["state"], "limit");
    }
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_new_prompt_file_replaces_the_old_and_what_was_typed_stays() {
    let sandbox = stopped(WRONG, &["--prompt-file", "../task.md"]);
    sandbox.write("../task.md", "Use four spaces\n");
    sandbox
        .ralph(&["resume"])
        .exits(1)
        .says("started: task.md.");
    assert_has(&sandbox.prompt(2), "Use tabs");
    sandbox.ralph(&["resume", "--reload"]).exits(1);
    assert_has(&sandbox.prompt(3), "Use four spaces\n\nFix the parser");
    assert_eq!(sandbox.status()["changed"], json!([]));
}

#[test]
fn a_token_in_a_reloaded_command_is_not_stored() {
    let mut sandbox = stopped(WRONG, &[]);
    let token = "a-token-that-must-stay-secret";
    sandbox.set_env("GH_TOKEN", token);
    let check = format!("[[check]]\nname = 'a'\nrun = 'echo {token} > $HOME/got'\n");
    sandbox.write("../home/.config/ralph/config.toml", check);
    sandbox.write("ralph.toml", "");
    sandbox.ralph(&["resume", "--reload"]).ok();
    assert_has(&sandbox.read("../home/got"), token);
    let mut search = sandbox.command("grep");
    let found = search.args(["-r", token]).arg(sandbox.state()).output();
    assert_eq!(found.unwrap().status.code(), Some(1));
}

#[test]
fn red_local_ci_is_asked_again_with_the_new_install_step() {
    let sandbox = Sandbox::new();
    let settings = "[ci]\nprovider = 'local'\ncommands = ['test -e installed']\n";
    sandbox.write("../home/.config/ralph/config.toml", settings);
    sandbox.publish();
    sandbox.agent("touch work; claim");
    sandbox
        .run_loop(&["--ci", "--max-iterations", "1"])
        .exits(1);
    let corrected = format!("{settings}setup = 'touch installed'\n");
    sandbox.write("../home/.config/ralph/config.toml", corrected);
    sandbox
        .ralph(&["resume", "--reload"])
        .ok()
        .says("Reloaded: ci.setup.");
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_loop_in_a_worktree_takes_the_settings_from_the_users_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("ralph.toml", format!("max_iterations = 1\n{WRONG}"));
    sandbox.commit_all("Set up");
    let agent = format!("touch work; echo '{TAG}'");
    sandbox
        .ralph(&["run", "Work", "--worktree", "--agent-cmd", &agent])
        .exits(1);
    sandbox.write("ralph.toml", format!("max_iterations = 1\n{RIGHT}"));
    sandbox
        .ralph(&["resume", "--reload"])
        .ok()
        .says("Reloaded: checks.");
}

#[test]
fn inside_a_cli_the_new_settings_need_trust() {
    let mut chat = Chat::<Classic>::new();
    chat.sandbox.write("ralph.toml", WRONG);
    chat.start("Work --trust --max-iterations 1");
    assert_eq!(chat.reply(TAG), None);
    chat.sandbox.write("ralph.toml", RIGHT);
    let mut answer = |typed| chat.submit(typed).to_string();
    assert_has(&answer("/ralph:status"), "--reload");
    assert_has(&answer("/ralph:resume --reload"), "ralph trust");
    assert_has(
        &answer("/ralph resume --reload --trust"),
        "Reloaded: checks.",
    );
    assert_eq!(chat.reply(TAG), None);
    assert_eq!(chat.newest()["state"], "done");
}

#[test]
fn an_agent_cannot_reload_a_loop() {
    let sandbox = stopped(WRONG, &[]);
    let id = sandbox.status()["id"].as_str().unwrap().to_owned();
    sandbox.write("ralph.toml", RIGHT);
    let ralph = crate::sandbox::RALPH;
    sandbox.agent(&format!(
        "'{ralph}' resume {id} --reload --detach 2> ../refusal; claim"
    ));
    sandbox.run_loop(&[]).ok();
    assert_has(&sandbox.read("../refusal"), "this command is for the user");
}

#[test]
fn a_list_that_a_flag_added_to_keeps_that_and_gains_the_files() {
    let mut sandbox = stopped(WRONG, &["--pass-env", "GH_TOKEN"]);
    sandbox.set_env("GH_TOKEN", "one");
    sandbox.set_env("GITLAB_TOKEN", "two");
    let check = "[[check]]\nrun = 'echo $GH_TOKEN $GITLAB_TOKEN > $HOME/got'";
    sandbox.write(
        "ralph.toml",
        format!("pass_env = ['GITLAB_TOKEN']\n{check}"),
    );
    sandbox.ralph(&["resume", "--reload"]).ok();
    assert_eq!(sandbox.read("../home/got"), "one two\n");
}

#[test]
fn a_looser_sandbox_needs_trust_and_its_flag_keeps_it_on() {
    let sandbox = crate::sandbox_checks::wrapped();
    let settings = |jail: &str| {
        let check = "[[check]]\nrun = 'test \"$JAIL\" = loose'\n";
        sandbox.write(
            "ralph.toml",
            format!("{check}[sandbox]\nwrapper = 'jail {jail}'\n"),
        );
    };
    settings("tight");
    sandbox.agent("claim");
    let options = ["--max-iterations=1", "--sandbox-checks", "--trust"];
    sandbox.run_loop(&options).exits(1);

    settings("loose");
    sandbox.write(
        "ralph.toml",
        sandbox.read("ralph.toml") + "enabled = false\n",
    );
    sandbox
        .ralph(&["resume", "--reload"])
        .exits(2)
        .says("--trust");
    sandbox
        .ralph(&["resume", "--reload", "--trust"])
        .ok()
        .says("Reloaded: sandbox.wrapper.")
        .says("Not reloaded: sandbox.enabled");
}

#[test]
fn the_tasks_of_a_parallel_run_get_the_corrected_check() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/.config/ralph/config.toml", WRONG);
    sandbox.write("plan.md", "- [ ] One\n- [ ] Two\n");
    sandbox.commit_all("Set up");
    let agent = format!("touch work-$$; echo '{TAG}'");
    let options = ["--tasks=plan.md", "--parallel=2", "--max-attempts=1"];
    let start = [&["run", "--agent-cmd", &agent], &options[..]].concat();
    sandbox.ralph(&start).exits(2).says("wrong suite");
    sandbox.write("../home/.config/ralph/config.toml", RIGHT);
    sandbox
        .ralph(&["resume", "--reload", "--detach"])
        .ok()
        .says("Reloaded: checks.");
    crate::sandbox::wait_until("it has ended", || sandbox.status()["reason"].is_string());
    assert_eq!(sandbox.status()["state"], "done");
    assert_eq!(sandbox.read("plan.md"), "- [x] One\n- [x] Two\n");
}
