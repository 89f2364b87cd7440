//! What a CLI needs, as its adapter says it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::plan::Plan;
use super::site::{Version, read_json};
use super::{Finding, Site, binary, handlers, shown};
use crate::store::model::Host;

pub trait Setup: Sync {
    /// Where the CLI keeps the user's settings.
    fn folder(&self) -> Result<PathBuf>;

    /// The variables that move all that the CLI writes.
    fn folder_variables(&self) -> &'static [&'static str];

    /// The first version with the hooks that a loop needs.
    fn oldest_version(&self) -> Version;

    fn has_classic_form(&self) -> bool {
        false
    }

    fn install(&self, site: &Site, form: Form, plan: &mut Plan) -> Result<()>;

    fn uninstall(&self, site: &Site, plan: &mut Plan) -> Result<()>;

    fn installed(&self, site: &Site) -> Option<Installed>;

    /// What the CLI's files show to be in a loop's way.
    fn obstacles(&self, site: &Site, form: Form) -> Result<Vec<Finding>>;

    /// Whether the CLI will run the hooks, once they are installed. This may start the CLI.
    fn check_hooks(&self, _site: &Site) -> Vec<Finding> {
        Vec::new()
    }

    fn context(&self, _site: &Site, _form: Form) -> Context {
        Context::Fresh
    }

    fn next_steps(&self, site: &Site, _form: Form) -> Vec<String> {
        vec![first_loop(site.host, site.host.start_command())]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Standard,
    /// Hooks in the settings file and plain command files, for a Claude Code without plugins.
    Classic,
}

/// Whether each iteration starts with a clean context.
pub enum Context {
    Fresh,
    FreshIf(&'static str),
    KeptBecause(String),
}

pub struct Installed {
    pub form: Form,
    /// What the CLI runs.
    pub hooks: Vec<Command>,
    /// If the CLI's own installer put ralph there, its command to take ralph out.
    pub removal: Option<String>,
}

/// The commands of ralph's handlers in a hooks or settings file.
pub fn hooks_in(site: &Site, file: &Path) -> Vec<Command> {
    let file = read_json(file).unwrap_or_default();
    handlers::ours(site, &file)
        .iter()
        .filter_map(|handler| binary::handler_command(handler.value))
        .collect()
}

/// The settings file that gives a switch this value. The user's own file yields to those of the current folder.
pub fn file_that_sets(site: &Site, local: &[&str], place: &str, value: bool) -> Option<String> {
    let here = std::env::current_dir().unwrap_or_default();
    let files = local
        .iter()
        .map(|name| here.join(name))
        .chain([site.path("settings.json")]);
    let mut settings = files.filter_map(|file| {
        Some((
            read_json(&file)
                .ok()?
                .pointer(place)
                .and_then(Value::as_bool)?,
            file,
        ))
    });
    settings
        .next()
        .filter(|(found, _)| *found == value)
        .map(|(_, file)| shown(&file))
}

pub fn first_loop(host: &Host, command: &str) -> String {
    format!(
        "start `{}` and type: {command} \"your task\" --max-iterations=10",
        host.name
    )
}
