//! The CLIs that a loop can run inside. Each has a folder, with an adapter that only translates.

mod claude;
mod codex;
mod conversation;
pub mod gemini;
mod hook;
pub(crate) mod install;
mod opencode;
pub mod payload;
pub mod slash;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;
pub use hook::hook;
use serde_json::Value;

use crate::hosts::install::Site;
use crate::hosts::install::setup::Setup;
use crate::store::model::Host;

pub static ALL: &[&Adapter] = &[
    &gemini::ADAPTER,
    &claude::ADAPTER,
    &codex::ADAPTER,
    &opencode::ADAPTER,
];

pub struct Adapter {
    pub host: &'static Host,
    pub setup: &'static dyn Setup,
    /// The reply to a JSON payload. `None` prints nothing, which lets the CLI carry on.
    pub answer: fn(payload: &str) -> Result<Option<Value>>,
    /// A reply that only shows the user a message.
    pub notice: fn(message: &str) -> Value,
}

/// The CLIs that are named or, if none is, those that this machine has.
pub fn sites(named: &[&Adapter]) -> Result<Vec<Site>> {
    let chosen = ALL
        .iter()
        .filter(|adapter| named.is_empty() || named.iter().any(|it| it.host == adapter.host));
    let mut sites = chosen
        .map(|adapter| Site::of(adapter.host, adapter.setup))
        .collect::<Result<Vec<_>>>()?;
    sites.retain(|site| !named.is_empty() || site.is_present());
    Ok(sites)
}

impl ValueEnum for &'static Adapter {
    fn value_variants<'a>() -> &'a [Self] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(&*self.host.name))
    }
}
