//! The user's own files: what survives an edit, and what is refused.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::*;

#[test]
fn an_edit_follows_the_files_own_style() {
    for (before, after) in [
        (
            "\u{FEFF}{\r\n\t// look\r\n\t\"theme\": \"dark\" // mine\r\n}\r\n",
            "\u{FEFF}{\r\n\t// look\r\n\t\"theme\": \"dark\", // mine\r\n\t\"hooksConfig\": {\r\n\t\t\"enabled\": true\r\n\t}\r\n}\r\n",
        ),
        (
            r#"{ "a": 1 }"#,
            r#"{ "a": 1, "hooksConfig": {"enabled": true} }"#,
        ),
        (
            "{\n    \"hooksConfig\": {\n        \"disabled\": []\n    },\n    \"z\": 1.50\n}",
            "{\n    \"hooksConfig\": {\n        \"disabled\": [],\n        \"enabled\": true\n    },\n    \"z\": 1.50\n}",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(GEMINI_SETTINGS, before);
        sandbox.ralph(&["install"]).ok();
        assert_eq!(sandbox.read(GEMINI_SETTINGS), after);
    }
}

#[test]
fn a_link_and_a_mode_survive_and_the_backup_is_private() {
    let sandbox = Sandbox::new();
    let (real, link) = (
        sandbox.root.join("dotfiles/settings.json"),
        sandbox.project.join(GEMINI_SETTINGS),
    );
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    sandbox.write(&real, "{\"a\": 1}");
    fs::set_permissions(&real, PermissionsExt::from_mode(0o664)).unwrap();
    fs::create_dir(link.parent().unwrap()).unwrap();
    symlink(&real, &link).unwrap();

    sandbox
        .ralph(&["install"])
        .ok()
        .says("edited ~/.gemini/settings.json (backup in ");
    assert_has(&sandbox.read(&real), "hooksConfig");
    let backup = fs::read_dir(sandbox.state().join("backups/gemini"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert_eq!(
        (sandbox.read(&backup).as_str(), mode(&backup)),
        ("{\"a\": 1}", 0o600)
    );
    sandbox.ralph(&["uninstall"]).ok();
    assert!(link.is_symlink());
    assert_eq!(
        (sandbox.read(&real).as_str(), mode(&real)),
        ("{\"a\": 1}", 0o664)
    );

    fs::remove_file(&real).unwrap();
    sandbox.ralph(&["install"]).ok();
    sandbox.ralph(&["uninstall"]).ok();
    assert!(link.is_symlink() && !real.exists());
}

#[test]
fn a_file_that_does_not_parse_is_named_with_its_line_and_holds_up_no_other_cli() {
    for (file, content, line) in [
        (GEMINI_SETTINGS, &b"{\n  \"a\": 1,\n  \"b\": }"[..], 3),
        (GEMINI_SETTINGS, b"{\n  \"a\": 1,\n}", 2),
        (GEMINI_SETTINGS, b"{\n  \"a\": 1\n  \"b\": 2\n}", 2),
        (GEMINI_SETTINGS, b"{\n\"hooksConfig\": true}", 2),
        (GEMINI_SETTINGS, b"[]", 1),
        (GEMINI_SETTINGS, b"{\n\"a\": \"\xE9\"}", 2),
        (CLAUDE_SETTINGS, b"{\"hooks\": {\n\"Stop\": {}}}", 2),
        (CODEX_HOOKS, b"{\"hooks\":\nnull}", 2),
        (CODEX_CONFIG, b"a = 1\nb = \n", 2),
        (CODEX_CONFIG, b"\ndeveloper_instructions = 1\n", 2),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, content);
        let ran = sandbox.ralph(&[&ALL[..], &["--classic"]].concat()).exits(2);
        assert_has(&ran.stderr, &file[2..]);
        assert_has(&ran.stderr, &format!("line {line}"));
        let path = sandbox.project.join(file);
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
        assert!(sandbox.has(OPENCODE_PLUGIN));
        sandbox.ralph(&["uninstall"]).ok();
        assert_eq!(fs::read(path).unwrap(), content);
    }
}

#[test]
fn a_file_that_broke_after_the_install_stops_the_uninstall_until_it_is_mended() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&["install", "codex"]).ok();
    for file in [CODEX_HOOKS, CODEX_CONFIG] {
        let good = sandbox.read(file);
        for damage in [b"}", b"\xFF"] {
            sandbox.write(file, [good.as_bytes(), damage].concat());
            sandbox.ralph(&["uninstall"]).exits(2).says(&file[2..]);
        }
        sandbox.write(file, good);
    }
    sandbox.ralph(&["uninstall"]).ok();
    assert!(!sandbox.has("../home/.codex"));
}

#[test]
fn an_oversized_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(GEMINI_SETTINGS, " ".repeat(17 << 20));
    sandbox.ralph(&["install"]).exits(2).says("limit of 16 MiB");
}

#[test]
fn only_ralphs_handlers_go_and_all_of_them() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&["install", "codex"]).ok();
    let handler = |command: &str| json!({"type": "command", "command": command});
    let (beside, wrapper) = (
        handler("notify-send done"),
        handler("log && ralph hook codex"),
    );
    let mut file = json(&sandbox, CODEX_HOOKS);
    let stop = file["hooks"]["Stop"].as_array_mut().unwrap();
    stop[0]["hooks"]
        .as_array_mut()
        .unwrap()
        .push(beside.clone());
    stop.extend([
        json!({"hooks": [handler("/old/ralph hook codex")]}),
        json!({"hooks": [wrapper]}),
    ]);
    sandbox.write(CODEX_HOOKS, format!("{file:#}"));
    sandbox.ralph(&["uninstall"]).ok();
    assert_eq!(
        json(&sandbox, CODEX_HOOKS),
        json!({"hooks": {"Stop": [{"hooks": [beside]}, {"hooks": [wrapper]}]}})
    );
}

#[test]
fn a_moved_binary_is_written_in_place_so_that_later_hooks_keep_their_trust() {
    let sandbox = Sandbox::new();
    let groups =
        ["/old/ralph hook codex", "mine"].map(|command| json!({"hooks": [{"command": command}]}));
    sandbox.write(CODEX_HOOKS, json!({"hooks": {"Stop": groups}}).to_string());
    sandbox.ralph(&["install"]).ok();
    let commands = commands(&sandbox, CODEX_HOOKS);
    assert_has(&commands[0], RALPH);
    assert_eq!(commands[1], "mine");
}

#[test]
fn a_comment_before_a_handler_never_swallows_what_follows_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        CODEX_HOOKS,
        "{\"hooks\": {\"Stop\": [ // a, b\n{\"hooks\": [{\"command\": \"ralph hook codex\"}]}]}}",
    );
    sandbox.ralph(&["uninstall"]).ok();
    assert_eq!(
        sandbox.read(CODEX_HOOKS),
        "{\"hooks\": {\"Stop\": [ // a, b\n]}}"
    );
}
