//! The command line: one file per command.

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Prints a line to stdout. Unlike `println!`, it returns the error of a closed pipe.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write as _;
        writeln!(anstream::stdout(), $($format)*)
    }};
}

mod ci;

/// The exit code for wrong usage, and for anything else that a person must put right.
const NEEDS_A_PERSON: u8 = 2;

/// Keeps an AI coding agent on a task until the task is really done.
#[derive(Parser)]
#[command(name = "ralph", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Look at CI and its logs
    #[command(subcommand)]
    Ci(ci::Ci),
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            Self::Ci(command) => command.run(),
        }
    }
}

pub fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ralph: {}", crate::text::printable(&format!("{error:#}")));
            ExitCode::from(NEEDS_A_PERSON)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
