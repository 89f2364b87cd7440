//! The programs that check code, and what each is for.

use super::detected::CheckPurpose::{Format, Lint, Test, Types};
use super::detected::Language::{Cmake, Dotnet, Elixir, Go, Java, Js, Php, Python, Ruby, Rust};
use super::detected::{CheckPurpose, Language, is_among};

/// Each is a program, or a program with its subcommand. The first that fits is taken.
const TOOLS: &[(Language, CheckPurpose, &str)] = &[
    (Rust, Format, "cargo fmt"),
    (Rust, Lint, "cargo clippy"),
    (Rust, Test, "cargo test, cargo nextest"),
    (
        Js,
        Format,
        "prettier, oxfmt, dprint, biome format, deno fmt",
    ),
    (
        Js,
        Lint,
        "eslint, oxlint, biome, xo, standard, stylelint, next lint, ng lint, deno lint",
    ),
    (
        Js,
        Types,
        "tsc, tsgo, vue-tsc, tsd, svelte-check, deno check",
    ),
    (
        Js,
        Test,
        "jest, vitest, mocha, ava, tap, uvu, jasmine, react-scripts test, ng test, deno test, bun test",
    ),
    (Python, Format, "ruff format, black, isort"),
    (Python, Lint, "ruff, flake8, pylint"),
    (Python, Types, "mypy, pyright, basedpyright, ty check"),
    (Python, Test, "pytest, py.test, unittest, manage.py test"),
    (Go, Format, "go fmt, gofmt, gofumpt"),
    (Go, Lint, "go vet, golangci-lint run, staticcheck"),
    (Go, Test, "go test, gotestsum, richgo test"),
    (
        Java,
        Format,
        "mvn spotless:apply, mvn spotless:check, gradle spotlessApply, gradle spotlessCheck",
    ),
    (
        Java,
        Test,
        "mvn test, mvn verify, mvn package, mvn install, gradle test, gradle check, gradle build",
    ),
    (
        Java,
        Lint,
        "mvn checkstyle:check, gradle check, gradle detekt, gradle ktlintCheck",
    ),
    (Ruby, Lint, "rubocop, standardrb"),
    (Ruby, Test, "rspec, rails test"),
    (Php, Format, "php-cs-fixer, pint"),
    (Php, Lint, "phpcs"),
    (Php, Types, "phpstan, psalm"),
    (Php, Test, "phpunit, pest, artisan test"),
    (Elixir, Format, "mix format"),
    (Elixir, Lint, "mix credo"),
    (Elixir, Test, "mix test, mix coveralls"),
    (Dotnet, Format, "dotnet format"),
    (Dotnet, Test, "dotnet test"),
    (Cmake, Test, "ctest"),
];

/// With one of these, a formatter only reports.
const REPORTING_FLAGS: &str = "--check --check-only --check-formatted --diff --list-different --dry-run --test \
    --verify-no-changes -c -l -d check spotless:check spotlessCheck";
/// With one of these, a tool rewrites files.
const REWRITING_FLAGS: &str = "--fix --write --autocorrect";
/// With one of these, a tool checks nothing.
const IDLE_FLAGS: &str = "--version --help --no-run --collect-only --install-types --init";

/// One thing that a command checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Duty {
    /// `None` for a recipe that could be about any language.
    pub language: Option<Language>,
    pub purpose: CheckPurpose,
    /// The tool, or else the name of a script that runs none that is known.
    pub tool: String,
}

impl Duty {
    /// Whether both do the same job, if perhaps with different tools.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_general = self.language.is_none() || other.language.is_none();
        self.purpose == other.purpose && (is_general || self.language == other.language)
    }

    /// Whether the tool rewrites files when it is given these arguments.
    pub fn rewrites(&self, arguments: &[String]) -> bool {
        let has = |flags| arguments.iter().any(|word| is_among(word, flags));
        match self.purpose {
            Format if is_among(&self.tool, "prettier gofmt gofumpt") => has("--write -w"),
            Format => has(REWRITING_FLAGS) || !has(REPORTING_FLAGS),
            _ => has(REWRITING_FLAGS),
        }
    }
}

/// What a program checks when it is given these arguments, if it is a known tool.
pub fn duty(program: &str, arguments: &[String]) -> Option<Duty> {
    let program = match program {
        "mvnw" => "mvn",
        "gradlew" => "gradle",
        other => other,
    };
    if arguments.iter().any(|word| is_among(word, IDLE_FLAGS)) {
        return None;
    }
    let mut operands = arguments
        .iter()
        .filter(|word| !word.starts_with(['-', '+']));
    let subcommands: Vec<_> = match program {
        "mvn" | "gradle" => operands.collect(),
        _ => operands.next().into_iter().collect(),
    };
    let skips_tests = arguments.iter().any(|word| word.starts_with("-DskipTests"))
        || arguments.windows(2).any(|pair| pair == ["-x", "test"]);
    let fits = |tool: &&str| match tool.split_once(' ') {
        Some((name, subcommand)) => {
            name == program && subcommands.iter().any(|word| *word == subcommand)
        }
        None => *tool == program,
    };
    let mut rows = TOOLS.iter().filter(|row| !(skips_tests && row.1 == Test));
    rows.find_map(|&(language, purpose, tools)| {
        let tool = tools.split(", ").find(fits)?;
        Some(Duty {
            language: Some(language),
            purpose,
            // The goals of one build run the same tests.
            tool: if language == Java { program } else { tool }.into(),
        })
    })
}

/// The flag that ends a command which would otherwise watch for changes for ever.
pub fn run_once_flag(words: &[String]) -> Option<&'static str> {
    let has = |wanted| words.iter().any(|word| is_among(word, wanted));
    if has("--watchAll=false --watch=false --no-watch --run") {
        None
    } else if has("--watchAll") || (has("react-scripts") && has("test")) {
        Some("--watchAll=false")
    } else if has("--watch") || (has("ng") && has("test")) {
        Some("--watch=false")
    } else {
        let after_vitest = words.iter().skip_while(|word| *word != "vitest").nth(1);
        (has("vitest") && after_vitest.is_none_or(|word| word != "run")).then_some("--run")
    }
}
