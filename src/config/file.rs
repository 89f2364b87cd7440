//! Reads `ralph.toml`, the user's own settings file, and a project's prompt templates.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::layer::Layer;
use super::power::Demands;
use super::project::PROJECT_FILE;
use super::ralphci;
use crate::store::model::Settings;
use crate::sys::files::TextFile;
use crate::sys::paths;

const MAX_FILE_BYTES: u64 = 256 << 10;

/// One settings file.
pub struct SettingsFile {
    pub path: PathBuf,
    /// The text that trust is given to.
    pub text: String,
    layer: Layer,
    /// The project that its paths are taken from.
    project: PathBuf,
    warnings: Vec<String>,
}

impl SettingsFile {
    /// Reads the user's own file, if there is one.
    pub fn read_user(project: &Path) -> Result<Option<Self>> {
        match paths::user_settings() {
            Some(path) => Self::read_toml(path, project),
            None => Ok(None),
        }
    }

    /// Reads a project's `ralph.toml`, or else its `ralphci.json`, if it has either.
    pub fn read_project(project: &Path) -> Result<Option<Self>> {
        let Some(mut file) = Self::read_toml(project.join(PROJECT_FILE), project)? else {
            return Self::read_ralphci(project);
        };
        if project.join(ralphci::CONFIG).exists() {
            file.warnings.push(format!(
                "{} is not read, since there is a {PROJECT_FILE}.",
                ralphci::CONFIG
            ));
        }
        if let Some(reason) = file.demands().user_only {
            bail!("{}: {reason}", file.path.display());
        }
        file.layer.enable_tables_by_default();
        Ok(Some(file))
    }

    fn read_ralphci(project: &Path) -> Result<Option<Self>> {
        let path = project.join(ralphci::CONFIG);
        let Some(file) = TextFile::read_if_present(&path, MAX_FILE_BYTES)? else {
            return Ok(None);
        };
        let translation = ralphci::config::translate(&file.text, project)
            .with_context(|| path.display().to_string())?;
        // Other files have a say in the commands, so trust must cover those too.
        let text = format!("{}\n{}", file.text, translation.settings["check"]);
        Ok(Some(Self {
            path,
            text,
            layer: Layer::deserialize(translation.settings)?,
            project: project.to_owned(),
            warnings: translation.warnings,
        }))
    }

    fn read_toml(path: PathBuf, project: &Path) -> Result<Option<Self>> {
        let Some(file) = TextFile::read_if_present(&path, MAX_FILE_BYTES)? else {
            return Ok(None);
        };
        let text = file.text.replace("\r\n", "\n").replace('\r', "\n");
        let layer = Layer::parse(&text, project).with_context(|| path.display().to_string())?;
        Ok(Some(Self {
            path,
            text,
            layer,
            project: project.to_owned(),
            warnings: Vec::new(),
        }))
    }

    /// Lays the file over the settings.
    pub(super) fn apply(&self, settings: &mut Settings) {
        self.layer.apply(settings, &self.project);
        settings.warnings.extend_from_slice(&self.warnings);
    }

    /// The names of the agents that it defines.
    pub(super) fn agent_names(&self) -> impl Iterator<Item = &String> {
        self.layer.agent_names()
    }

    /// What the file asks for beyond plain values.
    pub(super) fn demands(&self) -> Demands {
        self.layer.apply(&mut Settings::default(), &self.project)
    }

    /// What trusting this file allows, a line each.
    pub fn powers(&self) -> Vec<String> {
        self.demands().describe()
    }
}

/// The templates in `.ralph/prompts`, by file name.
pub(super) fn prompts(project: &Path) -> Result<BTreeMap<String, String>> {
    let mut prompts = BTreeMap::new();
    for entry in fs::read_dir(project.join(".ralph").join("prompts"))
        .into_iter()
        .flatten()
    {
        let path = entry?.path();
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        if name.ends_with(".md") && !name.starts_with('.') {
            if path.is_symlink() {
                bail!(
                    "{} is a symlink, which could show the model any file; copy the template",
                    path.display()
                );
            }
            prompts.insert(
                name,
                TextFile::read(&path, MAX_FILE_BYTES)?
                    .text
                    .replace("\r\n", "\n"),
            );
        }
    }
    Ok(prompts)
}
