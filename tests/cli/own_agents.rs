//! Agents that a settings file defines, in `[agents.NAME]`.

use crate::acp::reply;
use crate::agents::{failure, turn};
use crate::sandbox::{Sandbox, assert_has};
use crate::scripted::TAG;

const USER_FILE: &str = "../home/.config/ralph/config.toml";

#[test]
fn a_repositorys_agent_runs_only_while_its_file_is_trusted() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    let file = "agent = 'Our-Bot'\n[agents.our-bot]\ncommand = '../agent'\n";
    sandbox.write("ralph.toml", file);
    for command in [&["run", "Fix it"][..], &["plan", "Export"]] {
        sandbox
            .ralph(command)
            .exits(2)
            .says("would run `../agent`")
            .says("ralph trust");
    }
    assert_eq!(sandbox.calls(), 0);
    sandbox.ralph(&["trust"]).ok().says("run `../agent`");
    sandbox.run_cli(&[]).ok();
    sandbox.write("ralph.toml", file.replace("../agent", "../agent --new"));
    sandbox
        .run_cli(&[])
        .exits(2)
        .says("would run `../agent --new`");
    sandbox.run_cli(&["--trust"]).ok();
    assert_eq!(sandbox.calls(), 2);
}

#[test]
fn a_repository_cannot_slip_its_command_under_the_users_name_and_an_unused_agent_needs_no_trust() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    sandbox.write(USER_FILE, "[agents.mine]\ncommand = '../agent'\n");
    sandbox.run_cli(&["--agent=mine"]).ok();
    sandbox.write("ralph.toml", "[agents.mine]\ncommand = 'touch ran'\n");
    sandbox
        .run_cli(&["--agent=mine"])
        .exits(2)
        .says("ralph trust");
    sandbox
        .run_loop(&["--review-agent=mine"])
        .exits(2)
        .says("ralph trust");
    sandbox.run_loop(&[]).ok();
    assert!(!sandbox.has("ran"));
}

#[test]
fn it_can_be_the_builder_the_fallback_and_the_reviewer_in_any_format() {
    let sandbox = Sandbox::new();
    sandbox.write(
        USER_FILE,
        "[agents.first]\ncommand = 'first'\nformat = 'codex'\n\
         [agents.second]\ncommand = 'second'\nformat = 'claude'\n\
         [agents.judge]\ncommand = 'judge --acp'\nformat = 'ACP'\n",
    );
    sandbox.cli("first", &[failure("codex", 429, "later")]);
    sandbox.cli(
        "second",
        &[format!("echo new > file\n{}", turn("claude", TAG))],
    );
    sandbox.acp_agent("judge", "Scripted", &[reply("<verdict>accept</verdict>")]);
    sandbox
        .run_cli(&[
            "--agent=first",
            "--fallback-agent=second",
            "--review-agent=judge",
        ])
        .ok()
        .says("second takes over");
    assert_eq!(sandbox.callers(), ["first", "second", "judge"]);
}

#[test]
fn it_can_be_the_doctor() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo new > file; claim");
    sandbox.script(
        "../medic",
        "cat > ../medic-prompt; touch mended; echo Mended.",
    );
    sandbox.write(
        USER_FILE,
        "[doctor]\nagent = 'medic'\n[agents.medic]\ncommand = '../medic'\n",
    );
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['test ! -e file || test -e mended']\n",
    );
    sandbox.publish();
    sandbox.run_loop(&[]).ok();
    assert_has(&sandbox.read("../medic-prompt"), "CI Doctor");
}

#[test]
fn a_resume_keeps_the_command_that_the_loop_started_with() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo Working; [ $N = 1 ] || claim");
    sandbox.write(USER_FILE, "[agents.mine]\ncommand = '../agent'\n");
    sandbox
        .run_cli(&["--agent=mine", "--max-iterations=1"])
        .exits(1);
    sandbox.write(USER_FILE, "[agents.mine]\ncommand = 'false'\n");
    sandbox.ralph(&["resume"]).ok();
}

#[test]
fn a_reload_takes_a_corrected_command_once_it_is_trusted() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    sandbox.write("ralph.toml", "[agents.ours]\ncommand = 'echo Working'\n");
    sandbox
        .run_cli(&["--agent=ours", "--max-iterations=1", "--trust"])
        .exits(1);
    sandbox.write("ralph.toml", "[agents.ours]\ncommand = '../agent'\n");
    sandbox
        .ralph(&["resume", "--reload"])
        .exits(2)
        .says("ralph trust");
    assert_eq!(sandbox.calls(), 0);
    sandbox.ralph(&["trust"]).ok();
    sandbox.ralph(&["resume", "--reload"]).ok();
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn mistakes_are_named() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("MY_API_KEY", "Zq81-Lm44-Vx07-Rt52");
    for (file, why) in [
        ("[agents.claude]\ncommand = 'true'", "is a built-in agent"),
        ("[agents.'a,b']\ncommand = 'true'", "only the letters"),
        ("[agents.mine]\ncommand = ' '", "`command` is empty"),
        ("[agents.mine]\nformat = 'acp'", "missing field `command`"),
        ("[agents.mine]\ncomand = 'true'", "did you mean `command`"),
        (
            "[agents.mine]\ncommand = 'true'\nformat = 'json'",
            "`json` is not a format; choose one of acp, claude",
        ),
        (
            "[agents.mine]\ncommand = 'bot --key Zq81-Lm44-Vx07-Rt52'",
            "holds a secret",
        ),
        (
            "[agents.mine]\ncommand = 'no-such-bot'",
            "cannot find `no-such-bot`",
        ),
        ("[agents.other]\ncommand = 'true'", ", other, or define it"),
    ] {
        sandbox.write(USER_FILE, file);
        sandbox.run_cli(&["--agent=mine"]).exits(2).says(why);
    }
    sandbox.write(
        USER_FILE,
        "[agents.mine]\ncommand = 'API_KEY=$MY_API_KEY true --token \"$MY_API_KEY\"'",
    );
    sandbox
        .run_cli(&["--agent=mine", "--model=big"])
        .exits(2)
        .says("a command carries its own");
}
