//! `ralph init`: a first settings file.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::config::init::{DetectedCheck, Detection};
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
        let (folder, whole) = (dunce::canonicalize(".")?, project::current()?);
        let project = init::package(&folder, &whole);
        let found = init::detect(project);
        let provider = provider(project);
        let path = project.join(PROJECT_FILE);
        create(&path, &found.settings(&provider, self.ci))?;
        let file = SettingsFile::read_project(project)?
            .with_context(|| format!("{} is gone", path.display()))?;
        trust::grant(&file)?;

        let shown = |path: &Path| text::one_line(&path.to_string_lossy(), 1000);
        say!("Wrote and trusted {}", shown(&path))?;
        if project != whole {
            let whole = shown(&whole);
            say!(
                "This package is now a project of its own. For all of {whole}, run `ralph init` there."
            )?;
        }
        print_commands(&found, project)?;
        if found.can_review {
            say!(
                "The review is on: a second agent must accept the work. --no-review leaves it out."
            )?;
        }
        if self.ci {
            say!("CI is on ({provider}): a loop commits and pushes its work.")?;
        } else {
            say!(
                "CI is off. To commit, push and wait for CI, pass --ci-provider {provider} or turn on [ci]."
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

/// Lists each command with the file that it came from.
fn print_commands(found: &Detection, project: &Path) -> Result<()> {
    let install = found.install.iter();
    let mut rows: Vec<_> = install
        .map(|it| ("setup", it.run.clone(), &it.source))
        .collect();
    for check in &found.checks {
        let run = check.run.clone() + &note(check, project);
        rows.push((&check.name, run, &check.source));
    }
    let width = rows.iter().map(|row| row.0.len()).max().unwrap_or_default();
    for (name, run, source) in rows {
        let line = format!("  {name:width$}  {run}  (from {source})");
        say!("{}", text::printable(&line))?;
    }
    if found.checks.is_empty() {
        say!(
            "Found no format, lint or test command. Add yours as a [[check]], then run `ralph trust`."
        )?;
    } else {
        say!("Run `ralph check` to see that these pass today.")?;
    }
    Ok(())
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
