//! The Python tools that a project configures or depends on, run in its own environment.

use super::detected::{Candidate, Language, ProjectFiles};
use super::meaning::Meaning;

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

/// Each manager of environments, with the file that shows it and its command to install.
const MANAGERS: [(&str, &str, &str); 4] = [
    ("uv", "uv.lock", "uv sync"),
    ("poetry", "poetry.lock", "poetry install"),
    ("pdm", "pdm.lock", "pdm install"),
    ("pipenv", "Pipfile", "pipenv install --dev"),
];

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const VENV_PROGRAMS: &str = if cfg!(windows) {
    ".venv\\Scripts\\"
} else {
    ".venv/bin/"
};

pub fn candidates(project: &ProjectFiles) -> Vec<Candidate> {
    let Some(manifest) = project.first(MANIFESTS) else {
        return Vec::new();
    };
    let has = |tool, files: &[&str]| project.has(files) || uses(tool, project);
    let has_ruff = has("ruff", &["ruff.toml", ".ruff.toml"]);
    let mypy_settings = project.text(&["pyproject.toml", "mypy.ini", ".mypy.ini", "setup.cfg"]);
    // An argument would override the files that mypy's settings name.
    let mypy = match names_mypy_targets(&mypy_settings) {
        true => "mypy",
        false if project.has(&["src"]) => "mypy src",
        false => "mypy .",
    };
    let tests = test_files(project);
    let has_pytest = has(
        "pytest",
        &["pytest.ini", "conftest.py", "tests/conftest.py"],
    );
    let has_test_case = |path: &String| project.text(&[path]).contains("TestCase)");
    let unittest = tests.iter().find(|path| has_test_case(path));
    let folder = unittest.and_then(|path| path.split('/').next());
    let discover = format!("{PYTHON} -m unittest discover -s {}", folder.unwrap_or("."));
    // The Python files of a C or C++ project are often only its bindings or its build scripts.
    let may_have_tests = !tests.is_empty() || !project.has(&["CMakeLists.txt"]);
    let commands = [
        (has("black", &[]), "black ."),
        (has_ruff && formats_with_ruff(project), "ruff format"),
        (has_ruff, "ruff check"),
        (has("flake8", &[".flake8"]), "flake8"),
        (has("mypy", &["mypy.ini", ".mypy.ini"]), mypy),
        (has("pyright", &["pyrightconfig.json"]), "pyright"),
        (has_pytest, "pytest"),
        (
            project.has(&["manage.py"]),
            &format!("{PYTHON} manage.py test"),
        ),
        (unittest.is_some(), &discover),
        (may_have_tests, "pytest"),
    ];
    let used = commands.iter().filter(|(is_used, _)| *is_used);
    used.map(|(_, line)| Candidate::new(*line, manifest))
        .collect()
}

/// The line as it runs in the project's environment. CI activates that beforehand, and ralph does not.
pub fn in_environment(line: &str, meaning: &Meaning, project: &ProjectFiles) -> String {
    let mut duties = meaning.duties.iter();
    let is_python = duties.any(|duty| duty.language == Some(Language::Python));
    let program = line.split(' ').next().unwrap_or_default();
    if !is_python || meaning.has_environment || program.contains(['=', '/']) || line.contains("&&")
    {
        return line.into();
    }
    let is_recipe = program == "make" || program == "just";
    match manager(project) {
        Some((name, ..)) => format!("{name} run {line}"),
        None if project.has(&[".venv"]) && !is_recipe => format!("{VENV_PROGRAMS}{line}"),
        None if program == "python" => line.replacen("python", PYTHON, 1),
        None => line.into(),
    }
}

/// The command that starts pre-commit, which may be among the project's own packages.
pub fn pre_commit(project: &ProjectFiles) -> String {
    match manager(project) {
        Some((name, ..)) if project.text(MANIFESTS).contains("pre-commit") => {
            format!("{name} run pre-commit")
        }
        Some((name, ..)) if uses("prek", project) => format!("{name} run prek"),
        Some(("uv", ..)) => "uvx pre-commit".into(),
        _ => "pre-commit".into(),
    }
}

/// The command that makes the project's environment. CI's own knows which extras and groups the checks need.
pub fn install(project: &ProjectFiles, ci_lines: &[Candidate]) -> Option<Candidate> {
    let manifest = project.first(MANIFESTS)?;
    if let Some((_, file, command)) = manager(project) {
        let own = ci_lines.iter().find(|line| line.run.starts_with(command));
        return Some(own.cloned().unwrap_or(Candidate::new(command, file)));
    }
    project.first(&[".venv"])?;
    let mut wanted = Vec::new();
    if project.has(&["setup.py"]) || project.text(&["pyproject.toml"]).contains("[project]") {
        wanted.push("-e .".to_owned());
    }
    let lists = MANIFESTS.iter().filter(|name| name.ends_with(".txt"));
    wanted.extend(lists.filter_map(|list| Some(format!("-r {}", project.first(&[list])?))));
    let tools = ["black", "ruff", "flake8", "mypy", "pyright"].into_iter();
    wanted.extend(tools.filter(|tool| uses(tool, project)).map(String::from));
    let wanted = wanted.join(" ");
    let line = format!("{PYTHON} -m venv .venv && {VENV_PROGRAMS}pip install pytest {wanted}");
    Some(Candidate::new(line.trim_end(), manifest))
}

fn manager(project: &ProjectFiles) -> Option<(&'static str, &'static str, &'static str)> {
    let mut folders = project.upwards();
    folders.find_map(|folder| {
        MANAGERS
            .into_iter()
            .find(|(_, file, _)| folder.has(&[file]))
    })
}

fn uses(tool: &str, project: &ProjectFiles) -> bool {
    let manifests = project.text(MANIFESTS).to_lowercase();
    manifests
        .lines()
        .filter_map(|line| line.split('#').next())
        .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
        .any(|word| word == tool)
}

/// A project that only lints with ruff would have every file rewritten by its formatter.
fn formats_with_ruff(project: &ProjectFiles) -> bool {
    let notes = project.text(&["pyproject.toml", "tox.ini", "CONTRIBUTING.md", "README.md"]);
    notes.contains("ruff.format")
        || notes.contains("ruff format")
        || project
            .text(&["ruff.toml", ".ruff.toml"])
            .contains("[format]")
}

fn names_mypy_targets(settings: &str) -> bool {
    let mut is_in_mypy = false;
    settings.lines().map(str::trim).any(|line| {
        if line.starts_with('[') {
            is_in_mypy = line.starts_with("[mypy]") || line.starts_with("[tool.mypy]");
        }
        let key = line.split('=').next().unwrap_or_default().trim();
        is_in_mypy && ["files", "packages", "modules"].contains(&key)
    })
}

fn test_files(project: &ProjectFiles) -> Vec<String> {
    let files_in = |folder| {
        let names = project.names_in(folder, &[".py"]).into_iter();
        names.map(move |name| format!("{folder}/{name}"))
    };
    ["tests", "test"].into_iter().flat_map(files_in).collect()
}
