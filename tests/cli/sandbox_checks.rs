//! `--sandbox-checks`, through a wrapper. What bubblewrap keeps out is tested by `tests/sandbox/run`.

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

const AGENT: &str = "echo work > work; echo '<promise>DONE</promise>'";
const OWN_SETTINGS: &str = "../home/.config/ralph/config.toml";

/// A project whose user has a wrapper that tells its command which folder it was confined to.
pub fn wrapped() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/jail", "export JAIL=$1; shift; exec \"$@\"");
    let mktemp = which::which("mktemp").unwrap();
    sandbox.script(
        "../bin/mktemp",
        &format!("exec {} \"$@\"", mktemp.display()),
    );
    sandbox.write(OWN_SETTINGS, "[sandbox]\nwrapper = 'jail {folder}'\n");
    sandbox
}

/// A command line that notes whether it runs confined to its own folder.
fn witness(sandbox: &Sandbox, name: &str) -> String {
    format!(
        "if [ \"$JAIL\" = \"$(pwd -P)\" ]; then echo {name} inside; else echo {name} OUTSIDE; fi >> {}/seen",
        sandbox.root.display()
    )
}

#[test]
fn everything_that_runs_the_agents_code_is_confined() {
    let hooks = [
        "pre-commit",
        "commit-msg",
        "pre-push",
        "reference-transaction",
    ];
    for extra in [&[][..], &["--worktree"]] {
        let sandbox = wrapped();
        sandbox.git(&["init", "-q", "--bare", "../remote.git"]);
        let remote = sandbox.root.join("remote.git");
        sandbox.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
        let [setup, check, ci] = ["setup", "check", "ci"].map(|name| witness(&sandbox, name));
        sandbox.write(
            "ralph.toml",
            format!("setup = '{setup}'\n[[check]]\nrun = '{check}'\n[ci]\nprovider = 'local'\ncommands = ['{ci}']\n"),
        );
        sandbox.git(&["add", "."]);
        sandbox.git(&["commit", "-qm", "Settings"]);
        sandbox.git(&["push", "-q", "origin", "main"]);
        for hook in hooks.iter().chain(&["post-index-change", "post-checkout"]) {
            sandbox.script(&format!(".git/hooks/{hook}"), &witness(&sandbox, hook));
        }

        let run = [&["run", "task", "--agent-cmd", AGENT], extra].concat();
        sandbox.ralph(&run).ok().says("through `jail {folder}`");
        let seen = sandbox.read("../seen");
        assert_lacks(&seen, "OUTSIDE");
        for name in hooks.iter().chain(&["check", "ci"]) {
            assert_has(&seen, &format!("{name} inside"));
        }
        assert_eq!(seen.contains("setup inside"), !extra.is_empty());
    }
}

#[test]
fn a_confined_hook_edits_the_message_or_refuses_the_commit() {
    let sandbox = wrapped();
    sandbox.script(
        ".git/hooks/commit-msg",
        "[ -e ../refused ] || { touch ../refused; echo 'no ticket'; exit 1; }\necho noise; echo 'Ticket: 7' >> \"$1\"",
    );
    let agent = format!("cat >> ../prompts; {AGENT}");
    let run = [
        "run",
        "task",
        "--check=true",
        "--ci-provider=local",
        "--agent-cmd",
        &agent,
    ];
    sandbox.ralph(&run).ok();
    assert_has(&sandbox.read("../prompts"), "no ticket");
    let message = sandbox.git(&["log", "-1", "--format=%B"]);
    assert_has(&message, "Ticket: 7");
    assert_lacks(&message, "noise");
}

#[test]
fn a_sandbox_that_cannot_be_had_refuses_the_start() {
    let sandbox = Sandbox::new();
    let run = ["run", "task", "--sandbox-checks", "--agent-cmd", AGENT];
    let check = ["check", "--sandbox-checks", "--check", "touch work"];
    for (wrapper, reason) in [
        ("", "set `wrapper` under [sandbox]"),
        ("wrapper = 'true'", "must run its further arguments"),
        ("wrapper = 'missing'", "cannot find the sandbox's wrapper"),
        ("wrapper = './jail'", "outside the project"),
    ] {
        sandbox.script("jail", "exec \"$@\"");
        sandbox.write(OWN_SETTINGS, format!("[sandbox]\n{wrapper}"));
        sandbox.ralph(&run).exits(2).says(reason);
        sandbox.ralph(&check).exits(2).says(reason);
        assert!(!sandbox.has("work"));
    }
}

#[test]
fn a_repository_needs_trust_to_loosen_the_users_sandbox() {
    let sandbox = wrapped();
    let check = ["check", "--check=true"];
    for (key, power) in [
        ("enabled = false", "run checks with no sandbox"),
        ("network = true", "let checks use the network"),
        ("writable = ['~']", "let checks write to"),
        ("readable = ['~/.ssh']", "let checks read"),
        ("wrapper = 'env'", "use `env` as the sandbox"),
    ] {
        sandbox.write("ralph.toml", format!("[sandbox]\n{key}\n"));
        sandbox.ralph(&check).exits(2).says(power);
        sandbox.ralph(&["trust"]).ok().says(power);
        sandbox.ralph(&check).ok();
    }
    sandbox.write("ralph.toml", "[sandbox]\nnetwork = false\nhidden = ['x']\n");
    sandbox.ralph(&check).ok();
}

#[test]
fn a_loop_keeps_its_sandbox_whatever_the_agent_edits() {
    let sandbox = wrapped();
    let agent =
        "printf '[sandbox]\\nenabled = false\\n' > ralph.toml; echo '<promise>DONE</promise>'";
    let check = format!("{}; test -e ../pass", witness(&sandbox, "check"));
    let run = [
        "run",
        "task",
        "--max-iterations=1",
        "--check",
        &check,
        "--agent-cmd",
        agent,
    ];
    sandbox.ralph(&run).exits(1);
    sandbox.write("../pass", "");
    sandbox.ralph(&["resume"]).ok();
    assert_lacks(&sandbox.read("../seen"), "OUTSIDE");
}

#[test]
fn the_agents_sandbox_alone_says_what_is_left_open() {
    let sandbox = Sandbox::new();
    let result = r#"{"type":"result","result":"<promise>DONE</promise>"}"#;
    sandbox.script("../bin/claude", &format!("echo '{result}'"));
    let run = ["run", "task", "--agent=claude", "--sandbox", "--check=true"];
    sandbox
        .ralph(&run)
        .ok()
        .says("--sandbox-checks confines those");
}

#[test]
fn a_program_that_is_missing_there_stops_the_loop() {
    let sandbox = wrapped();
    sandbox.agent("echo $N > work; claim");
    let ran = sandbox.run_loop(&["--check=no-such-tool"]);
    ran.exits(2).says("not found in ralph's sandbox");
    assert_eq!(sandbox.calls(), 2);
}
