//! `ralph status`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::pick;
use super::pick::Pick;
use crate::store::Record;
use crate::store::model::Loop;
use crate::ui;

/// How many ended loops are listed for people. `--json` has them all.
const MAX_LISTED: usize = 10;

#[derive(Args)]
pub struct StatusCommand {
    /// Show only the loop with this id
    id: Option<String>,
    /// Print a JSON array, newest first
    #[arg(long)]
    json: bool,
    /// Follow one loop until it ends; with --json, print its events as JSON Lines
    #[arg(long)]
    watch: bool,
}

impl StatusCommand {
    pub fn run(self) -> Result<ExitCode> {
        if self.watch {
            ui::watch::watch(Pick { id: self.id }.one_loop()?, self.json)?;
            return Ok(ExitCode::SUCCESS);
        }
        let records = match &self.id {
            Some(_) => Pick {
                id: self.id.clone(),
            }
            .one_run()?,
            None => pick::project_loops()?,
        };
        if self.json {
            let loops: Vec<_> = records.iter().map(ui::activity::status_json).collect();
            say!("{}", ui::json(&loops.into()))?;
            return Ok(ExitCode::SUCCESS);
        }
        let (mut shown, mut earlier): (Vec<_>, Vec<_>) =
            records.iter().partition(|record| record.is_live());
        if shown.is_empty() && !earlier.is_empty() {
            shown.push(earlier.remove(0));
        }
        // The variants of a run are shown together, whether they have ended or not.
        let runs: Vec<_> = shown.iter().map(|record| record.run_id()).collect();
        shown.extend(earlier.extract_if(.., |record| runs.contains(&record.run_id())));
        shown.sort_by_key(|record| {
            (
                runs.iter().position(|run| *run == record.run_id()),
                &record.id,
            )
        });
        let show = |run: &[&Record]| match run {
            [only] => ui::activity::status(only),
            _ => ui::variants::status(&run.iter().map(|record| &***record).collect::<Vec<&Loop>>()),
        };
        let mut parts: Vec<_> = shown
            .chunk_by(|a, b| a.run_id() == b.run_id())
            .map(show)
            .collect();
        if shown.is_empty() {
            parts.push("This project has no loops yet. Start one with /ralph in a CLI, or with `ralph run`.".into());
        } else if !earlier.is_empty() {
            let lines: Vec<_> = earlier
                .iter()
                .take(MAX_LISTED)
                .map(|record| ui::summary(record))
                .collect();
            parts.push(format!("Earlier loops:\n{}", lines.join("\n")));
        }
        say!("{}", parts.join("\n\n"))?;
        Ok(ExitCode::SUCCESS)
    }
}
