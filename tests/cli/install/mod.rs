//! `ralph install` and `ralph uninstall`. The CLIs here only tell their version; `tests/hosts` has the real ones.
#![cfg(unix)]

mod each_cli;
mod round_trip;
mod settings_files;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, assert_lacks};

pub const GEMINI_SETTINGS: &str = "../home/.gemini/settings.json";
pub const GEMINI_HOOKS: &str = "../home/.gemini/extensions/ralph/hooks/hooks.json";
pub const CLAUDE_SETTINGS: &str = "../home/.claude/settings.json";
pub const CLAUDE_HOOKS: &str = "../home/.claude/skills/ralph/hooks/hooks.json";
pub const CODEX_HOOKS: &str = "../home/.codex/hooks.json";
pub const CODEX_CONFIG: &str = "../home/.codex/config.toml";
pub const OPENCODE_PLUGIN: &str = "../home/.config/opencode/plugins/ralph.js";
pub const ALL: [&str; 5] = ["install", "gemini", "claude", "codex", "opencode"];

pub fn add_cli(sandbox: &Sandbox, name: &str, version: &str) {
    sandbox.script(&format!("../bin/{name}"), &format!("echo '{version}'"));
}

/// Another copy of the binary, by its path from the sandbox's root.
pub fn copy_ralph(sandbox: &Sandbox, name: &str) -> PathBuf {
    let copy = sandbox.root.join(name);
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    Ran::of(sandbox.command("cp").arg(RALPH).arg(&copy), "").ok();
    copy
}

/// Every file and folder under the home folder.
fn snapshot(sandbox: &Sandbox) -> BTreeMap<PathBuf, String> {
    fn walk(path: &Path, all: &mut BTreeMap<PathBuf, String>) {
        all.insert(
            path.to_owned(),
            String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned(),
        );
        fs::read_dir(path)
            .into_iter()
            .flatten()
            .for_each(|entry| walk(&entry.unwrap().path(), all));
    }
    let mut all = BTreeMap::new();
    walk(&sandbox.home, &mut all);
    all
}

fn parse(text: &str) -> Value {
    let syntax = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        allow_trailing_commas: false,
        ..Default::default()
    };
    let parsed = jsonc_parser::parse_to_ast(
        text.trim_start_matches('\u{FEFF}'),
        &Default::default(),
        &syntax,
    );
    parsed.unwrap().value.map_or(Value::Null, Value::from)
}

pub fn json(sandbox: &Sandbox, path: &str) -> Value {
    parse(&sandbox.read(path))
}

/// The command of every handler in a hooks file.
fn commands(sandbox: &Sandbox, path: &str) -> Vec<String> {
    let file = json(sandbox, path);
    let groups = file["hooks"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|groups| groups.as_array().unwrap());
    let handlers = groups.flat_map(|group| group["hooks"].as_array().unwrap());
    handlers
        .map(|handler| handler["command"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn with_no_argument_it_sets_up_the_clis_that_are_present() {
    let sandbox = Sandbox::new();
    sandbox
        .ralph(&["install"])
        .exits(2)
        .says("found none of gemini, claude, codex, opencode");
    add_cli(&sandbox, "codex", "codex-cli 0.177.3");
    sandbox.write(GEMINI_SETTINGS, "{}");
    let ran = sandbox
        .ralph(&["install"])
        .ok()
        .says("Codex 0.177.3: installed in ~/.codex");
    let ran = ran
        .says("type: $ralph \"your task\"")
        .says("start `gemini` and type: /ralph");
    assert_lacks(&ran.stdout, "Claude");
    assert!(
        sandbox.has(GEMINI_HOOKS)
            && !sandbox.has("../home/.claude")
            && !sandbox.has("../home/.config")
    );
}

#[test]
fn a_second_install_changes_nothing_and_an_uninstall_leaves_nothing_even_without_the_state() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.home.join(".claude/skills")).unwrap();
    sandbox.write(CODEX_CONFIG, "");
    let before = snapshot(&sandbox);
    sandbox.ralph(&ALL).ok();
    let installed = snapshot(&sandbox);
    assert_eq!(
        sandbox
            .ralph(&ALL)
            .ok()
            .stdout
            .matches("already installed")
            .count(),
        4
    );
    assert_eq!(snapshot(&sandbox), installed);
    fs::remove_dir_all(sandbox.state()).unwrap();
    sandbox.ralph(&["uninstall"]).ok();
    assert_eq!(snapshot(&sandbox), before);
    sandbox
        .ralph(&["uninstall", "codex"])
        .ok()
        .says("ralph is not installed");
}

#[test]
fn without_the_receipts_an_uninstall_still_removes_all_that_names_ralph() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&[&ALL[..], &["--classic"]].concat()).ok();
    for receipt in snapshot(&sandbox)
        .keys()
        .filter(|path| path.ends_with(".ralph-receipt"))
    {
        fs::remove_file(receipt).unwrap();
    }
    sandbox.ralph(&["uninstall"]).ok();
    for (path, text) in snapshot(&sandbox) {
        assert_lacks(
            &format!(
                "{} {text}",
                path.strip_prefix(&sandbox.home).unwrap().display()
            ),
            "ralph",
        );
    }
}

