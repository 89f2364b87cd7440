//! What `ralph init` takes from a project's CI files.

use super::{commands, settings};
use crate::sandbox::Sandbox;

const WORKFLOW: &str = ".github/workflows/ci.yml";

/// A workflow with one job, and a step for each of these.
fn workflow(steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|it| format!("    - {it}\n")).collect();
    format!("on: [pull_request]\njobs:\n  test:\n    steps:\n{steps}")
}

#[test]
fn what_ci_runs_comes_first_and_nothing_is_added_to_it() {
    let ci = workflow(&[
        "uses: actions/checkout@v4",
        "run: pip install black mypy pytest",
        "run: |\n        black --check .\n        mypy \\\n          src  # only these",
        "run: python -m pytest -q",
    ]);
    let sandbox = Sandbox::new();
    sandbox.write(WORKFLOW, format!("\u{FEFF}{}", ci.replace('\n', "\r\n")));
    sandbox.write("pyproject.toml", "[tool.ruff.format]\n");
    sandbox.write("poetry.lock", "");
    sandbox
        .ralph(&["init"])
        .ok()
        .says("(from .github/workflows/ci.yml)")
        .says("ralph check");
    let checks = settings(&sandbox)["check"].as_array().unwrap().clone();
    let runs: Vec<_> = checks
        .iter()
        .map(|it| it["run"].as_str().unwrap())
        .collect();
    assert_eq!(
        runs,
        [
            "poetry run black --check .",
            "poetry run mypy src",
            "poetry run python -m pytest -q"
        ]
    );
}

#[test]
fn a_line_that_works_only_in_ci_gives_way_to_the_usual_command() {
    for step in [
        "run: cargo test --target ${{ matrix.target }}",
        "run: cargo test --lib | tee log",
        "run: cargo test --lib || true",
        "run: cargo test ${{ matrix.old && '--lib' || '' }}",
        "run: cargo test --lib --features \"a\" && cargo publish",
        "run: |\n        if true; then\n          cargo test --lib\n        fi",
        "run: cargo test --lib\n      working-directory: ${{ env.FOLDER }}",
    ] {
        let files = [("Cargo.toml", ""), (WORKFLOW, &workflow(&[step]))];
        assert_eq!(commands(&files), "cargo test", "{step}");
    }
}

#[test]
fn jobs_that_do_not_judge_a_change_are_left_out() {
    let lint = workflow(&["run: cargo clippy"]);
    let tests = workflow(&["run: cargo test --all"]);
    for (file, other) in [
        ("release.yml", lint.clone()),
        (
            "a.yml",
            lint.replace("[pull_request]", "{push: {tags: [v*]}}"),
        ),
        ("a.yml", lint.replace("[pull_request]", "workflow_dispatch")),
        ("a.yml", lint.replace("  test:", "  nightly:")),
        (
            "a.yml",
            lint.replace("    steps:", "    continue-on-error: true\n    steps:"),
        ),
        ("a.yml", workflow(&["run: cargo test --features old"])),
        ("a.yml", "{ broken".into()),
    ] {
        let path = format!(".github/workflows/{file}");
        let files = [("Cargo.toml", ""), (WORKFLOW, &tests), (&path, &other)];
        assert_eq!(commands(&files), "cargo test --all", "{other}");
    }
}

#[test]
fn scripts_are_followed_to_their_tools() {
    let package = r#"{"scripts": {"build": "tsup", "verify": "run-s v:*", "v:a": "eslint .", "test": "vitest"}}"#;
    let ci = workflow(&[
        "run: npm ci",
        "run: npm run build",
        "run: npm run verify",
        "run: npm test",
        "run: npm test -- --coverage",
        "run: scripts/gate",
        "run: scripts/ship",
    ]);
    let files = [
        ("package.json", package),
        (WORKFLOW, &ci),
        ("scripts/gate", "#!/bin/sh -e\n${BIN}tsc --noEmit\n"),
        ("scripts/ship", "#!/bin/sh -e\nprettier -c .\ngit push\n"),
    ];
    assert_eq!(
        commands(&files),
        "npm run build, npm run verify, scripts/gate, npm test -- --run"
    );
}

