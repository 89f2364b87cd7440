//! Keeps an AI coding agent on a task until the task is really done. `docs/architecture.md` is the map.

pub mod ci;
pub mod cli;
pub mod digest;
pub mod files;
pub mod host;
pub mod paths;
pub mod process;
pub mod secrets;
pub mod span;
pub mod text;