#[test]
fn a_dry_run_prints_a_diff_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "../bin/gemini",
        "touch \"${GEMINI_CLI_HOME:-$HOME}/started\"; echo 0.72.0",
    );
    sandbox.write(GEMINI_SETTINGS, "{\n  \"theme\": \"dark\"\n}\n");
    let before = snapshot(&sandbox);
    let ran = sandbox
        .ralph(&["install", "--dry-run"])
        .ok()
        .says("--- /dev/null\n+++ ")
        .says("settings.json\n@@ -1,3 +1,6 @@");
    ran.says(
        "-  \"theme\": \"dark\"\n+  \"theme\": \"dark\",\n+  \"hooksConfig\": {\n+    \"enabled\": true\n+  }\n }",
    );
    assert_eq!(snapshot(&sandbox), before);
    assert!(!sandbox.state().exists());

    sandbox.ralph(&["install"]).ok();
    let installed = snapshot(&sandbox);
    sandbox
        .ralph(&["uninstall", "--dry-run"])
        .ok()
        .says("+++ /dev/null")
        .says("-    \"enabled\": true");
    assert_eq!(snapshot(&sandbox), installed);
}

#[test]
fn each_clis_own_variable_moves_its_folder() {
    let mut sandbox = Sandbox::new();
    for name in [
        "GEMINI_CLI_HOME",
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "XDG_CONFIG_HOME",
    ] {
        sandbox.set_env(
            name,
            sandbox.root.join("Al's files").join(name).to_str().unwrap(),
        );
    }
    let before = snapshot(&sandbox);
    sandbox.ralph(&ALL).ok();
    assert_eq!(snapshot(&sandbox), before);
    for file in [
        "GEMINI_CLI_HOME/.gemini/extensions/ralph/gemini-extension.json",
        "CLAUDE_CONFIG_DIR/skills/ralph/.claude-plugin/plugin.json",
        "CODEX_HOME/skills/ralph/SKILL.md",
        "CODEX_HOME/prompts/ralph.md",
        "XDG_CONFIG_HOME/opencode/plugins/ralph.js",
    ] {
        assert_has(
            &sandbox.read(format!("../Al's files/{file}")),
            "Managed by ralph",
        );
    }
}

