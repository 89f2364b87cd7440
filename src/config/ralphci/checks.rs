//! RalphCI's Review Gate, as checks: three scripts of the nearest `package.json`, run by the project's package manager.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::keys::RalphCiKeys;
use crate::sys::files::TextFile;
use crate::sys::npm;
use crate::sys::span::Span;
use crate::workspace::git::Git;

const MANIFEST: &str = "package.json";
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const TESTS: &str = "test:run";
const STEPS: [(&str, &str); 3] = [
    ("reviewGate.formatFixEnabled", "format:fix"),
    ("reviewGate.lintFixEnabled", "lint:fix"),
    ("reviewGate.testsEnabled", TESTS),
];

/// The checks, as `ralph.toml` would list them.
pub fn translate(
    keys: &mut RalphCiKeys,
    project: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<Value>> {
    let is_on = keys.switch("reviewGate.enabled")?.unwrap_or(true);
    let test_timeout = keys
        .time("reviewGate.testTimeoutSeconds", 1.0)?
        .unwrap_or(Span::seconds(60));
    let mut scripts = Vec::new();
    for (key, script) in STEPS {
        if keys.switch(key)?.unwrap_or(true) && is_on {
            scripts.push(script);
        }
    }
    if scripts.is_empty() {
        return Ok(Vec::new());
    }
    let package = NodePackage::nearest(project)?;
    let mut checks = Vec::new();
    for script in scripts {
        let is_test = script == TESTS;
        let run = if package.has(script) {
            package.run(script)
        } else if is_test && package.has("test") {
            package.run("test")
        } else if package.manifest.is_some() && !is_test {
            continue;
        } else {
            // The first task is often to set the project up.
            if is_test {
                warnings.push(format!(
                    "no {MANIFEST} has a `{TESTS}` script yet, and no test runs until one does. \
                     For another command, pass --check."
                ));
            }
            package.run_once_present(script)
        };
        checks.push(json!({"name": script, "run": run, "fix": !is_test, "timeout": is_test.then_some(test_timeout)}));
    }
    Ok(checks)
}

/// The nearest `package.json`, if there is one, and what runs its scripts.
struct NodePackage {
    manifest: Option<Value>,
    manager: &'static str,
}

impl NodePackage {
    fn nearest(project: &Path) -> Result<Self> {
        let top = Git::around(project).map_or(project, |git| git.top);
        let folders = || {
            project
                .ancestors()
                .take_while(|folder| folder.starts_with(top))
        };
        let read = |path: &Path| -> Result<Value> {
            let text = TextFile::read(path, MAX_MANIFEST_BYTES)?.text;
            serde_json::from_str(&text).with_context(|| path.display().to_string())
        };
        let manifest = folders()
            .map(|folder| folder.join(MANIFEST))
            .find(|path| path.is_file());
        let manifest = manifest.as_deref().map(read).transpose()?;

        let unnamed = || {
            if which::which("pnpm").is_err() && which::which("npm").is_ok() {
                "npm"
            } else {
                "pnpm"
            }
        };
        Ok(Self {
            manager: npm::manager(manifest.as_ref().unwrap_or(&Value::Null), folders())
                .unwrap_or_else(unnamed),
            manifest,
        })
    }

    fn has(&self, script: &str) -> bool {
        self.manifest
            .as_ref()
            .is_some_and(|manifest| npm::script(manifest, script).is_some())
    }

    /// The command that runs a script.
    fn run(&self, script: &str) -> String {
        format!(
            "{}{} {script}",
            self.manager,
            if ["pnpm", "yarn"].contains(&self.manager) {
                ""
            } else {
                " run"
            }
        )
    }

    /// The command that runs a script, and passes for as long as there is none.
    fn run_once_present(&self, script: &str) -> String {
        // Yarn has no such option.
        let run = format!(
            "{} run --if-present {script}",
            self.manager.replace("yarn", "npm")
        );
        match self.manifest {
            Some(_) => run,
            None if cfg!(windows) => format!("if exist {MANIFEST} {run}"),
            None => format!("test ! -f {MANIFEST} || {run}"),
        }
    }
}