#[test]
fn a_step_in_a_folder_is_checked_and_installed_there() {
    let ci = workflow(&[
        "run: npm install && npm test\n      working-directory: web",
        "run: cd server && go test -race ./...",
    ]);
    let sandbox = Sandbox::new();
    sandbox.write(WORKFLOW, ci);
    sandbox.write("web/package.json", r#"{"scripts": {"test": "jest"}}"#);
    sandbox.write("web/package-lock.json", "{}");
    sandbox.write("server/go.mod", "");
    sandbox
        .ralph(&["init"])
        .ok()
        .says("cd web && npm test")
        .says("cd server && go test -race ./...");
    assert_eq!(settings(&sandbox)["setup"], "cd web && npm ci");
}

#[test]
fn gitlab_and_circleci_are_read_too() {
    let gitlab = ".base: &base\n  script: [bundle exec rspec --tag fast]\nspec:\n  extends: .base\n\
                  unit:\n  <<: *base\nlint:\n  allow_failure: true\n  script: bundle exec rubocop\n";
    assert_eq!(
        commands(&[(".gitlab-ci.yml", gitlab)]),
        "bundle exec rspec --tag fast"
    );
    let circleci = "commands:\n  lint:\n    steps:\n    - run: mix credo --strict\njobs:\n  build:\n    steps:\n    \
                    - checkout\n    - lint\n    - run: mix deps.get --only test\n    - run: {command: mix test}\n";
    assert_eq!(
        commands(&[(".circleci/config.yml", circleci)]),
        "mix credo --strict, mix test"
    );
}

#[test]
fn a_test_step_does_not_rely_on_the_steps_before_it() {
    let dotnet = workflow(&[
        "run: dotnet build",
        "run: dotnet test --no-build -c Release",
    ]);
    assert_eq!(commands(&[(WORKFLOW, &dotnet)]), "dotnet test -c Release");
    let cmake = workflow(&["run: ctest"]);
    let files = [
        (WORKFLOW, &*cmake),
        ("CMakeLists.txt", "include(CTest)"),
        ("pyproject.toml", "[tool.pytest]"),
    ];
    let found = commands(&files);
    assert!(
        found.starts_with("cmake -S") && !found.contains("pytest"),
        "{found}"
    );
}

#[test]
fn the_recipes_in_the_manual_are_what_init_writes() {
    let python = workflow(&[
        "run: ruff format --check",
        "run: ruff check",
        "run: pytest -q",
    ]);
    let node =
        r#"{"scripts": {"format": "prettier --write .", "lint": "eslint .", "test": "vitest"}}"#;
    let monorepo = workflow(&["run: cd web && npm test", "run: cd server && go test ./..."]);
    let projects: [&[(&str, &str)]; 4] = [
        &[(WORKFLOW, &python), ("pyproject.toml", ""), ("uv.lock", "")],
        &[("package.json", node), ("package-lock.json", "")],
        &[("Cargo.toml", "")],
        &[
            (WORKFLOW, &monorepo),
            ("web/package.json", r#"{"scripts": {"test": "jest"}}"#),
            ("web/package-lock.json", ""),
            ("server/go.mod", ""),
        ],
    ];
    let page = include_str!("../../../docs/recipes.md");
    let recipes: Vec<_> = page.split("```toml").skip(1).collect();
    assert_eq!(recipes.len(), projects.len());
    for (files, recipe) in projects.into_iter().zip(recipes) {
        let sandbox = Sandbox::new();
        files
            .iter()
            .for_each(|(path, text)| sandbox.write(path, text));
        sandbox.ralph(&["init"]).ok();
        let recipe = recipe.split("```").next().unwrap();
        let recipe: serde_json::Value = toml_edit::de::from_str(recipe).unwrap();
        assert_eq!(settings(&sandbox), recipe);
    }
}
