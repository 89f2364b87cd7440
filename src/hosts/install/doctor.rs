//! Examines one CLI's setup, by reading its files and running what it would run.

use std::process::Command;

use anyhow::{Context as _, Result, anyhow, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::assets::MARK;
use super::changes::Change;
use super::setup::Context;
use super::site::PATIENCE;
use super::{Finding, Form, Installed, Severity, Site, handlers, json};
use crate::config::project;
use crate::store;
use crate::store::model::Host;
use crate::sys::files::TextFile;
use crate::sys::process::Job;
use crate::sys::text;

#[derive(Serialize)]
pub struct Report {
    pub host: &'static str,
    pub version: Option<String>,
    pub installed: bool,
    pub form: Option<Form>,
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
    pub problems: Vec<Finding>,
}

/// `is_wanted` says whether the lack of ralph in this CLI is an error.
pub fn examine(site: &Site, is_wanted: bool) -> Report {
    let installed = site.installed();
    let form = installed
        .as_ref()
        .map_or(Form::Standard, |installed| installed.form);
    let (fresh_context, context) = match site.setup.context(site, form) {
        Context::Fresh => (true, "fresh every iteration".into()),
        Context::FreshIf(condition) => (true, format!("fresh {condition}")),
        Context::KeptBecause(reason) => (false, format!("kept: {reason}")),
    };
    let mut report = Report {
        host: &site.host.name,
        version: site.version.map(|version| version.to_string()),
        installed: installed.is_some(),
        form: installed.as_ref().map(|installed| installed.form),
        current: false,
        hook_answer: None,
        last_loop: last_loop(site.host),
        fresh_context,
        context,
        ok: false,
        problems: site.obstacles(form),
    };
    match installed {
        Some(installed) => report.check_install(site, installed),
        None => {
            let refusal = site.plan_install(form).err().filter(|_| report.is_clear());
            let fix = refusal.map_or(format!("run `ralph install {}`", site.host.name), |why| {
                format!("{why:#}")
            });
            report
                .problems
                .insert(0, Finding::error("ralph is not installed", fix));
            if !is_wanted {
                report.problems.truncate(1);
                report.problems[0].severity = Severity::Warning;
            }
        }
    }
    report.ok = report.installed && report.is_clear();
    report
}

impl Report {
    pub fn is_clear(&self) -> bool {
        self.problems
            .iter()
            .all(|finding| finding.severity != Severity::Error)
    }

    fn check_install(
        &mut self,
        site: &Site,
        Installed {
            form,
            hooks,
            removal,
        }: Installed,
    ) {
        let flag = if form == Form::Classic {
            " --classic"
        } else {
            ""
        };
        let first = removal
            .as_ref()
            .map(|removal| format!("`{removal}`, then "))
            .unwrap_or_default();
        let reinstall = format!("run {first}`ralph install {}{flag}`", site.host.name);
        match hooks
            .into_iter()
            .map(ping)
            .reduce(Result::and)
            .unwrap_or_else(|| Err(anyhow!("none is registered")))
        {
            Ok(version) => self.hook_answer = Some(version),
            Err(error) => self.problems.push(Finding::error(
                format!("the hook does not work: {error:#}"),
                &reinstall,
            )),
        }
        let answers_as_this = self.hook_answer.as_deref() == Some(env!("CARGO_PKG_VERSION"));
        match removal.is_none().then(|| site.plan_install(form)) {
            None => self.current = answers_as_this,
            Some(Ok(changes)) => {
                self.current = changes.to_setup().next().is_none();
                if self.is_clear() && changes.to_setup().any(|change| fills_a_gap(site, change)) {
                    self.problems.push(Finding::error(
                        "a part of the install is missing",
                        &reinstall,
                    ));
                }
            }
            Some(Err(error)) if self.is_clear() => self
                .problems
                .push(Finding::error(format!("{error:#}"), &reinstall)),
            Some(Err(_)) => {}
        }
        if self.is_clear() && !self.current {
            self.problems.push(Finding::warning(
                "the install is not what this copy of ralph writes",
                reinstall,
            ));
        }
        if self.is_clear() {
            self.problems.extend(site.setup.check_hooks(site));
        }
    }
}

/// Whether a change brings a file or a handler that is not there at all.
fn fills_a_gap(site: &Site, change: &Change) -> bool {
    let parts = |file: &Option<TextFile>| {
        let text = file.as_ref().map_or("", |file| &file.text);
        usize::from(text.contains(MARK))
            + handlers::ours(site, &json::parse(text).unwrap_or_default()).len()
    };
    parts(&change.after) > parts(&change.before)
}

fn last_loop(host: &Host) -> Option<Timestamp> {
    let records = store::list(&project::current().ok()?).records;
    let here = records
        .iter()
        .filter(|record| record.seat.host() == Some(host));
    here.map(|record| record.updated).max()
}

/// Runs the installed hook command, and returns the version of the ralph that answers.
fn ping(hook: Command) -> Result<String> {
    let job = Job::new(hook, PATIENCE);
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
