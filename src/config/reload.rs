//! `resume --reload`: takes over what has changed in the settings files and the prompt file.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Consent, FromFiles, Options, sources};
use crate::store::model::{Loop, Settings, Sources};
use crate::sys::text;
use crate::workspace::stamps::differences;

/// The settings on which a loop's branch, baseline or list was built, by the start of their names.
const FIXED: &[&str] = &[
    "tasks",
    "protect",
    "parallel",
    "git.",
    "ci.enabled",
    "ci.provider",
    "ci.project",
];
/// These are read anew at each use, though their table is fixed.
const NOT_FIXED: &[&str] = &["git.allow_paths", "git.bots"];

/// What a resume changes in a loop, and what it tells the user about that.
#[derive(Default)]
pub struct Reload {
    settings: Option<Settings>,
    taken: Vec<String>,
    pub task: Option<String>,
    pub notes: Vec<String>,
}

impl Reload {
    /// Takes nothing, and says so if there is anything to take.
    pub fn declined(state: &Loop) -> Self {
        Self {
            notes: sources::notice(state).into_iter().collect(),
            ..Self::default()
        }
    }

    /// Reads the files again. They need the same trust as at a start; `grants_trust` is `--trust`.
    pub fn read(state: &Loop, consent: Consent, grants_trust: bool) -> Result<Self> {
        let files = FromFiles::read(state.home(), grants_trust)?;
        let mut sources = state.settings.sources.clone().context(
            "this loop is from an older ralph, which did not note its flags; resume it without --reload, or start a new one",
        )?;
        let mut reload = Self::default();
        let mut settings = reload.merge(&state.settings, &files.settings, &sources)?;
        ensure!(
            settings.watches_files() == state.settings.watches_files()
                && (!settings.checks.is_empty() || state.settings.checks.is_empty()),
            "a loop cannot gain its first check, or lose its last; start a new one with these settings"
        );
        // The agent that the sandbox holds can edit the file, so to loosen it takes trust in a terminal too.
        let changes_sandbox = reload.taken.iter().any(|name| name.starts_with("sandbox."));
        let options = Options {
            sandbox_checks: state.settings.sandbox.enabled && changes_sandbox,
            ..Options::default()
        };
        files.require_trust(&options, &settings, consent)?;
        reload.take_prompt_file(state, &mut sources)?;
        sources.from_files = sources::fingerprints(&files.settings);
        settings.sources = Some(sources);
        reload.settings = Some(settings);
        let summary = match reload.taken.join(", ") {
            taken if taken.is_empty() => "Reloaded, with no change to the loop.".into(),
            taken => format!("Reloaded: {taken}."),
        };
        reload.notes.insert(0, summary);
        Ok(reload)
    }

    /// Lays the changes over the settings of a resume, which has renewed the limits that were reached.
    pub fn apply(&self, renewed: &mut Settings) {
        let Some(mut settings) = self.settings.clone() else {
            return;
        };
        let is_taken = |name: &str| self.taken.iter().any(|it| it == name);
        if !is_taken("max_iterations") {
            settings.max_iterations = renewed.max_iterations;
        }
        if !is_taken("max_time") {
            settings.max_time = renewed.max_time;
        }
        *renewed = settings;
    }

    fn merge(&mut self, own: &Settings, files: &Settings, sources: &Sources) -> Result<Settings> {
        let (old, mut new) = (sources::by_name(own), sources::by_name(files));
        for (name, added) in &sources.added_by_flags {
            if let Some(list) = new.get_mut(name).and_then(Value::as_array_mut) {
                list.extend(added.iter().map(|item| item.as_str().into()));
            }
        }
        let mut merged = serde_json::to_value(own)?;
        for name in differences(&sources.from_files, &sources::fingerprints(files)) {
            let Some(value) = new.get(&name).filter(|it| old.get(&name) != Some(it)) else {
                continue;
            };
            if let Some(reason) = reason_to_keep(&name, sources) {
                self.notes.push(format!("Not reloaded: {name}, {reason}."));
            } else if let Some(place) = merged.pointer_mut(&format!("/{}", name.replace('.', "/")))
            {
                place.clone_from(value);
                self.taken.push(name);
            }
        }
        Ok(serde_json::from_value(merged)?)
    }

    /// Puts the file's new text in place of its old. What was typed after it stays.
    fn take_prompt_file(&mut self, state: &Loop, sources: &mut Sources) -> Result<()> {
        let Some(before) = sources.prompt_file.as_mut().filter(|it| it.path.is_file()) else {
            return Ok(());
        };
        let (now, new_text) = sources::read_prompt(&before.path)?;
        if now == *before {
            return Ok(());
        }
        let name = text::one_line(&before.path.to_string_lossy(), 200);
        match state.task.split_at_checked(before.length) {
            Some((old, typed)) if text::fingerprint(old) == before.fingerprint => {
                self.task = Some(new_text + typed);
                self.taken.push(format!("the task, from {name}"));
                *before = now;
            }
            _ => self.notes.push(format!(
                "Not reloaded: {name}, as the task is made of more than that; use `ralph steer`."
            )),
        }
        Ok(())
    }
}

fn reason_to_keep(name: &str, sources: &Sources) -> Option<&'static str> {
    let is_among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    if sources.from_flags.contains(name) && !sources.added_by_flags.contains_key(name) {
        Some("as a flag set it when the loop started")
    } else if is_among(&["agent.name", "agent.model", "agent.timeout", "agent.doctor"]) {
        Some("as a resume takes the agent from its flags, such as --agent and --model")
    } else if is_among(FIXED) && !is_among(NOT_FIXED) {
        Some("which only a new loop can change")
    } else {
        None
    }
}
