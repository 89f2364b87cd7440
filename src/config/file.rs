//! Reads `ralph.toml`, the user's own settings file, and a project's prompt templates.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::layer::{CheckLayer, Layer, parse};
use super::{Options, options, set};
use crate::config::ralphci;
use crate::store::model::{Settings, Strategy};
use crate::sys::files::TextFile;
use crate::sys::paths;

pub const PROJECT_FILE: &str = "ralph.toml";
const SIZE_LIMIT: u64 = 256 << 10;

/// One settings file.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    layer: Layer,
    warnings: Vec<String>,
}

impl Source {
    pub fn of_user() -> Result<Option<Self>> {
        paths::user_settings().map_or(Ok(None), Self::read)
    }

    pub fn of_project(project: &Path) -> Result<Option<Self>> {
        let Some(mut source) = Self::read(project.join(PROJECT_FILE))? else {
            return Self::of_ralphci(project);
        };
        if project.join(ralphci::CONFIG).exists() {
            source.warnings.push(format!(
                "{} is not read, since there is a {PROJECT_FILE}.",
                ralphci::CONFIG
            ));
        }
        ensure!(
            source.layer.on_event.is_none(),
            "{}: a repository may not set `on_event`; pass --on-event, or move it to your own settings",
            source.path.display()
        );
        if let Some(ci) = &mut source.layer.ci {
            let path = source.path.display();
            ensure!(
                ci.url.is_none(),
                "{path}: a repository may not choose where your token goes; set RALPH_CI_URL, or move `url` to your own settings"
            );
            // In the user's file the table only holds defaults; in a project's, it turns CI on.
            ci.enabled.get_or_insert(true);
        }
        Ok(Some(source))
    }

    fn of_ralphci(project: &Path) -> Result<Option<Self>> {
        let path = project.join(ralphci::CONFIG);
        let Some(file) = TextFile::read_if_present(&path, SIZE_LIMIT)? else {
            return Ok(None);
        };
        let ralphci::config::Translation { settings, warnings } =
            ralphci::config::translate(&file.text, project)
                .with_context(|| path.display().to_string())?;
        // Other files have a say in the commands, so trust must cover those too.
        let text = format!("{}\n{}", file.text, settings["check"]);
        Ok(Some(Self {
            path,
            text,
            layer: Layer::deserialize(settings)?,
            warnings,
        }))
    }

    fn read(path: PathBuf) -> Result<Option<Self>> {
        let Some(file) = TextFile::read_if_present(&path, SIZE_LIMIT)? else {
            return Ok(None);
        };
        let text = file.text.replace("\r\n", "\n").replace('\r', "\n");
        let layer = parse(&text).with_context(|| path.display().to_string())?;
        Ok(Some(Self {
            path,
            text,
            layer,
            warnings: Vec::new(),
        }))
    }

