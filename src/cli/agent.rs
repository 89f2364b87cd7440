//! The options that choose an agent, for `ralph run`, `ralph resume` and `ralph plan`.

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{ArgAction, Args};

use crate::agents;
use crate::agents::NameParser;
use crate::store::model::{AgentChoice, AgentSettings, Program};
use crate::sys::span::Span;

#[derive(Args, Clone)]
#[command(next_help_heading = "Agent options")]
pub struct AgentOptions {
    /// The agent to run: a CLI, or one from [agents.NAME] in the settings [default: the one that is installed]; `ralph run` takes several, such as claude,codex, as variants
    #[arg(long, value_name = "NAME", value_parser = NameParser, value_delimiter = ',', action = ArgAction::Set)]
    agent: Vec<String>,
    /// The model that it should use [default: its own]
    #[arg(long, value_name = "MODEL")]
    model: Option<String>,
    /// Run this shell command instead: it reads the prompt on stdin and prints its reply
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["agent", "model"])]
    agent_cmd: Option<String>,
    /// Read that command's output as the JSON events of this CLI
    #[arg(long, value_name = "NAME", ignore_case = true, requires = "agent_cmd", value_parser = PossibleValuesParser::new(agents::format_names()))]
    agent_format: Option<String>,
    /// Run this shell command instead: it speaks the Agent Client Protocol, as 'opencode acp' does
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["agent", "model", "agent_cmd", "agent_format"])]
    agent_acp: Option<String>,
    /// How long one turn may take [default: 60m]
    #[arg(long, value_name = "TIME", visible_alias = "timeout")]
    iteration_timeout: Option<Span>,
    /// More arguments for the agent CLI
    #[arg(last = true, value_name = "AGENT_ARGS")]
    args: Vec<String>,
}

/// The agent options that only a loop has use for.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Agent options")]
pub struct RoleOptions {
    /// Turn on the agent's own sandbox
    #[arg(long)]
    sandbox: bool,
    /// The agent that takes over while the first is at its usage limit
    #[arg(long, value_name = "NAME", value_parser = NameParser)]
    fallback_agent: Option<String>,
    /// The agent that repairs red CI [default: the same agent]
    #[arg(long, value_name = "NAME", value_parser = NameParser)]
    doctor_agent: Option<String>,
    /// The model that repairs red CI
    #[arg(long, value_name = "MODEL")]
    doctor_model: Option<String>,
}

impl AgentOptions {
    pub fn names_an_agent(&self) -> bool {
        !self.agent.is_empty() || self.command().is_some()
    }

    /// The agent, if it is given as a command.
    fn command(&self) -> Option<Program> {
        let (command, format) = match &self.agent_acp {
            Some(command) => (command, Some(agents::ACP)),
            None => (self.agent_cmd.as_ref()?, self.agent_format.as_deref()),
        };
        Some(Program::Shell {
            command: command.clone(),
            format: format.map(str::to_lowercase),
            name: None,
        })
    }

    /// The task as it was typed. A command carries its own arguments, so with one, `--` only ends the options.
    pub fn take_task(&mut self, mut words: Vec<String>) -> String {
        if self.command().is_some() {
            words.append(&mut self.args);
        }
        words.join(" ")
    }

    /// One agent for each that `--agent` names, for the variants of a new run.
    pub fn resolve_each(
        self,
        roles: RoleOptions,
        settings: &AgentSettings,
    ) -> Result<Vec<AgentChoice>> {
        if self.agent.len() < 2 {
            return Ok(vec![self.resolve(roles, None, settings)?]);
        }
        let is_plain = self.model.is_none() && self.args.is_empty();
        ensure!(
            is_plain,
            "a model or arguments fit only one agent; name one, or set them in each CLI's own settings"
        );
        // A model that was set with no agent could be meant for any of them.
        let settings = AgentSettings {
            model: settings.name.as_ref().and(settings.model.clone()),
            ..settings.clone()
        };
        let resolve = |name: &String| {
            Self {
                agent: vec![name.clone()],
                ..self.clone()
            }
            .resolve(roles.clone(), None, &settings)
        };
        self.agent.iter().map(resolve).collect()
    }

