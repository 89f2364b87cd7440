//! `ralph run` and `ralph resume`.

use std::env;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::NEEDS_A_PERSON;
use super::agent::{AgentOptions, RoleOptions};
use super::pick::Pick;
use crate::config::{Consent, Options, options, project, ralphci};
use crate::run::variants::VariantOptions;
use crate::run::{Agents, Awake, scheduler};
use crate::store::model::{Driver, Ending, Outcome};
use crate::sys::process::{Owner, signals};
use crate::ui::console::Detail;
use crate::{config, engine, run};

#[derive(Args)]
pub struct RunCommand {
    /// What the agent should do
    task: Vec<String>,
    #[command(flatten)]
    terminal: TerminalOptions,
    #[command(flatten)]
    agent: AgentOptions,
    #[command(flatten)]
    roles: RoleOptions,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    variants: VariantOptions,
    #[command(flatten)]
    ralphci: super::ralphci::RalphCiFlags,
}

#[derive(Args)]
pub struct ResumeCommand {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    limits: options::Limits,
    #[command(flatten)]
    goal: options::Goal,
    #[command(flatten)]
    terminal: TerminalOptions,
    #[command(flatten)]
    agent: AgentOptions,
    #[command(flatten)]
    roles: RoleOptions,
}

#[derive(Args)]
struct TerminalOptions {
    /// Also print every tool call, and the agent CLI's own warnings
    #[arg(short, long, conflicts_with = "quiet")]
    verbose: bool,
    /// Print only how the loop ended
    #[arg(short, long)]
    quiet: bool,
    /// Print the loop's events as JSON Lines
    #[arg(long)]
    json: bool,
    /// Let the machine go to sleep during the run
    #[arg(long)]
    no_prevent_sleep: bool,
}

impl TerminalOptions {
    fn keep_awake(&self) -> Option<Awake> {
        (!self.no_prevent_sleep).then(Awake::keep)
    }

    fn detail(&self) -> Detail {
        match self {
            Self { json: true, .. } => Detail::Json,
            Self { quiet: true, .. } => Detail::Quiet,
            Self { verbose: true, .. } => Detail::Verbose,
            _ => Detail::Normal,
        }
    }
}

impl RunCommand {
    pub fn run(mut self) -> Result<ExitCode> {
        self.ralphci.enter_folder()?;
        let (folder, project) = (env::current_dir()?, project::current()?);
        let task = self
            .options
            .task(&self.agent.take_task(self.task), &folder)?;
        let mut settings = config::resolve(&self.options, &folder, Consent::Given)?;
        self.ralphci.apply(&self.options, &mut settings);
        let task = config::issue::task_from(&self.options, task, &mut settings, &project)?;
        let task = ralphci::task_or(task, &mut settings, &project)?;
        engine::require_task(&task, &settings)?;
        let agents = self.agent.resolve_each(self.roles, &settings.agent)?;
        let is_run = self.variants.is_wanted(&agents)?;
        if self.variants.setup.is_some() {
            settings.setup.clone_from(&self.variants.setup);
        }
        let driver = Driver::Terminal(agents[0].without_secrets());
        let state = engine::new_loop(driver, Owner::this_process(), project, task, settings)?;
        let _awake = self.terminal.keep_awake();
        let detail = self.terminal.detail();
        let ending = if is_run {
            scheduler::drive(self.variants.create(state, &agents)?, detail)?
        } else {
            let agents = Agents::gather(&agents[0], &state.project, state.settings.max_cost)?;
            run::drive(engine::create(state)?, agents, detail)?
        };
        Ok(exit_code(ending))
    }
}

impl ResumeCommand {
    pub fn run(self) -> Result<ExitCode> {
        let mut run = self.pick.stopped_run()?;
        let _awake = self.terminal.keep_awake();
        if run[0].run.is_some() {
            ensure!(
                !self.goal.is_given(),
                "a loop of a run keeps its goal; to look after its pull request, switch to its branch and use `ralph run --until merged`"
            );
            let agent = |before: &_, settings: &_| {
                self.agent
                    .clone()
                    .resolve(self.roles.clone(), Some(before), settings)
            };
            return scheduler::drive(
                scheduler::requeue(run, &self.limits, agent)?,
                self.terminal.detail(),
            )
            .map(exit_code);
        }
        let mut record = run.remove(0);
        if !self.goal.is_given() {
            engine::require_resumable(&record)?;
        }
        let before = match &record.driver {
            Driver::Terminal(agent) => Some(agent),
            Driver::Conversation { .. } if self.agent.names_an_agent() => None,
            Driver::Conversation { host, .. } => {
                let (id, resume) = (&record.id, host.command("resume"));
                bail!(
                    "loop {id} ran in {host}: type `{resume} {id}` there, or name an agent with --agent"
                )
            }
        };
        let agent = self
            .agent
            .resolve(self.roles, before, &record.settings.agent)?;
        let agents = Agents::gather(
            &agent,
            &record.project,
            self.limits.max_cost.or(record.settings.max_cost),
        )?;
        engine::resume(
            &mut record,
            Driver::Terminal(agent.without_secrets()),
            Owner::this_process(),
            |settings| {
                self.limits.apply(settings);
                self.goal.apply(settings);
            },
        )?;
        run::drive(record, agents, self.terminal.detail()).map(exit_code)
    }
}

fn exit_code(ending: Ending) -> ExitCode {
    ExitCode::from(match ending.outcome {
        Outcome::Done => 0,
        Outcome::Limit | Outcome::Failed => 1,
        Outcome::Blocked => NEEDS_A_PERSON,
        Outcome::Cancelled | Outcome::Interrupted => {
            signals::received().map_or(130, |signal| signal.exit_code)
        }
    })
}
