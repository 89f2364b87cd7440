//! Finds an agent by its name: a built-in one, or one from an `[agents.NAME]` table.

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};

use super::definition::EventFormat;
use super::{ALL, acp, named, names};
use crate::store::model::{AgentSettings, Program};

/// The agent of this name, with its default model.
pub fn program(name: &str, settings: &AgentSettings) -> Result<Program> {
    let key = Program::key(name);
    if let Some(own) = settings.own.get(&key) {
        ensure!(
            !own.needs_trust,
            "the agent `{}` comes from a ralph.toml that is new or has changed, and would run `{}`; \
             if that is fine, run `ralph trust`, and give a resume --reload",
            name.trim(),
            own.command.escape_debug()
        );
        return Ok(Program::Shell {
            command: own.command.clone(),
            format: own.format.clone(),
            name: Some(name.trim().to_lowercase()),
        });
    }
    let Ok(agent) = named(name) else {
        let mut known = names(ALL);
        known.extend(settings.own.keys().map(String::as_str));
        bail!(
            "`{name}` is not an agent; choose one of {}, or define it as [agents.NAME] in ralph.toml",
            known.join(", ")
        );
    };
    Ok(Program::cli(agent.name))
}

/// What `--agent-format` and the key `format` take.
pub fn format_names() -> Vec<&'static str> {
    [vec![acp::NAME], names(ALL)].concat()
}

/// The protocol, or the events of a built-in agent.
pub fn format_named(name: &str) -> Result<EventFormat> {
    if name.trim().eq_ignore_ascii_case(acp::NAME) {
        return Ok(acp::FORMAT);
    }
    let agent = named(name).ok().with_context(|| {
        format!(
            "`{name}` is not a format; choose one of {}, or leave it out for plain text",
            format_names().join(", ")
        )
    })?;
    Ok(agent.format)
}

/// Parses a flag that names an agent. Help and completion list the built-in ones; the settings may know more.
#[derive(Clone)]
pub struct NameParser;

impl TypedValueParser for NameParser {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<String, clap::Error> {
        let name = StringValueParser::new().parse_ref(command, argument, value)?;
        Ok(name.trim().to_lowercase())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(ALL.iter().map(|agent| agent.name.into())))
    }
}
