//! `ralph init`.

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has};

fn settings(sandbox: &Sandbox) -> serde_json::Value {
    toml_edit::de::from_str(&sandbox.read("ralph.toml")).unwrap()
}

/// The commands that are written for a project with these files, with `!` before a fixer.
fn commands(files: &[(&str, &str)]) -> String {
    let sandbox = Sandbox::new();
    for (path, content) in files {
        sandbox.write(path, content);
    }
    sandbox.ralph(&["init"]).ok();
    let checks = settings(&sandbox)["check"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let show = |check: &serde_json::Value| {
        format!(
            "{}{}",
            if check["fix"] == true { "!" } else { "" },
            check["run"].as_str().unwrap()
        )
    };
    checks.iter().map(show).collect::<Vec<_>>().join(", ")
}

#[test]
fn build_tools_are_detected() {
    let cases: [(&[_], _); 7] = [
        (
            &[("Cargo.toml", "[package]")],
            "!cargo fmt, cargo clippy --all-targets -- -D warnings, cargo test",
        ),
        (
            &[("Cargo.toml", "[workspace]")],
            "!cargo fmt --all, cargo clippy --workspace --all-targets -- -D warnings, cargo test --workspace",
        ),
        (
            &[("go.mod", "")],
            "!go fmt ./..., go vet ./..., go test ./...",
        ),
        (
            &[("go.mod", ""), (".golangci.yml", "")],
            "!go fmt ./..., golangci-lint run, go test ./...",
        ),
        (
            &[
                ("build.gradle.kts", "id(\"com.diffplug.spotless\")"),
                ("gradlew", ""),
            ],
            "!./gradlew spotlessApply, ./gradlew test",
        ),
        (
            &[("pom.xml", "maven-checkstyle-plugin")],
            "mvn -B checkstyle:check, mvn -B test",
        ),
        (&[("README.md", "")], ""),
    ];
    for (files, expected) in cases {
        assert_eq!(commands(files), expected);
    }
}

#[test]
fn package_scripts_run_once_with_the_projects_manager() {
    let usual =
        r#"{"scripts": {"format": "prettier --write .", "lint": "eslint .", "test": "jest"}}"#;
    for (package, lock, expected) in [
        (
            usual,
            "package-lock.json",
            "!npm run format, npm run lint, npm test",
        ),
        (
            usual,
            "pnpm-lock.yaml",
            "!pnpm run format, pnpm run lint, pnpm test",
        ),
        (
            usual,
            "bun.lock",
            "!bun run format, bun run lint, bun run test",
        ),
        (
            "\u{FEFF}{\"packageManager\": \"yarn@4.1.0\", \"scripts\": {\"test\": \"vitest\"}}",
            "bun.lock",
            "yarn test --run",
        ),
        (
            r#"{"scripts": {"test": "react-scripts test"}}"#,
            "none",
            "npm test -- --watchAll=false",
        ),
        (
            r#"{"scripts": {"format": "prettier --check .", "lint": "eslint --fix ."}}"#,
            "none",
            "!npm run lint, npm run format",
        ),
        (
            r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
            "none",
            "",
        ),
        ("{}", "bun.lockb", "bun test"),
        ("{ broken", "none", ""),
    ] {
        assert_eq!(commands(&[("package.json", package), (lock, "")]), expected);
    }
}

#[test]
fn python_tools_run_in_the_projects_environment() {
    let uv = [
        ("pyproject.toml", "[tool.ruff]\n[tool.mypy]\n# not black\n"),
        ("uv.lock", ""),
    ];
    assert_eq!(
        commands(&uv),
        "!uv run ruff format, uv run ruff check, uv run mypy ., uv run pytest"
    );
    assert_eq!(
        commands(&[("requirements.txt", "Black==24\nflake8\nblacksheep\n")]),
        "!black ., flake8, pytest"
    );
    let plain = [
        ("setup.py", ""),
        ("tests/test_a.py", "class A(unittest.TestCase):"),
    ];
    assert_eq!(commands(&plain), "python3 -m unittest discover -s tests");
}

#[test]
fn a_projects_own_recipes_come_before_guesses() {
    let makefile = ".PHONY: lint\nfmt := x\nunit test: build\n\tlint: no\n";
    assert_eq!(
        commands(&[("go.mod", ""), ("Makefile", makefile)]),
        "!go fmt ./..., go vet ./..., make test"
    );
    let justfile = "@fmt:\r\nlint file:\r\ntest *args:\r\n";
    assert_eq!(
        commands(&[("justfile", justfile), ("Makefile", "test:\n")]),
        "!just fmt, just test"
    );
    assert_eq!(commands(&[("Makefile", "check: all\n")]), "make check");
}

#[test]
fn each_language_of_a_mixed_project_is_checked() {
    let sandbox = Sandbox::new();
    sandbox.write("go.mod", "");
    sandbox.write("package.json", r#"{"scripts": {"test": "jest"}}"#);
    sandbox
        .ralph(&["init"])
        .ok()
        .says("js test    npm test  (cannot find npm)")
        .says("go test    go test ./...");
}

#[test]
fn ci_is_detected_but_off_unless_asked_for() {
    for (file, remote, provider) in [
        (
            ".circleci/config.yml",
            "git@github.com:acme/app.git",
            "circleci",
        ),
        (
            ".github/workflows/ci.yml",
            "git@git.example.com:acme/app.git",
            "github",
        ),
        ("README.md", "https://gitlab.com/acme/app.git", "gitlab"),
        ("README.md", "../remote.git", "local"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, "");
        sandbox.git(&["remote", "add", "origin", remote]);
        sandbox.ralph(&["init"]).ok().says("CI is off");
        assert_eq!(settings(&sandbox), serde_json::json!({"max_stall": 5}));
        assert_has(
            &sandbox.read("ralph.toml"),
            &format!("# [ci]\n# provider = \"{provider}\""),
        );

        std::fs::remove_file(sandbox.project.join("ralph.toml")).unwrap();
        sandbox.ralph(&["init", "--ci"]).ok().says("CI is on");
        assert_eq!(settings(&sandbox)["ci"]["provider"], provider);
    }
}

#[test]
fn the_file_goes_to_the_root_and_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("src/lib.rs", "");
    Ran::of(
        sandbox
            .command(RALPH)
            .arg("init")
            .current_dir(sandbox.project.join("src")),
        "",
    )
    .ok();
    assert!(sandbox.has("ralph.toml"));
    sandbox.write("ralph.toml", "# mine");
    sandbox
        .ralph(&["init", "--ci"])
        .exits(2)
        .says("ralph.toml already exists");
    assert_eq!(sandbox.read("ralph.toml"), "# mine");
}

#[test]
fn what_is_written_is_trusted_until_it_changes() {
    let sandbox = Sandbox::new();
    sandbox.write("Makefile", "test:\n");
    sandbox.ralph(&["init"]).ok();
    let start = |session: &str| {
        let payload = serde_json::json!({
            "hook_event_name": "UserPromptSubmit", "session_id": session, "cwd": sandbox.project, "prompt": "/ralph work",
        });
        sandbox
            .ralph_with_input(&["hook", "claude"], payload.to_string())
            .ok()
    };
    start("one").says("make test");
    assert_eq!(
        sandbox.ralph(&["status", "--json"]).json()[0]["task"],
        "work"
    );
    sandbox.write(
        "ralph.toml",
        sandbox
            .read("ralph.toml")
            .replace("make test", "make other"),
    );
    start("two").says("ralph trust");
}
