//! What is particular to one CLI.

use serde_json::json;

use super::*;

#[test]
fn gemini_hooks_that_the_user_turned_off_stay_off() {
    let sandbox = Sandbox::new();
    let settings = r#"{"hooksConfig": {"enabled": false}}"#;
    sandbox.write(GEMINI_SETTINGS, settings);
    sandbox
        .ralph(&["install", "gemini"])
        .ok()
        .says("set hooksConfig.enabled to true in ~/.gemini/settings.json");
    assert_eq!(sandbox.read(GEMINI_SETTINGS), settings);
}

#[test]
fn a_gemini_switch_that_the_user_has_touched_outlives_an_uninstall() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&["install", "gemini"]).ok();
    sandbox.write(
        GEMINI_SETTINGS,
        sandbox.read(GEMINI_SETTINGS).replace("true", "false"),
    );
    sandbox.ralph(&["uninstall"]).ok();
    assert_eq!(
        json(&sandbox, GEMINI_SETTINGS),
        json!({"hooksConfig": {"enabled": false}})
    );
}

#[test]
fn the_official_gemini_extension_is_left_alone_even_where_ralph_once_was() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&["install", "gemini"]).ok();
    let folder = sandbox.home.join(".gemini/extensions/ralph");
    fs::remove_dir_all(&folder).unwrap();
    let (manifest, hooks) = (
        r#"{"name": "ralph"}"#,
        r#"{"hooks": {"AfterAgent": [{"hooks": [{"command": "stop.sh"}]}]}}"#,
    );
    sandbox.write(folder.join("gemini-extension.json"), manifest);
    sandbox.write(GEMINI_HOOKS, hooks);
    sandbox
        .ralph(&["install", "gemini"])
        .exits(2)
        .says("run `gemini extensions uninstall ralph`");
    sandbox
        .ralph(&["doctor"])
        .exits(1)
        .says("run `gemini extensions uninstall ralph`");
    sandbox.ralph(&["uninstall"]).ok();
    assert_eq!(
        [
            sandbox.read(folder.join("gemini-extension.json")),
            sandbox.read(GEMINI_HOOKS)
        ],
        [manifest, hooks]
    );
}

#[test]
fn the_official_claude_plugin_is_noticed() {
    let sandbox = Sandbox::new();
    let settings = r#"{"enabledPlugins": {"ralph-loop@claude-plugins-official": true}}"#;
    sandbox.write(CLAUDE_SETTINGS, settings);
    sandbox
        .ralph(&["install", "claude"])
        .ok()
        .says("claude plugin uninstall ralph-loop@claude-plugins-official");
    assert_eq!(sandbox.read(CLAUDE_SETTINGS), settings);
}

