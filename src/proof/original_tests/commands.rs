//! What the words of a check's command mean: which programs test, lint or run another, and which scripts judge the product.

use anyhow::Result;

use super::paths::{self, Role};
use super::tokens::Language;
use super::work::Work;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
pub const TASK_RUNNERS: [(&[&str], &[&str]); 5] = [
    (&["make", "gmake", "$MAKE"], &MAKEFILES),
    (&["just"], &["justfile", "Justfile", ".justfile"]),
    (&["task"], &["Taskfile.yml", "Taskfile.yaml"]),
    (&["rake"], &["Rakefile"]),
    (&["invoke", "inv"], &["tasks.py"]),
];
pub const PACKAGE_MANAGERS: [&str; 11] = [
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "npm-run-all",
    "run-s",
    "run-p",
    "concurrently",
    "turbo",
    "lerna",
    "--run",
];
pub const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "dash", "pwsh", "source", "."];
pub const INTERPRETERS: [&str; 9] = [
    "python", "python3", "node", "tsx", "ts-node", "run", "ruby", "perl", "java",
];
pub const RUNNERS: [&str; 20] = [
    "pytest",
    "unittest",
    "doctest",
    "tox",
    "nox",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "tap",
    "tape",
    "--test",
    "tsd",
    "nextest",
    "mvn",
    "gradle",
    "gradlew",
    "bats",
    "ctest",
    "org.junit.runner.JUnitCore",
];
pub const LINTERS: [&str; 23] = [
    "ruff",
    "flake8",
    "pylint",
    "black",
    "isort",
    "mypy",
    "pyright",
    "eslint",
    "prettier",
    "biome",
    "standard",
    "xo",
    "tsc",
    "oxlint",
    "gofmt",
    "vet",
    "golangci-lint",
    "staticcheck",
    "clippy",
    "fmt",
    "rustfmt",
    "shellcheck",
    "pycodestyle",
];
/// Words of a command that judge nothing themselves.
pub const PLUMBING: [&str; 6] = ["cd", "set", "echo", "export", "exit", "true"];
/// How words start in the path of a script that checks the product, and is no part of it.
const CHECK_WORDS: [&str; 16] = [
    "test", "check", "verif", "validat", "lint", "spec", "gate", "assert", "smoke", "cover",
    "grade", "judge", "accept", "runtest", "selftest", "regress",
];
/// The same for a file that says what is expected.
pub const EXPECTATION_WORDS: [&str; 5] = ["expected", "golden", "baseline", "cases", "threshold"];
pub const SETTINGS_OPTIONS: [&str; 9] = [
    "--config",
    "--config-file",
    "--rcfile",
    "--cov-config",
    "--require",
    "--import",
    "--justfile",
    "--makefile",
    "include",
];

/// Whether a file that a check runs is there to judge the product. A check may also run the product itself.
pub fn is_check_script(work: &Work, path: &str, is_whole_check: bool) -> Result<bool> {
    let is_installed = path.contains("node_modules/") || path.contains("venv/");
    if is_in_product(path) || is_installed || matches!(Role::of(path), Role::TestCode(_)) {
        return Ok(false);
    }
    let Some(text) = work.old_text(path)? else {
        return Ok(false);
    };
    let is_program = Language::of(path).is_some();
    if !is_program
        && !is_whole_check
        && !text.starts_with("#!")
        && !["sh", "bash", "rb", "pl", "ps1"].contains(&paths::extension(path))
    {
        return Ok(false);
    }
    let has_functions =
        has_word(&text, &["def", "function", "fn", "func", "class"]) || text.contains("=>");
    Ok(starts_any(path, &CHECK_WORDS)
        || paths::words(path).any(|word| word == "ci")
        || has_word(&text, &RUNNERS)
        || (!is_program && words_of(&text).any(is_test_or_check))
        || ["npm test", "go test", "cargo test", "make test"]
            .iter()
            .any(|command| text.contains(command))
        || (is_program && text.contains("assert") && !has_functions)
        || (!is_program && is_whole_check))
}

fn is_test_or_check(word: &str) -> bool {
    word.contains(['.', '/']) && (Role::of(word).is_test() || starts_any(word, &CHECK_WORDS))
}

pub fn is_in_product(path: &str) -> bool {
    path.starts_with("src/") || path.contains("/src/")
}

pub fn words_of(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split(|c: char| c.is_whitespace() || "\"'=<>,[]".contains(c));
    words.filter(|word| !word.is_empty())
}

pub fn has_word(text: &str, words: &[&str]) -> bool {
    let mut all = text.split(|c: char| c.is_whitespace() || "\"'/;&|()`,[]".contains(c));
    all.any(|word| words.contains(&word))
}

pub fn starts_any(path: &str, starts: &[&str]) -> bool {
    paths::words(path).any(|word| starts.iter().any(|start| word.starts_with(start)))
}
