//! The scripts of a `package.json`, run by the package manager that the project uses.

use serde_json::Value;

use super::detected::{CheckPurpose, DetectedCheck, ProjectFiles};
use crate::sys::npm;

/// The usual names of scripts, best first.
const SCRIPTS: [(CheckPurpose, &[&str]); 4] = [
    (
        CheckPurpose::Format,
        &[
            "format:fix",
            "format:write",
            "format",
            "fmt",
            "prettier",
            "format:check",
            "fmt:check",
        ],
    ),
    (CheckPurpose::Lint, &["lint", "lint:check", "eslint"]),
    (
        CheckPurpose::Types,
        &[
            "typecheck",
            "type-check",
            "check-types",
            "check:types",
            "tsc",
        ],
    ),
    (
        CheckPurpose::Test,
        &["test:run", "test", "test:ci", "test:unit"],
    ),
];

pub fn checks(project: &ProjectFiles) -> Vec<DetectedCheck> {
    let package: Value = serde_json::from_str(&project.text(&["package.json"])).unwrap_or_default();
    let manager = npm::manager(&package, [project.root]).unwrap_or("npm");
    let mut checks = Vec::new();
    for (purpose, names) in SCRIPTS {
        let Some((name, body)) = names
            .iter()
            .find_map(|name| Some((name, npm::script(&package, name)?)))
        else {
            continue;
        };
        let has = |flags: &[&str]| body.split_whitespace().any(|word| flags.contains(&word));
        let fix = match purpose {
            CheckPurpose::Format => {
                !name.ends_with("check")
                    && (has(&["--write"]) || !has(&["--check", "--list-different"]))
            }
            _ => purpose == CheckPurpose::Lint && has(&["--fix", "--write"]),
        };
        // Bun's own `test` command would ignore the script.
        let verb = if *name == "test" && manager != "bun" {
            ""
        } else {
            "run "
        };
        let separator = if manager == "npm" { " --" } else { "" };
        let mut run = format!("{manager} {verb}{name}");
        if purpose == CheckPurpose::Test
            && let Some(flag) = run_once(body)
        {
            run += &format!("{separator} {flag}");
        }
        checks.push(DetectedCheck {
            fix,
            ..DetectedCheck::new(purpose, run)
        });
    }
    if manager == "bun"
        && checks
            .iter()
            .all(|check| check.purpose != CheckPurpose::Test)
    {
        checks.push(DetectedCheck::new(CheckPurpose::Test, "bun test"));
    }
    checks
}

/// The flag that ends a test script which would otherwise watch for changes for ever.
fn run_once(script: &str) -> Option<&'static str> {
    let words: Vec<_> = script.split_whitespace().collect();
    if words.contains(&"--watchAll") || words.ends_with(&["react-scripts", "test"]) {
        Some("--watchAll=false")
    } else if words.contains(&"--watch") || words.ends_with(&["ng", "test"]) {
        Some("--watch=false")
    } else {
        words.ends_with(&["vitest"]).then_some("--run")
    }
}
