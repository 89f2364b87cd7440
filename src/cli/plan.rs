//! `ralph plan`.

use std::env;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::agent::{AgentOptions, RoleOptions};
use crate::config::{Consent, Options, project};
use crate::run::Planner;
use crate::store::model::Program;
use crate::sys::process::signals;
use crate::sys::text;
use crate::sys::{secrets, terminal};
use crate::{config, ui};

/// The arguments of `ralph plan`.
#[derive(Args)]
pub struct PlanCommand {
    /// What the tasks should achieve
    goal: Vec<String>,
    /// Read the goal from a file
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
    /// The Markdown file to write, which must not exist yet
    #[arg(short, long, value_name = "FILE", default_value = "tasks.md")]
    output: PathBuf,
    #[command(flatten)]
    agent: AgentOptions,
}

impl PlanCommand {
    pub fn run(mut self) -> Result<ExitCode> {
        let folder = env::current_dir()?;
        let project = project::current()?;
        let options = Options {
            prompt_file: self.prompt_file,
            ..Options::default()
        };
        let goal = options.task(&self.agent.take_task(self.goal), &folder)?;
        ensure!(
            !goal.trim().is_empty(),
            "the goal is empty; say what to plan, or name a file with --prompt-file"
        );
        check_output(&self.output, &folder)?;
        let settings = config::resolve(&options, &folder, Consent::Given)?;
        let agent = self
            .agent
            .resolve(RoleOptions::default(), None, &settings.agent)?;

        let plan = match Planner::new(&agent, &project, &settings)?.plan(&goal) {
            Ok(plan) => plan,
            Err(error) => {
                terminal::print_error(&ui::error(&error));
                return Ok(ExitCode::from(
                    signals::received().map_or(1, |signal| signal.exit_code),
                ));
            }
        };
        let name = self.output.to_string_lossy();
        let written = File::create_new(&self.output)
            .and_then(|mut file| file.write_all(plan.markdown.as_bytes()));
        written.with_context(|| format!("cannot write the list above to {name}"))?;
        say!(
            "ralph: wrote {} to {name} ({}).",
            text::count(plan.tasks, "task"),
            ui::usage(&plan.usage)
        )?;
        let mut start = vec!["ralph", "run", "--tasks", &name];
        if let Program::Cli { kind, model, .. } = &agent.builder {
            start.extend(
                ["--agent", kind]
                    .into_iter()
                    .chain(model.iter().flat_map(|model| ["--model", model])),
            );
        }
        match &agent.builder {
            Program::Shell {
                name: Some(name), ..
            } => start.extend(["--agent", name]),
            Program::Shell {
                command, format, ..
            } if format.as_deref() == Some(crate::agents::ACP)
                && secrets::redact(command) == *command =>
            {
                start.extend(["--agent-acp", command]);
            }
            _ => {}
        }
        say!("Review it, then start: {}", shlex::try_join(start)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Refuses now what could not be written after the agent has been paid for.
fn check_output(output: &Path, folder: &Path) -> Result<()> {
    let name = output.display();
    let path = folder.join(output);
    ensure!(
        path.symlink_metadata().is_err(),
        "{name} exists already; name another file with --output"
    );
    let is_markdown = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    ensure!(
        is_markdown,
        "the list is written in Markdown; give {name} the ending .md"
    );
    ensure!(
        path.parent().is_some_and(Path::is_dir),
        "the folder of {name} does not exist; make it first"
    );
    Ok(())
}
