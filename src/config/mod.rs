//! Reads a loop's settings from flags and files.

mod file;
pub mod init;
mod layer;
mod mistake;
pub mod options;
pub mod project;
pub mod ralphci;
pub mod trust;

use std::path::Path;

use anyhow::Result;
pub use file::{PROJECT_FILE, Source};
pub use options::Options;

use crate::store::model::Settings;

/// Whether a repository's settings may run commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    /// The user ran ralph in this project, as they would run `make`.
    Given,
    /// A hook runs outside the agent's sandbox, so it needs `ralph trust`.
    ByTrust,
}

/// Flags, then the settings of the project that holds `folder`, then the user's, then the defaults.
pub fn resolve(options: &Options, folder: &Path, consent: Consent) -> Result<Settings> {
    let project = project::root(folder);
    let mut settings = Settings {
        prompts: file::prompts(&project)?,
        ..Settings::default()
    };
    if let Some(source) = Source::of_user()? {
        source.apply(&mut settings, &project);
    }
    let source = Source::of_project(&project)?;
    if let Some(source) = &source {
        source.apply(&mut settings, &project);
    }
    options.apply(&mut settings, folder);
    if dunce::canonicalize(folder).is_ok_and(|folder| folder != project) {
        let root = project.display();
        settings.warnings.push(format!("Ralph runs commands in {root}. A {PROJECT_FILE} here would make this folder the project."));
    }
    match source {
        Some(source) if options.trust => trust::grant(&source)?,
        Some(source) if consent == Consent::ByTrust && source.acts(options, &settings) => {
            trust::require(&source)?
        }
        _ => {}
    }
    Ok(settings)
}

/// Lays a higher layer's value, if it has one, over a setting.
fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}
