//! The keys of a settings file, and how its text is read into them.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml_edit::{Item, TableLike};

use super::{mistake, options, set};
use crate::forge;
use crate::store::model::{Check, MAX_RERUNS, ProviderName, PullRequestMode, Push, Strategy};
use crate::sys::span::Span;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layer {
    #[serde(deserialize_with = "promise")]
    pub completion_promise: Option<String>,
    #[serde(deserialize_with = "cap")]
    pub max_iterations: Option<u32>,
    pub unlimited: bool,
    pub max_time: Option<Span>,
    #[serde(deserialize_with = "dollars")]
    pub max_cost: Option<f64>,
    #[serde(deserialize_with = "count")]
    pub max_stall: Option<u32>,
    pub tasks: Option<PathBuf>,
    #[serde(deserialize_with = "count")]
    pub max_attempts: Option<u32>,
    pub protect: Option<Vec<String>>,
    pub pass_env: Option<Vec<String>>,
    pub approval: Option<bool>,
    pub on_event: Option<String>,
    pub setup: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub iteration_timeout: Option<Span>,
    pub doctor: DoctorLayer,
    pub check: Option<Vec<CheckLayer>>,
    pub git: Option<GitLayer>,
    pub ci: Option<CiLayer>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DoctorLayer {
    pub agent: Option<String>,
    pub model: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[check]] table with a `run` key")]
pub struct CheckLayer {
    pub name: Option<String>,
    pub run: String,
    pub timeout: Option<Span>,
    #[serde(default)]
    pub fix: bool,
    pub paths: Option<Vec<String>>,
    #[serde(default)]
    pub parallel: bool,
    #[serde(default, deserialize_with = "reruns")]
    pub reruns: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GitLayer {
    #[serde(deserialize_with = "word")]
    pub push: Option<Push>,
    #[serde(deserialize_with = "word")]
    pub pr: Option<PullRequestMode>,
    #[serde(deserialize_with = "word")]
    pub strategy: Option<Strategy>,
    pub base: Option<String>,
    pub branch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CiLayer {
    pub enabled: Option<bool>,
    #[serde(deserialize_with = "provider")]
    pub provider: Option<ProviderName>,
    pub project: Option<String>,
    pub url: Option<String>,
    pub poll: Option<Span>,
    pub grace: Option<Span>,
    pub timeout: Option<Span>,
    pub commands: Option<Vec<String>>,
    pub before_push: Option<bool>,
    #[serde(deserialize_with = "reruns")]
    pub reruns: Option<u32>,
}

impl CheckLayer {
    pub fn check(&self) -> Check {
        let mut check = Check {
            fix: self.fix,
            parallel: self.parallel,
            reruns: self.reruns,
            ..Check::new(&self.run)
        };
        set(&mut check.paths, self.paths.clone());
        set(
            &mut check.name,
            self.name
                .as_ref()
                .map(|name| crate::sys::text::one_line(name, 60)),
        );
        set(&mut check.timeout, self.timeout);
        check
    }
}

pub fn parse(text: &str) -> Result<Layer> {
    let document = toml_edit::Document::parse(text)
        .map_err(|error| mistake::explain(text, error.span(), error.message()))?;
    let mut plain = text.to_owned();
    normalise_keys(document.as_table(), &mut plain);
    let layer: Layer = toml_edit::de::from_str(&plain)
        .map_err(|error| mistake::explain(text, error.span(), error.message()))?;

    let ci_commands = layer.ci.iter().flat_map(|ci| ci.commands.iter().flatten());
    for line in layer
        .check
        .iter()
        .flatten()
        .map(|check| &check.run)
        .chain(ci_commands)
    {
        options::command(line)
            .map_err(|reason| anyhow!("{reason}; correct the check or remove it"))?;
    }
    for check in layer.check.iter().flatten().map(CheckLayer::check) {
        let name = &check.name;
        crate::workspace::stamps::matcher(&check.paths)
            .with_context(|| format!("the check `{name}`"))?;
        ensure!(
            !(check.fix && check.parallel),
            "the fixer `{name}` rewrites files, so it cannot be `parallel`"
        );
    }
    ensure!(
        !layer.unlimited || layer.max_iterations.is_none(),
        "set `unlimited` or `max_iterations`, not both"
    );
    Ok(layer)
}

/// Turns `Max-Iterations` into `max_iterations` in place, so that errors still name the right line.
fn normalise_keys(table: &dyn TableLike, text: &mut String) {
    for (name, item) in table.iter() {
        let own_span = table.key(name).and_then(toml_edit::Key::span);
        // Of several `[[Check]]` headers, the key knows only the first.
        let headers = item
            .as_array_of_tables()
            .into_iter()
            .flatten()
            .filter_map(|table| {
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
    let listed = item
        .as_array_of_tables()
        .into_iter()
        .flatten()
        .map(|table| table as &dyn TableLike);
    let inline = item
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|value| Some(value.as_inline_table()? as _));
    item.as_table_like()
        .into_iter()
        .chain(listed)
        .chain(inline)
        .collect()
}

/// A value by the same rule as its flag.
fn like_flag<'de, D: Deserializer<'de>, T>(
    from: D,
    rule: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let value = serde_json::Value::deserialize(from)?;
    rule(
        &value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned),
    )
    .map(Some)
    .map_err(D::Error::custom)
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
        let count = value
            .trim()
            .parse()
            .ok()
            .filter(|&count| count <= MAX_RERUNS);
        count.ok_or(format!("give a whole number from 0 to {MAX_RERUNS}"))
    })
}

fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    like_flag(from, options::dollars)
}

fn provider<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ProviderName>, D::Error> {
    like_flag(from, forge::provider_named)
}

/// One of an enum's names, in any letter case.
fn word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    let word = String::deserialize(from)?
        .trim()
        .to_lowercase()
        .replace('_', "-");
    T::deserialize(serde::de::value::StringDeserializer::new(word)).map(Some)
}
