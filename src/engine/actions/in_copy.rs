//! Runs checks in a scratch copy of the project, where they cannot touch the work.

use std::process::Command;

use anyhow::Result;

use crate::engine::context::with_git;
use crate::engine::reruns;
use crate::proof::checks::{self, CheckObserver, Checked, Failed, Selection};
use crate::proof::failure;
use crate::proof::memory::Memory;
use crate::store::Record;
use crate::store::model::{Check, Origin, Snapshot, TreeId};
use crate::workspace::git::Git;
use crate::workspace::neighbours;
use crate::workspace::sandbox::Sandbox;
use crate::workspace::scratch::ScratchCopy;

/// A check that has failed in a copy.
pub struct FailedInCopy {
    pub check: Check,
    pub problem: String,
    pub log: String,
}

/// A copy of the project with these files.
pub fn copy(record: &Record, tree: &TreeId) -> Result<ScratchCopy> {
    let copy = with_git(record, |git| {
        let folder = neighbours::make_room(git.top, &record.folder().join("copy"))?;
        ScratchCopy::new(git, &record.project, tree, &folder)
    })?;
    copy.add_untracked(&record.work.baseline.left_out_paths())?;
    for path in record.work.snapshot.iter().flat_map(Snapshot::unstored) {
        copy.remove(path)?;
        copy.add_untracked(&[path])?;
    }
    Ok(copy)
}

/// Runs checks on `tree` until one fails.
pub fn run_checks(record: &Record, all: &[Check], tree: &TreeId) -> Result<Option<FailedInCopy>> {
    run_checks_in(record, all, &copy(record, tree)?)
}

/// Runs checks in a copy until one fails.
pub fn run_checks_in(
    record: &Record,
    all: &[Check],
    copy: &ScratchCopy,
) -> Result<Option<FailedInCopy>> {
    let selection = Selection::full(all, copy.project(), Git::around(copy.project()))?;
    let failed = checks::run_all(all, &selection, &mut InCopy { record, copy })?;
    Ok(failed.map(
        |Failed {
             check,
             problem,
             log,
         }| FailedInCopy {
            check: check.clone(),
            problem,
            log,
        },
    ))
}

/// Runs checks without a word, and has what may be a flake run again.
struct InCopy<'a> {
    record: &'a Record,
    copy: &'a ScratchCopy,
}

impl CheckObserver for InCopy<'_> {
    fn sandbox(&self) -> Sandbox<'_> {
        Sandbox::new(&self.record.settings.sandbox, self.copy.project())
            .copied_from(&self.record.project)
    }

    fn prepare(&self, command: &mut Command) {
        self.record.settings.confine(command, self.copy.project());
        self.copy.prepare(command);
        self.record.mark(command);
    }

    fn line(&self, check: &Check) -> String {
        self.copy
            .relocate(&self.record.settings.as_typed(&check.run))
    }

    fn is_stopped(&self) -> bool {
        self.record.must_stop()
    }

    fn skipped(&mut self, _: &Check) -> Result<()> {
        Ok(())
    }

    fn ended(&mut self, check: &Check, checked: &Checked, reruns_so_far: u32) -> Result<bool> {
        if checked.exit.is_success() {
            return Ok(false);
        }
        let failure = failure::from_log(Origin::Check, &check.name, &checked.log);
        Ok(reruns_so_far < reruns(check.reruns, Memory::of(self.record).is_flaky(&failure)))
    }
}
