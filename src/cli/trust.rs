//! `ralph trust`.

use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::config::{PROJECT_FILE, SettingsFile, project, trust};

/// Trusts the project's settings, and says what that allows.
pub fn run() -> Result<ExitCode> {
    let file = SettingsFile::read_project(&project::current()?)?;
    let file = file.with_context(|| {
        format!("this project has no {PROJECT_FILE} to trust; `ralph init` writes one")
    })?;
    trust::grant(&file)?;
    say!("Trusted {} until it changes.", file.path.display())?;
    for power in file.powers() {
        say!("  A loop may {power}")?;
    }
    Ok(ExitCode::SUCCESS)
}
