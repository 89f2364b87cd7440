//! Runs an agent for one turn.
//!
//! An [`definition::AgentDefinition`] says what an agent is. A [`launch::Launch`] is its command line for one project, and a
//! [`call::Call`] runs that once and gives a [`Turn`]. Each built-in CLI has a file with its definition.

pub mod call;
mod claude;
pub mod codex;
mod cursor;
pub mod definition;
mod error;
mod events;
mod gemini;
pub mod launch;
pub mod opencode;
mod opencode_log;
pub mod output;
pub mod pi;
mod reset;
mod subagents;
mod transcript;
mod turn;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use clap::builder::PossibleValue;
pub use definition::BuiltinAgent;
pub use error::{AgentError, Cause};
pub use turn::{Extent, Turn};

/// Every built-in agent, in the order in which messages list them.
pub const ALL: &[BuiltinAgent] = &[
    claude::AGENT,
    gemini::AGENT,
    codex::AGENT,
    opencode::AGENT,
    cursor::AGENT,
    pi::AGENT,
];

/// The built-in agent of this name, as a settings file or a stored loop has it.
pub fn named(name: &str) -> Result<BuiltinAgent> {
    let found = ALL
        .iter()
        .find(|agent| agent.name.eq_ignore_ascii_case(name.trim()));
    found.copied().with_context(|| {
        format!(
            "`{name}` is not an agent; choose one of {}",
            names(ALL).join(", ")
        )
    })
}

/// The one built-in agent that is installed. Among several ralph does not guess, since each spends from another account.
pub fn installed() -> Result<BuiltinAgent> {
    let found: Vec<_> = ALL
        .iter()
        .copied()
        .filter(|agent| agent.is_installed())
        .collect();
    match found.as_slice() {
        [only] => Ok(*only),
        [] => bail!(
            "no agent is on PATH; install one of {}, or give a command with --agent-cmd",
            names(ALL).join(", ")
        ),
        several => bail!(
            "several agents are installed ({}); choose one with --agent, or set `agent` in ralph.toml",
            names(several).join(", ")
        ),
    }
}

/// The agents' names, as `--agent` takes them.
pub fn names(agents: &[BuiltinAgent]) -> Vec<&'static str> {
    agents.iter().map(|agent| agent.name).collect()
}

impl ValueEnum for BuiltinAgent {
    fn value_variants<'a>() -> &'a [Self] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name.into())
    }
}
