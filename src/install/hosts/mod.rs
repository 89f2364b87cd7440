//! What each CLI needs. A new CLI is one file here and one line in [`setup`].

mod claude;
mod codex;
mod gemini;
mod opencode;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Serialize;

use super::plan::Plan;
use super::site::{Version, read_json};
use super::{Finding, Site, binary, handlers};
use crate::host::Host;

pub fn setup(host: Host) -> &'static dyn Setup {
    match host {
        Host::Gemini => &gemini::Gemini,
        Host::Claude => &claude::Claude,
        Host::Codex => &codex::Codex,
        Host::Opencode => &opencode::Opencode,
    }
}

pub trait Setup {
    /// Where the CLI keeps the user's settings.
    fn folder(&self) -> Result<PathBuf>;

    /// The variables that move all that the CLI writes.
    fn folder_variables(&self) -> &'static [&'static str];

    /// The first version with the hooks that a loop needs.
    fn oldest_version(&self) -> Version;

    fn install(&self, site: &Site, form: Form, plan: &mut Plan) -> Result<()>;

    fn uninstall(&self, site: &Site, plan: &mut Plan) -> Result<()>;

    fn installed(&self, site: &Site) -> Option<Installed>;

    /// What the CLI's files show to be in a loop's way.
    fn obstacles(&self, site: &Site, form: Form) -> Result<Vec<Finding>>;

    /// What only the running CLI can tell. Too slow for an install.
    fn ask_about_hooks(&self, _site: &Site) -> Vec<Finding> {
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
    /// What the CLI runs; `None` if the files name no hook.
    pub hook: Option<Command>,
    /// If the CLI's own installer put ralph there, its command to take ralph out.
    pub removal: Option<String>,
}

/// The command of ralph's first handler in a hooks or settings file.
fn hook_in(site: &Site, file: &Path) -> Option<Command> {
    binary::handler_command(handlers::ours(site, &read_json(file).ok()?).first()?.value)
}

fn first_loop(host: Host, command: &str) -> String {
    format!("start `{}` and type: {command} \"your task\" --max-iterations=10", host.name())
}
