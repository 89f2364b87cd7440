//! One CLI on this machine, together with the setup that it needs.

use std::ops::Deref;
use std::process::Command;
use std::{fmt, thread};

use anyhow::Result;

use super::changes::ChangeSet;
use super::finding::SetupFinding;
use super::local_cli::{CliVersion, LocalCli, QUERY_TIMEOUT};
use super::plan::InstallPlan;
use super::setup::{HostSetup, InstallForm, Installation};
use crate::store::model::Host;
use crate::sys::process::Job;

/// What `ralph install`, `ralph uninstall` and `ralph doctor` work on. It reads as its [`LocalCli`].
pub struct Installer {
    cli: LocalCli,
    pub setup: &'static dyn HostSetup,
}

impl Installer {
    pub fn new(host: &'static Host, setup: &'static dyn HostSetup) -> Result<Self> {
        Ok(Self {
            cli: LocalCli::new(host, &setup.folder()?)?,
            setup,
        })
    }

    /// Finds the version of each CLI. It asks all at once, since each may take a second to start.
    pub fn ask_versions(installers: &mut [Self]) {
        thread::scope(|scope| {
            for installer in installers {
                scope.spawn(|| installer.cli.version = installer.ask_version());
            }
        });
    }

    fn ask_version(&self) -> Option<CliVersion> {
        // The CLIs write to their folders even for this, which a dry run must not.
        let scratch = tempfile::tempdir().ok()?;
        let mut command = Command::new(self.program.as_ref()?);
        command.arg("--version");
        for name in self.setup.folder_variables() {
            command.env(name, scratch.path());
        }
        let answer = Job::new(command, QUERY_TIMEOUT).capture().ok()?;
        if !answer.exit.is_success() {
            return None;
        }
        answer.stdout.split_whitespace().find_map(CliVersion::parse)
    }

    /// How ralph is installed in this CLI, if it is.
    pub fn installed(&self) -> Option<Installation> {
        self.setup.installed(&self.cli)
    }

    pub fn plan_install(&self, form: InstallForm) -> Result<ChangeSet> {
        let mut plan = InstallPlan::new(&self.cli);
        self.setup.install(&self.cli, form, &mut plan)?;
        plan.finish_install()
    }

    pub fn plan_uninstall(&self) -> Result<ChangeSet> {
        let mut plan = InstallPlan::new(&self.cli);
        self.setup.uninstall(&self.cli, &mut plan)?;
        plan.finish_uninstall()
    }

    /// What in the CLI's version or settings gets in the way of a loop in this form.
    pub fn obstacles(&self, form: InstallForm) -> Vec<SetupFinding> {
        let host = self.host;
        let oldest = self.setup.oldest_version();
        let mut findings = self
            .setup
            .obstacles(&self.cli, form)
            .unwrap_or_else(|error| vec![SetupFinding::unreadable(self.host, &error)]);
        if self.program.is_none() {
            let fix = format!("put it on PATH, or run `ralph uninstall {}`", host.name);
            findings.push(SetupFinding::warning(
                format!("`{}` is not on PATH", host.name),
                fix,
            ));
        }
        if self.is_older_than(oldest) {
            findings.push(SetupFinding::error(
                format!("this version lacks hooks that ralph needs; the oldest that has them is {oldest}"),
                format!("upgrade {host}, or loop from outside it: `ralph run \"your task\" --agent {}`", host.name),
            ));
        }
        findings
    }

    /// What the user does after an install.
    pub fn next_steps(&self, form: InstallForm) -> Vec<String> {
        self.setup.next_steps(&self.cli, form)
    }
}

impl Deref for Installer {
    type Target = LocalCli;

    fn deref(&self) -> &LocalCli {
        &self.cli
    }
}

impl fmt::Display for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cli.fmt(f)
    }
}
