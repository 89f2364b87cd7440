//! `ralph memory`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::config::project;
use crate::proof::memory;
use crate::ui;

/// The arguments of `ralph memory`.
#[derive(Args)]
pub struct MemoryCommand {
    /// Forget it all
    #[arg(long)]
    clear: bool,
    /// Print a JSON array, the most recent failure first
    #[arg(long)]
    json: bool,
}

impl MemoryCommand {
    pub fn run(self) -> Result<ExitCode> {
        let project = project::current()?;
        if self.clear {
            memory::clear(&project)?;
        }
        let failures = memory::read(&project)?.failures;
        if self.json {
            say!("{}", ui::json(&serde_json::to_value(&failures)?))?;
        } else if self.clear {
            say!("Cleared this project's failure memory.")?;
        } else if failures.is_empty() {
            say!("No failure is remembered for this project.")?;
        } else {
            for history in &failures {
                say!("{}", ui::history(history))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
