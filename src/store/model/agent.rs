//! What `ralph run` starts for each turn. It is stored with the loop, for `ralph resume`.

use serde::{Deserialize, Serialize};

use crate::sys::secrets;
use crate::sys::span::Span;

/// The agents that the user has chosen for a loop in a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentChoice {
    pub builder: Program,
    /// `None` leaves the CI Doctor's turns to the builder.
    pub doctor: Option<Program>,
    /// Takes the turns of an agent that has reached its usage limit.
    pub fallback: Option<Program>,
    pub sandbox: bool,
    pub timeout: Span,
}

/// One agent: a CLI that ralph knows, or a command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    Cli {
        /// Its name in `agents`.
        kind: String,
        model: Option<String>,
        args: Vec<String>,
    },
    /// Its stdout is the reply, unless it prints the events, or speaks the protocol, that `format` names.
    Shell {
        command: String,
        format: Option<String>,
        /// Its name, if it comes from an `[agents.NAME]` table.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// Not on record, most often because its command line holds a secret.
    Unknown,
}

/// An agent that a settings file defines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnAgent {
    pub command: String,
    pub format: Option<String>,
    /// Whether it is from a repository's file that the user has not trusted, and so may not run.
    pub needs_trust: bool,
}

impl Program {
    /// A built-in agent, with its default model.
    pub fn cli(kind: &str) -> Self {
        Self::Cli {
            kind: kind.to_owned(),
            model: None,
            args: Vec::new(),
        }
    }

    /// The form in which agents' names are compared, which is that of a key in a settings file.
    pub fn key(name: &str) -> String {
        name.trim().to_lowercase().replace('-', "_")
    }

    /// What `--agent` takes for it, if anything.
    pub fn kind(&self) -> Option<&str> {
        match self {
            Self::Cli { kind, .. } => Some(kind),
            Self::Shell { name, .. } => name.as_deref(),
            Self::Unknown => None,
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.kind()
            .is_some_and(|kind| Self::key(kind) == Self::key(name))
    }

    /// The same agent with this model, if one is given. A command chooses its own, and stays as it is.
    pub fn with_model(mut self, new: Option<String>) -> Self {
        if let Self::Cli { model, .. } = &mut self
            && new.is_some()
        {
            *model = new;
        }
        self
    }

    /// Its name for people: `claude opus`, or the command line.
    pub fn name(&self) -> String {
        match self {
            Self::Cli {
                kind,
                model: Some(model),
                ..
            } => format!("{kind} {model}"),
            Self::Cli { kind, .. } => kind.clone(),
            Self::Shell { command, name, .. } => name.as_ref().unwrap_or(command).clone(),
            Self::Unknown => "a command".into(),
        }
    }
}

impl AgentChoice {
    /// Every agent that may take a turn.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        std::iter::once(&self.builder)
            .chain(&self.doctor)
            .chain(&self.fallback)
    }

    /// The same choice in a form that may be written to disk.
    pub fn without_secrets(&self) -> Self {
        let stored = |program: &Program| {
            let line = match program {
                Program::Cli { args, .. } => args.join(" "),
                Program::Shell { command, .. } => command.clone(),
                Program::Unknown => String::new(),
            };
            if secrets::redact(&line) == line {
                program.clone()
            } else {
                Program::Unknown
            }
        };
        Self {
            builder: stored(&self.builder),
            doctor: self.doctor.as_ref().map(stored),
            ..self.clone()
        }
    }
}

impl Default for AgentChoice {
    fn default() -> Self {
        Self {
            builder: Program::Unknown,
            doctor: None,
            fallback: None,
            sandbox: false,
            timeout: Span::minutes(60),
        }
    }
}
