//! `ralph run` and `ralph resume`.

use std::env;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::agent::{AgentOptions, RoleOptions};
use super::pick::Pick;
use super::{NEEDS_A_PERSON, background};
use crate::config::{Consent, Options, Reload, options, project, ralphci};
use crate::run::scheduler::QueuedLoop;
use crate::run::variants::VariantOptions;
use crate::run::{Agents, Awake, scheduler};
use crate::store::Record;
use crate::store::model::{Driver, Ending, Loop, Outcome};
use crate::sys::process::{Owner, signals};
use crate::sys::terminal;
use crate::ui::console::Detail;
use crate::{config, engine, run, store, ui};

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
    /// Take over what has changed in the settings files and the prompt file
    #[arg(long)]
    reload: bool,
    /// Trust this project's settings as they are now, as `ralph trust` does
    #[arg(long, requires = "reload")]
    trust: bool,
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
    /// Start in the background, and print the loop's id
    #[arg(long, conflicts_with_all = ["verbose", "json"])]
    detach: bool,
    /// This is the process that --detach has started
    #[arg(long, hide = true)]
    detached: bool,
}

impl TerminalOptions {
    fn must_detach(&self) -> bool {
        self.detach && !self.detached
    }

    fn drive(&self, record: Record, agents: Agents) -> Result<ExitCode> {
        if self.detached {
            terminal::print_error(&ui::start(&record, &agents.introductions()));
            background::announce(&record.id);
        }
        run::drive(record, agents, self.detail()).map(exit_code)
    }

    fn drive_run(&self, loops: Vec<QueuedLoop>) -> Result<ExitCode> {
        if let Some(first) = loops.first().filter(|_| self.detached) {
            for warning in &store::find(&first.id)?.warnings {
                terminal::print_error(warning);
            }
            background::announce(&first.id);
        }
        scheduler::drive(loops, self.detail()).map(exit_code)
    }

    fn keep_awake(&self) -> Option<Awake> {
        (!self.no_prevent_sleep).then(Awake::keep)
    }

    fn detail(&self) -> Detail {
        match self {
            Self { json: true, .. } => Detail::Json,
            Self { quiet: true, .. } | Self { detached: true, .. } => Detail::Quiet,
            Self { verbose: true, .. } => Detail::Verbose,
            _ => Detail::Normal,
        }
    }
}

impl RunCommand {
    pub fn run(mut self) -> Result<ExitCode> {
        if self.terminal.must_detach() {
            return background::start();
        }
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
        let is_run = self.variants.apply(&agents, &mut settings)?;
        config::sources::note_flags(&mut settings);
        let driver = Driver::Terminal(agents[0].without_secrets());
        let state = engine::new_loop(driver, Owner::this_process(), project, task, settings)?;
        let _awake = self.terminal.keep_awake();
        if is_run {
            self.terminal
                .drive_run(self.variants.create(state, &agents)?)
        } else {
            run::crew::require_shareable_list(&state)?;
            let agents = Agents::gather(&agents[0], &state.project, state.settings.max_cost)?;
            self.terminal.drive(engine::create(state)?, agents)
        }
    }
}

impl ResumeCommand {
    pub fn run(self) -> Result<ExitCode> {
        if self.terminal.must_detach() {
            return background::start();
        }
        let mut run = self.pick.stopped_run()?;
        let reload = |state: &Loop| match self.reload {
            true => Reload::read(state, Consent::Given, self.trust),
            false => Ok(Reload::declined(state)),
        };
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
            let notes = reload(&run[0])?.notes;
            let loops = scheduler::requeue(run, &self.limits, reload, agent)?;
            notes.iter().for_each(|note| terminal::print_error(note));
            return self.terminal.drive_run(loops);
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
        let reload = reload(&record)?;
        let mut settings = record.settings.clone();
        reload.apply(&mut settings);
        let agent = self.agent.resolve(self.roles, before, &settings.agent)?;
        let agents = Agents::gather(
            &agent,
            &record.project,
            self.limits.max_cost.or(settings.max_cost),
        )?;
        engine::resume_revised(
            &mut record,
            Driver::Terminal(agent.without_secrets()),
            Owner::this_process(),
            reload.task.clone(),
            |settings| {
                reload.apply(settings);
                self.limits.apply(settings);
                self.goal.apply(settings);
            },
        )?;
        reload
            .notes
            .iter()
            .for_each(|note| terminal::print_error(note));
        self.terminal.drive(record, agents)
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
