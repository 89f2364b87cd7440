//! Languages whose build tool has the same commands in every project.

use super::{Project, Role, Step};

pub fn cargo(project: &Project) -> Vec<Step> {
    if !project.has(&["Cargo.toml"]) {
        return Vec::new();
    }
    let is_workspace = project
        .text(&["Cargo.toml"])
        .lines()
        .any(|line| line.trim_start().starts_with("[workspace"));
    let (all, workspace) = if is_workspace {
        (" --all", " --workspace")
    } else {
        ("", "")
    };
    vec![
        Step::new(Role::Format, format!("cargo fmt{all}")),
        Step::new(
            Role::Lint,
            format!("cargo clippy{workspace} --all-targets -- -D warnings"),
        ),
        Step::new(Role::Test, format!("cargo test{workspace}")),
    ]
}

pub fn go(project: &Project) -> Vec<Step> {
    if !project.has(&["go.mod"]) {
        return Vec::new();
    }
    let has_golangci = project.has(&[
        ".golangci.yml",
        ".golangci.yaml",
        ".golangci.toml",
        ".golangci.json",
    ]);
    vec![
        Step::new(Role::Format, "go fmt ./..."),
        Step::new(
            Role::Lint,
            if has_golangci {
                "golangci-lint run"
            } else {
                "go vet ./..."
            },
        ),
        Step::new(Role::Test, "go test ./..."),
    ]
}

pub fn gradle(project: &Project) -> Vec<Step> {
    let files = [
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    if !project.has(&files) {
        return Vec::new();
    }
    let (build, gradle) = (project.text(&files), wrapper(project, "gradlew", "gradle"));
    let has_linter = ["checkstyle", "detekt", "ktlint", "pmd", "spotbugs"]
        .iter()
        .any(|tool| build.contains(tool));
    let steps = [
        build
            .contains("spotless")
            .then(|| Step::new(Role::Format, format!("{gradle} spotlessApply"))),
        has_linter.then(|| Step::new(Role::Lint, format!("{gradle} check -x test"))),
        Some(Step::new(Role::Test, format!("{gradle} test"))),
    ];
    steps.into_iter().flatten().collect()
}

pub fn maven(project: &Project) -> Vec<Step> {
    if !project.has(&["pom.xml"]) {
        return Vec::new();
    }
    let (pom, maven) = (project.text(&["pom.xml"]), wrapper(project, "mvnw", "mvn"));
    let steps = [
        pom.contains("spotless-maven-plugin")
            .then_some((Role::Format, "spotless:apply")),
        pom.contains("maven-checkstyle-plugin")
            .then_some((Role::Lint, "checkstyle:check")),
        Some((Role::Test, "test")),
    ];
    steps
        .into_iter()
        .flatten()
        .map(|(role, goal)| Step::new(role, format!("{maven} -B {goal}")))
        .collect()
}

/// The project's own launcher, which pins the tool's version, or else the installed tool.
fn wrapper(project: &Project, script: &str, tool: &str) -> String {
    let here = if cfg!(windows) { ".\\" } else { "./" };
    if project.has(&[script]) {
        format!("{here}{script}")
    } else {
        tool.into()
    }
}