    pub(super) fn apply(&self, settings: &mut Settings, project: &Path) {
        let layer = &self.layer;
        let Layer {
            max_iterations,
            unlimited,
            max_time,
            max_cost,
            max_stall,
            ..
        } = *layer;
        options::Limits {
            max_iterations,
            unlimited,
            max_time,
            max_cost,
            max_stall,
        }
        .apply(settings);
        set(&mut settings.promise, layer.completion_promise.clone());
        set(
            &mut settings.tasks,
            layer.tasks.as_ref().map(|path| Some(project.join(path))),
        );
        set(&mut settings.max_attempts, layer.max_attempts);
        set(&mut settings.protect, layer.protect.clone());
        set(&mut settings.pass_env, layer.pass_env.clone());
        set(&mut settings.approval, layer.approval);
        set(&mut settings.on_event, layer.on_event.clone().map(Some));
        settings.warnings.extend_from_slice(&self.warnings);
        set(&mut settings.setup, layer.setup.clone().map(Some));
        set(
            &mut settings.checks,
            layer
                .check
                .as_ref()
                .map(|checks| checks.iter().map(CheckLayer::check).collect()),
        );

        let agent = &mut settings.agent;
        set(&mut agent.name, layer.agent.clone().map(Some));
        set(&mut agent.model, layer.model.clone().map(Some));
        set(&mut agent.timeout, layer.iteration_timeout.map(Some));
        set(&mut agent.doctor_name, layer.doctor.agent.clone().map(Some));
        set(
            &mut agent.doctor_model,
            layer.doctor.model.clone().map(Some),
        );
        if let Some(git) = &layer.git {
            set(&mut settings.git.push, git.push);
            set(&mut settings.git.pr, git.pr);
            set(&mut settings.git.strategy, git.strategy);
            set(&mut settings.git.base, git.base.clone().map(Some));
            set(&mut settings.git.branch, git.branch.clone().map(Some));
        }
        if let Some(ci) = &layer.ci {
            set(&mut settings.ci.enabled, ci.enabled);
            set(&mut settings.ci.provider, ci.provider.clone());
            set(&mut settings.ci.project, ci.project.clone().map(Some));
            set(&mut settings.ci.url, ci.url.clone().map(Some));
            set(&mut settings.ci.poll, ci.poll);
            set(&mut settings.ci.grace, ci.grace);
            set(&mut settings.ci.timeout, ci.timeout);
            set(&mut settings.ci.commands, ci.commands.clone());
            set(&mut settings.ci.before_push, ci.before_push);
            set(&mut settings.ci.reruns, ci.reruns.map(Some));
        }
    }

    /// Whether this file, under these options, would make ralph run a command, push, or hand over a token.
    pub(super) fn acts(&self, options: &Options, settings: &Settings) -> bool {
        let layer = &self.layer;
        let runs = options.check.is_empty()
            && layer
                .check
                .as_ref()
                .is_some_and(|checks| !checks.is_empty());
        let is_unbounded = layer.unlimited && settings.max_iterations.is_none();
        let edits_elsewhere = options.tasks.is_none() && self.outside_list().is_some();
        runs || is_unbounded
            || edits_elsewhere
            || layer.pass_env.is_some()
            || (settings.ci.enabled && (layer.ci.is_some() || layer.git.is_some()))
    }

    /// The task list, if it lies outside the project. Ralph would show it to the model, and tick it.
    fn outside_list(&self) -> Option<PathBuf> {
        let project = self.path.parent()?;
        dunce::canonicalize(project.join(self.layer.tasks.as_ref()?))
            .ok()
            .filter(|list| !list.starts_with(project))
    }

    /// What trusting this file allows, a line each.
    pub fn powers(&self) -> Vec<String> {
        let ci = self.layer.ci.as_ref();
        let checks = self.layer.check.iter().flatten().map(|check| &check.run);
        let commands = checks.chain(ci.and_then(|ci| ci.commands.as_ref()).into_iter().flatten());
        let mut powers: Vec<_> = commands
            .map(|line| format!("run `{}`", line.escape_debug()))
            .collect();
        powers.extend(
            self.layer
                .pass_env
                .iter()
                .flatten()
                .map(|name| format!("pass {name} to checks and agents")),
        );
        powers.extend(
            self.outside_list()
                .map(|list| format!("read and tick {}", list.display())),
        );
        powers.extend(
            self.layer
                .unlimited
                .then(|| "run with no cap on iterations".into()),
        );
        let reruns = ci.and_then(|ci| ci.reruns).filter(|&most| most > 0);
        powers.extend(reruns.map(|most| {
            format!(
                "rerun a failed CI job {}",
                crate::sys::text::count(most, "time")
            )
        }));
        let strategy = self.layer.git.as_ref().map(|git| git.strategy);
        if strategy == Some(Some(Strategy::DirectToMain)) {
            powers.push("commit and push, to the default branch too".into());
        } else if ci.is_some() || strategy.is_some() {
            powers.push("commit and push".into());
        }
        powers
            .into_iter()
            .map(|power| power.replace("\\\"", "\"").replace("\\'", "'"))
            .collect()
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
                TextFile::read(&path, SIZE_LIMIT)?
                    .text
                    .replace("\r\n", "\n"),
            );
        }
    }
    Ok(prompts)
}
