//! The settings of the sandbox in which ralph runs the agent's code.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Whether checks, git hooks, `setup` and local CI are confined, and what they may reach.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    pub enabled: bool,
    pub network: bool,
    /// What may be written, besides the work tree and the toolchains' caches.
    pub writable: Vec<PathBuf>,
    /// What may be read, though it would be hidden.
    pub readable: Vec<PathBuf>,
    /// What is hidden, besides ralph's state and the usual credentials.
    pub hidden: Vec<PathBuf>,
    /// The program and arguments that confine a command in place of bubblewrap. Empty for none.
    pub wrapper: Vec<String>,
}
