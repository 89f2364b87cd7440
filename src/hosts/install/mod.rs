//! Sets ralph up in each CLI, takes it out again, and finds what would keep a loop from working.
//!
//! A [`setup::Setup`] says what one CLI needs. It says so to a [`plan::Plan`], which touches nothing and
//! ends as [`Changes`] to show or apply.

pub mod assets;
pub mod binary;
mod changes;
pub mod doctor;
mod finding;
pub mod handlers;
mod json;
pub mod plan;
mod receipt;
pub mod setup;
pub mod site;
pub mod toml;

use anyhow::Result;
pub use changes::Changes;
pub use finding::{Finding, Severity};
use plan::Plan;
pub use setup::{Form, Installed};
pub use site::{Site, shown};

/// The largest settings file that ralph reads.
const MAX_BYTES: u64 = 16 << 20;

impl Site {
    pub fn installed(&self) -> Option<Installed> {
        self.setup.installed(self)
    }

    pub fn plan_install(&self, form: Form) -> Result<Changes> {
        let mut plan = Plan::new(self);
        self.setup.install(self, form, &mut plan)?;
        plan.finish_install()
    }

    pub fn plan_uninstall(&self) -> Result<Changes> {
        let mut plan = Plan::new(self);
        self.setup.uninstall(self, &mut plan)?;
        plan.finish_uninstall()
    }

    /// What in the CLI's version or settings gets in the way of a loop in this form.
    pub fn obstacles(&self, form: Form) -> Vec<Finding> {
        let (host, oldest) = (self.host, self.setup.oldest_version());
        let mut findings = self
            .setup
            .obstacles(self, form)
            .unwrap_or_else(|error| vec![Finding::of(self, &error)]);
        if self.program.is_none() {
            let fix = format!("put it on PATH, or run `ralph uninstall {}`", host.name);
            findings.push(Finding::warning(
                format!("`{}` is not on PATH", host.name),
                fix,
            ));
        }
        if self.is_older_than(oldest) {
            findings.push(Finding::error(
                format!("this version lacks hooks that ralph needs; the oldest that has them is {oldest}"),
                format!("upgrade {host}, or loop from outside it: `ralph run \"your task\" --agent {}`", host.name),
            ));
        }
        findings
    }

    /// What the user does after an install.
    pub fn next_steps(&self, form: Form) -> Vec<String> {
        self.setup.next_steps(self, form)
    }
}

fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