#[test]
fn switching_claudes_form_never_leaves_both() {
    let sandbox = Sandbox::new();
    let settings = "{\n  \"env\": {\n    \"A\": \"1\"\n  }\n}\n";
    sandbox.write(CLAUDE_SETTINGS, settings);
    let before = snapshot(&sandbox);
    sandbox.ralph(&["install", "claude"]).ok();
    let plugin_hooks = json(&sandbox, CLAUDE_HOOKS);

    sandbox
        .ralph(&["install", "claude", "--classic"])
        .ok()
        .says("keeps the context");
    let classic = json(&sandbox, CLAUDE_SETTINGS);
    assert_eq!(
        classic,
        json!({"env": {"A": "1", "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "0"}, "hooks": plugin_hooks["hooks"]})
    );
    assert!(
        sandbox.has("../home/.claude/commands/ralph.md")
            && sandbox.has("../home/.claude/commands/ralph/cancel.md")
    );
    assert!(!sandbox.has("../home/.claude/skills"));
    sandbox.ralph(&["install"]).ok().says("already installed");

    sandbox.ralph(&["install", "claude"]).ok();
    assert_eq!(sandbox.read(CLAUDE_SETTINGS), settings);
    assert!(sandbox.has(CLAUDE_HOOKS) && !sandbox.has("../home/.claude/commands"));
    sandbox.ralph(&["uninstall"]).ok();
    assert_eq!(snapshot(&sandbox), before);
}

#[test]
fn the_users_own_cap_on_stop_continuations_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.write(
        CLAUDE_SETTINGS,
        r#"{"env": {"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "20"}}"#,
    );
    sandbox
        .ralph(&["install", "claude", "--classic"])
        .ok()
        .says("your cap of \"20\"");
    assert_eq!(
        json(&sandbox, CLAUDE_SETTINGS)["env"]["CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"],
        "20"
    );
}

#[test]
fn classic_is_only_for_claude() {
    Sandbox::new()
        .ralph(&["install", "codex", "--classic"])
        .exits(2)
        .says("--classic is for Claude Code");
}

#[test]
fn codex_gets_the_trust_step_named_and_not_taken() {
    let sandbox = Sandbox::new();
    add_cli(&sandbox, "codex", "codex-cli 0.177.3");
    sandbox
        .ralph(&["install"])
        .ok()
        .says("Trust all and continue")
        .says("$ralph");
    let config = sandbox.read(CODEX_CONFIG);
    assert_has(&config, "<promise>");
    assert_lacks(&config, "trusted_hash");
    assert_lacks(&config, "features");
}

#[test]
fn old_codex_has_its_hooks_turned_on_until_it_is_upgraded() {
    let sandbox = Sandbox::new();
    add_cli(&sandbox, "codex", "codex-cli 0.116.0");
    sandbox
        .ralph(&["install"])
        .ok()
        .says("type: /prompts:ralph");
    assert!(
        sandbox
            .read(CODEX_CONFIG)
            .ends_with("\n\n[features]\ncodex_hooks = true\n")
    );
    add_cli(&sandbox, "codex", "codex-cli 0.177.3");
    sandbox.ralph(&["install"]).ok();
    assert_lacks(&sandbox.read(CODEX_CONFIG), "features");
}

#[test]
fn codex_settings_hold_one_contract_and_one_hook_however_often_ralph_is_installed() {
    let sandbox = Sandbox::new();
    let own = "developer_instructions = \"\"\"\nBe brief.\n[hooks]\n\"\"\"\nhooks = { Stop = [{ hooks = [] }] }\n";
    sandbox.write(CODEX_CONFIG, format!("# Mine\n{own}"));
    for _ in 0..3 {
        sandbox.ralph(&["install", "codex"]).ok();
        let config = sandbox.read(CODEX_CONFIG);
        sandbox.write(
            CODEX_CONFIG,
            config
                .split_inclusive('\n')
                .filter(|line| !line.starts_with('#'))
                .collect::<String>(),
        );
    }
    let config: Value = toml_edit::de::from_str(&sandbox.read(CODEX_CONFIG)).unwrap();
    let instructions = config["developer_instructions"].as_str().unwrap();
    assert!(instructions.starts_with("Be brief.\n[hooks]\n"));
    assert_eq!(
        instructions
            .matches(include_str!("../../../prompts/codex-contract.md").trim())
            .count(),
        1
    );
    assert_eq!(
        json(&sandbox, CODEX_HOOKS)["hooks"]["Stop"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    sandbox.ralph(&["uninstall"]).ok();
    assert_eq!(sandbox.read(CODEX_CONFIG), own);
}

#[test]
fn instructions_written_around_the_contract_survive() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&["install", "codex"]).ok();
    sandbox.write(
        CODEX_CONFIG,
        sandbox
            .read(CODEX_CONFIG)
            .replace("[ralph: end]", "[ralph: end]Be brief."),
    );
    sandbox.ralph(&["uninstall"]).ok();
    assert_eq!(
        sandbox.read(CODEX_CONFIG),
        "developer_instructions = \"\"\"\nBe brief.\"\"\"\n"
    );
}

#[test]
fn the_codex_setup_script_passes_its_arguments_on() {
    let sandbox = Sandbox::new();
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/installers/setup-codex-hook.sh"
    );
    Ran::of(&mut sandbox.command(script), "")
        .exits(2)
        .says("ralph is not on PATH");
    std::os::unix::fs::symlink(RALPH, sandbox.bin.join("ralph")).unwrap();
    Ran::of(sandbox.command(script).arg("--dry-run"), "")
        .ok()
        .says("+developer_instructions");
    assert!(!sandbox.has(CODEX_HOOKS));
    Ran::of(&mut sandbox.command(script), "").ok();
    assert!(sandbox.has(CODEX_HOOKS));
}

#[test]
fn opencodes_settings_are_checked_and_never_written() {
    let sandbox = Sandbox::new();
    let (file, settings) = (
        "../home/.config/opencode/opencode.jsonc",
        "{\n  // mine\n  \"theme\": \"dark\",\n}\n",
    );
    sandbox.write(file, settings);
    assert_lacks(&sandbox.ralph(&["install"]).ok().stdout, "opencode.jsonc");
    assert_eq!(sandbox.read(file), settings);
    assert!(!sandbox.has("../home/.config/opencode/opencode.json"));
    sandbox.write(file, "{\n\"theme\" 1}");
    sandbox.ralph(&["install"]).says("opencode.jsonc: line 2");
}

#[test]
fn an_upgrade_keeps_the_stop_entry_that_codex_trusts_though_it_has_no_status_message() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&["install", "codex"]).ok();
    let mut hooks = json(&sandbox, CODEX_HOOKS);
    let entry = hooks["hooks"]["Stop"][0]["hooks"][0].as_object_mut();
    assert!(entry.unwrap().shift_remove("statusMessage").is_some());
    sandbox.write(CODEX_HOOKS, hooks.to_string());
    sandbox.ralph(&["install", "codex"]).ok();
    assert_eq!(sandbox.read(CODEX_HOOKS), hooks.to_string());
}
