//! The recipes of a justfile or a makefile.

use super::detected::{CheckPurpose, DetectedCheck, ProjectFiles};

const RUNNERS: [(&str, &[&str]); 2] = [
    ("just", &["justfile", "Justfile", ".justfile", "JUSTFILE"]),
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
];

/// The usual names of recipes, best first.
const RECIPES: [(CheckPurpose, &[&str]); 4] = [
    (CheckPurpose::Format, &["fmt", "format"]),
    (CheckPurpose::Lint, &["lint", "clippy", "vet"]),
    (CheckPurpose::Types, &["typecheck", "type-check", "mypy"]),
    (CheckPurpose::Test, &["test", "tests"]),
];

pub fn checks(project: &ProjectFiles) -> Vec<DetectedCheck> {
    let texts = RUNNERS.map(|(runner, files)| (runner, project.text(files)));
    let find = |names: &[&str]| {
        texts.iter().find_map(|(runner, text)| {
            names
                .iter()
                .find(|name| text.lines().any(|line| defines(runner, line, name)))
                .map(|name| format!("{runner} {name}"))
        })
    };
    let mut checks: Vec<_> = RECIPES
        .iter()
        .filter_map(|(purpose, names)| Some(DetectedCheck::new(*purpose, find(names)?)))
        .collect();
    // In GNU's convention `check` runs the tests, but elsewhere it may only lint, so it replaces nothing.
    if checks
        .iter()
        .all(|check| check.purpose != CheckPurpose::Test)
    {
        checks.extend(find(&["check"]).map(|run| DetectedCheck::new(CheckPurpose::Other, run)));
    }
    checks
}

/// Whether the line starts a recipe of this name that runs without arguments.
fn defines(runner: &str, line: &str, name: &str) -> bool {
    let Some((head, rest)) = line.split_once(':') else {
        return false;
    };
    if line.starts_with([' ', '\t', '#']) || rest.trim_start_matches(':').starts_with('=') {
        return false;
    }
    let mut words = head.trim_start_matches('@').split_whitespace();
    if runner == "just" {
        words.next() == Some(name)
            && words
                .next()
                .is_none_or(|word| word.starts_with('*') || word.contains('='))
    } else {
        !head.contains('=') && words.any(|word| word == name)
    }
}
