//! Takes stock of a project before the first turn, and warns of settings that cannot work yet.

use anyhow::{Result, ensure};

use super::prepare_delivery::prepare_delivery;
use crate::engine::facts::Preparation;
use crate::proof::checks::Selection;
use crate::proof::original_tests;
use crate::store::model::{Baseline, Loop};
use crate::sys::process;
use crate::ui;
use crate::workspace::git::Git;
use crate::workspace::{Files, stamps};

pub fn prepare(state: &Loop) -> Result<Preparation> {
    let settings = &state.settings;
    let mut found = Preparation::default();
    if !state.task.contains(char::is_whitespace) && state.project.join(&state.task).is_file() {
        found
            .warnings
            .push("The task is only a file's name. Did you mean --prompt-file or --tasks?".into());
    }
    for check in &settings.checks {
        if let Some(program) = process::missing_program(&check.run, &state.project) {
            found.lacks_program = true;
            found.warnings.push(format!(
                "`{program}` is not installed, so the check `{}` cannot pass yet.",
                check.name
            ));
        }
    }
    if !settings.hidden_checks.is_empty() && state.driver.host().is_some() {
        found.warnings.push(
            "The model can read what you typed, so keep hidden checks in your own settings file."
                .into(),
        );
    }
    if settings.watches_files() {
        let files = Files::new(state, Git::around(&state.project));
        let (mut baseline, snapshot) = files.take_stock(settings.tasks.as_deref())?;
        // Without `--allow-dirty`, any uncommitted change is refused below.
        ensure!(
            snapshot.findings().is_empty() || !settings.git.allow_dirty,
            "your uncommitted changes cannot be committed: {}; put that right, or pass --allow-path",
            ui::guard::findings(snapshot.findings())
        );
        if let Some(git) = files.git {
            original_tests::keep_untracked(git, &state.project, &mut baseline, &settings.checks)?;
        }
        found
            .warnings
            .extend(unmatched_patterns(state, files, &baseline)?);
        found.files = Some((baseline, snapshot));
    }
    if settings.commits() {
        found.delivery = Some(prepare_delivery(state, &mut found.warnings)?);
    }
    Ok(found)
}

/// A warning for each check and each `protect` pattern that no file matches.
fn unmatched_patterns(state: &Loop, files: Files, baseline: &Baseline) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let everything = Selection::full(&state.settings.checks, &state.project, files.git)?;
    for check in &state.settings.checks {
        if everything.files_for(check)?.is_none() {
            warnings.push(format!(
                "No file matches the check `{}` yet, so it is skipped.",
                check.name
            ));
        }
    }
    for pattern in &state.settings.protect {
        let matcher = stamps::matcher(std::slice::from_ref(pattern))?;
        if !baseline.protected.keys().any(|path| matcher.is_match(path)) {
            warnings.push(format!("No file matches `{pattern}` under `protect` yet."));
        }
    }
    Ok(warnings)
}
