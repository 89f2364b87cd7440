//! `ralph log`.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use jiff::tz::TimeZone;

use super::pick::Pick;
use crate::sys::terminal;
use crate::sys::text;
use crate::ui;
use crate::ui::notices;

#[derive(Args)]
pub struct LogCommand {
    #[command(flatten)]
    pick: Pick,
    /// Print what the agent said in this iteration instead
    #[arg(long, value_name = "N", conflicts_with = "json")]
    iteration: Option<u32>,
    /// With --iteration, print what the reviewer said after it
    #[arg(long, requires = "iteration")]
    review: bool,
    /// Print the last failure of a hidden check instead
    #[arg(long, conflicts_with_all = ["json", "iteration"])]
    hidden: bool,
    /// Print the events as JSON Lines
    #[arg(long)]
    json: bool,
}

impl LogCommand {
    pub fn run(self) -> Result<ExitCode> {
        if self.hidden {
            let record = self.pick.one_loop()?;
            let output = fs::read(record.hidden_log_path()).ok();
            let output = output
                .with_context(|| format!("no hidden check has failed in loop {}", record.id))?;
            say!(
                "{}",
                text::printable(String::from_utf8_lossy(&output).trim_end())
            )?;
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(iteration) = self.iteration {
            let record = self.pick.one_loop()?;
            let path = if self.review {
                record.review_path(iteration)
            } else {
                record.output_path(iteration)
            };
            let output = fs::read(path).with_context(|| {
                format!("loop {} has no output for iteration {iteration}", record.id)
            })?;
            say!(
                "{}",
                text::printable(String::from_utf8_lossy(&output).trim_end())
            )?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut run = self.pick.one_run()?;
        run.extend(run[0].members());
        let mut entries = Vec::new();
        for record in &run {
            let id = (run.len() > 1).then_some(record.id.as_str());
            entries.extend(record.events_as_seen().map(|entry| (id, entry)));
        }
        if run.len() > 1 {
            entries.sort_by_key(|(_, entry)| entry.at);
        }
        let zone = TimeZone::system();
        for (id, entry) in entries {
            if self.json {
                say!("{}", ui::event_json(&entry, id))?;
            } else {
                let id = id.map_or(String::new(), |id| format!("{id}  "));
                say!(
                    "{}  {id}{}",
                    zone.to_datetime(entry.at).strftime("%F %T"),
                    ui::event(&entry.event)
                )?;
            }
        }
        if let Some(failure) = run.iter().find_map(notices::last_failure) {
            terminal::print_error(&format!("ralph: {failure}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}
