//! The `[agents.NAME]` tables, each of which defines an agent of one's own.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::power::{Demands, KeyContext, SettingValue, ShellCommand, Waiver};
use crate::agents;
use crate::store::model::{AgentSettings, OwnAgent};
use crate::sys::secrets;

/// All of one file's agents, by name.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct AgentsLayer(BTreeMap<String, AgentLayer>);

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an [agents.NAME] table with a `command` key"
)]
struct AgentLayer {
    command: ShellCommand,
    format: Option<String>,
}

impl AgentsLayer {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Adds the agents to the settings, in place of any with the same name.
    pub fn apply(&self, settings: &mut AgentSettings, project: &Path, demands: &mut Demands) {
        // A hook starts an agent only as the reviewer.
        let waiver = Some(Waiver::ReviewOff);
        let mut context = KeyContext {
            project,
            demands,
            waiver,
        };
        for (name, agent) in &self.0 {
            let own = OwnAgent {
                command: agent.command.admit(&mut context),
                format: agent.format.clone(),
                needs_trust: false,
            };
            settings.own.insert(name.clone(), own);
        }
    }
}

/// Refuses an agent that could not be named, run or stored.
pub fn require_sound(settings: &AgentSettings) -> Result<()> {
    for (name, agent) in &settings.own {
        require_sound_agent(name, agent)
            .with_context(|| format!("[agents.{}]", name.escape_debug()))?;
    }
    Ok(())
}

fn require_sound_agent(name: &str, agent: &OwnAgent) -> Result<()> {
    ensure!(
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "a name may hold only the letters a to z, digits, `-` and `_`"
    );
    ensure!(
        agents::named(name).is_err(),
        "that is a built-in agent; choose another name"
    );
    ensure!(!agent.command.trim().is_empty(), "its `command` is empty");
    ensure!(
        secrets::redact(&agent.command) == agent.command,
        "its `command` holds a secret, which would be stored with each loop; keep that in the environment"
    );
    agent
        .format
        .as_deref()
        .map(agents::format_named)
        .transpose()?;
    Ok(())
}
