//! `ralph check`.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::Args;

use crate::config::{Consent, Options, options, project};
use crate::proof::checks::{CheckObserver, Checked, Selection};
use crate::proof::failure;
use crate::proof::{checks, memory};
use crate::store::model::{Check, Event, Origin, Settings, Stamps};
use crate::sys::process::signals;
use crate::sys::text;
use crate::workspace::git::Git;
use crate::workspace::sandbox::Sandbox;
use crate::workspace::stamps;
use crate::{config, engine, ui};

/// The arguments of `ralph check`.
#[derive(Args)]
pub struct CheckCommand {
    /// Run this command instead of the checks in ralph.toml; repeatable
    #[arg(long, value_name = "COMMAND", value_parser = options::command)]
    check: Vec<String>,
    /// Run the checks in a sandbox
    #[arg(long)]
    sandbox_checks: bool,
}

impl CheckCommand {
    pub fn run(self) -> Result<ExitCode> {
        let options = Options {
            check: self.check,
            sandbox_checks: self.sandbox_checks,
            ..Options::default()
        };
        let settings = config::resolve(&options, &env::current_dir()?, Consent::Given)?;
        ensure!(
            !settings.checks.is_empty(),
            "this project has no checks; `ralph init` finds them, or pass --check"
        );
        let project = project::current()?;
        signals::watch();
        if let Some(line) = ui::sandbox::describe(&settings.sandbox) {
            say!("{line}")?;
        }
        let (fixers, judges) = checks::in_order(&settings.checks);
        let advice = [
            (
                "The fixers rewrote",
                "Commit that before a loop, or drop the fixer that is not your project's.",
            ),
            (
                "The checks wrote",
                "Add what they make to .gitignore, or mark a check that rewrites files with `fix = true`.",
            ),
        ];
        // A fixer may add or remove files, so they are listed again after the fixers.
        for (checks, (what, advice)) in [fixers, judges].into_iter().zip(advice) {
            if checks.is_empty() {
                continue;
            }
            let before = file_stamps(&project);
            let selection = Selection::full(&checks, &project, Git::around(&project))?;
            let failed = checks::run_all(
                &checks,
                &selection,
                &mut PrintingObserver {
                    project: &project,
                    settings: &settings,
                },
            );
            if let Some(signal) = signals::received() {
                return Ok(ExitCode::from(signal.exit_code));
            }
            if let (Some(before), Some(after)) = (before, file_stamps(&project)) {
                let changed = stamps::differences(&before, &after);
                if !changed.is_empty() {
                    let count = text::count(changed.len(), "file");
                    say!("{what} {count}:{}\n{advice}", listed(&changed))?;
                }
            }
            if let Some(failed) = failed? {
                say!("{}", failed.log)?;
                return Ok(ExitCode::FAILURE);
            }
        }
        let Some(reason) = checks::idleness(&settings.checks, &project, Git::around(&project))?
        else {
            return Ok(ExitCode::SUCCESS);
        };
        say!("ralph: {reason}")?;
        Ok(ExitCode::FAILURE)
    }
}

/// The content of each file that git does not ignore. `None` if there are too many to tell.
fn file_stamps(project: &Path) -> Option<Stamps> {
    let paths = match Git::around(project) {
        Some(git) => git
            .in_folder(project)
            .list(&["ls-files", "-zco", "--exclude-standard"]),
        None => stamps::walk(project),
    };
    Some(stamps::of(project, paths.ok()?))
}

/// The paths, a line each.
fn listed(paths: &[String]) -> String {
    const MAX_LISTED: usize = 50;
    let mut lines: Vec<_> = paths.iter().take(MAX_LISTED).cloned().collect();
    if paths.len() > MAX_LISTED {
        lines.push(format!("and {} more", paths.len() - MAX_LISTED));
    }
    let indented = |line: &String| format!("\n  {}", text::one_line(line, 300));
    lines.iter().map(indented).collect()
}

/// Prints each result as it comes, and reruns a failure as a loop would.
struct PrintingObserver<'a> {
    project: &'a Path,
    settings: &'a Settings,
}

impl CheckObserver for PrintingObserver<'_> {
    fn sandbox(&self) -> Sandbox<'_> {
        Sandbox::new(&self.settings.sandbox, self.project)
    }

    fn prepare(&self, command: &mut Command) {
        self.settings.confine(command, self.project);
    }

    fn is_stopped(&self) -> bool {
        false
    }

    fn skipped(&mut self, check: &Check) -> Result<()> {
        Ok(say!(
            "{}",
            ui::event(&Event::Skipped {
                name: check.name.clone()
            })
        )?)
    }

    fn ended(&mut self, check: &Check, checked: &Checked, reruns: u32) -> Result<bool> {
        say!("{}", ui::event(&checks::event(check, checked)))?;
        if checked.exit.is_success() {
            return Ok(false);
        }
        let failure = failure::from_log(Origin::Check, &check.name, &checked.log);
        let most = engine::reruns(
            check.reruns,
            memory::read(self.project).is_ok_and(|memory| memory.is_flaky(&failure)),
        );
        let is_rerun = reruns < most;
        if is_rerun {
            say!(
                "{}",
                ui::event(&Event::Rerun {
                    of: failure.place(),
                    number: reruns + 1,
                    most
                })
            )?;
        }
        Ok(is_rerun)
    }
}
