//! The command line: one file per command.

use std::env;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::hosts::Adapter;
use crate::sys::terminal;

use crate::{hosts, store};

/// Prints a line to stdout, without its secrets. Unlike `println!`, it returns the error of a closed pipe.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::sys::terminal::write_line(anstream::stdout(), &format!($($format)*))
    };
}

mod agent;
mod background;
mod check;
mod ci;
mod ci_status;
mod control;
mod demo;
mod doctor;
mod init;
mod inside;
mod install;
mod log;
mod manual;
mod memory;
mod namesake;
mod pick;
mod plan;
mod ralphci;
mod report;
mod run;
mod run_help;
mod status;
mod tasks;
mod trust;
mod verify;

/// The exit code for wrong usage, and for anything else that a person must put right.
const NEEDS_A_PERSON: u8 = 2;
/// The exit code that a shell gives a program which SIGPIPE has ended.
const CLOSED_PIPE: u8 = 141;

/// Keeps an AI coding agent on a task until the task is really done.
#[derive(Parser)]
#[command(name = "ralph", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

// In the order of use, which `--help` keeps: set up, run and control, look.
#[derive(Subcommand)]
enum Command {
    /// Watch a whole loop with a scripted agent; it needs no account
    Demo(demo::DemoCommand),
    /// Set ralph up in the agent CLIs on this machine
    Install(install::InstallCommand),
    /// Take ralph out of those CLIs
    Uninstall(install::UninstallCommand),
    /// Check that a loop would work in each CLI
    Doctor(doctor::DoctorCommand),
    /// Answer one event from a CLI, read from stdin (the installed hooks call this)
    Hook { host: &'static Adapter },
    /// Write a ralph.toml with this project's format, lint and test commands
    Init(init::InitCommand),
    /// Let hooks run the commands in this project's settings, as they are now
    Trust,
    /// Have the agent write a task list for a goal, for you to review
    Plan(Box<plan::PlanCommand>),
    /// Show a task list, and which task is next
    Tasks(tasks::TasksCommand),
    /// Run a loop in this terminal, with a new agent process for each iteration
    #[command(
        mut_args = |option| option.hide_short_help(true),
        disable_help_flag = true,
        arg = run_help::flag().hide_short_help(true),
        after_help = run_help::SHORT,
        after_long_help = ""
    )]
    Run(Box<run::RunCommand>),
    /// Go on with a loop that stopped early
    Resume(Box<run::ResumeCommand>),
    /// Give a running loop a note for its next iterations
    Steer(control::SteerCommand),
    /// Let a loop that waits for approval finish
    Approve(pick::Pick),
    /// Stop a loop, wherever it runs
    #[command(alias = "stop")]
    Cancel(pick::Pick),
    /// Show this project's loops, or those of every project
    Status(status::StatusCommand),
    /// Show what happened in a loop
    Log(log::LogCommand),
    /// Write an HTML page about a loop
    Report(report::ReportCommand),
    /// Run a loop's on_event command for what it has not been told yet (a loop starts this itself)
    #[command(hide = true)]
    Narrate { id: String },
    /// Show what has failed in this project, what flakes, and which fixes worked
    Memory(memory::MemoryCommand),
    /// Run this project's checks, as a loop would
    Check(check::CheckCommand),
    /// Put the current branch to the proof, whoever wrote it; it changes nothing
    Verify(Box<verify::VerifyCommand>),
    /// Look at CI and its logs
    #[command(subcommand)]
    Ci(ci::CiCommand),
    /// Print a completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

impl Command {
    /// Whether it first closes the worktrees that a killed ralph has left. A command that only reads changes nothing.
    fn clears_up(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Resume(_) | Self::Cancel(_))
    }

    /// Whether it speaks for the user, spends their money or changes their setup.
    fn is_for_user_only(&self) -> bool {
        matches!(
            self,
            Self::Run(_)
                | Self::Verify(_)
                | Self::Resume(_)
                | Self::Plan(_)
                | Self::Steer(_)
                | Self::Approve(_)
                | Self::Trust
                | Self::Init(_)
                | Self::Install(_)
                | Self::Uninstall(_)
        )
    }

    /// Whether its exit code is a verdict, which a command that was cut short has not reached.
    fn gives_verdict(&self) -> bool {
        matches!(
            self,
            Self::Check(_)
                | Self::Verify(_)
                | Self::Doctor(_)
                | Self::Run(_)
                | Self::Resume(_)
                | Self::Ci(ci::CiCommand::Status(_))
        )
    }

    fn run(self) -> Result<ExitCode> {
        if self.is_for_user_only() {
            inside::require_user()?;
        }
        if self.clears_up() {
            for news in crate::run::sweep() {
                terminal::print_error(&news);
            }
        }
        match self {
            Self::Demo(command) => command.run(),
            Self::Install(command) => command.run(),
            Self::Uninstall(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Hook { host } => {
                hosts::hook(host);
                Ok(ExitCode::SUCCESS)
            }
            Self::Init(command) => command.run(),
            Self::Trust => trust::run(),
            Self::Plan(command) => command.run(),
            Self::Tasks(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Resume(command) => command.run(),
            Self::Steer(command) => command.run(),
            Self::Approve(pick) => control::approve(&pick),
            Self::Cancel(pick) => control::cancel(&pick),
            Self::Status(command) => command.run(),
            Self::Log(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Narrate { id } => {
                crate::ui::notices::narrate(&store::find(&id)?).map(|()| ExitCode::SUCCESS)
            }
            Self::Memory(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Ci(command) => command.run(),
            Self::Completions { shell } => manual::completions(shell),
            Self::Man => manual::man(),
        }
    }
}

/// A hook runs on every prompt and turn of its CLI, so it does not wait for the argument parser.
fn plain_hook() -> Option<Command> {
    let [_, command, name]: [OsString; 3] = env::args_os().collect::<Vec<_>>().try_into().ok()?;
    let host = hosts::ALL
        .iter()
        .find(|adapter| command == "hook" && name == *adapter.host.name)?;
    Some(Command::Hook { host })
}

pub fn main() -> ExitCode {
    let command = plain_hook().unwrap_or_else(|| Cli::parse().command);
    let on_closed_pipe = if command.gives_verdict() {
        CLOSED_PIPE
    } else {
        0
    };
    match command.run() {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::from(on_closed_pipe),
        Err(error) => {
            terminal::print_error(&crate::ui::error(&error));
            ExitCode::from(NEEDS_A_PERSON)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
