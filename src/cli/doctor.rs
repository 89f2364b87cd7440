//! `ralph doctor`.

use std::process::ExitCode;

use anyhow::Result;

use crate::hosts;
use crate::hosts::Adapter;
use crate::hosts::install::doctor::Diagnosis;
use crate::hosts::install::{InstallForm, Installer, doctor};
use crate::sys::terminal;

/// The arguments of `ralph doctor`.
#[derive(clap::Args)]
pub struct DoctorCommand {
    /// The CLIs to check [default: all that are found]
    #[arg(value_name = "HOST", ignore_case = true)]
    hosts: Vec<&'static Adapter>,
    /// Print an array with one report for each CLI
    #[arg(long)]
    json: bool,
}

impl DoctorCommand {
    pub fn run(self) -> Result<ExitCode> {
        let mut sites = hosts::sites(&self.hosts)?;
        Installer::ask_versions(&mut sites);
        // Someone who set ralph up in one CLI of several has made a choice, not a mistake.
        let is_wanted =
            !self.hosts.is_empty() || sites.iter().all(|site| site.installed().is_none());
        let reports: Vec<_> = sites
            .iter()
            .map(|site| doctor::examine(site, is_wanted))
            .collect();
        if self.json {
            say!("{}", serde_json::to_string_pretty(&reports)?)?;
        } else {
            for (site, report) in sites.iter().zip(&reports) {
                print(site, report)?;
            }
        }
        super::namesake::warn();
        if reports.is_empty() {
            terminal::print_error(&format!("ralph: {}", super::install::none_found()));
        }
        let is_well = !reports.is_empty() && reports.iter().all(Diagnosis::is_clear);
        Ok(if is_well {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

fn print(site: &Installer, report: &Diagnosis) -> Result<()> {
    say!(
        "{site}: {}",
        if report.ok {
            "ready"
        } else {
            "a loop would not work"
        }
    )?;
    if report.installed {
        let form = if report.form == Some(InstallForm::Classic) {
            " in the classic form"
        } else {
            ""
        };
        say!(
            "    ralph: installed{form}, {}",
            if report.current {
                "current"
            } else {
                "not current"
            }
        )?;
        if let Some(version) = &report.hook_answer {
            say!("     hook: ran, and ralph {version} answered")?;
        }
        say!("  context: {}", report.context)?;
        match report.last_loop {
            Some(time) => say!("    loops: last active in this project at {time:.0}")?,
            None => say!("    loops: the hook has never run one in this project")?,
        }
    }
    for finding in &report.problems {
        say!("{finding}")?;
    }
    Ok(())
}
