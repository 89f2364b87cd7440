//! `ralph log`.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use jiff::tz::TimeZone;

use super::pick::Pick;
use crate::store::{KEPT_ITERATIONS, Kept, Record};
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
    /// Print what the reviewer said after that iteration, or after the latest that had a review
    #[arg(long, conflicts_with = "json")]
    review: bool,
    /// Print the prompt of that iteration or of the latest; with --review, the reviewer's
    #[arg(long, conflicts_with = "json")]
    prompt: bool,
    /// Print the output of the checks after that iteration, or after the latest that ran any
    #[arg(long, conflicts_with_all = ["json", "review", "prompt"])]
    checks: bool,
    /// Print the last failure of a hidden check instead
    #[arg(long, conflicts_with_all = ["json", "iteration", "review", "prompt", "checks"])]
    hidden: bool,
    /// Print the events as JSON Lines
    #[arg(long)]
    json: bool,
}

impl LogCommand {
    pub fn run(self) -> Result<ExitCode> {
        if self.hidden || self.iteration.is_some() || self.review || self.prompt || self.checks {
            let output = self.text_of_crew(&self.pick.one_loop()?)?;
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

    /// A lead's turns are mostly its members', so the latest of those that has the text stands in for it.
    fn text_of_crew(&self, record: &Record) -> Result<Vec<u8>> {
        self.stored_text(record).or_else(|error| {
            let mut members = record.members();
            members.sort_by_key(|member| std::cmp::Reverse(member.updated));
            let with_text = |member| Some((member, self.stored_text(member).ok()?));
            let (member, text) = members.iter().find_map(with_text).ok_or(error)?;
            terminal::print_error(&ui::crew::stands_in(member));
            Ok(text)
        })
    }

    /// The text that the flags ask for in place of the events.
    fn stored_text(&self, record: &Record) -> Result<Vec<u8>> {
        let id = &record.id;
        if self.hidden {
            let output = fs::read(record.hidden_log_path()).ok();
            return output.with_context(|| format!("no hidden check has failed in loop {id}"));
        }
        let (what, kind) = match (self.checks, self.prompt, self.review) {
            (true, ..) => ("output of checks", Some(Kept::Checks)),
            (_, true, true) => ("reviewer's prompt", Some(Kept::ReviewPrompt)),
            (_, true, false) => ("prompt", Some(Kept::Prompt)),
            (_, false, _) => ("output", None),
        };
        let read = |iteration| {
            let path = match kind {
                Some(kind) => record.kept_path(kind, iteration),
                None if self.review => record.review_path(iteration),
                None => record.output_path(iteration),
            };
            fs::read(path).ok()
        };
        let latest = record.turns.iteration;
        let Some(iteration) = self.iteration else {
            let found = (0..=latest).rev().find_map(read);
            return found.with_context(|| format!("loop {id} has no {what} to show"));
        };
        read(iteration).with_context(|| {
            let why = if iteration > latest {
                format!("; its latest is {latest}")
            } else if kind.is_some() && latest - iteration >= KEPT_ITERATIONS {
                format!("; only those of the latest {KEPT_ITERATIONS} are kept")
            } else {
                String::new()
            };
            format!("loop {id} has no {what} for iteration {iteration}{why}")
        })
    }
}
