//! `ralph run` and `ralph resume`.

use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::NEEDS_A_PERSON;
use super::pick::Pick;
use crate::process::{Owner, signals};
use crate::settings::{Consent, Options, Settings, options};
use crate::span::Span;
use crate::state::{Agent, Ending, Loop, Outcome, Seat};
use crate::{engine, paths, ralphci, runner};

#[derive(Args)]
pub struct Run {
    /// What the agent should do
    task: Vec<String>,
    #[command(flatten)]
    agent: AgentOptions,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    ralphci: ralphci::Flags,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    agent: AgentOptions,
    #[command(flatten)]
    limits: options::Limits,
}

#[derive(Args)]
struct AgentOptions {
    /// A shell command that reads the prompt on stdin and prints its reply
    #[arg(long, value_name = "COMMAND")]
    agent_cmd: Option<String>,
    /// How long one turn may take [default: 60m]
    #[arg(long, value_name = "TIME", visible_alias = "timeout")]
    iteration_timeout: Option<Span>,
}

impl AgentOptions {
    fn resolve(self, before: Option<&Agent>) -> Result<Agent> {
        let command = self.agent_cmd.or(before.map(|agent| agent.command.clone()));
        let command = command.context("name the agent with --agent-cmd, such as --agent-cmd 'claude -p'")?;
        ensure!(!command.trim().is_empty(), "--agent-cmd is empty; give a command such as 'claude -p'");
        let timeout = self.iteration_timeout.or(before.map(|agent| agent.timeout));
        Ok(Agent { command, timeout: timeout.unwrap_or(Span::minutes(60)) })
    }
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        self.ralphci.enter_folder()?;
        let task = self.options.task(&self.task.join(" "), &env::current_dir()?)?;
        let agent = self.agent.resolve(None)?;
        let project = paths::current_project()?;
        let mut settings = Settings::resolve(&self.options, &env::current_dir()?, Consent::Given)?;
        self.ralphci.apply(&self.options, &mut settings);
        let task = ralphci::task_or(task, &mut settings, &project)?;
        let state = Loop::new(Seat::Terminal(agent.clone()), project, task, settings);
        let record = engine::create(Loop { owner: Owner::this_process(), ..state })?;
        runner::drive(record, &agent).map(exit_code)
    }
}

impl Resume {
    pub fn run(self) -> Result<ExitCode> {
        let mut record = self.pick.stopped_loop()?;
        let agent = match &record.seat {
            Seat::Terminal(agent) => self.agent.resolve(Some(agent))?,
            Seat::Conversation { host, .. } if self.agent.agent_cmd.is_none() => {
                let (id, resume) = (&record.id, host.command("resume"));
                bail!("loop {id} ran in {host}: type `{resume} {id}` there, or name an agent with --agent-cmd")
            }
            Seat::Conversation { .. } => self.agent.resolve(None)?,
        };
        engine::resume(&mut record, Seat::Terminal(agent.clone()), Owner::this_process(), &self.limits)?;
        runner::drive(record, &agent).map(exit_code)
    }
}

fn exit_code(ending: Ending) -> ExitCode {
    ExitCode::from(match ending.outcome {
        Outcome::Done => 0,
        Outcome::Limit | Outcome::Failed => 1,
        Outcome::Blocked => NEEDS_A_PERSON,
        Outcome::Cancelled | Outcome::Interrupted => signals::received().map_or(130, |signal| signal.exit_code),
    })
}
