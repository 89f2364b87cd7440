//! `ralph init`: a first settings file.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::config::init::DetectedCheck;
use crate::config::{PROJECT_FILE, SettingsFile, init, project, ralphci, trust};
use crate::forge;
use crate::forge::Target;
use crate::store::model::ProviderName;
use crate::sys::text;

/// The arguments of `ralph init`.
#[derive(clap::Args)]
pub struct InitCommand {
    /// Also turn on commit, push and CI
    #[arg(long)]
    ci: bool,
}

impl InitCommand {
    pub fn run(self) -> Result<ExitCode> {
        let project = project::current()?;
        let checks = init::detect(&project);
        let provider = provider(&project);
        let path = project.join(PROJECT_FILE);
        create(&path, &init::settings(&checks, &provider, self.ci))?;
        let file = SettingsFile::read_project(&project)?
            .with_context(|| format!("{} is gone", path.display()))?;
        trust::grant(&file)?;

        say!(
            "Wrote and trusted {}",
            text::printable(&path.to_string_lossy())
        )?;
        let width = checks
            .iter()
            .map(|check| check.name.len())
            .max()
            .unwrap_or_default();
        for check in &checks {
            say!(
                "  {:width$}  {}{}",
                check.name,
                check.run,
                note(check, &project)
            )?;
        }
        if checks.is_empty() {
            say!(
                "Found no format, lint or test command. Add yours as a [[check]], then run `ralph trust`."
            )?;
        } else {
            say!("Run `ralph check` to see that these pass today.")?;
        }
        if self.ci {
            say!("CI is on ({provider}): a loop commits and pushes its work.")?;
        } else {
            say!(
                "CI is off. To commit, push and wait for CI, pass --ci-provider {provider} or uncomment [ci]."
            )?;
        }
        if project.join(ralphci::CONFIG).exists() {
            say!(
                "{} is no longer read. Delete {PROJECT_FILE} to go back to it.",
                ralphci::CONFIG
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The project's CI service. Where no hosted one shows, it is the one that needs no account.
fn provider(project: &Path) -> ProviderName {
    let target = Target::without_settings(project);
    forge::detect(&target).unwrap_or(ProviderName::Local)
}

/// Writes a file that must not exist yet.
fn create(path: &Path, text: &str) -> Result<()> {
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(
                "{} already exists; edit it, or delete it and run `ralph init` again",
                path.display()
            )
        }
        written => written.with_context(|| format!("cannot write {}", path.display())),
    }
}

/// What to say after a check's command, if anything.
fn note(check: &DetectedCheck, project: &Path) -> String {
    match crate::sys::process::missing_program(&check.run, project) {
        Some(program) => format!("  (cannot find {program})"),
        None if check.fix => "  (rewrites files)".into(),
        None => String::new(),
    }
}
