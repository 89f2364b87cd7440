//! `ralph trust`.

use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::paths;
use crate::settings::{PROJECT_FILE, Source, trust};

pub fn run() -> Result<ExitCode> {
    let source = Source::of_project(&paths::current_project()?)?;
    let source =
        source.with_context(|| format!("this project has no {PROJECT_FILE} to trust; `ralph init` writes one"))?;
    trust::grant(&source)?;
    say!("Trusted {} until it changes.", source.path.display())?;
    for power in source.powers() {
        say!("  A loop may {power}")?;
    }
    Ok(ExitCode::SUCCESS)
}
