//! `ralph check`.

use std::env;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use crate::process::signals;
use crate::settings::{Consent, Options, Settings, options};
use crate::span::Span;
use crate::state::Event;
use crate::{gate, paths, view};

#[derive(Args)]
pub struct Check {
    /// Run this command instead of the checks in ralph.toml; repeatable
    #[arg(long, value_name = "COMMAND", value_parser = options::command)]
    check: Vec<String>,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let options = Options { check: self.check, ..Options::default() };
        let settings = Settings::resolve(&options, &env::current_dir()?, Consent::Given)?;
        ensure!(!settings.checks.is_empty(), "this project has no checks; `ralph init` finds them, or pass --check");
        let project = paths::current_project()?;
        signals::watch();
        let (fixers, judges) = gate::in_order(&settings.checks);
        for check in fixers.iter().chain(&judges) {
            let checked = gate::run(check, gate::command(check, &project, &settings), &|| false)?;
            if let Some(signal) = signals::received() {
                return Ok(ExitCode::from(signal.exit_code));
            }
            let (name, took, problem) = (check.name.clone(), Span::rounded(checked.took), checked.problem(check));
            say!("{}", view::event(&Event::Checked { name, took, problem }))?;
            if !checked.exit.is_success() {
                say!("{}", checked.log)?;
                return Ok(ExitCode::FAILURE);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
