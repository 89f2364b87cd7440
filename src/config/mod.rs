//! Reads a loop's settings from flags and files.
//!
//! A setting is a field of `Settings`, a key in `layer.rs` and a flag in `options.rs`.
//! The key's type, from `power.rs`, decides whether it needs trust.

mod agents;
mod file;
pub mod init;
pub mod issue;
mod layer;
mod mistake;
pub mod options;
mod power;
pub mod project;
pub mod ralphci;
mod reload;
mod sandbox;
pub mod sources;
mod syntax;
pub mod trust;

use std::path::Path;

use anyhow::Result;
pub use file::SettingsFile;
pub use options::Options;
pub use project::PROJECT_FILE;
pub use reload::Reload;

use crate::store::model::{Check, Settings};

/// Whether a repository's settings may run commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    /// The user ran ralph in this project, as they would run `make`.
    Given,
    /// A hook runs outside the agent's sandbox, so it needs `ralph trust`.
    ByTrust,
}

/// The settings for a loop started in `folder`: the flags, then the project's file, then the user's, then the defaults.
pub fn resolve(options: &Options, folder: &Path, consent: Consent) -> Result<Settings> {
    let project = project::root(folder);
    let files = FromFiles::read(&project, options.trust)?;
    let mut settings = files.settings.clone();
    settings.sources = Some(sources::at_start(&settings, options, folder));
    options.apply(&mut settings, folder);
    Check::tell_apart(&mut settings.checks);
    sources::note_flags(&mut settings);
    if dunce::canonicalize(folder).is_ok_and(|folder| folder != project) {
        let root = project.display();
        settings.warnings.push(format!("Ralph runs commands in {root}. A {PROJECT_FILE} here would make this folder the project."));
    }
    files.require_trust(options, &settings, consent)?;
    Ok(settings)
}

/// What the files of the user and the project say, before any flag.
struct FromFiles {
    settings: Settings,
    project_file: Option<SettingsFile>,
    /// Whether the user's own file turns the sandbox on.
    is_users_sandbox: bool,
}

impl FromFiles {
    /// With `grants_trust`, the project's file is trusted as it is now.
    fn read(project: &Path, grants_trust: bool) -> Result<Self> {
        let mut settings = Settings {
            prompts: file::prompts(project)?,
            ..Settings::default()
        };
        if let Some(file) = SettingsFile::read_user(project)? {
            file.apply(&mut settings);
        }
        let is_users_sandbox = settings.sandbox.enabled;
        let project_file = SettingsFile::read_project(project)?;
        if let Some(file) = &project_file {
            file.apply(&mut settings);
            if grants_trust {
                trust::grant(file)?;
            }
            // In a terminal too: `ralph plan` must not start a program that a clone has slipped in.
            for name in file.agent_names() {
                if let Some(agent) = settings.agent.own.get_mut(name) {
                    agent.needs_trust = trust::require(file).is_err();
                }
            }
        }
        Check::tell_apart(&mut settings.checks);
        Ok(Self {
            settings,
            project_file,
            is_users_sandbox,
        })
    }

    /// Fails if a loop with these settings would do what the project's file is not trusted for.
    fn require_trust(
        &self,
        options: &Options,
        settings: &Settings,
        consent: Consent,
    ) -> Result<()> {
        let Some(file) = &self.project_file else {
            return Ok(());
        };
        if (self.is_users_sandbox || options.sandbox_checks) && file.demands().loosen_sandbox() {
            // In a terminal too: the agent can edit this file, and the user asked to be kept safe from the agent.
            trust::require(file)?;
        } else if consent == Consent::ByTrust && file.demands().need_trust(options, settings) {
            trust::require(file)?;
        }
        Ok(())
    }
}
