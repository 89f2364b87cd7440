//! Where a loop's turns take place: in a conversation of some CLI, or in a terminal.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{AgentChoice, TranscriptWatch};
use crate::sys::process::Owner;

/// What starts a loop's turns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    Conversation {
        #[serde(flatten)]
        host: Host,
        session: String,
    },
    Terminal(AgentChoice),
}

/// What ties a loop to the processes that drive it just now. It is no part of the loop's progress, and a resume drops it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Attachment {
    /// The CLI, or the `ralph run`.
    pub owner: Option<Owner>,
    /// In a CLI, the process of ralph's that is at work between two turns.
    pub worker: Option<Owner>,
    /// The host adapter's own bookkeeping.
    pub memory: serde_json::Value,
    /// The CLI's record of the running turn, where only that tells when the turn is dropped.
    pub transcript: Option<TranscriptWatch>,
}

/// All that the engine knows of a CLI. Its adapter says it, and it is stored with the loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    /// Its name on ralph's command line. It is also the CLI's own program name.
    #[serde(rename = "host")]
    pub name: Cow<'static, str>,
    pub title: Cow<'static, str>,
    /// What a user types there before `cancel`, `status` and the like, such as `/ralph:`.
    pub prefix: Cow<'static, str>,
    /// Whether its events tell what a turn has cost.
    pub reports_cost: bool,
}

impl Host {
    /// What a user types in this CLI to start a loop.
    pub fn start_command(&self) -> &str {
        self.prefix.trim_end_matches([':', ' '])
    }

    pub fn command(&self, verb: &str) -> String {
        format!("{}{verb}", self.prefix)
    }
}

/// Hosts are compared by name alone, so that a loop still finds its conversation after an upgrade.
impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title)
    }
}

impl Driver {
    pub fn host(&self) -> Option<&Host> {
        if let Self::Conversation { host, .. } = self {
            Some(host)
        } else {
            None
        }
    }

    pub fn name(&self) -> &str {
        self.host().map_or("run", |host| &host.name)
    }

    /// Its name for people: `Gemini CLI`, or `ralph run`.
    pub fn title(&self) -> &str {
        self.host().map_or("ralph run", |host| &host.title)
    }

    pub fn agent_name(&self) -> String {
        match self {
            Self::Conversation { host, .. } => host.name.to_string(),
            Self::Terminal(agent) => agent.builder.name(),
        }
    }

    /// What the user types here for `cancel`, `resume` and the like.
    pub fn command(&self, verb: &str) -> String {
        self.host()
            .map_or_else(|| format!("ralph {verb}"), |host| host.command(verb))
    }
}
