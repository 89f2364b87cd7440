//! Runs checks for a loop: it shows what runs, logs each result, and reruns what may be a flake.

use std::process::Command;

use anyhow::Result;

use super::remember::Judged;
use super::{remember, with_files};
use crate::engine::{rules, set_state};
use crate::proof::checks;
use crate::proof::checks::{CheckObserver, Checked, Failed, Selection};
use crate::proof::memory::Memory;
use crate::store::Record;
use crate::store::model::{
    Activity, Check, Event, Failure, Feedback, Origin, Phase, Scope, Snapshot,
};

struct InLoop<'a> {
    record: &'a mut Record,
    tree: &'a Snapshot,
}

/// Runs checks on the files, which are `tree`, until one fails.
pub fn run(
    record: &mut Record,
    checks: &[Check],
    tree: &Snapshot,
    scope: Scope,
) -> Result<Option<Feedback>> {
    if checks.is_empty() {
        return Ok(None);
    }
    let selection = with_files(record, |files| {
        let git = files.git.filter(|_| scope == Scope::Changed);
        // Git may have pruned the older tree, which no commit holds.
        let changed = git.and_then(|git| {
            Selection::changed(files.project, git, &record.work.baseline, &tree.object).ok()
        });
        changed.map_or_else(|| Selection::full(checks, files.project, files.git), Ok)
    })?;
    let failed = checks::run_all(checks, &selection, &mut InLoop { record, tree })?;
    Ok(failed.map(
        |Failed {
             check,
             problem,
             log,
         }| Feedback::Check {
            name: check.name.clone(),
            command: check.run.clone(),
            problem,
            log,
        },
    ))
}

impl CheckObserver for InLoop<'_> {
    fn prepare(&self, command: &mut Command) {
        self.record.settings.confine(command, &self.record.project);
        self.record.brand(command);
    }

    fn is_stopped(&self) -> bool {
        self.record.is_superseded()
    }

    fn skipped(&mut self, check: &Check) -> Result<()> {
        self.record.log(Event::Skipped {
            name: check.name.clone(),
        });
        Ok(())
    }

    fn running(&mut self, checks: &[&Check]) -> Result<()> {
        let names = checks.iter().map(|check| check.name.clone()).collect();
        set_state(self.record, Phase::Working(Activity::Checking(names)))
    }

    fn ended(&mut self, check: &Check, checked: &Checked, reruns: u32) -> Result<bool> {
        self.record.log(checks::event(check, checked));
        let fault = Failure::new(Origin::Check, &check.name, &checked.log);
        // A fixer changes the files, so its second run is no test of its first.
        let judged = Some(Judged {
            on: &self.tree.content,
            object: &self.tree.object,
        })
        .filter(|_| !check.fix);
        if checked.exit.is_success() {
            if let Some(judged) = judged {
                remember::passed(self.record, judged, |it| {
                    it.fault.origin == Origin::Check && it.fault.job == fault.job
                });
            }
            return Ok(false);
        }
        let most = rules::reruns(check.reruns, Memory::of(self.record).is_flaky(&fault));
        if reruns < most {
            self.record.log(Event::Rerun {
                of: fault.place(),
                number: reruns + 1,
                most,
            });
        }
        if let Some(judged) = judged {
            remember::failed(self.record, fault, judged);
        }
        Ok(reruns < most)
    }
}
