//! `--detach`: runs the same command again, in a session of its own, and returns once its loop is stored.

use std::env;
use std::io::{self, BufRead, BufReader};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::NEEDS_A_PERSON;
use crate::store;
use crate::sys::{process, terminal};

/// Starts the line by which the second process says that its loop exists.
const STARTED: &str = "ralph-detached: ";

/// Starts the second process, and prints the loop's id. What keeps that from starting is reported as it would be here.
pub fn start() -> Result<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let mut command = Command::new(env::current_exe().context("cannot find ralph's own file")?);
    command
        .args(arguments.next())
        .arg("--detached")
        .args(arguments);
    let (mut child, output) =
        process::detach_and_listen(command).context("cannot start ralph in the background")?;
    for line in BufReader::new(output).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        match line.strip_prefix(STARTED) {
            Some(id) => return report(id.trim_end()),
            None => terminal::print_error(&line),
        }
    }
    let code = child.wait()?.code().and_then(|code| code.try_into().ok());
    Ok(ExitCode::from(code.unwrap_or(NEEDS_A_PERSON)))
}

/// Tells the first process, which then exits, that this loop is stored.
pub fn announce(id: &str) {
    // If the first process is gone, the loop is still wanted.
    let _ = terminal::write_line(io::stdout(), &format!("{STARTED}{id}"));
}

fn report(id: &str) -> Result<ExitCode> {
    let record = store::find(id)?;
    let id = record.run_id();
    terminal::print_error(&format!(
        "ralph: {id} runs in the background. `ralph status {id}` shows it, and `ralph cancel {id}` stops it."
    ));
    say!("{id}")?;
    Ok(ExitCode::SUCCESS)
}
