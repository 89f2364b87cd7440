//! The options that choose an agent, for `ralph run`, `ralph resume` and `ralph plan`.

use anyhow::{Result, bail, ensure};
use clap::{ArgAction, Args};

use crate::agents;
use crate::agents::BuiltinAgent;
use crate::store::model::{AgentChoice, AgentSettings, Program};
use crate::sys::span::Span;

#[derive(Args, Clone)]
#[command(next_help_heading = "Agent options")]
pub struct AgentOptions {
    /// The agent CLI to run [default: the one that is installed]; `ralph run` takes several, such as claude,codex, as variants
    #[arg(long, value_name = "NAME", ignore_case = true, value_delimiter = ',', action = ArgAction::Set)]
    agent: Vec<BuiltinAgent>,
    /// The model that it should use [default: its own]
    #[arg(long, value_name = "MODEL")]
    model: Option<String>,
    /// Run this shell command instead: it reads the prompt on stdin and prints its reply
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["agent", "model"])]
    agent_cmd: Option<String>,
    /// Read that command's output as the JSON events of this CLI
    #[arg(long, value_name = "NAME", ignore_case = true, requires = "agent_cmd")]
    agent_format: Option<BuiltinAgent>,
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
    #[arg(long, value_name = "NAME", ignore_case = true)]
    fallback_agent: Option<BuiltinAgent>,
    /// The agent that repairs red CI [default: the same agent]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    doctor_agent: Option<BuiltinAgent>,
    /// The model that repairs red CI
    #[arg(long, value_name = "MODEL")]
    doctor_model: Option<String>,
}

impl AgentOptions {
    pub fn names_an_agent(&self) -> bool {
        !self.agent.is_empty() || self.agent_cmd.is_some()
    }

    /// The task as it was typed. A command carries its own arguments, so with one, `--` only ends the options.
    pub fn take_task(&mut self, mut words: Vec<String>) -> String {
        if self.agent_cmd.is_some() {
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
        let resolve = |&kind| {
            Self {
                agent: vec![kind],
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
        let is_builder = |named: BuiltinAgent| matches!(&builder, Program::Cli { kind, .. } if kind == named.name);
        ensure!(
            !roles.fallback_agent.is_some_and(is_builder),
            "--fallback-agent must differ from the agent"
        );
        let fallback = roles.fallback_agent.map(|named| Program::Cli {
            kind: named.name.into(),
            model: None,
            args: Vec::new(),
        });
        Ok(AgentChoice {
            builder,
            doctor,
            fallback: fallback.or(before.and_then(|agent| agent.fallback.clone())),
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
        let (kind, model, args) = match (self.agent_cmd, self.agent.first().copied(), before) {
            (Some(command), ..) => {
                ensure!(
                    self.args.is_empty(),
                    "put the agent's arguments in --agent-cmd"
                );
                return Ok(Program::Shell {
                    command,
                    format: self.agent_format.map(|named| named.name.into()),
                });
            }
            (_, chosen, Some(Program::Cli { kind, model, args }))
                if chosen.is_none_or(|named| named.name == kind) =>
            {
                (kind.clone(), model.clone(), args.clone())
            }
            (_, None, Some(program)) => {
                ensure!(
                    self.model.is_none() && self.args.is_empty(),
                    "a model or arguments need --agent"
                );
                return Ok(program.clone());
            }
            (_, chosen, _) => {
                let configured = settings.name.as_deref().map(agents::named).transpose()?;
                let kind = chosen.or(configured).map_or_else(agents::installed, Ok)?;
                // A model that was set for one agent means nothing to another.
                let is_other_agent = configured.is_some_and(|configured| configured != kind);
                let model = if is_other_agent {
                    None
                } else {
                    settings.model.clone()
                };
                (kind.name.into(), model, Vec::new())
            }
        };
        Ok(Program::Cli {
            kind,
            model: self.model.or(model),
            args: if self.args.is_empty() {
                args
            } else {
                self.args
            },
        })
    }
}

impl RoleOptions {
    /// The program that repairs red CI, if it is not the builder as it stands.
    fn doctor(&self, builder: &Program, settings: &AgentSettings) -> Result<Option<Program>> {
        let configured = settings
            .doctor_name
            .as_deref()
            .map(agents::named)
            .transpose()?;
        let chosen = self.doctor_agent.or(configured);
        let mut model = self.doctor_model.clone();
        if model.is_none() && (configured.is_none() || configured == chosen) {
            model = settings.doctor_model.clone();
        }
        Ok(match (chosen, builder) {
            (None, _) if model.is_none() => None,
            (
                _,
                Program::Cli {
                    kind,
                    model: own,
                    args,
                },
            ) if chosen.is_none_or(|named| named.name == kind) => Some(Program::Cli {
                kind: kind.clone(),
                model: model.or(own.clone()),
                args: args.clone(),
            }),
            (Some(named), _) => Some(Program::Cli {
                kind: named.name.into(),
                model,
                args: Vec::new(),
            }),
            (None, _) if self.doctor_model.is_some() => {
                bail!("with --agent-cmd, --doctor-model needs --doctor-agent")
            }
            (None, _) => None,
        })
    }
}
