//! The CLIs that a loop can run inside. Each has a folder, with an adapter that only translates.

mod claude;
mod codex;
mod conversation;
pub mod gemini;
mod goal;
mod hook;
pub(crate) mod install;
mod opencode;
mod pi;
mod query;
mod relay;
pub mod slash;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;
pub use hook::hook;
use serde_json::Value;

use crate::hosts::install::Installer;
use crate::hosts::install::setup::HostSetup;
use crate::store::model::Host;
pub use crate::sys::json as payload;

/// Every adapter.
pub static ALL: &[&Adapter] = &[
    &gemini::ADAPTER,
    &claude::ADAPTER,
    &codex::ADAPTER,
    &opencode::ADAPTER,
    &pi::ADAPTER,
];

/// All that ralph knows about one CLI: how to set it up, and how to answer its hooks.
pub struct Adapter {
    pub host: &'static Host,
    pub setup: &'static dyn HostSetup,
    /// A variable that the CLI sets for the commands which its model runs.
    pub shell_variable: &'static str,
    /// The reply to a JSON payload. `None` prints nothing, which lets the CLI carry on.
    pub answer: fn(payload: &str) -> Result<Option<Value>>,
    /// A reply that only shows the user a message.
    pub notice: fn(message: &str) -> Value,
}

/// An installer for each CLI that is named or, if none is, for each that this machine has.
pub fn sites(named: &[&Adapter]) -> Result<Vec<Installer>> {
    let mut installers = Vec::new();
    for adapter in ALL {
        let is_named = named.iter().any(|other| other.host == adapter.host);
        if !is_named && !named.is_empty() {
            continue;
        }
        let installer = Installer::new(adapter.host, adapter.setup)?;
        if is_named || installer.is_present() {
            installers.push(installer);
        }
    }
    Ok(installers)
}

impl ValueEnum for &'static Adapter {
    fn value_variants<'a>() -> &'a [Self] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(&*self.host.name))
    }
}
