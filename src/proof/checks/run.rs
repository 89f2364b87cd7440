//! Runs one check, and says what came of it.

use std::io::Write;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::excerpt::Excerpt;
use crate::proof::digest;
use crate::proof::digest::Digest;
use crate::proof::failure;
use crate::store::model::{Check, Event};
use crate::sys::process::{Exit, Job};
use crate::sys::span::Span;

const NO_PROGRAM: &str = "a program was not found";

/// What came of a check.
pub struct Checked {
    pub exit: Exit,
    pub took: Duration,
    /// A digest of its output, if it failed.
    pub log: String,
    /// Its output as it was printed, whether or not it failed.
    pub printed: Excerpt,
}

impl Checked {
    /// Why it did not pass: `timed out after 10m`.
    pub fn problem(&self, check: &Check) -> Option<String> {
        // What `sh` and `cmd` exit with when they find no such program.
        const NOT_FOUND: [i32; 2] = [127, 9009];
        (!self.exit.is_success()).then(|| match self.exit.code() {
            None if self.exit == Exit::TimedOut => format!("timed out after {}", check.timeout),
            Some(code) if NOT_FOUND.contains(&code) => {
                format!("{}: {NO_PROGRAM}", self.exit)
            }
            _ => self.exit.to_string(),
        })
    }
}

/// Whether a [`Checked::problem`] is that a program is not installed.
pub fn is_missing_program(problem: &str) -> bool {
    problem.contains(NO_PROGRAM)
}

/// The line of the event log for a check that has run.
pub fn event(check: &Check, checked: &Checked) -> Event {
    Event::Checked {
        name: check.name.clone(),
        took: Span::rounded(checked.took),
        problem: checked.problem(check),
        gist: failure::gist(&checked.log),
    }
}

/// Runs a check as one prepared command.
pub fn run(check: &Check, command: Command, stop: &dyn Fn() -> bool) -> Result<Checked> {
    run_each(check, vec![command], stop)
}

/// Runs a check's commands until one fails. They share its timeout.
pub fn run_each(check: &Check, commands: Vec<Command>, stop: &dyn Fn() -> bool) -> Result<Checked> {
    let started = Instant::now();
    let mut printed = Excerpt::default();
    for command in commands {
        let mut output = Digest::new(digest::BUDGET);
        let Some(left) = check.timeout.0.checked_sub(started.elapsed()) else {
            return Ok(Checked {
                exit: Exit::TimedOut,
                took: started.elapsed(),
                log: String::new(),
                printed,
            });
        };
        let exit = Job::new(command, left)
            .stop_when(stop)
            .stream(&mut |_, bytes| {
                printed.push(bytes);
                // A digest takes any bytes.
                let _ = output.write_all(bytes);
            })?;
        if !exit.is_success() {
            return Ok(Checked {
                exit,
                took: started.elapsed(),
                log: output.finish(),
                printed,
            });
        }
    }
    Ok(Checked {
        exit: Exit::Finished(ExitStatus::default()),
        took: started.elapsed(),
        log: String::new(),
        printed,
    })
}
