//! What a release stored beside its loops: failure memory, trust, and the receipts of an install.

use super::conversation::Cli;
use super::recording::{Files, Left, assert_same_files, files};
use super::stage::{CHECK, Stage};
use crate::sandbox::assert_has;
use crate::scripted::TAG;

super::scenarios! {
    failure_memory
    trust
    install
    classic_install
}

/// Fails only the first time.
const FLAKY: &str =
    "test -e $HOME/tried || { touch $HOME/tried; echo error: port is busy; false; }";

/// The user's own files, from before the install.
const OWN_SETTINGS: [(&str, &str); 3] = [
    (
        "../home/.claude/settings.json",
        "{\n\t\"model\": \"opus\",\n\t\"hooks\": {\"Stop\": []}\n}",
    ),
    (
        "../home/.gemini/settings.json",
        "{\r\n  // Mine\r\n  \"theme\": \"dark\"\r\n}\r\n",
    ),
    (
        "../home/.codex/config.toml",
        "# Mine\nmodel = 'gpt-5'\n\n[features]\n",
    ),
];

/// A failure that came up and was fixed, and a flake.
mod failure_memory {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        let checks = format!(
            "[[check]]\nname = 'test'\nrun = \"{CHECK}\"\n[[check]]\nname = 'net'\nrun = '{FLAKY}'\n"
        );
        stage
            .sandbox
            .write("ralph.toml", format!("{checks}reruns = 1\n"));
        stage.sandbox.commit_all("Set up");
        stage
            .run(
                "if [ $N = 1 ]; then touch bug; else rm bug; touch carry.rs; fi; claim",
                &[],
            )
            .ok();
        Left::Loop(stage.newest()["id"].as_str().unwrap().into())
    }

    pub fn check(stage: &Stage) {
        stage
            .ralph(&["memory"])
            .ok()
            .says("error: the sum is off")
            .says("error: port is busy");
        stage
            .run("if [ $N = 1 ]; then touch bug; else rm bug; fi; claim", &[])
            .ok();
        assert_has(&stage.sandbox.prompt(2), "carry.rs");
    }
}

/// A `ralph.toml` that hooks may act on.
mod trust {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage
            .sandbox
            .write("ralph.toml", "[[check]]\nrun = 'touch ../checked'\n");
        stage.ralph(&["trust"]).ok();
        Left::NoLoop
    }

    pub fn check(stage: &Stage) {
        assert_trusted_until_changed(stage, "ralph.toml", "[[check]]\nrun = 'touch ../other'\n");
    }
}

/// An install in all four CLIs, among settings of the user's.
mod install {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        install_with(stage, &[])
    }

    pub fn check(stage: &Stage) {
        assert_uninstalls(stage);
    }
}

/// The same, with Claude Code's hooks in its `settings.json`.
mod classic_install {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        install_with(stage, &["--classic"])
    }

    pub fn check(stage: &Stage) {
        stage.ralph(&["install"]).ok();
        assert_has(
            &stage.sandbox.read("../home/.claude/settings.json"),
            "hook claude",
        );
        assert_uninstalls(stage);
    }
}

fn assert_trusted_until_changed(stage: &Stage, file: &str, changed: &str) {
    let line = "/ralph Fix the parser";
    Cli::Claude.submit(stage, line);
    assert_eq!(Cli::Claude.end_turn(stage, line, &[TAG]).next_prompt, None);
    assert!(stage.sandbox.has("../checked"));
    stage.sandbox.write(file, changed);
    assert_has(&Cli::Claude.submit(stage, line).to_string(), "ralph trust");
    assert_eq!(stage.loops().len(), 1);
}

fn write_own_settings(stage: &Stage) {
    for (path, text) in OWN_SETTINGS {
        stage.sandbox.write(path, text);
    }
}

fn install_with(stage: &Stage, options: &[&str]) -> Left {
    write_own_settings(stage);
    stage
        .ralph(
            &[
                &["install", "gemini", "claude", "codex", "opencode"],
                options,
            ]
            .concat(),
        )
        .ok();
    Left::NoLoop
}

fn home(stage: &Stage) -> Files {
    let mut files = files(stage);
    files.retain(|path, _| path.starts_with("home/"));
    files
}

/// An uninstall must leave the home folder as it was before the install, byte for byte.
fn assert_uninstalls(stage: &Stage) {
    let untouched = Stage::new();
    write_own_settings(&untouched);
    assert_ne!(home(&untouched), home(stage));
    stage.ralph(&["uninstall"]).ok();
    assert_same_files(&home(&untouched), &home(stage));
}