    /// The agents to run: from the options, else the loop that is resumed, else the settings, else what is installed.
    pub fn resolve(
        self,
        roles: RoleOptions,
        before: Option<&AgentChoice>,
        settings: &AgentSettings,
    ) -> Result<AgentChoice> {
        let timeout = self
            .iteration_timeout
            .or(before.map(|agent| agent.timeout))
            .or(settings.timeout);
        let builder = self.builder(before.map(|agent| &agent.builder), settings)?;
        let doctor = match before.and_then(|agent| agent.doctor.clone()) {
            Some(doctor) if roles.doctor_agent.is_none() && roles.doctor_model.is_none() => {
                Some(doctor)
            }
            _ => roles.doctor(&builder, settings)?,
        };
        let fallback = roles.fallback_agent.as_deref();
        ensure!(
            !fallback.is_some_and(|name| builder.is_named(name)),
            "--fallback-agent must differ from the agent"
        );
        let fallback = fallback
            .map(|name| agents::program(name, settings))
            .transpose()?;
        let fallback = fallback.or(before.and_then(|agent| agent.fallback.clone()));
        // `resume --reload` may have brought a new command for a name.
        let as_defined = |program| match &program {
            Program::Shell {
                name: Some(name), ..
            } => agents::program(name, settings),
            _ => Ok(program),
        };
        Ok(AgentChoice {
            builder: as_defined(builder)?,
            doctor: doctor.map(as_defined).transpose()?,
            fallback: fallback.map(as_defined).transpose()?,
            sandbox: roles.sandbox || before.is_some_and(|agent| agent.sandbox),
            timeout: timeout.unwrap_or(AgentChoice::default().timeout),
        })
    }

    /// The program that does the work.
    fn builder(self, before: Option<&Program>, settings: &AgentSettings) -> Result<Program> {
        ensure!(
            self.agent.len() < 2,
            "only `ralph run` takes several agents; name one"
        );
        if let Some(command) = self.command() {
            ensure!(
                self.args.is_empty(),
                "put the agent's arguments in its command"
            );
            return Ok(command);
        }
        let mut program = match (self.agent.first(), before) {
            (chosen, Some(before)) if chosen.is_none_or(|name| before.is_named(name)) => {
                before.clone()
            }
            (chosen, _) => {
                let program = match chosen.or(settings.name.as_ref()) {
                    Some(name) => agents::program(name, settings)?,
                    None => Program::cli(agents::installed()?.name),
                };
                // A model that was set for one agent means nothing to another.
                let is_meant = settings
                    .name
                    .as_ref()
                    .is_none_or(|name| program.is_named(name));
                program.with_model(settings.model.clone().filter(|_| is_meant))
            }
        };
        match &mut program {
            Program::Cli { args, .. } if !self.args.is_empty() => *args = self.args,
            Program::Cli { .. } => {}
            Program::Shell { .. } | Program::Unknown => ensure!(
                self.model.is_none() && self.args.is_empty(),
                "a model or arguments need --agent with a built-in agent; a command carries its own"
            ),
        }
        Ok(program.with_model(self.model))
    }
}

impl RoleOptions {
    /// The program that repairs red CI, if it is not the builder as it stands.
    fn doctor(&self, builder: &Program, settings: &AgentSettings) -> Result<Option<Program>> {
        let configured = settings.doctor_name.as_ref();
        let chosen = self.doctor_agent.as_ref().or(configured);
        let doctor = match chosen {
            Some(name) if !builder.is_named(name) => agents::program(name, settings)?,
            _ => builder.clone(),
        };
        let is_cli = matches!(doctor, Program::Cli { .. });
        ensure!(
            is_cli || self.doctor_model.is_none(),
            "a command chooses its own model, so --doctor-model needs --doctor-agent with a built-in agent"
        );
        let is_meant = is_cli && configured.is_none_or(|name| doctor.is_named(name));
        let model = self
            .doctor_model
            .clone()
            .or(settings.doctor_model.clone().filter(|_| is_meant));
        Ok((chosen.is_some() || model.is_some()).then(|| doctor.with_model(model)))
    }
}
