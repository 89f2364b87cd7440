//! Works out a project's format, lint and test commands from its files, and writes them as settings.

mod detected;
mod languages;
mod node;
mod python;
mod recipes;

use std::path::Path;

use crate::store::model::ProviderName;
pub use detected::DetectedCheck;
use detected::ProjectFiles;

/// The checks for a project, in the order that they run.
pub fn detect(root: &Path) -> Vec<DetectedCheck> {
    type Detector = fn(&ProjectFiles) -> Vec<DetectedCheck>;
    const LANGUAGES: [(&str, Detector); 6] = [
        ("rust", languages::cargo),
        ("js", node::checks),
        ("python", python::checks),
        ("go", languages::go),
        ("gradle", languages::gradle),
        ("maven", languages::maven),
    ];
    let project = ProjectFiles { root };
    // A project's own recipe knows its flags better than any guess.
    let mut checks = recipes::checks(&project);
    let own_purposes: Vec<_> = checks.iter().map(|check| check.purpose).collect();
    let found = LANGUAGES.map(|(language, detect)| (language, detect(&project)));
    let is_mixed = found
        .iter()
        .filter(|(_, checks)| !checks.is_empty())
        .count()
        > 1;
    for (language, guessed) in found {
        for mut check in guessed {
            if own_purposes.contains(&check.purpose) {
                continue;
            }
            if is_mixed {
                check.name = format!("{language} {}", check.name);
            }
            checks.push(check);
        }
    }
    checks.sort_by_key(|check| (!check.fix, check.purpose));
    checks
}

/// The text of a `ralph.toml`. The `[ci]` table is commented out unless `is_ci_on`.
pub fn settings(checks: &[DetectedCheck], provider: &ProviderName, is_ci_on: bool) -> String {
    let quoted = |text: &str| toml_edit::Value::from(text).to_string();
    let mut text = String::from(
        "# Settings for ralph. After an edit, run `ralph trust` to use them inside an agent's CLI.\n\n\
         max_stall = 5  # stop after this many iterations in a row that change nothing\n\
         # max_iterations = 100\n\
         # protect = [\"tests/acceptance/**\"]  # a change here voids the agent's claim\n\n\
         # The work is done only when every check passes. `ralph check` runs them now.\n",
    );
    if checks.is_empty() {
        text += "# [[check]]\n# name = \"test\"\n# run = \"make test\"\n\n";
    }
    for DetectedCheck { name, run, fix, .. } in checks {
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
