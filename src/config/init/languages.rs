//! Languages whose build tool has the same commands in every project.

use super::detected::{Candidate, ProjectFiles};

/// The usual commands of each language that the project has.
pub fn candidates(project: &ProjectFiles) -> Vec<Candidate> {
    let languages = [cargo, go, gradle, maven, ruby, php, elixir, dotnet, cmake];
    let found = languages.iter().filter_map(|detect| detect(project));
    found.flatten().collect()
}

/// The commands that fetch what those languages do not fetch by themselves.
pub fn installs(project: &ProjectFiles) -> Vec<Candidate> {
    let installs = [
        ("Gemfile", "bundle install"),
        ("composer.json", "composer install --no-interaction"),
        ("mix.exs", "mix deps.get"),
    ];
    let needed = installs.iter().filter(|(file, _)| project.has(&[file]));
    needed
        .map(|(file, line)| Candidate::new(*line, *file))
        .collect()
}

/// Those of the commands that apply, as suggested by `file`.
fn usual(file: &str, commands: &[(bool, &str)]) -> Option<Vec<Candidate>> {
    let used = commands.iter().filter(|(applies, _)| *applies);
    Some(used.map(|(_, line)| Candidate::new(*line, file)).collect())
}

fn cargo(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let file = project.first(&["Cargo.toml"])?;
    let is_workspace = project
        .text(&[file])
        .lines()
        .any(|line| line.trim_start().starts_with("[workspace"));
    let all = if is_workspace { " --all" } else { "" };
    let workspace = if is_workspace { " --workspace" } else { "" };
    let clippy = format!("cargo clippy{workspace} --all-targets -- -D warnings");
    usual(
        file,
        &[
            (true, &format!("cargo fmt{all}")),
            (true, &clippy),
            (true, &format!("cargo test{workspace}")),
        ],
    )
}

fn go(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let has_golangci = project.has(&[
        ".golangci.yml",
        ".golangci.yaml",
        ".golangci.toml",
        ".golangci.json",
    ]);
    usual(
        project.first(&["go.mod"])?,
        &[
            (true, "go fmt ./..."),
            (has_golangci, "golangci-lint run"),
            (true, "go vet ./..."),
            (true, "go test ./..."),
        ],
    )
}

fn gradle(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let files = [
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    let build = project.text(&files);
    let gradle = wrapper(project, "gradlew", "gradle");
    let has_linter = ["checkstyle", "detekt", "ktlint", "pmd", "spotbugs"]
        .iter()
        .any(|tool| build.contains(tool));
    usual(
        project.first(&files)?,
        &[
            (
                build.contains("spotless"),
                &format!("{gradle} spotlessApply"),
            ),
            (has_linter, &format!("{gradle} check -x test")),
            (true, &format!("{gradle} test")),
        ],
    )
}

fn maven(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let file = project.first(&["pom.xml"])?;
    let pom = project.text(&[file]);
    let goal = |goal: &str| format!("{} -B {goal}", wrapper(project, "mvnw", "mvn"));
    usual(
        file,
        &[
            (
                pom.contains("spotless-maven-plugin"),
                &goal("spotless:apply"),
            ),
            (
                pom.contains("maven-checkstyle-plugin"),
                &goal("checkstyle:check"),
            ),
            // A module may need the jar of another, which `test` does not make.
            (pom.contains("<modules>"), &goal("verify")),
            (true, &goal("test")),
        ],
    )
}

fn ruby(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let has_tests = project.has(&["test"]);
    usual(
        project.first(&["Gemfile"])?,
        &[
            (project.has(&[".standard.yml"]), "bundle exec standardrb"),
            (project.has(&[".rubocop.yml"]), "bundle exec rubocop"),
            (project.has(&[".rspec", "spec"]), "bundle exec rspec"),
            (
                has_tests && project.has(&["bin/rails"]),
                "bundle exec rails test",
            ),
            (
                has_tests && project.has(&["Rakefile"]),
                "bundle exec rake test",
            ),
        ],
    )
}

fn php(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let file = project.first(&["composer.json"])?;
    let manifest = project.json(file);
    let scripts = ["lint", "phpcs", "phpstan", "analyse", "phpunit", "test"]
        .into_iter()
        .filter(|name| !manifest["scripts"][name].is_null())
        .map(|name| Candidate::new(format!("composer run {name}"), file));
    let needs = |package: &str| !manifest["require-dev"][package].is_null();
    let is_set_up = |name: &str| project.has(&[name, &format!("{name}.dist")]);
    let tools = [
        (is_set_up("phpcs.xml"), "php vendor/bin/phpcs"),
        (is_set_up("phpstan.neon"), "php vendor/bin/phpstan analyse"),
        (is_set_up("psalm.xml"), "php vendor/bin/psalm"),
        (needs("pestphp/pest"), "php vendor/bin/pest"),
        (is_set_up("phpunit.xml"), "php vendor/bin/phpunit"),
    ];
    Some(scripts.chain(usual(file, &tools)?).collect())
}

fn elixir(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let file = project.first(&["mix.exs"])?;
    usual(
        file,
        &[
            (project.has(&[".formatter.exs"]), "mix format"),
            (project.text(&[file]).contains(":credo"), "mix credo"),
            (true, "mix test"),
        ],
    )
}

fn dotnet(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let kinds: [&[&str]; 2] = [&[".sln", ".slnx"], &[".csproj", ".fsproj"]];
    let files = ["", "src"].into_iter().flat_map(|folder| {
        let names = kinds.iter().flat_map(|it| project.names_in(folder, it));
        let path = |name| format!("{folder}/{name}").trim_matches('/').to_owned();
        names.map(path).collect::<Vec<_>>()
    });
    // Any other name would need quotes, which differ from shell to shell.
    let is_plain = |c: char| c.is_alphanumeric() || "._-/ ".contains(c);
    let file = { files }.find(|file| file.chars().all(is_plain))?;
    let quote = if file.contains(' ') { "\"" } else { "" };
    usual(
        &file,
        &[(true, &format!("dotnet test {quote}{file}{quote}"))],
    )
}

fn cmake(project: &ProjectFiles) -> Option<Vec<Candidate>> {
    let file = project.first(&["CMakeLists.txt"])?;
    let text = project.text(&[file, "test/CMakeLists.txt", "tests/CMakeLists.txt"]);
    let text = text.to_lowercase();
    let has_tests = ["enable_testing", "ctest", "add_test"]
        .iter()
        .any(|mark| text.contains(mark));
    let line = "cmake -S . -B build && cmake --build build --config Debug && \
        ctest --test-dir build -C Debug --output-on-failure --no-tests=error";
    usual(file, &[(has_tests, line)])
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
