//! The text of a first `ralph.toml`.

use super::{DetectedCheck, Detection};
use crate::store::model::ProviderName;
use crate::sys::text;

impl Detection {
    /// The settings file. It turns CI on only if `is_ci_on`.
    pub fn settings(&self, provider: &ProviderName, is_ci_on: bool) -> String {
        let mut text = String::from(
            "# Settings for ralph. After an edit, run `ralph trust` to use them inside an agent's CLI.\n\n\
             max_stall = 5  # stop after this many iterations in a row that change nothing\n\
             # max_iterations = 100\n\
             # protect = [\"tests/acceptance/**\"]  # a change here voids the agent's claim\n",
        );
        if let Some(install) = &self.install {
            text += &format!("setup = {}  # prepares a worktree\n", quoted(&install.run));
        }
        text += "\n# The work is done only when every check passes. `ralph check` runs them now.\n";
        if self.checks.is_empty() {
            text += "# [[check]]\n# name = \"test\"\n# run = \"make test\"\n\n";
        }
        text.extend(self.checks.iter().map(check_table));
        text += "# With this table, a second agent must accept the finished work. That costs a model call or more.\n";
        text += if self.can_review { "" } else { "# " };
        text + "[review]\n\n" + &self.ci_table(provider, is_ci_on)
    }

    fn ci_table(&self, provider: &ProviderName, is_ci_on: bool) -> String {
        let off = if is_ci_on { "" } else { "# " };
        let note = if *provider == ProviderName::Local {
            "  # runs the checks on a clean checkout"
        } else {
            ""
        };
        let provider = format!("{off}provider = \"{provider}\"{note}\n");
        let effect = "ralph commits what passes, pushes it, and works until CI is green.";
        match &self.install {
            None => format!("# With this table, {effect}\n{off}[ci]\n{provider}"),
            // `--ci-provider local` needs the install step even while CI is off here.
            Some(install) => format!(
                "# When this is enabled, {effect}\n[ci]\nenabled = {is_ci_on}\n{provider}\
                 setup = {}  # the local provider runs this first\n",
                quoted(&install.run)
            ),
        }
    }
}

fn check_table(check: &DetectedCheck) -> String {
    let fix = if check.fix {
        "fix = true  # rewrites files, so it runs first\n"
    } else {
        ""
    };
    format!(
        "[[check]]  # from {}\nname = {}\nrun = {}\n{fix}\n",
        text::one_line(&check.source, 200),
        quoted(&check.name),
        quoted(&check.run)
    )
}

fn quoted(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}
