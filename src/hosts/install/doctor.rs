//! Examines one CLI's setup, by reading its files and running what it would run.

use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::assets::MARK;
use super::changes::FileChange;
use super::finding::{SetupFinding, SetupSeverity};
use super::installer::Installer;
use super::local_cli::QUERY_TIMEOUT;
use super::setup::{ContextMode, InstallForm, Installation};
use super::{handlers, json};
use crate::config::project;
use crate::store;
use crate::store::model::Host;
use crate::sys::files::TextFile;
use crate::sys::process::Job;
use crate::sys::text;

/// What `ralph doctor` finds in one CLI. Its fields are those of `--json`.
#[derive(Serialize)]
pub struct Diagnosis {
    pub host: &'static str,
    pub version: Option<String>,
    pub installed: bool,
    pub form: Option<InstallForm>,
    /// Whether `ralph install` would change nothing.
    pub current: bool,
    /// The version of ralph that answered the installed hook command.
    pub hook_answer: Option<String>,
    /// When a loop in this CLI and project was last active. An idle hook leaves no trace.
    pub last_loop: Option<Timestamp>,
    pub fresh_context: bool,
    pub context: String,
    /// Whether a loop would work.
    pub ok: bool,
    pub problems: Vec<SetupFinding>,
}

/// Examines one CLI. `is_wanted` says whether the lack of ralph in it is an error.
pub fn examine(installer: &Installer, is_wanted: bool) -> Diagnosis {
    let installed = installer.installed();
    let form = installed
        .as_ref()
        .map_or(InstallForm::Standard, |installed| installed.form);
    let (fresh_context, context) = match installer.setup.context(installer, form) {
        ContextMode::Fresh => (true, "fresh every iteration".into()),
        ContextMode::FreshIf(condition) => (true, format!("fresh {condition}")),
        ContextMode::KeptBecause(reason) => (false, format!("kept: {reason}")),
    };
    let mut diagnosis = Diagnosis {
        host: &installer.host.name,
        version: installer.version.map(|version| version.to_string()),
        installed: installed.is_some(),
        form: installed.as_ref().map(|installed| installed.form),
        current: false,
        hook_answer: None,
        last_loop: last_loop(installer.host),
        fresh_context,
        context,
        ok: false,
        problems: installer.obstacles(form),
    };
    match installed {
        Some(installed) => diagnosis.check_install(installer, installed),
        None => {
            let fix = match installer.plan_install(form) {
                Err(refusal) if diagnosis.is_clear() => format!("{refusal:#}"),
                _ => format!("run `ralph install {}`", installer.host.name),
            };
            diagnosis
                .problems
                .insert(0, SetupFinding::error("ralph is not installed", fix));
            if !is_wanted {
                diagnosis.problems.truncate(1);
                diagnosis.problems[0].severity = SetupSeverity::Warning;
            }
        }
    }
    diagnosis.ok = diagnosis.installed && diagnosis.is_clear();
    diagnosis
}

impl Diagnosis {
    /// Whether no problem is an error.
    pub fn is_clear(&self) -> bool {
        self.problems
            .iter()
            .all(|finding| finding.severity != SetupSeverity::Error)
    }

    fn check_install(&mut self, installer: &Installer, installed: Installation) {
        let Installation {
            form,
            hooks,
            removal,
        } = installed;
        let flag = if form == InstallForm::Classic {
            " --classic"
        } else {
            ""
        };
        let first = removal
            .as_ref()
            .map(|removal| format!("`{removal}`, then "))
            .unwrap_or_default();
        let reinstall = format!("run {first}`ralph install {}{flag}`", installer.host.name);
        let answer = hooks.into_iter().map(ping).reduce(Result::and);
        match answer.unwrap_or_else(|| Err(anyhow!("none is registered"))) {
            Ok(version) => self.hook_answer = Some(version),
            Err(error) => self.problems.push(SetupFinding::error(
                format!("the hook does not work: {error:#}"),
                &reinstall,
            )),
        }
        if removal.is_some() {
            self.current = self.hook_answer.as_deref() == Some(env!("CARGO_PKG_VERSION"));
        } else {
            self.compare_with_new_install(installer, form, &reinstall);
        }
        if self.is_clear() && !self.current {
            self.problems.push(SetupFinding::warning(
                "the install is not what this copy of ralph writes",
                reinstall,
            ));
        }
        if self.is_clear() {
            self.problems.extend(installer.setup.check_hooks(installer));
        }
    }

    /// Finds out what `ralph install` would change.
    fn compare_with_new_install(
        &mut self,
        installer: &Installer,
        form: InstallForm,
        reinstall: &str,
    ) {
        let problem = match installer.plan_install(form) {
            Ok(changes) => {
                self.current = changes.to_setup().next().is_none();
                if !changes
                    .to_setup()
                    .any(|change| fills_a_gap(installer, change))
                {
                    return;
                }
                "a part of the install is missing".to_owned()
            }
            Err(error) => format!("{error:#}"),
        };
        if self.is_clear() {
            self.problems.push(SetupFinding::error(problem, reinstall));
        }
    }
}

/// Whether a change brings a file or a handler that is not there at all.
fn fills_a_gap(installer: &Installer, change: &FileChange) -> bool {
    let parts = |file: &Option<TextFile>| {
        let text = file.as_ref().map_or("", |file| &file.text);
        usize::from(text.contains(MARK))
            + handlers::ours(installer, &json::parse(text).unwrap_or_default()).len()
    };
    parts(&change.after) > parts(&change.before)
}

fn last_loop(host: &Host) -> Option<Timestamp> {
    let records = store::list(&project::current().ok()?).records;
    let here = records
        .iter()
        .filter(|record| record.driver.host() == Some(host));
    here.map(|record| record.updated).max()
}

/// Runs the installed hook command, and returns the version of the ralph that answers.
fn ping(hook: Command) -> Result<String> {
    let job = Job::new(hook, QUERY_TIMEOUT);
    let ran = job
        .input(json!({"hook_event_name": "ralph.ping"}).to_string())
        .capture()?;
    ensure!(
        ran.exit.is_success(),
        "it {}: {}",
        ran.exit,
        text::one_line(&ran.stderr, 200)
    );
    ensure!(
        !ran.stdout.trim().is_empty(),
        "it gives no answer, as when ralph has been moved or deleted"
    );
    let answer: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
    let version = answer["ralph"]
        .as_str()
        .map(|version| text::one_line(version, 40));
    version.with_context(|| {
        format!(
            "it prints something else: {}",
            text::one_line(&ran.stdout, 200)
        )
    })
}
