//! Runs an agent for one turn.
//!
//! An [`definition::AgentDefinition`] says what an agent is. A [`launch::Launch`] is its command line for one project, and a
//! [`call::Call`] runs that once and gives a [`Turn`]. Each built-in CLI has a file with its definition.

mod acp;
pub mod call;
mod claude;
pub mod codex;
mod copilot;
mod cursor;
pub mod definition;
mod error;
mod events;
mod gemini;
pub mod launch;
mod names;
pub mod opencode;
mod opencode_log;
pub mod output;
pub mod pi;
mod qwen;
mod reset;
mod subagents;
mod transcript;
mod turn;

pub use acp::NAME as ACP;
use anyhow::{Context, Result, bail};
pub use definition::BuiltinAgent;
pub use error::{AgentError, Cause};
pub use names::{NameParser, format_named, format_names, program};
pub use turn::{Extent, Turn};

/// Every built-in agent, in the order in which messages list them.
pub const ALL: &[BuiltinAgent] = &[
    claude::AGENT,
    gemini::AGENT,
    codex::AGENT,
    opencode::AGENT,
    cursor::AGENT,
    pi::AGENT,
    copilot::AGENT,
    qwen::AGENT,
];

/// The agents that go before the others when none is named. Editors and unrelated tools put a `copilot` on `PATH` too.
const FIRST_CHOICES: [&str; 5] = ["claude", "gemini", "codex", "opencode", "cursor"];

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
    let mut found: Vec<_> = ALL
        .iter()
        .copied()
        .filter(|agent| agent.is_installed())
        .collect();
    let is_first_choice = |agent: &BuiltinAgent| FIRST_CHOICES.contains(&agent.name);
    if found.iter().any(is_first_choice) {
        found.retain(is_first_choice);
    }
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
