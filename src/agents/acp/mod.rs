//! A client for version 1 of the Agent Client Protocol: JSON-RPC over an agent's stdin and stdout, a message a line.
//!
//! It offers the agent no files and no terminal, so the agent works with its own tools.

mod client;
mod dialect;
mod errors;
mod permission;
mod updates;

pub use client::Client;
pub use permission::Grant;

use super::definition::{EventFormat, Reader};
use super::error::Cause;

/// The protocol's name in `--agent-format`, in a settings file and in a stored loop.
pub const NAME: &str = "acp";

/// Any agent that speaks it. The protocol has a place for the cost, which an agent may leave empty.
pub const FORMAT: EventFormat = EventFormat {
    title: "the agent",
    reports_cost: true,
    read: Reader::Acp,
    read_log: |_, _| false,
    subagent_report: None,
    diagnose: |_, _| Cause::Unknown,
};
