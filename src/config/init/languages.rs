//! Languages whose build tool has the same commands in every project.

use super::detected::{CheckPurpose, DetectedCheck, ProjectFiles};

pub fn cargo(project: &ProjectFiles) -> Vec<DetectedCheck> {
    if !project.has(&["Cargo.toml"]) {
        return Vec::new();
    }
    let is_workspace = project
        .text(&["Cargo.toml"])
        .lines()
        .any(|line| line.trim_start().starts_with("[workspace"));
    let all = if is_workspace { " --all" } else { "" };
    let workspace = if is_workspace { " --workspace" } else { "" };
    vec![
        DetectedCheck::new(CheckPurpose::Format, format!("cargo fmt{all}")),
        DetectedCheck::new(
            CheckPurpose::Lint,
            format!("cargo clippy{workspace} --all-targets -- -D warnings"),
        ),
        DetectedCheck::new(CheckPurpose::Test, format!("cargo test{workspace}")),
    ]
}

pub fn go(project: &ProjectFiles) -> Vec<DetectedCheck> {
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
        DetectedCheck::new(CheckPurpose::Format, "go fmt ./..."),
        DetectedCheck::new(
            CheckPurpose::Lint,
            if has_golangci {
                "golangci-lint run"
            } else {
                "go vet ./..."
            },
        ),
        DetectedCheck::new(CheckPurpose::Test, "go test ./..."),
    ]
}

pub fn gradle(project: &ProjectFiles) -> Vec<DetectedCheck> {
    let files = [
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    if !project.has(&files) {
        return Vec::new();
    }
    let build = project.text(&files);
    let gradle = wrapper(project, "gradlew", "gradle");
    let has_linter = ["checkstyle", "detekt", "ktlint", "pmd", "spotbugs"]
        .iter()
        .any(|tool| build.contains(tool));
    let mut checks = Vec::new();
    if build.contains("spotless") {
        checks.push(DetectedCheck::new(
            CheckPurpose::Format,
            format!("{gradle} spotlessApply"),
        ));
    }
    if has_linter {
        checks.push(DetectedCheck::new(
            CheckPurpose::Lint,
            format!("{gradle} check -x test"),
        ));
    }
    checks.push(DetectedCheck::new(
        CheckPurpose::Test,
        format!("{gradle} test"),
    ));
    checks
}

pub fn maven(project: &ProjectFiles) -> Vec<DetectedCheck> {
    if !project.has(&["pom.xml"]) {
        return Vec::new();
    }
    let pom = project.text(&["pom.xml"]);
    let maven = wrapper(project, "mvnw", "mvn");
    let goal = |purpose, goal: &str| DetectedCheck::new(purpose, format!("{maven} -B {goal}"));
    let mut checks = Vec::new();
    if pom.contains("spotless-maven-plugin") {
        checks.push(goal(CheckPurpose::Format, "spotless:apply"));
    }
    if pom.contains("maven-checkstyle-plugin") {
        checks.push(goal(CheckPurpose::Lint, "checkstyle:check"));
    }
    checks.push(goal(CheckPurpose::Test, "test"));
    checks
}

/// The project's own launcher, which pins the tool's version, or else the installed tool.
fn wrapper(project: &ProjectFiles, script: &str, tool: &str) -> String {
    let here = if cfg!(windows) { ".\\" } else { "./" };
    if project.has(&[script]) {
        format!("{here}{script}")
    } else {
        tool.into()
    }
}
