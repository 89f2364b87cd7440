//! `ralph log`.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use jiff::tz::TimeZone;

use super::pick::Pick;
use crate::state::{Entry, Event};
use crate::{notices, text, view};

#[derive(Args)]
pub struct Log {
    #[command(flatten)]
    pick: Pick,
    /// Print what the agent said in this iteration instead
    #[arg(long, value_name = "N", conflicts_with = "json")]
    iteration: Option<u32>,
    /// Print the events as JSON Lines
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn run(self) -> Result<ExitCode> {
        let record = self.pick.one_loop()?;
        if let Some(iteration) = self.iteration {
            let output = fs::read(record.output_path(iteration))
                .with_context(|| format!("loop {} has no output for iteration {iteration}", record.id))?;
            say!("{}", text::printable(String::from_utf8_lossy(&output).trim_end()))?;
            return Ok(ExitCode::SUCCESS);
        }
        let unrecorded = record.abandonment().map(|ending| Entry { at: record.updated, event: Event::Ended(ending) });
        let zone = TimeZone::system();
        for entry in record.events().chain(unrecorded) {
            if self.json {
                say!("{}", view::json(&serde_json::to_value(&entry)?))?;
            } else {
                say!("{}  {}", zone.to_datetime(entry.at).strftime("%F %T"), view::event(&entry.event))?;
            }
        }
        if let Some(failure) = notices::last_failure(&record) {
            eprintln!("ralph: {failure}");
        }
        Ok(ExitCode::SUCCESS)
    }
}
