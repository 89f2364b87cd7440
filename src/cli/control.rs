//! The commands that act on a live loop from another terminal.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::pick::Pick;
use crate::store::Inbox;
use crate::store::model::{Awaited, Outcome, Phase};
use crate::sys::text;
use crate::{engine, ui};

pub fn cancel(pick: &Pick) -> Result<ExitCode> {
    let (mut run, ending) = (
        pick.any_run()?,
        Outcome::Cancelled.because("you ran `ralph cancel`"),
    );
    if run.len() > 1 {
        match engine::cancel_all(&mut run, &ending)? {
            0 => say!(
                "Nothing to cancel: run {} had ended already.",
                run[0].run_id()
            )?,
            stopped => say!(
                "Cancelled {} of run {}.",
                text::count(stopped, "variant"),
                run[0].run_id()
            )?,
        }
        return Ok(ExitCode::SUCCESS);
    }
    let Some(mut record) = run.pop() else {
        say!("No loop is running in this project.")?;
        return Ok(ExitCode::SUCCESS);
    };
    if !engine::cancel(&mut record, ending)? {
        say!(
            "Nothing to cancel: this loop had ended already.\n{}",
            ui::status(&record)
        )?;
    } else if let Some(host) = record.driver.host() {
        say!(
            "Cancelled loop {}. A turn that is under way in {host} runs to its end; Esc there stops it.",
            record.id
        )?;
    } else {
        say!("Cancelled loop {}.", record.id)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn approve(pick: &Pick) -> Result<ExitCode> {
    let record = pick.one_loop()?;
    let is_waiting = record.is_live() && record.phase == Phase::Waiting(Awaited::Approval);
    ensure!(
        is_waiting,
        "loop {} is not waiting for approval\n{}",
        record.id,
        ui::status(&record)
    );
    record.approve()?;
    say!("Approved loop {}.", record.id)?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Args)]
pub struct SteerCommand {
    /// What the next and all later iterations should know
    #[arg(required = true)]
    note: Vec<String>,
    /// The loop's id, if several are running
    #[arg(long)]
    id: Option<String>,
}

impl SteerCommand {
    pub fn run(self) -> Result<ExitCode> {
        let note = self.note.join(" ");
        ensure!(
            !note.trim().is_empty(),
            "the note is empty; say what the agent should know"
        );
        let limit = Inbox::NOTE_LIMIT;
        ensure!(
            note.chars().count() <= limit,
            "the note is over {limit} characters; put it in a file, and name that"
        );
        let run = Pick { id: self.id }.one_run()?;

        ensure!(
            !run.iter().all(|record| record.is_done()),
            "loop {} has ended as done; start a new one",
            run[0].id
        );
        let is_any_live = run.iter().any(|record| record.is_live());
        for record in run.iter().filter(|record| {
            if is_any_live {
                record.is_live()
            } else {
                !record.is_done()
            }
        }) {
            if let Some(warning) = record.steer(&note)? {
                say!("{warning}")?;
            }
            let when = if is_any_live {
                "with its next iteration, unless it ends first"
            } else {
                "once it is resumed"
            };
            say!("Loop {} will get the note {when}.", record.id)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
