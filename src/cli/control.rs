//! The commands that act on a live loop from another terminal.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::pick::Pick;
use crate::state::{Outcome, State};
use crate::store::Inbox;
use crate::{engine, view};

pub fn cancel(pick: &Pick) -> Result<ExitCode> {
    let Some(mut record) = pick.any_loop()? else {
        say!("No loop is running in this project.")?;
        return Ok(ExitCode::SUCCESS);
    };
    if !engine::cancel(&mut record, Outcome::Cancelled.because("you ran `ralph cancel`"))? {
        say!("Nothing to cancel: this loop had ended already.\n{}", view::status(&record))?;
    } else if let Some(host) = record.seat.host() {
        say!("Cancelled loop {}. A turn that is under way in {host} runs to its end; Esc there stops it.", record.id)?;
    } else {
        say!("Cancelled loop {}.", record.id)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn approve(pick: &Pick) -> Result<ExitCode> {
    let record = pick.one_loop()?;
    let is_waiting = record.is_live() && record.state == State::Waiting(engine::APPROVAL.into());
    ensure!(is_waiting, "loop {} is not waiting for approval\n{}", record.id, view::status(&record));
    record.approve()?;
    say!("Approved loop {}.", record.id)?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Args)]
pub struct Steer {
    /// What the next and all later iterations should know
    #[arg(required = true)]
    note: Vec<String>,
    /// The loop's id, if several are running
    #[arg(long)]
    id: Option<String>,
}

impl Steer {
    pub fn run(self) -> Result<ExitCode> {
        let note = self.note.join(" ");
        ensure!(!note.trim().is_empty(), "the note is empty; say what the agent should know");
        let limit = Inbox::NOTE_LIMIT;
        ensure!(note.chars().count() <= limit, "the note is over {limit} characters; put it in a file, and name that");
        let record = Pick { id: self.id }.one_loop()?;
        ensure!(record.is_live(), "loop {} has ended; resume it first", record.id);
        record.steer(&note)?;
        say!("Loop {} will get the note with its next iteration.", record.id)?;
        Ok(ExitCode::SUCCESS)
    }
}
