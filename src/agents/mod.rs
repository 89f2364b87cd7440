//! The agent CLIs that `ralph run` can drive. Each has a file with its command line and the meaning of its events.

mod claude;
pub mod codex;
mod cursor;
mod fault;
mod gemini;
pub mod opencode;
mod reset;
mod transcript;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use fault::{Cause, Fault};
pub use transcript::{Step, Transcript};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Claude,
    Gemini,
    Codex,
    Opencode,
    Cursor,
}

/// How to run one CLI without a terminal. The prompt goes to its stdin, and `--model` names the model.
pub struct Spec {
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

impl Kind {
    pub fn spec(self) -> &'static Spec {
        match self {
            Self::Claude => &claude::SPEC,
            Self::Gemini => &gemini::SPEC,
            Self::Codex => &codex::SPEC,
            Self::Opencode => &opencode::SPEC,
            Self::Cursor => &cursor::SPEC,
        }
    }

    /// Reads a name from a settings file.
    pub fn named(name: &str) -> Result<Self> {
        let known = || format!("`{name}` is not an agent; choose one of {}", names(Self::value_variants()));
        Self::from_str(name.trim(), true).ok().with_context(known)
    }

    pub fn locate(self) -> Result<PathBuf> {
        let Spec { title, program, .. } = self.spec();
        let missing = || format!("cannot find `{program}` on PATH; install {title}, or choose another agent");
        which::which(program).ok().with_context(missing)
    }

    /// The one that is installed. Among several ralph does not guess, since each spends from another account.
    pub fn installed() -> Result<Self> {
        let all = Self::value_variants();
        match all.iter().copied().filter(|kind| kind.locate().is_ok()).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => bail!("no agent is on PATH; install one of {}, or give a command with --agent-cmd", names(all)),
            ref several => bail!(
                "several agents are installed ({}); choose one with --agent, or set `agent` in ralph.toml",
                names(several)
            ),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

fn names(kinds: &[Kind]) -> String {
    kinds.iter().map(Kind::to_string).collect::<Vec<_>>().join(", ")
}

/// A text field of an event. One that is missing reads as empty.
fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}
