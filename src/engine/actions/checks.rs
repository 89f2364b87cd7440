//! Runs the checks for a loop: the fixers first, then those that only judge.

use std::process::Command;

use anyhow::Result;

use super::look::{refuse_tampering, report_idle_checks};
use crate::engine::context::{Context, with_files};
use crate::engine::{Fact, reruns};
use crate::proof::checks::{self, CheckObserver, Checked, Failed, Selection};
use crate::proof::failure;
use crate::proof::memory::Memory;
use crate::store::Kept;
use crate::store::model::{
    Activity, Check, Event, Feedback, Origin, Phase, Scope, Snapshot, Subject,
};
use crate::ui;
use crate::workspace::sandbox::Sandbox;
use crate::workspace::stamps;

const RESTLESS: &str =
    "files changed during each run of the checks, so their last change is unchecked";

pub fn run(context: &mut Context, scope: Scope) -> Result<Fact> {
    let (fixers, judges) = checks::in_order(&context.settings.checks);
    let mut snapshot = context.snapshot()?.clone();
    let mut refusal = None;
    if !fixers.is_empty() {
        refusal = run_until_failure(context, &fixers, &snapshot, scope)?;
        snapshot = accept_fixes(context)?;
        report_idle_checks(context)?;
    }
    if refusal.is_some() || judges.is_empty() {
        return Ok(Fact::Checked {
            snapshot,
            scope,
            refusal,
        });
    }
    judge(context, &judges, &snapshot, scope)
}

/// A formatter may rewrite a protected file. It may also be the agent's own script, so each such change is flagged.
fn accept_fixes(context: &mut Context) -> Result<Snapshot> {
    let status = with_files(context, |files| files.status())?;
    let (snapshot, rewritten) = context.with_baseline(|files, baseline| {
        let files = files.as_of(status.as_ref());
        files.disown_changes(baseline, None)?;
        let mut rewritten = files.tampered(baseline)?;
        rewritten.retain(|path| baseline.protected.contains_key(path));
        files.accept_protected(baseline)?;
        Ok((files.look(baseline)?, rewritten))
    })?;
    context.status = status;
    for path in rewritten {
        context.report(Fact::Flagged(format!(
            "a fixer changed the protected file {path}"
        )));
    }
    Ok(snapshot)
}

fn judge(context: &mut Context, judges: &[Check], before: &Snapshot, scope: Scope) -> Result<Fact> {
    let Aftermath {
        snapshot,
        refusal,
        is_changed,
    } = with_stock_taking(context, before, |context| {
        run_until_failure(context, judges, before, scope)
    })?;
    if refusal.is_none() && is_changed {
        // With no commit to match, a check may write to a file on every run, as long as a second run passes too.
        if context.delivery.is_some() || context.proof.rewrites == 0 {
            return Ok(Fact::Rewritten(snapshot));
        }
        context.report(Fact::Flagged(RESTLESS.into()));
    }
    Ok(Fact::Checked {
        snapshot,
        scope,
        refusal,
    })
}

/// What checks have left of the project.
pub struct Aftermath {
    pub snapshot: Snapshot,
    pub refusal: Option<Feedback>,
    /// Whether they changed a file that is part of the work.
    pub is_changed: bool,
}

