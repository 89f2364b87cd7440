//! `ralph check`.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::Args;

use crate::gate::{Checked, Overseer, Selection};
use crate::git::Git;
use crate::process::signals;
use crate::settings::{self, Consent, Options, options, project};
use crate::state::{Event, Fault, Origin, Settings};
use crate::{engine, gate, memory, state, view};

#[derive(Args)]
pub struct Check {
    /// Run this command instead of the checks in ralph.toml; repeatable
    #[arg(long, value_name = "COMMAND", value_parser = options::command)]
    check: Vec<String>,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let options = Options { check: self.check, ..Options::default() };
        let settings = settings::resolve(&options, &env::current_dir()?, Consent::Given)?;
        ensure!(!settings.checks.is_empty(), "this project has no checks; `ralph init` finds them, or pass --check");
        let project = project::current()?;
        signals::watch();
        let (fixers, judges) = gate::in_order(&settings.checks);
        // A fixer may add or remove files, so they are listed again after it.
        for checks in [fixers, judges] {
            let selection = Selection::full(&checks, &project, Git::around(&project))?;
            let failed = gate::run_all(&checks, &selection, &mut ByHand { project: &project, settings: &settings });
            if let Some(signal) = signals::received() {
                return Ok(ExitCode::from(signal.exit_code));
            }
            if let Some(failed) = failed? {
                say!("{}", failed.log)?;
                return Ok(ExitCode::FAILURE);
            }
        }
        let Some(reason) = gate::idleness(&settings.checks, &project, Git::around(&project))? else {
            return Ok(ExitCode::SUCCESS);
        };
        say!("ralph: {reason}")?;
        Ok(ExitCode::FAILURE)
    }
}

struct ByHand<'a> {
    project: &'a Path,
    settings: &'a Settings,
}

impl Overseer for ByHand<'_> {
    fn prepare(&self, command: &mut Command) {
        self.settings.confine(command, self.project);
    }

    fn is_stopped(&self) -> bool {
        false
    }

    fn skipped(&mut self, check: &state::Check) -> Result<()> {
        Ok(say!("{}", view::event(&Event::Skipped { name: check.name.clone() }))?)
    }

    fn ended(&mut self, check: &state::Check, checked: &Checked, reruns: u32) -> Result<bool> {
        say!("{}", view::event(&gate::event(check, checked)))?;
        if checked.exit.is_success() {
            return Ok(false);
        }
        let fault = Fault::new(Origin::Check, &check.name, &checked.log);
        let most = engine::reruns(check.reruns, memory::read(self.project).is_ok_and(|it| it.is_flaky(&fault)));
        let is_rerun = reruns < most;
        if is_rerun {
            say!("{}", view::event(&Event::Rerun { of: fault.place(), number: reruns + 1, most }))?;
        }
        Ok(is_rerun)
    }
}
