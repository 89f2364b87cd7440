//! Runs the checks that the agent is not shown. Their commands and output reach no prompt, event or memory.

use std::fs;
use std::process::Command;

use anyhow::{Context as _, Result};

use super::checks::{Aftermath, with_stock_taking};
use crate::engine::context::{Context, with_files};
use crate::engine::{Fact, reruns};
use crate::proof::checks::{self, CheckObserver, Checked, Failed, Selection};
use crate::store::Record;
use crate::store::model::{Activity, Check, Feedback, Phase, ProofStep};

use crate::workspace::sandbox::Sandbox;

pub fn run(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Working(Activity::Proving(ProofStep::HiddenChecks)))?;
    let hidden = context.settings.hidden_checks.clone();
    let before = context.snapshot()?.clone();
    let Aftermath {
        snapshot,
        refusal,
        is_changed,
    } = with_stock_taking(context, &before, |context| {
        let selection = with_files(context, |files| {
            Selection::full(&hidden, files.project, files.git)
        })?;
        let failed = checks::run_all(&hidden, &selection, &mut Unseen(context))?;
        failed
            .map(|failed| keep_for_user(context, &failed))
            .transpose()
    })?;
    // What they leave behind is no part of the work, but what they change is unchecked.
    if is_changed && refusal.is_none() {
        return Ok(Fact::Rewritten(snapshot));
    }
    Ok(Fact::HiddenChecksRan { snapshot, refusal })
}

/// Writes a failure where the user can read it, and gives the feedback for the agent.
pub fn keep_for_user(record: &Record, failed: &Failed) -> Result<Feedback> {
    let path = record.hidden_log_path();
    let account = format!(
        "`{}` {}\n\n{}\n",
        failed.check.name, failed.problem, failed.log
    );
    fs::write(&path, account).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Feedback::HiddenCheck)
}

struct Unseen<'a>(&'a Record);

impl CheckObserver for Unseen<'_> {
    fn prepare(&self, command: &mut Command) {
        self.0.settings.confine(command, &self.0.project);
        self.0.mark(command);
    }

    fn sandbox(&self) -> Sandbox<'_> {
        Sandbox::new(&self.0.settings.sandbox, &self.0.project)
    }

    fn line(&self, check: &Check) -> String {
        self.0.settings.as_typed(&check.run)
    }

    fn is_stopped(&self) -> bool {
        self.0.must_stop()
    }

    fn skipped(&mut self, _: &Check) -> Result<()> {
        Ok(())
    }

    fn ended(&mut self, check: &Check, checked: &Checked, reruns_so_far: u32) -> Result<bool> {
        Ok(!checked.exit.is_success() && reruns_so_far < reruns(check.reruns, false))
    }
}
