//! The agent CLIs that a loop can run inside.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    Gemini,
    Claude,
    Codex,
    Opencode,
}

impl Host {
    pub const ALL: [Self; 4] = [Self::Gemini, Self::Claude, Self::Codex, Self::Opencode];

    /// The name on ralph's command line, which is also the CLI's own program name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gemini => "gemini",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode => "opencode",
        }
    }

    /// Whether its events tell what a turn has cost.
    pub fn reports_cost(self) -> bool {
        self == Self::Opencode
    }

    /// What a user types in this CLI to start a loop.
    pub fn start_command(self) -> &'static str {
        if self == Self::Codex { "$ralph" } else { "/ralph" }
    }

    /// What a user types in this CLI for `cancel`, `status` and the like.
    pub fn command(self, verb: &str) -> String {
        let separator = if self == Self::Codex { ' ' } else { ':' };
        format!("{}{separator}{verb}", self.start_command())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gemini => "Gemini CLI",
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Opencode => "OpenCode",
        })
    }
}
