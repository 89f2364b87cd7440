//! `ralph init`.

mod from_ci;

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, assert_lacks};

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
        (
            "pyproject.toml",
            "[tool.ruff.format]\n[tool.mypy]\n# not black\n",
        ),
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
        .says("js test    npm test  (cannot find npm)  (from package.json)")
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
        assert_eq!(
            settings(&sandbox),
            serde_json::json!({"max_stall": 5, "review": {}})
        );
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
    // The review, which is on, needs the CLI's own program.
    sandbox.script("../bin/claude", "");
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

#[test]
fn ruby_php_elixir_dotnet_and_cmake_are_detected() {
    let cases: [(&[_], _); 7] = [
        (
            &[
                ("Gemfile", ""),
                (".rubocop.yml", ""),
                ("spec/a_spec.rb", ""),
            ],
            "bundle exec rubocop, bundle exec rspec",
        ),
        (
            &[("Gemfile", ""), ("Rakefile", ""), ("test/a_test.rb", "")],
            "bundle exec rake test",
        ),
        (
            &[
                ("composer.json", "{}"),
                ("phpunit.xml.dist", ""),
                ("phpstan.neon", ""),
            ],
            "php vendor/bin/phpstan analyse, php vendor/bin/phpunit",
        ),
        (
            &[
                (
                    "composer.json",
                    r#"{"scripts": {"test": ["@unit", "phpcs"], "unit": "phpunit"}}"#,
                ),
                ("phpunit.xml", ""),
                ("phpcs.xml", ""),
            ],
            "composer run test",
        ),
        (
            &[("mix.exs", "{:credo, \"~> 1.7\"}"), (".formatter.exs", "")],
            "!mix format, mix credo, mix test",
        ),
        (&[("src/My App.sln", "")], "dotnet test \"src/My App.sln\""),
        (&[("CMakeLists.txt", "project(a)")], ""),
    ];
    for (files, expected) in cases {
        assert_eq!(commands(files), expected);
    }
}

#[test]
fn mypy_keeps_the_files_that_its_settings_name() {
    let settings = "[tool.mypy]\r\nfiles = [\"src\"]\r\n";
    assert_eq!(commands(&[("pyproject.toml", settings)]), "mypy, pytest");
    let elsewhere = "[tool.mypy]\n[tool.other]\nfiles = []\n";
    assert_eq!(commands(&[("pyproject.toml", elsewhere)]), "mypy ., pytest");
}

#[test]
fn a_recipe_that_watches_or_publishes_is_no_check() {
    for justfile in [
        "test:\n  cargo watch -x test\n",
        "watch +args:\n  cargo watch --exec '{{ args }}'\n\ntest: (watch 'test')\n",
        "test:\n  pip install --upgrade cffi\n  cargo test\n",
        "test: ship\n  cargo test\nship:\n  cargo publish\n",
    ] {
        let found = commands(&[("Cargo.toml", ""), ("justfile", justfile)]);
        assert!(found.ends_with(", cargo test"), "{found}");
    }
}

#[test]
fn scripts_that_call_each_other_in_a_circle_are_read_once() {
    let package = r#"{"scripts": {"test": "npm run a && jest", "a": "npm test"}}"#;
    assert_eq!(commands(&[("package.json", package)]), "npm test");
}

#[test]
fn a_test_script_that_only_prints_gives_way_to_those_of_the_workspaces() {
    let top = r#"{"workspaces": ["packages/*"], "scripts": {"test": "echo see the packages"}}"#;
    let app = (
        "packages/app/package.json",
        r#"{"scripts": {"test": "jest"}}"#,
    );
    assert_eq!(
        commands(&[("package.json", top), app]),
        "npm test --workspaces --if-present"
    );
    assert_eq!(
        commands(&[("package.json", top), app, ("pnpm-lock.yaml", "")]),
        "pnpm --recursive test"
    );
    assert_eq!(commands(&[("package.json", top)]), "");
}

#[test]
fn ruff_formats_only_a_project_that_formats_with_it() {
    let both = "[tool.ruff]\n[tool.black]\n";
    assert_eq!(
        commands(&[("pyproject.toml", both)]),
        "!black ., ruff check, pytest"
    );
    let lint_only = ("pyproject.toml", "[tool.ruff]\n");
    assert_eq!(commands(&[lint_only]), "ruff check, pytest");
    let hooks = "repos:\n- repo: x\n  hooks:\n  - id: black\n  - id: ruff\n";
    assert_eq!(
        commands(&[lint_only, (".pre-commit-config.yaml", hooks)]),
        "!pre-commit run --files {files} || pre-commit run --files {files}, pytest"
    );
}

#[test]
fn the_suite_of_a_cmake_project_is_not_taken_for_pythons() {
    let found = commands(&[("CMakeLists.txt", "enable_testing()"), ("setup.py", "")]);
    assert_has(&found, "cmake --build build");
    assert_has(&found, "ctest --test-dir build");
    assert_lacks(&found, "pytest");
}

#[test]
fn a_script_called_types_is_a_check() {
    let package = r#"{"scripts": {"types": "tsc --noEmit"}}"#;
    assert_eq!(commands(&[("package.json", package)]), "npm run types");
}

