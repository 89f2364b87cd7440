//! Which loop a command means.

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::config::project;
use crate::store::Record;
use crate::store::model::Place;
use crate::sys::terminal;
use crate::{store, ui};

const NO_LOOPS: &str =
    "this project has no loops yet; start one with /ralph in a CLI, or with `ralph run`";

#[derive(Args)]
pub struct Pick {
    /// The loop's id, or its start [default: this project's only live loop, or else its newest]
    pub id: Option<String>,
}

impl Pick {
    /// Of a run of variants, the winner or the last one running. `None` if the project has no loops.
    fn any_loop(&self) -> Result<Option<Record>> {
        let mut run = self.any_run()?;
        if let Some(winner) = run
            .iter()
            .position(|record| record.place() == Some(Place::Won))
        {
            return Ok(Some(run.swap_remove(winner)));
        }
        if run.iter().any(|record| record.is_live()) {
            run.retain(|record| record.is_live());
        }
        ensure!(
            run.len() <= 1,
            "that is a run of variants; name one by its id:\n{}",
            summaries(&run)
        );
        Ok(run.pop())
    }

    /// One loop, or all the variants of a run unless the id names one of them. Empty if the project has no loops.
    pub fn any_run(&self) -> Result<Vec<Record>> {
        if let Some(id) = &self.id {
            return store::find_run(id).map_or_else(|| Ok(vec![store::find(id)?]), Ok);
        }
        let (mut live, ended): (Vec<_>, Vec<_>) = project_loops()?
            .into_iter()
            .partition(|record| record.is_live());
        let is_one_run = live
            .iter()
            .all(|record| record.run_id() == live[0].run_id());
        ensure!(
            is_one_run,
            "several loops are running here; name one by its id:\n{}",
            summaries(&live)
        );
        match live.pop().or(ended.into_iter().next()) {
            Some(record) => record.with_rest_of_run(),
            None => Ok(Vec::new()),
        }
    }

    pub fn one_run(&self) -> Result<Vec<Record>> {
        Some(self.any_run()?)
            .filter(|run| !run.is_empty())
            .context(NO_LOOPS)
    }

    pub fn one_loop(&self) -> Result<Record> {
        self.any_loop()?.context(NO_LOOPS)
    }

    /// Like [`Self::stopped_loop`], but all the variants of a run unless the id names one of them.
    pub fn stopped_run(&self) -> Result<Vec<Record>> {
        if self.id.is_some() {
            self.one_run()
        } else {
            self.stopped_loop()?.with_rest_of_run()
        }
    }

    /// With no id, a loop that has stopped comes before one that runs.
    fn stopped_loop(&self) -> Result<Record> {
        let stopped = if self.id.is_none() {
            project_loops()?.into_iter().find(|it| !it.is_live())
        } else {
            None
        };
        stopped.map_or_else(|| self.one_loop(), Ok)
    }
}

fn summaries(records: &[Record]) -> String {
    records
        .iter()
        .map(|record| ui::summary(record))
        .collect::<Vec<_>>()
        .join("\n")
}

/// This project's loops, newest first. Any that do not open are reported.
pub fn project_loops() -> Result<Vec<Record>> {
    Ok(opened(store::list(&project::current()?)))
}

/// The loops that have opened. The others are reported.
pub fn opened(listing: store::Listing) -> Vec<Record> {
    for problem in &listing.problems {
        terminal::print_error(&ui::error(problem));
    }
    listing.records
}
