//! The agent CLIs that `ralph run` can drive. Each has a file with its command line and the meaning of its events.

pub mod call;
mod claude;
pub mod codex;
mod cursor;
mod error;
mod gemini;
pub mod launch;
pub mod opencode;
pub mod output;
mod reset;
mod transcript;
mod turn;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use clap::builder::PossibleValue;
pub use error::{AgentError, Cause};
use serde_json::Value;
pub use transcript::{Step, Transcript};
pub use turn::{Extent, Turn};

pub const ALL: &[Kind] = &[
    &claude::SPEC,
    &gemini::SPEC,
    &codex::SPEC,
    &opencode::SPEC,
    &cursor::SPEC,
];

pub type Kind = &'static Spec;

/// How to run one CLI without a terminal. The prompt goes to its stdin, and `--model` names the model.
pub struct Spec {
    /// As `--agent` and a stored loop have it.
    pub name: &'static str,
    pub title: &'static str,
    pub program: &'static str,
    /// What makes it take one turn, and print its events as JSON Lines.
    pub headless: &'static [&'static str],
    /// The least that lets it edit files and run commands.
    pub working: Permission,
    pub sandboxed: Option<Permission>,
    pub read_only: Permission,
    /// The flags by which a user's own arguments take the place of ralph's choice of permission.
    pub permission_flags: &'static [&'static str],
    /// The flag that opens git's folders to a `working` agent, which could not commit otherwise.
    pub git_folder_flag: Option<&'static str>,
    pub reports_cost: bool,
    /// The flag that caps one turn's cost, in dollars.
    pub budget_flag: Option<&'static str>,
    pub read: fn(&mut Transcript, &Value),
    /// What an exit code and the CLI's own error message say, where its events name no cause.
    pub diagnose: fn(i32, &str) -> Cause,
}

pub struct Permission {
    pub args: &'static [&'static str],
    /// Completes "The agent may".
    pub meaning: &'static str,
}

/// Reads a name from a settings file or a stored loop.
pub fn named(name: &str) -> Result<Kind> {
    let known = || {
        format!(
            "`{name}` is not an agent; choose one of {}",
            names(ALL).join(", ")
        )
    };
    Kind::from_str(name.trim(), true).ok().with_context(known)
}

/// The one that is installed. Among several ralph does not guess, since each spends from another account.
pub fn installed() -> Result<Kind> {
    match ALL
        .iter()
        .copied()
        .filter(|kind| kind.locate().is_ok())
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only),
        [] => {
            bail!(
                "no agent is on PATH; install one of {}, or give a command with --agent-cmd",
                names(ALL).join(", ")
            )
        }
        ref several => bail!(
            "several agents are installed ({}); choose one with --agent, or set `agent` in ralph.toml",
            names(several).join(", ")
        ),
    }
}

pub fn names(kinds: &[Kind]) -> Vec<&'static str> {
    kinds.iter().map(|kind| kind.name).collect()
}

impl Spec {
    pub fn locate(&self) -> Result<PathBuf> {
        let Self { title, program, .. } = self;
        let missing =
            || format!("cannot find `{program}` on PATH; install {title}, or choose another agent");
        which::which(program).ok().with_context(missing)
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl ValueEnum for Kind {
    fn value_variants<'a>() -> &'a [Self] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name.into())
    }
}

/// A text field of an event. One that is missing reads as empty.
fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}
