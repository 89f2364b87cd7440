//! An agent's command line. All that would keep it from starting is found here, before the first turn.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::agents;
use crate::agents::Kind;
use crate::proof::checks;
use crate::store::model::{Check, Program, Settings};
use crate::sys::{process, secrets, text};
use crate::workspace::git::Git;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    Working,
    Sandboxed,
}

pub struct Launch {
    /// What messages call it: `Codex`, or `the agent` for a command.
    pub name: &'static str,
    /// What it is and what it may do, for the start of a run.
    pub description: String,
    /// The CLI whose events it prints.
    pub format: Option<Kind>,
    pub access: Access,
    line: Line,
}

enum Line {
    Cli {
        program: PathBuf,
        args: Vec<OsString>,
        budget_flag: Option<&'static str>,
    },
    Shell(String),
}

impl Launch {
    pub fn of(program: &Program, access: Access, project: &Path) -> Result<Self> {
        match program {
            Program::Cli { kind, model, args } => Self::of_cli(
                agents::named(kind)?,
                model.as_deref(),
                args,
                access,
                project,
            ),
            Program::Shell { command, format } => {
                ensure!(
                    !command.trim().is_empty(),
                    "--agent-cmd is empty; give a command such as 'claude -p'"
                );
                ensure!(
                    access != Access::Sandboxed,
                    "--sandbox needs --agent; --agent-cmd has to bring its own"
                );
                if let Some(program) = checks::missing_program(&Check::new(command), project)
                    .filter(|it| !is_shell(it, project))
                {
                    bail!(
                        "cannot find `{program}`, which --agent-cmd runs; install it, or give its path"
                    );
                }
                let description = format!("`{}`", secrets::line(command, 60));
                let (format, line) = (
                    format.as_deref().map(agents::named).transpose()?,
                    Line::Shell(command.clone()),
                );
                Ok(Self {
                    name: "the agent",
                    description,
                    format,
                    access,
                    line,
                })
            }
            Program::Unknown => {
                bail!(
                    "the agent's command line held a secret, so it was not stored; give the agent options again"
                )
            }
        }
    }

    fn of_cli(
        spec: Kind,
        model: Option<&str>,
        own: &[String],
        access: Access,
        project: &Path,
    ) -> Result<Self> {
        let (name, program) = (spec.title, spec.locate()?);
        let permission = match access {
            Access::ReadOnly => &spec.read_only,
            Access::Working => &spec.working,
            Access::Sandboxed => spec
                .sandboxed
                .as_ref()
                .with_context(|| format!("{name} has no sandbox; run ralph in a container"))?,
        };
        let passed = |flags: &[&'static str]| {
            flags
                .iter()
                .copied()
                .find(|flag| own.iter().any(|arg| arg.split('=').next() == Some(flag)))
        };
        let mut args: Vec<OsString> = spec.headless.iter().map(Into::into).collect();
        let may = if let Some(flag) = passed(spec.permission_flags) {
            ensure!(
                access != Access::Sandboxed,
                "--sandbox and `{flag}` both set what {name} may do; drop one"
            );
            format!("do what your `{flag}` allows")
        } else {
            args.extend(permission.args.iter().map(Into::into));
            if let Some(flag) = spec.git_folder_flag.filter(|_| access == Access::Working) {
                let folders = Git::around(project)
                    .map(|git| git.folders())
                    .unwrap_or_default();
                args.extend(
                    folders
                        .into_iter()
                        .flat_map(|folder| [flag.into(), folder.into()]),
                );
            }
            permission.meaning.to_owned()
        };
        args.extend(
            model
                .into_iter()
                .flat_map(|model| ["--model".into(), model.into()]),
        );
        args.extend(own.iter().map(Into::into));

        let model = model.map_or(String::new(), |model| {
            format!(" with {}", text::one_line(model, 60))
        });
        let budget_flag = spec.budget_flag.filter(|flag| passed(&[flag]).is_none());
        let line = Line::Cli {
            program,
            args,
            budget_flag,
        };
        Ok(Self {
            name,
            description: format!("{name}{model}, which may {may}"),
            format: Some(spec),
            access,
            line,
        })
    }

    /// `budget` is what is left of the cost limit.
    pub fn command(&self, project: &Path, settings: &Settings, budget: Option<f64>) -> Command {
        let mut command = match &self.line {
            Line::Shell(line) => process::shell(line),
            Line::Cli {
                program,
                args,
                budget_flag,
            } => {
                let mut command = Command::new(program);
                command.args(args);
                if let Some((flag, budget)) = budget_flag.zip(budget) {
                    command
                        .arg(flag)
                        .arg(format!("{:.2}", (budget * 100.0).ceil().max(1.0) / 100.0));
                }
                command
            }
        };
        settings.confine(&mut command, project);
        command
    }
}

/// Whether the shell itself knows this word, as a keyword or a built-in.
fn is_shell(word: &str, project: &Path) -> bool {
    let mut ask = process::shell(&format!("command -v {word}"));
    ask.current_dir(project);
    let answer = || process::Job::new(ask, std::time::Duration::from_secs(10)).capture();
    cfg!(windows) || answer().is_ok_and(|answer| answer.exit.is_success())
}
