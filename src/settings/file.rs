//! Reads `ralph.toml`, the user's own settings file, and a project's prompt templates.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml_edit::{Item, TableLike};

use super::{Check, MOST_RERUNS, Options, PullRequest, Push, Settings, Strategy, options, set};
use crate::ci::ProviderName;
use crate::files::TextFile;
use crate::span::Span;
use crate::{paths, ralphci};

pub const PROJECT_FILE: &str = "ralph.toml";
const SIZE_LIMIT: u64 = 256 << 10;

/// One settings file.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    layer: Layer,
    warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Layer {
    #[serde(deserialize_with = "promise")]
    completion_promise: Option<String>,
    #[serde(deserialize_with = "cap")]
    max_iterations: Option<u32>,
    unlimited: bool,
    max_time: Option<Span>,
    #[serde(deserialize_with = "dollars")]
    max_cost: Option<f64>,
    #[serde(deserialize_with = "count")]
    max_stall: Option<u32>,
    tasks: Option<PathBuf>,
    #[serde(deserialize_with = "count")]
    max_attempts: Option<u32>,
    protect: Option<Vec<String>>,
    pass_env: Option<Vec<String>>,
    approval: Option<bool>,
    on_event: Option<String>,
    setup: Option<String>,
    agent: Option<String>,
    model: Option<String>,
    iteration_timeout: Option<Span>,
    doctor: DoctorLayer,
    check: Option<Vec<CheckLayer>>,
    git: Option<GitLayer>,
    ci: Option<CiLayer>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct DoctorLayer {
    agent: Option<String>,
    model: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[check]] table with a `run` key")]
struct CheckLayer {
    name: Option<String>,
    run: String,
    timeout: Option<Span>,
    #[serde(default)]
    fix: bool,
    paths: Option<Vec<String>>,
    #[serde(default)]
    parallel: bool,
    #[serde(default, deserialize_with = "reruns")]
    reruns: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GitLayer {
    #[serde(deserialize_with = "word")]
    push: Option<Push>,
    #[serde(deserialize_with = "word")]
    pr: Option<PullRequest>,
    #[serde(deserialize_with = "word")]
    strategy: Option<Strategy>,
    base: Option<String>,
    branch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CiLayer {
    enabled: Option<bool>,
    provider: Option<ProviderName>,
    project: Option<String>,
    url: Option<String>,
    poll: Option<Span>,
    grace: Option<Span>,
    timeout: Option<Span>,
    commands: Option<Vec<String>>,
    before_push: Option<bool>,
    #[serde(deserialize_with = "reruns")]
    reruns: Option<u32>,
}

impl Source {
    pub fn of_user() -> Result<Option<Self>> {
        paths::user_settings().map_or(Ok(None), Self::read)
    }

    pub fn of_project(project: &Path) -> Result<Option<Self>> {
        let Some(mut source) = Self::read(project.join(PROJECT_FILE))? else { return Self::of_ralphci(project) };
        if project.join(ralphci::CONFIG).exists() {
            source.warnings.push(format!("{} is not read, since there is a {PROJECT_FILE}.", ralphci::CONFIG));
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
        let Some(file) = TextFile::read_if_present(&path, SIZE_LIMIT)? else { return Ok(None) };
        let ralphci::config::Translation { settings, warnings } =
            ralphci::config::translate(&file.text, project).with_context(|| path.display().to_string())?;
        // Other files have a say in the commands, so trust must cover those too.
        let text = format!("{}\n{}", file.text, settings["check"]);
        Ok(Some(Self { path, text, layer: Layer::deserialize(settings)?, warnings }))
    }

    fn read(path: PathBuf) -> Result<Option<Self>> {
        let Some(file) = TextFile::read_if_present(&path, SIZE_LIMIT)? else { return Ok(None) };
        let text = file.text.replace("\r\n", "\n").replace('\r', "\n");
        let layer = parse(&text).with_context(|| path.display().to_string())?;
        Ok(Some(Self { path, text, layer, warnings: Vec::new() }))
    }

    pub(super) fn apply(&self, settings: &mut Settings, project: &Path) {
        let layer = &self.layer;
        let Layer { max_iterations, unlimited, max_time, max_cost, max_stall, .. } = *layer;
        options::Limits { max_iterations, unlimited, max_time, max_cost, max_stall }.apply(settings);
        set(&mut settings.promise, layer.completion_promise.clone());
        set(&mut settings.tasks, layer.tasks.as_ref().map(|path| Some(project.join(path))));
        set(&mut settings.max_attempts, layer.max_attempts);
        set(&mut settings.protect, layer.protect.clone());
        set(&mut settings.pass_env, layer.pass_env.clone());
        set(&mut settings.approval, layer.approval);
        set(&mut settings.on_event, layer.on_event.clone().map(Some));
        settings.warnings.extend_from_slice(&self.warnings);
        set(&mut settings.setup, layer.setup.clone().map(Some));
        set(&mut settings.checks, layer.check.as_ref().map(|checks| checks.iter().map(CheckLayer::check).collect()));

        let agent = &mut settings.agent;
        set(&mut agent.name, layer.agent.clone().map(Some));
        set(&mut agent.model, layer.model.clone().map(Some));
        set(&mut agent.timeout, layer.iteration_timeout.map(Some));
        set(&mut agent.doctor_name, layer.doctor.agent.clone().map(Some));
        set(&mut agent.doctor_model, layer.doctor.model.clone().map(Some));
        if let Some(git) = &layer.git {
            set(&mut settings.git.push, git.push);
            set(&mut settings.git.pr, git.pr);
            set(&mut settings.git.strategy, git.strategy);
            set(&mut settings.git.base, git.base.clone().map(Some));
            set(&mut settings.git.branch, git.branch.clone().map(Some));
        }
        if let Some(ci) = &layer.ci {
            set(&mut settings.ci.enabled, ci.enabled);
            set(&mut settings.ci.provider, ci.provider);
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
        let runs = options.check.is_empty() && layer.check.as_ref().is_some_and(|checks| !checks.is_empty());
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
        dunce::canonicalize(project.join(self.layer.tasks.as_ref()?)).ok().filter(|list| !list.starts_with(project))
    }

    /// What trusting this file allows, a line each.
    pub fn powers(&self) -> Vec<String> {
        let ci = self.layer.ci.as_ref();
        let checks = self.layer.check.iter().flatten().map(|check| &check.run);
        let commands = checks.chain(ci.and_then(|ci| ci.commands.as_ref()).into_iter().flatten());
        let mut powers: Vec<_> = commands.map(|line| format!("run `{}`", line.escape_debug())).collect();
        powers.extend(self.layer.pass_env.iter().flatten().map(|name| format!("pass {name} to checks and agents")));
        powers.extend(self.outside_list().map(|list| format!("read and tick {}", list.display())));
        powers.extend(self.layer.unlimited.then(|| "run with no cap on iterations".into()));
        let reruns = ci.and_then(|ci| ci.reruns).filter(|&most| most > 0);
        powers.extend(reruns.map(|most| format!("rerun a failed CI job {}", crate::text::count(most, "time"))));
        let strategy = self.layer.git.as_ref().map(|git| git.strategy);
        if strategy == Some(Some(Strategy::DirectToMain)) {
            powers.push("commit and push, to the default branch too".into());
        } else if ci.is_some() || strategy.is_some() {
            powers.push("commit and push".into());
        }
        powers.into_iter().map(|power| power.replace("\\\"", "\"").replace("\\'", "'")).collect()
    }
}

impl CheckLayer {
    fn check(&self) -> Check {
        let mut check = Check { fix: self.fix, parallel: self.parallel, reruns: self.reruns, ..Check::of(&self.run) };
        set(&mut check.paths, self.paths.clone());
        set(&mut check.name, self.name.as_ref().map(|name| crate::text::one_line(name, 60)));
        set(&mut check.timeout, self.timeout);
        check
    }
}

fn parse(text: &str) -> Result<Layer> {
    let at = |span: Option<Range<usize>>, message: &str| {
        let line = text.bytes().take(span.map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count() + 1;
        anyhow!("line {line}: {}", with_suggestion(message.trim()))
    };
    let document = toml_edit::Document::parse(text).map_err(|error| at(error.span(), error.message()))?;
    let mut plain = text.to_owned();
    normalise_keys(document.as_table(), &mut plain);
    let layer: Layer = toml_edit::de::from_str(&plain).map_err(|error| at(error.span(), error.message()))?;

    let ci_commands = layer.ci.iter().flat_map(|ci| ci.commands.iter().flatten());
    for line in layer.check.iter().flatten().map(|check| &check.run).chain(ci_commands) {
        options::command(line).map_err(|reason| anyhow!("{reason}; correct the check or remove it"))?;
    }
    for check in layer.check.iter().flatten().map(CheckLayer::check) {
        let name = &check.name;
        crate::tree::stamps::matcher(&check.paths).with_context(|| format!("the check `{name}`"))?;
        ensure!(!(check.fix && check.parallel), "the fixer `{name}` rewrites files, so it cannot be `parallel`");
    }
    ensure!(!layer.unlimited || layer.max_iterations.is_none(), "set `unlimited` or `max_iterations`, not both");
    Ok(layer)
}

/// Turns `Max-Iterations` into `max_iterations` in place, so that errors still name the right line.
fn normalise_keys(table: &dyn TableLike, text: &mut String) {
    for (name, item) in table.iter() {
        let own_span = table.key(name).and_then(toml_edit::Key::span);
        // Of several `[[Check]]` headers, the key knows only the first.
        let headers = item.as_array_of_tables().into_iter().flatten().filter_map(|table| {
            let start = table.span()?.start;
            Some(start..start + text.get(start..)?.find("]]")?)
        });
        for span in headers.chain(own_span).collect::<Vec<_>>() {
            let plain = text[span.clone()].to_ascii_lowercase().replace('-', "_");
            text.replace_range(span, &plain);
        }
        for inner in tables_in(item) {
            normalise_keys(inner, text);
        }
    }
}

fn tables_in(item: &Item) -> Vec<&dyn TableLike> {
    let listed = item.as_array_of_tables().into_iter().flatten().map(|table| table as &dyn TableLike);
    let inline = item.as_array().into_iter().flatten().filter_map(|value| Some(value.as_inline_table()? as _));
    item.as_table_like().into_iter().chain(listed).chain(inline).collect()
}

/// Serde names an unknown key and then lists the known ones, all in backticks.
fn with_suggestion(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let Some(unknown) = names.next().filter(|_| message.starts_with("unknown field")) else { return message.into() };
    let known: Vec<_> = names.collect();
    let likeness = |name: &str| strsim::jaro_winkler(unknown, name);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.8) {
        Some(name) => format!("unknown key `{unknown}`; did you mean `{name}`?"),
        None => format!("unknown key `{unknown}`; the keys here are {}", known.join(", ")),
    }
}

/// A value by the same rule as its flag.
fn like_flag<'de, D: Deserializer<'de>, T>(
    from: D,
    rule: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let value = serde_json::Value::deserialize(from)?;
    rule(&value.as_str().map_or_else(|| value.to_string(), str::to_owned)).map(Some).map_err(D::Error::custom)
}

fn promise<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    like_flag(from, options::promise)
}

fn cap<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    like_flag(from, options::cap)
}

fn count<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    like_flag(from, options::count)
}

fn reruns<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    like_flag(from, |value| {
        let count = value.trim().parse().ok().filter(|&count| count <= MOST_RERUNS);
        count.ok_or(format!("give a whole number from 0 to {MOST_RERUNS}"))
    })
}

fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    like_flag(from, options::dollars)
}

/// One of an enum's names, in any letter case.
fn word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    let word = String::deserialize(from)?.trim().to_lowercase().replace('_', "-");
    T::deserialize(serde::de::value::StringDeserializer::new(word)).map(Some)
}

/// The templates in `.ralph/prompts`, by file name.
pub(super) fn prompts(project: &Path) -> Result<BTreeMap<String, String>> {
    let mut prompts = BTreeMap::new();
    for entry in fs::read_dir(project.join(".ralph").join("prompts")).into_iter().flatten() {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if name.ends_with(".md") && !name.starts_with('.') {
            if path.is_symlink() {
                bail!("{} is a symlink, which could show the model any file; copy the template", path.display());
            }
            prompts.insert(name, TextFile::read(&path, SIZE_LIMIT)?.text.replace("\r\n", "\n"));
        }
    }
    Ok(prompts)
}
