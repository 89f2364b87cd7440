//! `ralph doctor`. What Codex says about trust is tested against the real Codex, in `tests/hosts`.
#![cfg(unix)]

use std::fs;

use serde_json::json;

use crate::install::*;
use crate::sandbox::{Ran, Sandbox, assert_has};

fn with_all_installed() -> Sandbox {
    let sandbox = Sandbox::new();
    let versions = [
        ("gemini", "0.72.0"),
        ("claude", "2.1.358 (Claude Code)"),
        ("codex", "codex-cli 0.116.0"),
        ("opencode", "1.19.5"),
    ];
    versions
        .iter()
        .for_each(|(name, version)| add_cli(&sandbox, name, version));
    sandbox.ralph(&["install"]).ok();
    sandbox
}

#[test]
fn a_good_install_is_ready() {
    let sandbox = with_all_installed();
    assert_eq!(
        sandbox
            .ralph(&["doctor"])
            .ok()
            .says("has never run")
            .stdout
            .matches(": ready")
            .count(),
        4
    );
    let reports = sandbox.ralph(&["doctor", "--json"]).ok().json();
    let gemini = json!({
        "host": "gemini", "version": "0.72.0", "installed": true, "form": "standard", "current": true,
        "hook_answer": env!("CARGO_PKG_VERSION"), "last_loop": null, "fresh_context": true,
        "context": "fresh every iteration", "ok": true, "problems": [],
    });
    assert_eq!(reports[0], gemini);
    assert_eq!(
        (&reports[2]["host"], &reports[2]["fresh_context"]),
        (&json!("codex"), &json!(false))
    );
    sandbox.ralph(&["install", "claude", "--classic"]).ok();
    sandbox
        .ralph(&["doctor", "claude"])
        .ok()
        .says("classic form, current")
        .says("context: kept");
}

#[test]
fn a_cli_without_ralph_is_an_error_if_it_is_named_or_none_has_ralph() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox
            .ralph(&["doctor", "--json"])
            .exits(1)
            .says("found none")
            .json(),
        json!([])
    );
    add_cli(&sandbox, "gemini", "0.72.0");
    add_cli(&sandbox, "opencode", "1.19.5");
    sandbox
        .ralph(&["doctor"])
        .exits(1)
        .says("fix: run `ralph install gemini`");
    sandbox.ralph(&["install", "gemini"]).ok();
    sandbox
        .ralph(&["doctor"])
        .ok()
        .says("fix: run `ralph install opencode`");
    sandbox.ralph(&["doctor", "opencode"]).exits(1);
}

#[test]
fn it_really_runs_the_hook() {
    let sandbox = Sandbox::new();
    let old = copy_ralph(&sandbox, "old/ralph");
    Ran::of(sandbox.command(&old).args(ALL), "").ok();
    sandbox.ralph(&["doctor"]).ok().says("not current");
    let each_fails_with = |why: &str| {
        for report in sandbox
            .ralph(&["doctor", "--json"])
            .exits(1)
            .json()
            .as_array()
            .unwrap()
        {
            let problem = report["problems"].as_array().unwrap().last().unwrap();
            assert_has(problem["message"].as_str().unwrap(), why);
            assert_eq!(
                problem["fix"],
                format!("run `ralph install {}`", report["host"].as_str().unwrap())
            );
        }
    };
    fs::remove_file(old).unwrap();
    each_fails_with("the hook does not work");
    sandbox.script("../old/ralph", "echo broken >&2; exit 3");
    each_fails_with("exited with code 3: broken");
    sandbox.script("../old/ralph", "echo Welcome");
    each_fails_with("prints something else: Welcome");
    sandbox.ralph(&ALL).ok();
    sandbox.ralph(&["doctor"]).ok();
}

