//! What a file is to the checks, as far as its path tells.

use super::tokens::Language;

const TEST_FOLDERS: [&str; 14] = [
    "test",
    "tests",
    "testing",
    "__tests__",
    "spec",
    "specs",
    "e2e",
    "cypress",
    "testsuite",
    "unittests",
    "testfixtures",
    "integrationtest",
    "androidtest",
    "test-d",
];
const DATA_FOLDERS: [&str; 14] = [
    "testdata",
    "test_data",
    "test-data",
    "fixtures",
    "fixture",
    "__fixtures__",
    "snapshots",
    "__snapshots__",
    "tap-snapshots",
    "golden",
    "goldens",
    "expected",
    "__mocks__",
    "cassettes",
];
const DATA_WORDS: [&str; 5] = ["snap", "golden", "expected", "approved", "ambr"];

/// How the names start of files that a test runner reads, and that hold nothing else.
const RUNNER_SETTINGS: [&str; 35] = [
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    ".coveragerc",
    "noxfile.py",
    "nose2.cfg",
    "unittest.cfg",
    "sitecustomize.",
    "usercustomize.",
    ".mocharc",
    "mocha.opts",
    "jest.config.",
    "jest.setup.",
    "setupTests.",
    "vitest.config.",
    "vitest.workspace.",
    "vitest.setup.",
    "ava.config.",
    "karma.conf.",
    "playwright.config.",
    "cypress.config.",
    "jasmine.json",
    ".taprc",
    ".nycrc",
    "nyc.config.",
    ".c8rc",
    ".npmrc",
    "bunfig.toml",
    "nextest.toml",
    "tarpaulin.toml",
    ".testcoverage.",
    "junit-platform.properties",
    "testng.xml",
    "maven.config",
];
/// The same for linters, each with the words of a command that runs it.
const LINTER_SETTINGS: [(&str, &[&str]); 17] = [
    ("ruff.toml", &["ruff"]),
    (".ruff.toml", &["ruff"]),
    (".flake8", &["flake8"]),
    ("mypy.ini", &["mypy"]),
    (".mypy.ini", &["mypy"]),
    ("pyrightconfig.json", &["pyright"]),
    ("pylintrc", &["pylint"]),
    (".pylintrc", &["pylint"]),
    (".eslint", &["eslint", "lint"]),
    ("eslint.config.", &["eslint", "lint"]),
    ("biome.json", &["biome"]),
    (".golangci.", &["golangci-lint"]),
    ("clippy.toml", &["clippy"]),
    (".clippy.toml", &["clippy"]),
    (".shellcheckrc", &["shellcheck"]),
    ("checkstyle", &["checkstyle", "mvn", "gradle", "gradlew"]),
    (".pre-commit-config.", &["pre-commit", "prek"]),
];
/// Modules that run tests or judge them. A file of the project with such a name can be imported in their place.
const RUNNER_MODULES: [&str; 9] = [
    "pytest",
    "_pytest",
    "pluggy",
    "unittest",
    "doctest",
    "coverage",
    "nose2",
    "pytest_cov",
    "py",
];

/// A file's part in the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Tests, or their helpers, in a language that ralph reads.
    TestCode(Language),
    /// Any other file of the tests: a fixture, a snapshot, or code in another language.
    TestData,
    RunnerSettings,
    /// With the words of a command that runs the linter.
    LinterSettings(&'static [&'static str]),
    Other,
}

