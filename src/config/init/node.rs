//! The scripts of a `package.json`, run by the package manager that the project uses.

use serde_json::Value;

use super::{Project, Role, Step};
use crate::sys::npm;

/// The usual names of scripts, best first.
const SCRIPTS: [(Role, &[&str]); 4] = [
    (
        Role::Format,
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
    (Role::Lint, &["lint", "lint:check", "eslint"]),
    (
        Role::Types,
        &[
            "typecheck",
            "type-check",
            "check-types",
            "check:types",
            "tsc",
        ],
    ),
    (Role::Test, &["test:run", "test", "test:ci", "test:unit"]),
];

pub fn steps(project: &Project) -> Vec<Step> {
    let package: Value = serde_json::from_str(&project.text(&["package.json"])).unwrap_or_default();
    let manager = npm::manager(&package, [project.0]).unwrap_or("npm");
    let mut steps = Vec::new();
    for (role, names) in SCRIPTS {
        let Some((name, body)) = names
            .iter()
            .find_map(|name| Some((name, npm::script(&package, name)?)))
        else {
            continue;
        };
        let has = |flags: &[&str]| body.split_whitespace().any(|word| flags.contains(&word));
        let fix = match role {
            Role::Format => {
                !name.ends_with("check")
                    && (has(&["--write"]) || !has(&["--check", "--list-different"]))
            }
            _ => role == Role::Lint && has(&["--fix", "--write"]),
        };
        // Bun's own `test` command would ignore the script.
        let verb = if *name == "test" && manager != "bun" {
            ""
        } else {
            "run "
        };
        let separator = if manager == "npm" { " --" } else { "" };
        let once = run_once(body)
            .filter(|_| role == Role::Test)
            .map(|flag| format!("{separator} {flag}"));
        steps.push(Step {
            fix,
            ..Step::new(
                role,
                format!("{manager} {verb}{name}{}", once.unwrap_or_default()),
            )
        });
    }
    if manager == "bun" && steps.iter().all(|step| step.role != Role::Test) {
        steps.push(Step::new(Role::Test, "bun test"));
    }
    steps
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