#[test]
fn each_obstacle_in_the_settings_comes_with_its_fix() {
    let sandbox = with_all_installed();
    let enablement = "../home/.gemini/extensions/extension-enablement.json";
    for (file, content, fix) in [
        (
            GEMINI_SETTINGS,
            r#"{"hooksConfig": {"enabled": false}}"#,
            "set hooksConfig.enabled to true",
        ),
        (
            ".gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
            "project/.gemini/settings.json",
        ),
        (
            GEMINI_SETTINGS,
            r#"{"hooksConfig": {"disabled": ["ralph"]}}"#,
            "/hooks enable ralph",
        ),
        (
            GEMINI_SETTINGS,
            r#"{"security": {"allowedExtensions": ["x"]}}"#,
            "--agent gemini",
        ),
        (
            GEMINI_SETTINGS,
            "\u{FEFF}{}",
            "save it as UTF-8 without one",
        ),
        (GEMINI_SETTINGS, "{\n,", "line 2"),
        (
            enablement,
            r#"{"ralph": {"overrides": ["/*", "!/*"]}}"#,
            "gemini extensions enable ralph",
        ),
        (
            CLAUDE_SETTINGS,
            r#"{"disableAllHooks": true}"#,
            "remove disableAllHooks",
        ),
        (
            ".claude/settings.local.json",
            r#"{"disableAllHooks": true}"#,
            "settings.local.json",
        ),
        (
            CLAUDE_SETTINGS,
            r#"{"enabledPlugins": {"ralph@skills-dir": false}}"#,
            "claude plugin enable",
        ),
        (
            CODEX_CONFIG,
            "features.hooks = false",
            "set features.hooks to true",
        ),
        (CODEX_CONFIG, "", "ralph install codex"),
        (CODEX_HOOKS, "// mine\n{}", "take them out"),
    ] {
        let old = sandbox.has(file).then(|| sandbox.read(file));
        sandbox.write(file, content);
        sandbox
            .ralph(&["doctor"])
            .exits(1)
            .says("a loop would not work")
            .says(fix);
        sandbox.write(file, old.unwrap_or("{}".into()));
    }
    sandbox.ralph(&["doctor"]).ok();
}

#[test]
fn comments_in_claudes_settings_stop_only_the_classic_form() {
    let sandbox = with_all_installed();
    sandbox.write(CLAUDE_SETTINGS, "// mine\n{}");
    sandbox
        .ralph(&["doctor"])
        .ok()
        .says("because it has comments");
    sandbox
        .ralph(&["install", "claude", "--classic"])
        .ok()
        .says("problem: Claude Code cannot read");
    sandbox.ralph(&["doctor"]).exits(1);
}

#[test]
fn a_missing_handler_or_command_is_an_error() {
    let sandbox = with_all_installed();
    let mut hooks = json(&sandbox, CODEX_HOOKS);
    hooks["hooks"]["Stop"] = json!([]);
    sandbox.write(CODEX_HOOKS, hooks.to_string());
    fs::remove_file(sandbox.home.join(".claude/skills/ralph/SKILL.md")).unwrap();
    for host in ["codex", "claude"] {
        sandbox
            .ralph(&["doctor", host])
            .exits(1)
            .says("a part of the install is missing");
    }
}

#[test]
fn a_codex_that_does_not_answer_leaves_trust_unknown() {
    let sandbox = Sandbox::new();
    add_cli(&sandbox, "codex", "codex-cli 0.177.3");
    sandbox.ralph(&["install"]).ok();
    sandbox
        .ralph(&["doctor"])
        .ok()
        .says("warning: trust is unknown");
}

#[test]
fn a_codex_server_that_fails_or_stays_leaves_trust_unknown() {
    let refuses_and_stays = r#"read -r call
echo 'not JSON'
echo '{"id": 1, "error": {"message": "no"}}'
exec sleep 600"#;
    for server in ["exit 1", refuses_and_stays] {
        let sandbox = Sandbox::new();
        let version = r#"[ "$1" = app-server ] || exec echo 'codex-cli 0.177.3'"#;
        sandbox.script("../bin/codex", &format!("{version}\n{server}"));
        sandbox.ralph(&["install", "codex"]).ok();
        let reports = sandbox.ralph(&["doctor", "codex", "--json"]).ok().json();
        assert_eq!(
            reports[0]["problems"][0]["message"],
            "trust is unknown: `codex app-server` did not list its hooks"
        );
    }
}

#[test]
fn another_ralph_that_comes_first_on_path_is_named_and_never_run() {
    let sandbox = with_all_installed();
    sandbox.script("../bin/ralph", "touch $HOME/started");
    let other = sandbox.bin.join("ralph");
    let warning = format!("typing `ralph` starts {}", other.display());
    sandbox.ralph(&["doctor"]).ok().says(&warning);
    sandbox
        .ralph(&["doctor", "--json"])
        .ok()
        .says(&warning)
        .json();
    sandbox.ralph(&["install"]).ok().says(&warning);
    assert!(!sandbox.has("../home/started"));

    fs::remove_file(&other).unwrap();
    std::os::unix::fs::symlink(crate::sandbox::RALPH, &other).unwrap();
    assert_eq!(sandbox.ralph(&["doctor"]).stderr, "");
}