#[test]
fn hooks_run_from_an_awkward_folder_and_are_silent_once_the_binary_is_gone() {
    let sandbox = Sandbox::new();
    let ralph = copy_ralph(
        &sandbox,
        "My Tools (x86)/Al's \"$HOME\" ${x} `id` \\ é/ralph",
    );
    Ran::of(sandbox.command(&ralph).args(ALL), "").ok();
    let lines = [GEMINI_HOOKS, CLAUDE_HOOKS, CODEX_HOOKS]
        .map(|file| commands(&sandbox, file))
        .concat();
    let run = |shell, line| {
        Ran::of(
            sandbox.command(shell).args(["-c", line]),
            r#"{"hook_event_name":"ralph.ping"}"#,
        )
    };
    for line in &lines {
        for shell in ["sh", "bash"] {
            assert_eq!(
                run(shell, line).ok().json()["ralph"],
                env!("CARGO_PKG_VERSION")
            );
        }
    }
    for script in [
        OPENCODE_PLUGIN,
        "../home/.claude/skills/ralph/hooks/ralph.js",
    ] {
        assert_has(
            &sandbox.read(script),
            &format!("\nconst RALPH = {}\n", Value::from(ralph.to_str())),
        );
    }

    fs::remove_file(ralph).unwrap();
    for line in &lines {
        let ran = run("bash", line).ok();
        assert_eq!(ran.stdout + &ran.stderr, "");
    }
    sandbox.ralph(&["uninstall"]).ok();
    assert!(!sandbox.has(CODEX_HOOKS));
}

#[test]
fn an_upgrade_behind_a_link_keeps_the_entries_that_codex_trusts() {
    let sandbox = Sandbox::new();
    let link = sandbox.bin.join("ralph");
    let mut entries = Vec::new();
    for version in ["1.0", "1.1"] {
        fs::remove_file(&link).ok();
        std::os::unix::fs::symlink(
            copy_ralph(&sandbox, &format!("cellar/{version}/ralph")),
            &link,
        )
        .unwrap();
        Ran::of(sandbox.command(&link).args(["install", "codex"]), "").ok();
        entries.push(sandbox.read(CODEX_HOOKS));
    }
    assert_has(&entries[0], link.to_str().unwrap());
    assert_eq!(entries[0], entries[1]);
}

#[test]
fn an_upgrade_drops_old_files_of_ralphs_and_keeps_the_users() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&["install", "gemini"]).ok();
    let [old, mine] = ["old", "mine"]
        .map(|name| format!("../home/.gemini/extensions/ralph/commands/{name}.toml"));
    sandbox.write(&old, "# Managed by ralph\n");
    sandbox.write(&mine, "prompt = 'mine'\n");
    sandbox.ralph(&["install", "gemini"]).ok();
    assert!(!sandbox.has(old));
    sandbox.ralph(&["uninstall"]).ok();
    assert!(sandbox.has(mine) && !sandbox.has(GEMINI_HOOKS));
}

#[test]
fn a_file_of_the_same_name_that_is_not_ralphs_is_never_touched() {
    for (host, file) in [
        ("claude", "../home/.claude/skills/ralph/SKILL.md"),
        ("claude", CLAUDE_HOOKS),
        ("codex", "../home/.codex/prompts/ralph.md"),
        ("opencode", OPENCODE_PLUGIN),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, "mine");
        let before = snapshot(&sandbox);
        sandbox
            .ralph(&["install", host])
            .exits(2)
            .says(&format!("{} is not ralph's", &file[2..]));
        sandbox.ralph(&["uninstall", host]).ok();
        assert_eq!(snapshot(&sandbox), before);
    }
}

#[test]
fn a_write_that_fails_undoes_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write(CODEX_CONFIG, "model = 'x'\n");
    sandbox.write("../home/.codex/skills", "a file where a folder must go");
    let before = snapshot(&sandbox);
    sandbox
        .ralph(&["install", "codex"])
        .exits(2)
        .says("cannot make");
    assert_eq!(snapshot(&sandbox), before);
}

#[test]
fn a_cli_too_old_for_hooks_is_pointed_to_ralph_run() {
    let old = [
        ("gemini", "0.9.0"),
        ("claude", "1.0.30 (Claude Code)"),
        ("codex", "codex-cli 0.98.0"),
        ("opencode", "0.15.2"),
    ];
    for (name, version) in old {
        let sandbox = Sandbox::new();
        add_cli(&sandbox, name, version);
        sandbox
            .ralph(&["install"])
            .ok()
            .says(&format!("`ralph run \"your task\" --agent {name}`"));
        sandbox.ralph(&["doctor"]).exits(1).says("lacks hooks");
    }
}
