//! Keeps an AI coding agent on a task until the task is really done. `docs/architecture.md` is the map.

// These would go round the redaction in `sys::terminal`.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod agents;
pub mod cli;
mod config;
pub mod engine;
mod forge;
pub mod hosts;
mod proof;
mod run;
mod store;
mod sys;
pub mod tasks;
mod ui;
mod workspace;

pub use proof::digest;
pub use sys::{files, secrets, text};
