//! `ralph completions` and `ralph man`: the command line's own help, in the forms that shells and `man` read.

use std::io;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::Cli;

/// Prints the completion script for a shell.
pub fn completions(shell: Shell) -> Result<ExitCode> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public_commands(), "ralph", &mut script);
    print(&script)
}

/// Prints the man page, with a section for each command.
pub fn man() -> Result<ExitCode> {
    let mut ralph = public_commands().disable_help_subcommand(true);
    ralph.build();
    let man = Man::new(ralph.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    describe_commands(&ralph, &mut page)?;
    print(&page)
}

fn describe_commands(parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands() {
        if command.has_subcommands() {
            describe_commands(command, page)?;
            continue;
        }
        let man = Man::new(command.clone());
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        writeln!(
            page,
            ".SH \"{}\"",
            command.get_bin_name().unwrap_or_default().to_uppercase()
        )?;
        for line in String::from_utf8_lossy(&sections).lines() {
            writeln!(
                page,
                "{}",
                if line.starts_with(".SH") { ".PP" } else { line }
            )?;
        }
    }
    Ok(())
}

/// The command line without its hidden commands, which the completion scripts would offer too.
fn public_commands() -> Command {
    let all = Cli::command();
    Command::new("ralph")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(
            all.get_subcommands()
                .filter(|command| !command.is_hide_set())
                .cloned(),
        )
}

fn print(text: &[u8]) -> Result<ExitCode> {
    io::stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}