#[test]
fn each_package_manager_gets_its_install_step() {
    let cases: [(&[_], _); 7] = [
        (&["package.json", "package-lock.json"], "npm ci"),
        (&["package.json"], "npm install --no-package-lock"),
        (
            &["package.json", "yarn.lock", ".yarnrc.yml"],
            "yarn install --immutable",
        ),
        (&["pyproject.toml", "uv.lock"], "uv sync"),
        (
            &["requirements.txt", ".venv/pyvenv.cfg"],
            "python3 -m venv .venv && .venv/bin/pip install pytest -r requirements.txt",
        ),
        (&["mix.exs"], "mix deps.get"),
        (
            &["Gemfile", "package.json", "pnpm-lock.yaml"],
            "pnpm install --frozen-lockfile && bundle install",
        ),
    ];
    for (files, install) in cases {
        let sandbox = Sandbox::new();
        files.iter().for_each(|file| sandbox.write(file, "{}"));
        sandbox.ralph(&["init"]).ok().says(install);
        let settings = settings(&sandbox);
        assert_eq!(settings["setup"], install);
        assert_eq!(settings["ci"]["setup"], install);
        assert_eq!(settings["ci"]["enabled"], false);
    }
}

#[test]
fn a_lock_file_that_git_ignores_is_not_relied_on() {
    let sandbox = Sandbox::new();
    sandbox.write("package.json", "{}");
    sandbox.write("package-lock.json", "{}");
    sandbox.write(".gitignore", "package-lock.json\n");
    sandbox.ralph(&["init"]).ok();
    assert_eq!(settings(&sandbox)["setup"], "npm install --no-package-lock");
}

#[test]
fn local_ci_installs_before_it_checks_and_the_review_is_held() {
    let sandbox = Sandbox::new();
    sandbox.write("package.json", r#"{"scripts": {"lint": "eslint ."}}"#);
    sandbox.write("package-lock.json", "{}");
    sandbox.write(".gitignore", "node_modules\n");
    sandbox.write("node_modules/eslint", "");
    sandbox.script(
        "../bin/npm",
        "case $1 in ci) mkdir node_modules; touch node_modules/eslint;; \
         *) test -e node_modules/eslint || { echo eslint: not found; exit 127; };; esac",
    );
    sandbox.ralph(&["init"]).ok().says("The review is on");
    sandbox.publish();
    sandbox.agent("touch index.js; claim");
    let reviewer = "cat > $HOME/reviewed; echo '<verdict>accept</verdict>'";
    let written = sandbox.read("ralph.toml");
    let with_reviewer = format!("[review]\ncommand = \"{reviewer}\"");
    sandbox.write("ralph.toml", written.replace("[review]", &with_reviewer));
    sandbox.commit_all("Name a reviewer");
    sandbox
        .run_loop(&["--ci-provider", "local"])
        .ok()
        .says("Local CI: npm ci");
    assert_eq!(sandbox.calls(), 1);
    assert!(sandbox.has("../home/reviewed"));
}

#[test]
fn without_git_the_review_stays_off() {
    let sandbox = Sandbox::new();
    std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
    sandbox.ralph(&["init"]).ok();
    assert!(settings(&sandbox)["review"].is_null());
}

#[test]
fn a_package_of_a_monorepo_becomes_a_project() {
    let sandbox = Sandbox::new();
    sandbox.write("package.json", r#"{"workspaces": ["packages/*"]}"#);
    sandbox.write("pnpm-lock.yaml", "");
    sandbox.write(
        "packages/app/package.json",
        r#"{"scripts": {"test": "jest"}}"#,
    );
    sandbox.write("packages/app/src/index.js", "");
    sandbox.script("../bin/pnpm", "pwd > $HOME/checked-in");
    let in_package = |args: &[&str]| {
        let folder = sandbox.project.join("packages/app/src");
        Ran::of(sandbox.command(RALPH).args(args).current_dir(folder), "")
    };
    let agent = "echo '<promise>DONE</promise>'";
    in_package(&["run", "Work", "--agent-cmd", agent])
        .ok()
        .says(&format!(
            "Ralph runs commands in {}.",
            sandbox.project.display()
        ));

    in_package(&["init"])
        .ok()
        .says("This package is now a project of its own")
        .says("cd ../.. && pnpm install --frozen-lockfile");
    assert!(!sandbox.has("ralph.toml"));
    in_package(&["run", "Work", "--agent-cmd", agent, "--no-review"]).ok();
    assert!(
        sandbox
            .read("../home/checked-in")
            .ends_with("packages/app\n")
    );
}

#[test]
fn check_names_the_files_that_were_rewritten_or_left_behind() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "cache\n");
    sandbox.write("src/a.py", "x=1");
    sandbox.write("src/same.py", "y = 2\n");
    sandbox.write(
        "ralph.toml",
        "[[check]]\nrun = 'echo x = 1 > src/a.py; touch src/same.py'\nfix = true\n\
         [[check]]\nrun = 'touch report.xml cache'\n",
    );
    sandbox
        .ralph(&["check"])
        .ok()
        .says("The fixers rewrote 1 file:\n  src/a.py\n")
        .says("The checks wrote 1 file:\n  report.xml\n");
    assert_lacks(&sandbox.ralph(&["check"]).ok().stdout, "wrote");
}

#[test]
fn a_hook_does_not_take_the_place_of_the_tests() {
    let project = |config| {
        commands(&[
            ("pyproject.toml", "[tool.pytest.ini_options]\n"),
            ("tests/test_a.py", ""),
            (".pre-commit-config.yaml", config),
        ])
    };
    let hooks = "repos:\n- repo: local\n  hooks:\n  - id: pytest\n";
    let found = project(hooks);
    assert!(
        found.starts_with('!') && found.ends_with("pytest"),
        "{found}"
    );
    let at_push = format!("default_stages: [pre-push]\n{hooks}");
    assert_lacks(&project(&at_push), "pre-commit");
}
