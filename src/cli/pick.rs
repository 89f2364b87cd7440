//! Which loop a command means.

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::store::{self, Record};
use crate::{paths, view};

#[derive(Args)]
pub struct Pick {
    /// The loop's id, or its start [default: this project's only live loop, or else its newest]
    pub id: Option<String>,
}

impl Pick {
    /// `None` if the project has no loops.
    pub fn any_loop(&self) -> Result<Option<Record>> {
        if let Some(id) = &self.id {
            return store::find(id).map(Some);
        }
        let (mut live, ended): (Vec<_>, Vec<_>) = project_loops()?.into_iter().partition(|record| record.is_live());
        if live.len() > 1 {
            let lines: Vec<_> = live.iter().map(|record| view::summary(record)).collect();
            bail!("several loops are running here; name one by its id:\n{}", lines.join("\n"));
        }
        Ok(live.pop().or(ended.into_iter().next()))
    }

    pub fn one_loop(&self) -> Result<Record> {
        self.any_loop()?.context("this project has no loops yet; start one with /ralph in a CLI, or with `ralph run`")
    }

    /// With no id, a loop that has stopped comes before one that runs.
    pub fn stopped_loop(&self) -> Result<Record> {
        let stopped = if self.id.is_none() { project_loops()?.into_iter().find(|it| !it.is_live()) } else { None };
        stopped.map_or_else(|| self.one_loop(), Ok)
    }
}

/// This project's loops, newest first. Any that do not open are reported.
pub fn project_loops() -> Result<Vec<Record>> {
    let listing = store::list(&paths::current_project()?);
    for problem in &listing.problems {
        eprintln!("{}", view::error(problem));
    }
    Ok(listing.records)
}