/// Has `run` run checks in the project, and finds out whether they left the files as they were.
pub fn with_stock_taking(
    context: &mut Context,
    before: &Snapshot,
    run: impl FnOnce(&mut Context) -> Result<Option<Feedback>>,
) -> Result<Aftermath> {
    let earlier = context.status.take();
    let untracked = with_files(context, |files| {
        let files = files.as_of(earlier.as_ref());
        files.git.map(|git| git.untracked()).transpose()
    })?;
    let outside_git = with_files(context, |files| files.outside_git(&context.work.baseline))?;
    let failed = run(context)?;
    let status = with_files(context, |files| files.status())?;
    let (snapshot, tampered) = context.with_baseline(|files, baseline| {
        let files = files.as_of(status.as_ref());
        files.disown_changes(baseline, untracked.as_deref())?;
        // A check may add files under `protect`, such as caches. It runs the agent's code, so it may not change any.
        let mut tampered = files.tampered(baseline)?;
        tampered.retain(|path| baseline.protected.contains_key(path));
        if tampered.is_empty() {
            files.accept_protected(baseline)?;
        }
        let snapshot = files.look(baseline)?;
        // What a check does to an inner repository is not the agent's work.
        baseline.inner = snapshot.inner();
        Ok((snapshot, tampered))
    })?;
    context.status = status;
    let refusal = refuse_tampering(tampered).or(failed);
    // Outside git as inside, a new file is only something that a check has left behind.
    let is_changed = snapshot.tree() != before.tree()
        || stamps::of(&context.project, outside_git.keys().cloned()) != outside_git;
    Ok(Aftermath {
        snapshot,
        refusal,
        is_changed,
    })
}

fn run_until_failure(
    context: &mut Context,
    all: &[Check],
    on: &Snapshot,
    scope: Scope,
) -> Result<Option<Feedback>> {
    let selection = with_files(context, |files| {
        if let (Scope::Changed, Some(git), Some(from), Some(to)) = (scope, files.git, &context.proof.checked_tree, on.tree())
            // Git may have pruned the older tree, which no commit holds.
            && let Ok(changed) = Selection::changed(files.project, git, from, to)
        {
            return Ok(changed);
        }
        Selection::full(all, files.project, files.git)
    })?;
    let failed = checks::run_all(
        all,
        &selection,
        &mut InLoop {
            context,
            on: Subject::files(on),
        },
    )?;
    Ok(failed.map(failed_check))
}

pub fn failed_check(failed: Failed) -> Feedback {
    let Failed {
        check,
        problem,
        log,
    } = failed;
    Feedback::Check {
        name: check.name.clone(),
        command: check.run.clone(),
        problem,
        log,
    }
}

/// Shows what runs, reports each result, and has what may be a flake run again.
struct InLoop<'a, 'b> {
    context: &'a mut Context<'b>,
    on: Subject,
}

impl CheckObserver for InLoop<'_, '_> {
    fn sandbox(&self) -> Sandbox<'_> {
        Sandbox::new(&self.context.settings.sandbox, &self.context.project)
    }

    fn prepare(&self, command: &mut Command) {
        self.context
            .settings
            .confine(command, &self.context.project);
        self.context.mark(command);
    }

    fn line(&self, check: &Check) -> String {
        self.context.settings.as_typed(&check.run)
    }

    fn is_stopped(&self) -> bool {
        self.context.must_stop()
    }

    fn skipped(&mut self, check: &Check) -> Result<()> {
        self.context.log(Event::Skipped {
            name: check.name.clone(),
        });
        Ok(())
    }

    fn running(&mut self, checks: &[&Check]) -> Result<()> {
        let names = checks.iter().map(|check| check.name.clone()).collect();
        self.context.show(Phase::Working(Activity::Checking(names)))
    }

    fn ended(&mut self, check: &Check, checked: &Checked, reruns_so_far: u32) -> Result<bool> {
        let event = checks::event(check, checked);
        let account = format!("==> {}\n{}\n", ui::event(&event), checked.printed.text());
        self.context.keep_more(Kept::Checks, &account);
        self.context.log(event);
        let on = self.on.clone();
        let mut is_rerun = false;
        let fact = if checked.exit.is_success() {
            Fact::CheckPassed {
                name: check.name.clone(),
                on,
            }
        } else {
            let failure = failure::from_log(Origin::Check, &check.name, &checked.log);
            let most = reruns(check.reruns, Memory::of(self.context).is_flaky(&failure));
            is_rerun = reruns_so_far < most;
            if is_rerun {
                self.context.log(Event::Rerun {
                    of: failure.place(),
                    number: reruns_so_far + 1,
                    most,
                });
            }
            Fact::CheckFailed { failure, on }
        };
        // A fixer changes the files, so its second run is no test of its first.
        if !check.fix {
            self.context.report(fact);
        }
        Ok(is_rerun)
    }
}
