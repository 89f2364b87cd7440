//! Keeps an AI coding agent on a task until the task is really done. `docs/architecture.md` is the map.

mod agents;
mod ci;
pub mod cli;
pub mod digest;
pub mod engine;
pub mod files;
mod gate;
mod git;
mod history;

pub mod hosts;
mod init;
mod install;
mod memory;
mod notices;
mod npm;
mod outlets;
mod paths;
mod process;
mod ralphci;
mod report;
mod runner;
pub mod secrets;
mod settings;
mod span;
mod state;
mod store;
pub mod tasks;
pub mod text;
mod tree;
mod variants;
mod view;
