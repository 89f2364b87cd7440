//! What a CLI needs, as its adapter says it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::finding::SetupFinding;
use super::local_cli::{CliVersion, LocalCli, display_path, read_json};
use super::plan::InstallPlan;
use super::{binary, handlers};
use crate::store::model::Host;

/// What one CLI needs to run a loop, and how to tell whether it has that.
pub trait HostSetup: Sync {
    /// Where the CLI keeps the user's settings.
    fn folder(&self) -> Result<PathBuf>;

    /// The variables that move all that the CLI writes.
    fn folder_variables(&self) -> &'static [&'static str];

    /// The first version with the hooks that a loop needs.
    fn oldest_version(&self) -> CliVersion;

    fn has_classic_form(&self) -> bool {
        false
    }

    fn install(&self, cli: &LocalCli, form: InstallForm, plan: &mut InstallPlan) -> Result<()>;

    fn uninstall(&self, cli: &LocalCli, plan: &mut InstallPlan) -> Result<()>;

    fn installed(&self, cli: &LocalCli) -> Option<Installation>;

    /// What the CLI's files show to be in a loop's way.
    fn obstacles(&self, cli: &LocalCli, form: InstallForm) -> Result<Vec<SetupFinding>>;

    /// Whether the CLI will run the hooks, once they are installed. This may start the CLI.
    fn check_hooks(&self, _site: &LocalCli) -> Vec<SetupFinding> {
        Vec::new()
    }

    fn context(&self, _site: &LocalCli, _form: InstallForm) -> ContextMode {
        ContextMode::Fresh
    }

    fn next_steps(&self, cli: &LocalCli, _form: InstallForm) -> Vec<String> {
        vec![first_loop(cli.host, cli.host.start_command())]
    }
}

/// The way in which ralph is put into a CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum InstallForm {
    Standard,
    /// Hooks in the settings file and plain command files, for a Claude Code without plugins.
    Classic,
}

/// Whether each iteration starts with a clean context.
pub enum ContextMode {
    Fresh,
    FreshIf(&'static str),
    KeptBecause(String),
}

/// An install of ralph that was found in a CLI.
pub struct Installation {
    pub form: InstallForm,
    /// What the CLI runs.
    pub hooks: Vec<Command>,
    /// If the CLI's own installer put ralph there, its command to take ralph out.
    pub removal: Option<String>,
}

/// The commands of ralph's handlers in a hooks or settings file.
pub fn hooks_in(cli: &LocalCli, file: &Path) -> Vec<Command> {
    let file = read_json(file).unwrap_or_default();
    handlers::ours(cli, &file)
        .iter()
        .filter_map(|handler| binary::handler_command(handler.value))
        .collect()
}

/// The settings file that gives a switch this value. The user's own file yields to those of the current folder.
pub fn file_that_sets(cli: &LocalCli, local: &[&str], place: &str, value: bool) -> Option<String> {
    let here = std::env::current_dir().unwrap_or_default();
    let files = local
        .iter()
        .map(|name| here.join(name))
        .chain([cli.path("settings.json")]);
    for file in files {
        let settings = read_json(&file).unwrap_or_default();
        if let Some(found) = settings.pointer(place).and_then(Value::as_bool) {
            return (found == value).then(|| display_path(&file));
        }
    }
    None
}

/// The step that tells the user how to start a loop.
pub fn first_loop(host: &Host, command: &str) -> String {
    format!(
        "start `{}` and type: {command} \"your task\" --max-iterations=10",
        host.name
    )
}
