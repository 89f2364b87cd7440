//! `ralph install` and `ralph uninstall`.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::{NEEDS_A_PERSON, is_closed_pipe};
use crate::hosts;
use crate::hosts::Adapter;
use crate::hosts::install::{ChangeSet, InstallForm, Installer, display_path};
use crate::sys::{paths, terminal, text};

/// The arguments of `ralph install`.
#[derive(clap::Args)]
pub struct InstallCommand {
    /// The CLIs to set up [default: all that are found]
    #[arg(value_name = "HOST", ignore_case = true)]
    hosts: Vec<&'static Adapter>,
    /// Print a diff of each file, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// For Claude Code without plugins: put the hooks in settings.json
    #[arg(long)]
    classic: bool,
}

/// The arguments of `ralph uninstall`.
#[derive(clap::Args)]
pub struct UninstallCommand {
    /// The CLIs to take ralph out of [default: all]
    #[arg(value_name = "HOST", ignore_case = true)]
    hosts: Vec<&'static Adapter>,
    /// Print a diff of each file, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl InstallCommand {
    pub fn run(self) -> Result<ExitCode> {
        let mut sites = hosts::sites(&self.hosts)?;
        ensure!(!sites.is_empty(), none_found());
        let has_classic_form = sites.iter().any(|site| site.setup.has_classic_form());
        ensure!(
            has_classic_form || !self.classic,
            "--classic is for Claude Code: run `ralph install claude --classic`"
        );
        Installer::ask_versions(&mut sites);
        super::namesake::warn();
        each(&sites, |site| self.install(site))
    }

    fn install(&self, site: &Installer) -> Result<()> {
        let installed = site.installed();
        let form = match &installed {
            _ if self.classic && site.setup.has_classic_form() => InstallForm::Classic,
            // A plain `ralph install` is an upgrade, and keeps the form that the user chose.
            Some(installed) if self.hosts.is_empty() => installed.form,
            _ => InstallForm::Standard,
        };
        if let Some(removal) = installed.and_then(|installed| installed.removal) {
            return Ok(say!(
                "{site}: has ralph from its own installer; to replace that, first run `{removal}`"
            )?);
        }
        let changes = site.plan_install(form)?;
        match (changes.files.is_empty(), self.dry_run) {
            (true, _) => say!("{site}: already installed and current")?,
            (false, true) => show(&format!("{site}: would be installed in"), site, &changes)?,
            (false, false) => apply(&format!("{site}: installed in"), site, &changes)?,
        }
        for finding in site.obstacles(form) {
            say!("{finding}")?;
        }
        if !self.dry_run {
            for step in site.next_steps(form) {
                say!("  next: {step}")?;
            }
        }
        Ok(())
    }
}

impl UninstallCommand {
    pub fn run(self) -> Result<ExitCode> {
        let sites = hosts::sites(&self.hosts)?;
        if sites.is_empty() {
            say!("ralph is not installed in any CLI")?;
        }
        let code = each(&sites, |site| self.uninstall(site))?;
        if self.dry_run {
            return Ok(code);
        }
        for folder in paths::state_folders()
            .iter()
            .filter(|folder| folder.is_dir())
        {
            say!(
                "Past loops and backups stay in {}; delete that folder if you want them gone.",
                display_path(folder)
            )?;
        }
        Ok(code)
    }

    fn uninstall(&self, site: &Installer) -> Result<()> {
        let removal = || site.installed().and_then(|installed| installed.removal);
        if removal().is_none() {
            let changes = site.plan_uninstall()?;
            match (changes.files.is_empty(), self.dry_run) {
                (true, _) => say!("{site}: ralph is not installed")?,
                (false, true) => show(&format!("{site}: would be removed from"), site, &changes)?,
                (false, false) => {
                    apply(&format!("{site}: removed from"), site, &changes)?;
                    say!("  next: restart `{}` if it is open", site.host.name)?;
                }
            }
        }
        match removal() {
            Some(removal) => bail!("its own installer put ralph there; run `{removal}`"),
            None => Ok(()),
        }
    }
}

/// The message for a machine with no agent CLI.
pub fn none_found() -> String {
    let names = hosts::ALL
        .iter()
        .map(|adapter| &*adapter.host.name)
        .collect::<Vec<_>>()
        .join(", ");
    format!("found none of {names}; install one, or name it, as in `ralph install claude`")
}

/// Does the work for each CLI. One's trouble does not hold up the others.
fn each(sites: &[Installer], work: impl Fn(&Installer) -> Result<()>) -> Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    for site in sites {
        if let Err(error) = work(site)
            && !is_closed_pipe(&error)
        {
            terminal::print_error(&format!(
                "ralph: {site}: {}",
                text::printable(&format!("{error:#}"))
            ));
            code = ExitCode::from(NEEDS_A_PERSON);
        }
    }
    Ok(code)
}

/// Prints the changes as a diff.
fn show(headline: &str, site: &Installer, changes: &ChangeSet) -> Result<()> {
    say!("{headline} {}", display_path(&site.folder))?;
    for change in &changes.files {
        say!("{}", text::printable(change.diff().trim_end_matches('\n')))?;
    }
    Ok(())
}

/// Makes the changes, and names each edited file with its backup.
fn apply(headline: &str, site: &Installer, changes: &ChangeSet) -> Result<()> {
    let backups = changes.apply()?;
    say!("{headline} {}", display_path(&site.folder))?;
    for (change, backups) in changes
        .files
        .iter()
        .filter(|change| change.is_edit())
        .zip(backups.iter().cycle())
    {
        say!(
            "  edited {} (backup in {})",
            display_path(&change.path),
            display_path(backups)
        )?;
    }
    Ok(())
}
