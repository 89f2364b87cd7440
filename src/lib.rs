//! Keeps an AI coding agent on a task until the task is really done. `docs/architecture.md` is the map.

pub mod ci;
pub mod cli;
pub mod digest;
pub mod engine;
pub mod files;
pub mod gate;
pub mod git;
pub mod host;
pub mod hosts;
pub mod init;
pub mod install;
pub mod paths;
pub mod process;
pub mod runner;
pub mod secrets;
pub mod settings;
pub mod span;
pub mod state;
pub mod store;
pub mod tasks;
pub mod text;
pub mod tree;
pub mod view;