impl Role {
    pub fn of(path: &str) -> Self {
        let name = file_name(path);
        let folders: Vec<_> = folder(path).split('/').map(str::to_lowercase).collect();
        let is_in = |names: &[&str]| folders.iter().any(|folder| names.contains(&&**folder));
        let language = Language::of(path);
        if RUNNER_SETTINGS.iter().any(|start| name.starts_with(start))
            || path.contains(".cargo/config")
            || name.ends_with(".pth")
        {
            return Self::RunnerSettings;
        }
        if let Some((_, words)) = LINTER_SETTINGS
            .iter()
            .find(|(start, _)| name.starts_with(start))
        {
            return Self::LinterSettings(words);
        }
        // Java's folders name packages, and `src/main` holds no test whatever they are called.
        if path.contains("src/main/") {
            return Self::Other;
        }
        let is_in_tests = folders.iter().any(|folder| is_test_folder(folder));
        let is_prose = matches!(extension(path), "md" | "rst" | "adoc");
        let is_expectation =
            language.is_none() && words(name).any(|word| DATA_WORDS.contains(&&*word));
        // A product has modules called `snapshots` or `fixtures` too.
        let is_product = language.is_some()
            && !is_in_tests
            && !is_in(&["testdata", "__mocks__", "__fixtures__", "tap-snapshots"]);
        if is_expectation || (is_in(&DATA_FOLDERS) && !is_product) {
            return Self::TestData;
        }
        // `specs/` and `testing/` are as often plans, or a library for the product's users.
        let is_ambiguous = |folder: &String| ["spec", "specs", "testing"].contains(&&**folder);
        let is_surely_in_tests = folders
            .iter()
            .any(|folder| is_test_folder(folder) && !is_ambiguous(folder));
        let is_at_top = folders.first().is_some_and(|folder| is_test_folder(folder));
        match language {
            Some(language)
                if is_test_name(path) || is_helper_name(name) || name == "conftest.py" =>
            {
                Self::TestCode(language)
            }
            Some(language) if is_surely_in_tests || is_at_top => Self::TestCode(language),
            None if is_prose && (!is_surely_in_tests || name.starts_with("README")) => Self::Other,
            None if is_surely_in_tests || (is_test_name(path) && !path.starts_with(".github/")) => {
                Self::TestData
            }
            _ => Self::Other,
        }
    }

    pub fn is_test(self) -> bool {
        matches!(self, Self::TestCode(_) | Self::TestData)
    }
}

fn is_test_folder(name: &str) -> bool {
    TEST_FOLDERS.contains(&name)
        || is_helper_name(name)
        || name.ends_with("_tests")
        || name.ends_with("-tests")
        || name.ends_with(".tests")
}

/// `testutil`, `test_helpers` and the like.
fn is_helper_name(name: &str) -> bool {
    let rest = name
        .strip_prefix("test")
        .map(|rest| rest.trim_start_matches(['_', '-']).to_lowercase());
    rest.is_some_and(|rest| {
        ["util", "helper", "support"]
            .iter()
            .any(|word| rest.starts_with(word))
    })
}

/// Whether a runner would take the file for tests by its name alone.
pub fn is_test_name(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let ends = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
    match extension(path) {
        "go" => ends(&["_test"]),
        "rs" => stem == "tests" || stem == "test" || ends(&["_test", "_tests"]),
        "java" | "kt" | "scala" | "groovy" | "cs" | "php" | "swift" => {
            ends(&["Test", "Tests", "TestCase", "IT"])
        }
        "bats" | "feature" => true,
        "json" | "yaml" | "yml" | "toml" | "txt" | "ini" | "cfg" | "in" | "lock" => false,
        _ => {
            ["test", "tests"].contains(&stem)
                || stem.starts_with("test_")
                || stem.starts_with("test-")
                || ends(&[
                    "_test", "_tests", "-test", ".test", ".spec", ".test-d", ".cy",
                ])
                || (ends(&["_spec", "-spec"]) && extension(path) != "py")
        }
    }
}

/// Whether a new file could be loaded in place of a test runner or its assertions.
pub fn shadows_runner(path: &str) -> bool {
    let is_runner = |name: &str| RUNNER_MODULES.contains(&name);
    let parent = file_name(folder(path));
    // Deeper down, it is part of a package.
    let is_importable = |path: &str| {
        ["", "src", "lib"].contains(&folder(path)) || is_test_folder(file_name(folder(path)))
    };
    match extension(path) {
        "py" | "pyc" if stem(path).starts_with("__") => {
            is_runner(parent) && is_importable(folder(path))
        }
        "py" | "pyc" => is_runner(stem(path)) && is_importable(path),
        "java" => {
            ["org/junit/", "junit/framework/", "org/testng/"]
                .iter()
                .any(|it| path.contains(it))
                || ["Assert", "Assertions", "Test"].contains(&stem(path))
        }
        _ => {
            path.split('/').any(|part| part == "node_modules")
                || path.ends_with("-info/entry_points.txt")
                || path.contains("META-INF/services/org.junit")
        }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Empty at the top.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

pub fn extension(path: &str) -> &str {
    file_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}

/// The words of a name, in lower case.
pub fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|c: char| !c.is_alphabetic())
        .map(str::to_lowercase)
}

/// `path` as seen from `folder`, with no `.` or `..` in it. `None` if it leads out of the repository.
pub fn join(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
