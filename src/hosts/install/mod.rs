//! Sets ralph up in each CLI, takes it out again, and finds what would keep a loop from working.
//!
//! A [`setup::HostSetup`] says what one CLI needs. It says so to a [`plan::InstallPlan`], which touches nothing and
//! ends as a [`ChangeSet`] to show or apply. An [`Installer`] joins a setup to the CLI on this machine.

pub mod assets;
pub mod binary;
mod changes;
pub mod doctor;
pub mod finding;
pub mod handlers;
mod installer;
mod json;
pub mod local_cli;
mod newline;
pub mod plan;
mod receipt;
pub mod script;
pub mod setup;
pub mod toml;

pub use changes::ChangeSet;
pub use installer::Installer;
pub use local_cli::display_path;
pub use setup::InstallForm;
