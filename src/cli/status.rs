//! `ralph status`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::pick;
use super::pick::Pick;
use crate::config::sources;
use crate::store::Record;
use crate::store::model::Loop;
use crate::sys::text;
use crate::{store, ui};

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
    /// Show the loops of every project
    #[arg(long, conflicts_with_all = ["id", "watch"])]
    all: bool,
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
            None if self.all => pick::opened(store::list_all()),
            None => pick::project_loops()?,
        };
        if self.json {
            let loops: Vec<_> = records.iter().map(status_json).collect();
            say!("{}", ui::json(&loops.into()))?;
            return Ok(ExitCode::SUCCESS);
        }
        if self.all {
            say!("{}", by_project(&records))?;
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
        let firsts = shown.chunk_by(|a, b| a.run_id() == b.run_id());
        parts.extend(firsts.filter_map(|run| sources::notice(run[0])));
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

fn status_json(record: &Record) -> serde_json::Value {
    let mut json = ui::activity::status_json(record);
    json["project"] = record.home().to_string_lossy().into();
    json["changed"] = sources::changes(record).into();
    json
}

/// Each project with its live loops and its latest others. Those where a loop runs come first.
fn by_project(records: &[Record]) -> String {
    const MAX_ENDED: usize = 3;
    let (live, ended): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.is_live());
    let mut projects = Vec::new();
    for record in live.iter().chain(&ended) {
        if !projects.contains(&record.home()) {
            projects.push(record.home());
        }
    }
    let mut parts = Vec::new();
    for project in projects {
        let is_here = |record: &&&Record| record.home() == project;
        let latest = ended.iter().filter(is_here).take(MAX_ENDED);
        let mut lines = vec![text::one_line(&project.to_string_lossy(), 1000)];
        let shown = live.iter().filter(is_here).chain(latest);
        lines.extend(shown.map(|record| format!("  {}", ui::summary(record))));
        let hidden = ended.iter().filter(is_here).skip(MAX_ENDED).count();
        if hidden > 0 {
            lines.push(format!("  and {}", text::count(hidden, "earlier loop")));
        }
        parts.push(lines.join("\n"));
    }
    if parts.is_empty() {
        return "There are no loops yet. Start one with /ralph in a CLI, or with `ralph run`."
            .into();
    }
    parts.join("\n\n")
}
