//! The page that GitHub Actions shows for the job in which `ralph run` ran.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use crate::store::Record;
use crate::store::model::{Loop, Place};
use crate::sys::paths;
use crate::ui;

/// Adds a loop, or a run of variants, to the job's summary. Outside GitHub Actions it does nothing.
pub fn append(run: &[&Record]) -> Result<()> {
    let Some(path) = paths::from_env("GITHUB_STEP_SUMMARY") else {
        return Ok(());
    };
    let winner = run.iter().find(|state| state.place() == Some(Place::Won));
    let Some(main) = winner.or(run.first()) else {
        return Ok(());
    };
    let summary = if run.len() > 1 {
        let states: Vec<&Loop> = run.iter().map(|record| &***record).collect();
        let (table, status) = (
            ui::variants::markdown_table(&states),
            ui::variants::verdict(&states),
        );
        format!(
            "# ralph: run {}\n\n{table}\n\n{}",
            main.run_id(),
            ui::pull_request::request_body(main, &status, main.is_done())
        )
    } else {
        format!(
            "# ralph: {}\n\n{}",
            main.phase.name(),
            ui::pull_request::request_body(main, &ui::ending::ending(main), main.is_done())
        )
    };
    let written = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .and_then(|mut file| writeln!(file, "\n{summary}"));
    written.with_context(|| format!("cannot write the job summary to {}", path.display()))
}
