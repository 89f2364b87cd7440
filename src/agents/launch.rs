//! An agent's command line. All that would keep it from starting is found here, before the first turn.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::acp::Grant;
use super::definition::{AgentCommand, AgentDefinition, CliCommand, EventFormat, Reader};
use crate::store::model::{Program, Settings};
use crate::sys::{process, secrets, text};
use crate::workspace::git::Git;

/// What an agent may do to the project.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    /// It may edit files and run commands.
    Working,
    /// It may work, inside its own sandbox.
    Sandboxed,
}

/// An agent that is ready to start in one project, with one level of access.
pub struct Launch {
    /// What messages call it: `Codex`, or `the agent` for a command.
    pub name: String,
    /// What it is and what it may do, for the start of a run.
    pub description: String,
    /// The events that it prints. With `None`, its stdout is the reply.
    pub format: Option<EventFormat>,
    pub access: Access,
    /// The tools that it gets if it asks ralph.
    pub(super) grant: Grant,
    line: LaunchLine,
}

/// A command line that lacks only the turn's budget.
enum LaunchLine {
    Cli {
        program: PathBuf,
        args: Vec<OsString>,
        budget_flag: Option<String>,
        variables: Vec<(String, String)>,
    },
    Shell(String),
}

impl Launch {
    /// Prepares the agent that a loop has stored.
    pub fn new(program: &Program, access: Access, project: &Path) -> Result<Self> {
        match program {
            Program::Cli { kind, model, args } => {
                let agent = super::named(kind)?.definition();
                Self::from_definition(agent, model.as_deref(), args, access, project)
            }
            Program::Shell {
                command,
                format,
                name,
            } => {
                let format = format.as_deref().map(super::format_named).transpose()?;
                let agent = AgentDefinition::shell(name.as_deref(), command, format);
                Self::from_definition(agent, None, &[], access, project)
            }
            Program::Unknown => bail!(
                "the agent's command line held a secret, so it was not stored; give the agent options again"
            ),
        }
    }

    /// Prepares any agent. `model` and `user_args` are for a CLI; a shell command carries its own.
    pub fn from_definition(
        agent: AgentDefinition,
        model: Option<&str>,
        user_args: &[String],
        access: Access,
        project: &Path,
    ) -> Result<Self> {
        let grant = match &agent.command {
            _ if access == Access::ReadOnly => Grant::Reading,
            AgentCommand::Cli(cli) if permission_flag(cli, user_args).is_some() => Grant::Reading,
            AgentCommand::Cli(_) | AgentCommand::Shell(_) => Grant::Everything,
        };
        let (line, description) = match agent.command {
            AgentCommand::Cli(cli) => {
                cli_line(&agent.title, &cli, model, user_args, access, project)?
            }
            AgentCommand::Shell(command) => {
                require_runnable(&command, access, project)?;
                let mut description = format!("`{}`", secrets::line(&command, 60));
                if agent
                    .format
                    .is_some_and(|format| matches!(format.read, Reader::Acp))
                {
                    description += match grant {
                        Grant::Reading => ", which may read, and do what its settings allow",
                        Grant::Everything => ", which may use every tool that it asks for",
                    };
                }
                (LaunchLine::Shell(command), description)
            }
        };
        Ok(Self {
            name: agent.title,
            description,
            format: agent.format,
            access,
            grant,
            line,
        })
    }

    /// The CLI's program. `None` for a shell command.
    pub(super) fn program(&self) -> Option<&Path> {
        match &self.line {
            LaunchLine::Cli { program, .. } => Some(program),
            LaunchLine::Shell(_) => None,
        }
    }

    /// The process for one turn. `budget` is what is left of the cost limit, in dollars.
    pub fn command(&self, project: &Path, settings: &Settings, budget: Option<f64>) -> Command {
        let mut command = match &self.line {
            LaunchLine::Shell(line) => process::shell(line),
            LaunchLine::Cli {
                program,
                args,
                budget_flag,
                variables,
            } => {
                let mut command = Command::new(program);
                command.args(args).envs(variables.iter().cloned());
                if let (Some(flag), Some(budget)) = (budget_flag, budget) {
                    let cents = (budget * 100.0).ceil().max(1.0);
                    command.arg(flag).arg(format!("{:.2}", cents / 100.0));
                }
                command
            }
        };
        settings.confine(&mut command, project);
        command
    }
}

/// The command line of a CLI, and the words that tell the user what it is and may do.
fn cli_line(
    title: &str,
    cli: &CliCommand,
    model: Option<&str>,
    user_args: &[String],
    access: Access,
    project: &Path,
) -> Result<(LaunchLine, String)> {
    let Ok(program) = which::which(&cli.program) else {
        bail!(
            "cannot find `{}` on PATH; install {title}, or choose another agent",
            cli.program
        );
    };
    let permission = match access {
        Access::ReadOnly => &cli.read_only,
        Access::Working => &cli.working,
        Access::Sandboxed => cli
            .sandboxed
            .as_ref()
            .with_context(|| format!("{title} has no sandbox; run ralph in a container"))?,
    };

    let mut args: Vec<OsString> = cli.headless.iter().map(Into::into).collect();
    let may = if let Some(flag) = permission_flag(cli, user_args) {
        ensure!(
            access != Access::Sandboxed,
            "--sandbox and `{flag}` both set what {title} may do; drop one"
        );
        format!("do what your `{flag}` allows")
    } else {
        args.extend(permission.args.iter().map(Into::into));
        if access == Access::Working
            && let Some(flag) = &cli.git_folder_flag
        {
            let folders = Git::around(project).map(|git| git.folders());
            for folder in folders.unwrap_or_default() {
                args.extend([flag.into(), folder.into()]);
            }
        }
        permission.meaning.clone()
    };
    let mut who = title.to_owned();
    if let Some(model) = model {
        args.extend(["--model".into(), model.into()]);
        who = format!("{title} with {}", text::one_line(model, 60));
    }
    args.extend(user_args.iter().map(Into::into));

    let budget_flag = cli
        .budget_flag
        .clone()
        .filter(|flag| !is_passed(flag, user_args));
    let line = LaunchLine::Cli {
        program,
        args,
        budget_flag,
        variables: cli.variables.clone(),
    };
    Ok((line, format!("{who}, which may {may}")))
}

/// The user's flag that takes the place of ralph's choice of permission.
fn permission_flag<'a>(cli: &'a CliCommand, user_args: &[String]) -> Option<&'a String> {
    cli.permission_flags
        .iter()
        .find(|flag| is_passed(flag, user_args))
}

fn is_passed(flag: &str, user_args: &[String]) -> bool {
    user_args
        .iter()
        .any(|arg| arg.split('=').next() == Some(flag))
}

/// Refuses a shell command that could not take a turn.
fn require_runnable(command: &str, access: Access, project: &Path) -> Result<()> {
    ensure!(
        !command.trim().is_empty(),
        "the agent's command is empty; give one such as --agent-cmd 'claude -p'"
    );
    ensure!(
        access != Access::Sandboxed,
        "--sandbox needs --agent with a built-in agent; a command has to bring its own"
    );
    if let Some(program) = process::missing_program(command, project) {
        bail!(
            "cannot find `{program}`, which the agent's command runs; install it, or give its path"
        );
    }
    Ok(())
}
