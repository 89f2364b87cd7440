//! `ralph trust`.

use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::config::{PROJECT_FILE, Source, project, trust};

pub fn run() -> Result<ExitCode> {
    let source = Source::of_project(&project::current()?)?;
    let source = source.with_context(|| {
        format!("this project has no {PROJECT_FILE} to trust; `ralph init` writes one")
    })?;
    trust::grant(&source)?;
    say!("Trusted {} until it changes.", source.path.display())?;
    for power in source.powers() {
        say!("  A loop may {power}")?;
    }
    Ok(ExitCode::SUCCESS)
}
