//! What an action has to work with. It can read the loop and report to it, and cannot change it in any other way.

use std::ops::Deref;

use anyhow::{Context as _, Result, ensure};

use super::{Fact, saving};
use crate::forge::{Forge, Provider, Target};
use crate::store::Record;
use crate::store::model::{Baseline, Delivery, Event, Phase, Snapshot};
use crate::sys::process::signals;
use crate::workspace::Files;
use crate::workspace::git::{Git, Status};

/// A loop between two turns.
pub struct Context<'a> {
    record: &'a mut Record,
    /// The connection to hosted CI. It lasts from look to look, so that unchanged answers cost no quota.
    pub provider: Option<Box<dyn Provider>>,
    /// The connection to the forge, which lasts for the same reason.
    pub forge: Option<Box<dyn Forge>>,
    /// What git has just said of the files. It is dropped as soon as the loop runs a program or waits.
    pub status: Option<Status>,
}

impl<'a> Context<'a> {
    pub fn new(record: &'a mut Record) -> Self {
        Self {
            record,
            provider: None,
            forge: None,
            status: None,
        }
    }

    /// Applies a fact that comes in before the action's end.
    pub fn report(&mut self, fact: Fact) {
        saving::apply(self.record, fact);
    }

    /// Lends the loop to its driver, between two steps.
    pub(super) fn lend<T>(&mut self, work: impl FnOnce(&mut Record) -> T) -> T {
        work(self.record)
    }

    /// Logs an event that changes nothing in the state.
    pub fn log(&mut self, event: Event) {
        self.record.log(event);
    }

    /// Saves what the loop is busy with. It fails once the loop is stopped, so it also guards the step that follows.
    pub fn show(&mut self, phase: Phase) -> Result<()> {
        ensure!(signals::received().is_none(), "ralph was told to stop");
        self.status = None;
        // A wait may look many times a second, and an approval is given for one revision.
        let is_same_wait = matches!(phase, Phase::Waiting(_)) && self.phase == phase;
        if is_same_wait && !self.has_unsaved_events() {
            return Ok(());
        }
        Ok(saving::enter(self.record, phase)?)
    }

    /// Saves the loop as it is.
    pub fn save(&mut self) -> Result<()> {
        Ok(saving::save(self.record)?)
    }

    /// Works on the baseline, and reports the result if all of `work` succeeds.
    pub fn with_baseline<T>(
        &mut self,
        work: impl FnOnce(Files, &mut Baseline) -> Result<T>,
    ) -> Result<T> {
        let mut baseline = self.work.baseline.clone();
        let result = with_files(self, |files| work(files, &mut baseline))?;
        self.report(Fact::BaselineChanged(baseline));
        Ok(result)
    }

    /// The files as the loop last saw them.
    pub fn snapshot(&self) -> Result<&Snapshot> {
        self.work
            .snapshot
            .as_ref()
            .context("this loop does not look at its files")
    }
}

impl Deref for Context<'_> {
    type Target = Record;

    fn deref(&self) -> &Record {
        self.record
    }
}

/// Works on the loop's files, with a git that stops when the loop is cancelled or out of time.
pub fn with_files<T>(record: &Record, work: impl FnOnce(Files) -> Result<T>) -> Result<T> {
    let stop = || record.must_stop();
    let git = Git::around(&record.project).map(|git| git.for_loop(&record.id, &stop));
    work(Files::new(record, git))
}

pub fn with_git<T>(record: &Record, work: impl FnOnce(Git) -> Result<T>) -> Result<T> {
    with_files(record, |files| {
        work(
            files
                .git
                .context("the project is no longer a git repository")?,
        )
    })
}

pub fn delivery(record: &Record) -> Result<&Delivery> {
    record
        .delivery
        .as_ref()
        .context("this loop does not commit")
}

/// The project on the forge that the loop pushes to.
pub fn forge_target(record: &Record) -> Result<Target> {
    with_git(record, |git| {
        Ok(Target::of(
            &record.settings,
            git,
            delivery(record)?.remote.as_deref(),
        ))
    })
}
