//! A stored run. It knows its loops, and settles what they share: the budget and the win.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Record;
use super::model::{Place, Run, RunKind, Usage};
use super::record::OnDisk;
use crate::sys::{files, paths};

/// A run as this process last read it.
pub struct RunRecord {
    /// The folder of the run's project, which holds its loops too.
    folder: PathBuf,
    run: Run,
}

impl RunRecord {
    /// Stores a new run of the project `home`, ahead of its loops.
    pub fn create(run: Run, home: &Path) -> Result<Self> {
        let folder = super::project_folder(&paths::writable_state_folder()?, home);
        paths::create_private(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let record = Self { folder, run };
        record.write()?;
        Ok(record)
    }

    /// The run's loops as they were last saved, in the order of the queue.
    pub fn loops(&self) -> Vec<Record> {
        self.run
            .loops
            .iter()
            .filter_map(|id| Record::open(self.folder.join(id)).ok())
            .collect()
    }

    /// The run's loops other than the one with this id.
    pub fn others(&self, id: &str) -> Vec<Record> {
        let mut loops = self.loops();
        loops.retain(|other| other.id != id);
        loops
    }

    /// What the other loops have taken from the run's budget.
    pub fn spent_by_others(&self, id: &str) -> Usage {
        let mut sum = Usage::default();
        for other in self.others(id) {
            sum += other.spent.usage;
        }
        sum
    }

    /// Gives a loop the win, unless another has it. A loop that ended before it could record its win has lost it.
    pub fn award_win(&mut self, id: &str) -> Result<bool> {
        let path = path(&self.folder, &self.run.id);
        let _lock = super::lock(&path.with_extension("lock"))?;
        if let Some(run) = read(&path)? {
            self.run = run;
        }
        let others = self.others(id);
        let RunKind::Variants { winner, .. } = &mut self.run.kind;
        let has_win = |other: &Record| {
            other.place() == Some(Place::Won)
                || (winner.as_ref() == Some(&other.id) && other.is_live())
        };
        if others.iter().any(has_win) {
            return Ok(false);
        }
        *winner = Some(id.to_owned());
        self.write()?;
        Ok(true)
    }

    fn write(&self) -> Result<()> {
        files::replace(
            &path(&self.folder, &self.run.id),
            &serde_json::to_vec(&self.run)?,
        )
    }
}

impl std::ops::Deref for RunRecord {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}

impl Record {
    /// The run that this loop is part of.
    pub fn open_run(&self) -> Result<RunRecord> {
        let folder = self
            .folder()
            .parent()
            .context("the loop is outside the state folder")?
            .to_owned();
        let path = path(&folder, self.run_id());
        let migrated = match &self.on_disk {
            OnDisk::Older { run, .. } => run.clone(),
            OnDisk::Current | OnDisk::Damaged => None,
        };
        let run = read(&path)?
            .or(migrated)
            .with_context(|| format!("{} is gone", path.display()))?;
        Ok(RunRecord { folder, run })
    }

    /// All the loops of this loop's run, or else this loop alone.
    pub fn with_rest_of_run(self) -> Result<Vec<Self>> {
        if self.run.is_none() {
            return Ok(vec![self]);
        }
        let mut loops = self.open_run()?.others(&self.id);
        loops.push(self);
        loops.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(loops)
    }
}

/// Stores the run of a loop that is about to leave format 1, unless another of its loops has done so.
pub(super) fn keep_migrated(loop_folder: &Path, run: &Run) -> Result<()> {
    let folder = loop_folder
        .parent()
        .context("the loop is outside the state folder")?
        .to_owned();
    let path = path(&folder, &run.id);
    let _lock = super::lock(&path.with_extension("lock"))?;
    if path.exists() {
        return Ok(());
    }
    RunRecord {
        folder,
        run: run.clone(),
    }
    .write()
}

/// Deletes a run once none of its loops is left.
pub(super) fn prune(record: &RunRecord) {
    if record.loops().is_empty() {
        let path = path(&record.folder, &record.id);
        // They are small, so files that cannot be deleted do no harm.
        let _ = fs::remove_file(path.with_extension("lock"));
        let _ = fs::remove_file(path);
    }
}

/// The loops of the run that has this id, in any project.
pub fn find_run(id: &str) -> Option<Vec<Record>> {
    let first = super::find(&Run::loop_id(id, 1)).ok()?;
    if !first.run_id().eq_ignore_ascii_case(id) {
        return None;
    }
    first.with_rest_of_run().ok()
}

fn path(project_folder: &Path, id: &str) -> PathBuf {
    project_folder.join(format!("run-{id}.json"))
}

fn read(path: &Path) -> Result<Option<Run>> {
    if !path.exists() {
        return Ok(None);
    }
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}
