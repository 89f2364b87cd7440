//! The Python tools that a project configures or depends on, run in its own environment.

use std::fs;

use super::detected::{CheckPurpose, DetectedCheck, ProjectFiles};

const MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
    "Pipfile",
    "requirements.txt",
    "requirements-dev.txt",
    "dev-requirements.txt",
];

const RUNNERS: [(&str, &str); 5] = [
    ("uv.lock", "uv run "),
    ("poetry.lock", "poetry run "),
    ("pdm.lock", "pdm run "),
    ("Pipfile", "pipenv run "),
    (
        ".venv",
        if cfg!(windows) {
            ".venv\\Scripts\\"
        } else {
            ".venv/bin/"
        },
    ),
];

pub fn checks(project: &ProjectFiles) -> Vec<DetectedCheck> {
    if !project.has(MANIFESTS) {
        return Vec::new();
    }
    let manifests = project.text(MANIFESTS).to_lowercase();
    let words = || {
        manifests
            .lines()
            .filter_map(|line| line.split('#').next())
            .flat_map(|line| line.split(is_separator))
    };
    let uses = |tool: &str, files: &[&str]| project.has(files) || words().any(|word| word == tool);
    let runner = RUNNERS
        .iter()
        .find(|(file, _)| project.has(&[file]))
        .map_or("", |(_, runner)| runner);

    let has_ruff = uses("ruff", &["ruff.toml", ".ruff.toml"]);
    let format = if uses("black", &[]) {
        Some("black .")
    } else {
        has_ruff.then_some("ruff format")
    };
    let lint = if has_ruff {
        Some("ruff check")
    } else {
        uses("flake8", &[".flake8"]).then_some("flake8")
    };
    let types = uses("mypy", &["mypy.ini", ".mypy.ini"]).then_some("mypy .");
    let types = types.or(uses("pyright", &["pyrightconfig.json"]).then_some("pyright"));
    let has_pytest = uses(
        "pytest",
        &["pytest.ini", "conftest.py", "tests/conftest.py"],
    );
    let unittest = format!(
        "python{} -m unittest discover -s tests",
        if cfg!(windows) { "" } else { "3" }
    );
    let test = if !has_pytest && has_unittests(project) {
        &unittest
    } else {
        "pytest"
    };
    let commands = [
        (CheckPurpose::Format, format),
        (CheckPurpose::Lint, lint),
        (CheckPurpose::Types, types),
        (CheckPurpose::Test, Some(test)),
    ];
    commands
        .into_iter()
        .filter_map(|(purpose, command)| {
            Some(DetectedCheck::new(purpose, format!("{runner}{}", command?)))
        })
        .collect()
}

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric() && c != '_'
}

fn has_unittests(project: &ProjectFiles) -> bool {
    let names = fs::read_dir(project.root.join("tests"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let mut paths = names
        .map(|name| format!("tests/{}", name.display()))
        .filter(|path| path.ends_with(".py"));
    paths.any(|path| project.text(&[&path]).contains("TestCase)"))
}
