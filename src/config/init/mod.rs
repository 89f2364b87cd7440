//! Works out a project's format, lint and test commands from its files, and writes them as settings.

mod languages;
mod node;
mod python;
mod recipes;

use std::path::Path;

use crate::store::model::ProviderName;
use crate::sys::files::TextFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Format,
    Lint,
    Types,
    Test,
    Other,
}

#[derive(Debug)]
pub struct Step {
    role: Role,
    pub name: String,
    pub run: String,
    /// Whether it rewrites files.
    pub fix: bool,
}

impl Step {
    fn new(role: Role, run: impl Into<String>) -> Self {
        let name = match role {
            Role::Format => "format",
            Role::Lint => "lint",
            Role::Types => "types",
            Role::Test => "test",
            Role::Other => "check",
        };
        Self {
            role,
            name: name.into(),
            run: run.into(),
            fix: role == Role::Format,
        }
    }
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.0.join(name).exists())
    }

    /// These files, joined. One that cannot be read gives no hints.
    fn text(&self, names: &[&str]) -> String {
        let files = names
            .iter()
            .filter_map(|name| TextFile::read(&self.0.join(name), 4 << 20).ok());
        files.map(|file| file.text + "\n").collect()
    }
}

/// The checks for a project, in the order that they run.
pub fn detect(root: &Path) -> Vec<Step> {
    type Detector = fn(&Project) -> Vec<Step>;
    const LANGUAGES: [(&str, Detector); 6] = [
        ("rust", languages::cargo),
        ("js", node::steps),
        ("python", python::steps),
        ("go", languages::go),
        ("gradle", languages::gradle),
        ("maven", languages::maven),
    ];
    let project = Project(root);
    // A project's own recipe knows its flags better than any guess.
    let mut steps = recipes::steps(&project);
    let own_roles: Vec<_> = steps.iter().map(|step| step.role).collect();
    let found = LANGUAGES.map(|(language, detect)| (language, detect(&project)));
    let is_mixed = found.iter().filter(|(_, steps)| !steps.is_empty()).count() > 1;
    for (language, guessed) in found {
        for step in guessed
            .into_iter()
            .filter(|step| !own_roles.contains(&step.role))
        {
            steps.push(if is_mixed {
                Step {
                    name: format!("{language} {}", step.name),
                    ..step
                }
            } else {
                step
            });
        }
    }
    steps.sort_by_key(|step| (!step.fix, step.role));
    steps
}

/// The text of a `ralph.toml`. The `[ci]` table is commented out unless `is_ci_on`.
pub fn settings(steps: &[Step], provider: &ProviderName, is_ci_on: bool) -> String {
    let quoted = |text: &str| toml_edit::Value::from(text).to_string();
    let mut text = String::from(
        "# Settings for ralph. After an edit, run `ralph trust` to use them inside an agent's CLI.\n\n\
         max_stall = 5  # stop after this many iterations in a row that change nothing\n\
         # max_iterations = 100\n\
         # protect = [\"tests/acceptance/**\"]  # a change here voids the agent's claim\n\n\
         # The work is done only when every check passes. `ralph check` runs them now.\n",
    );
    if steps.is_empty() {
        text += "# [[check]]\n# name = \"test\"\n# run = \"make test\"\n\n";
    }
    for Step { name, run, fix, .. } in steps {
        let fix = if *fix {
            "fix = true  # rewrites files, so it runs first\n"
        } else {
            ""
        };
        text += &format!(
            "[[check]]\nname = {}\nrun = {}\n{fix}\n",
            quoted(name),
            quoted(run)
        );
    }
    let off = if is_ci_on { "" } else { "# " };
    let note = if *provider == ProviderName::Local {
        "  # runs the checks on a clean checkout"
    } else {
        ""
    };
    format!(
        "{text}# With this table, ralph commits what passes, pushes it, and works until CI is green.\n\
         {off}[ci]\n{off}provider = \"{provider}\"{note}\n"
    )
}
