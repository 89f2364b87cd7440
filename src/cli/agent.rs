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

/// What only a loop has use for.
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
        crew: RoleOptions,
        settings: &AgentSettings,
    ) -> Result<Vec<AgentChoice>> {
        if self.agent.len() < 2 {
            return Ok(vec![self.resolve(crew, None, settings)?]);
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
            .resolve(crew.clone(), None, &settings)
        };
        self.agent.iter().map(resolve).collect()
    }

    /// The options, then the agent of a loop that is resumed, then the settings, then what is installed.
    pub fn resolve(
        self,
        crew: RoleOptions,
        before: Option<&AgentChoice>,
        settings: &AgentSettings,
    ) -> Result<AgentChoice> {
        let timeout = self
            .iteration_timeout
            .or(before.map(|agent| agent.timeout))
            .or(settings.timeout);
        let builder = self.builder(before.map(|agent| &agent.builder), settings)?;
        let doctor = match before.and_then(|agent| agent.doctor.clone()) {
            Some(doctor) if crew.doctor_agent.is_none() && crew.doctor_model.is_none() => {
                Some(doctor)
            }
            _ => crew.doctor(&builder, settings)?,
        };
        let is_builder =
            |it: BuiltinAgent| matches!(&builder, Program::Cli { kind, .. } if kind == it.name);
        ensure!(
            !crew.fallback_agent.is_some_and(is_builder),
            "--fallback-agent must differ from the agent"
        );
        let fallback = crew.fallback_agent.map(|it| Program::Cli {
            kind: it.name.into(),
            model: None,
            args: Vec::new(),
        });
        Ok(AgentChoice {
            builder,
            doctor,
            fallback: fallback.or(before.and_then(|agent| agent.fallback.clone())),
            sandbox: crew.sandbox || before.is_some_and(|agent| agent.sandbox),
            timeout: timeout.unwrap_or(AgentChoice::default().timeout),
        })
    }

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
                    format: self.agent_format.map(|it| it.name.into()),
                });
            }
            (_, chosen, Some(Program::Cli { kind, model, args }))
                if chosen.is_none_or(|it| it.name == kind) =>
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
                let set = settings.name.as_deref().map(agents::named).transpose()?;
                let kind = chosen.or(set).map_or_else(agents::installed, Ok)?;
                // A model that was set for one agent means nothing to another.
                (
                    kind.name.into(),
                    settings
                        .model
                        .clone()
                        .filter(|_| set.is_none_or(|set| set == kind)),
                    Vec::new(),
                )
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
    fn doctor(&self, builder: &Program, settings: &AgentSettings) -> Result<Option<Program>> {
        let set = settings
            .doctor_name
            .as_deref()
            .map(agents::named)
            .transpose()?;
        let chosen = self.doctor_agent.or(set);
        let model = self.doctor_model.clone().or(settings
            .doctor_model
            .clone()
            .filter(|_| set.is_none() || set == chosen));
        Ok(match (chosen, builder) {
            (None, _) if model.is_none() => None,
            (
                _,
                Program::Cli {
                    kind,
                    model: own,
                    args,
                },
            ) if chosen.is_none_or(|it| it.name == kind) => Some(Program::Cli {
                kind: kind.clone(),
                model: model.or(own.clone()),
                args: args.clone(),
            }),
            (Some(it), _) => Some(Program::Cli {
                kind: it.name.into(),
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
