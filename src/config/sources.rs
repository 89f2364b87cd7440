//! Notes what a loop's files said at its start, and tells what has changed in them since.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{FromFiles, Options};
use crate::store::model::{Loop, PromptFile, Settings, Sources};
use crate::sys::{secrets, text};
use crate::workspace::stamps::differences;

/// Each setting by its name. Those of a table have names such as `ci.commands`.
pub(super) fn by_name(settings: &Settings) -> BTreeMap<String, Value> {
    let mut values = BTreeMap::new();
    let defaults = serde_json::to_value(Settings::default()).unwrap_or_default();
    let all = serde_json::to_value(settings).unwrap_or_default();
    for (name, value) in all.as_object().into_iter().flatten() {
        let is_table = defaults[name].as_object().is_some_and(|it| !it.is_empty());
        match value.as_object() {
            Some(table) if is_table => {
                values.extend(
                    table
                        .iter()
                        .map(|(key, it)| (format!("{name}.{key}"), it.clone())),
                );
            }
            _ if name == "sources" => {}
            _ => drop(values.insert(name.clone(), value.clone())),
        }
    }
    values
}

/// A fingerprint of each setting that is not at its default.
pub(super) fn fingerprints(settings: &Settings) -> BTreeMap<String, String> {
    let defaults = by_name(&Settings::default());
    by_name(settings)
        .into_iter()
        .filter(|(name, value)| defaults.get(name) != Some(value))
        .map(|(name, value)| (name, text::fingerprint(value.to_string())))
        .collect()
}

/// The sources of a loop that starts in `folder`, from what its files alone say.
pub(super) fn at_start(from_files: &Settings, options: &Options, folder: &Path) -> Sources {
    let path = options.prompt_file.as_ref().map(|path| folder.join(path));
    // A pipe can be read only once.
    let path = path.and_then(|path| dunce::canonicalize(path).ok().filter(|it| it.is_file()));
    // A flag that agrees with the files today still outranks them tomorrow.
    let mut flags_alone = Settings::default();
    options.apply(&mut flags_alone, folder);
    let lists = [
        ("git.allow_paths", &options.allow_path),
        ("pass_env", &options.pass_env),
    ];
    Sources {
        from_files: fingerprints(from_files),
        from_flags: fingerprints(&flags_alone).into_keys().collect(),
        added_by_flags: lists
            .map(|(name, added)| (name.into(), added.clone()))
            .into(),
        prompt_file: path.and_then(|path| Some(read_prompt(&path).ok()?.0)),
    }
}

/// Notes which settings differ from the files. Call it once flags have been laid over those.
pub fn note_flags(settings: &mut Settings) {
    let now = fingerprints(settings);
    if let Some(sources) = &mut settings.sources {
        sources
            .from_flags
            .extend(differences(&sources.from_files, &now));
    }
}

/// A prompt file as it is now, and its text as a task holds it.
pub(super) fn read_prompt(path: &Path) -> Result<(PromptFile, String)> {
    let options = Options {
        prompt_file: Some(path.to_owned()),
        ..Options::default()
    };
    let text = secrets::seal(options.task("", Path::new(""))?.trim_end());
    let file = PromptFile {
        path: path.to_owned(),
        length: text.len(),
        fingerprint: text::fingerprint(&text),
    };
    Ok((file, text))
}

/// The settings that the files now give differently, and the prompt file if that has changed.
pub fn changes(state: &Loop) -> Vec<String> {
    let Some(sources) = state.settings.sources.as_ref().filter(|_| !state.is_done()) else {
        return Vec::new();
    };
    let mut changes = match FromFiles::read(state.home(), false) {
        Ok(now) => differences(&sources.from_files, &fingerprints(&now.settings)),
        Err(_) => vec!["the settings, which cannot be read now".into()],
    };
    if let Some(before) = &sources.prompt_file
        && read_prompt(&before.path).is_ok_and(|(now, _)| now != *before)
    {
        let name = before.path.file_name().unwrap_or_default();
        changes.push(text::one_line(&name.to_string_lossy(), 100));
    }
    changes
}

/// Tells the user of such changes, which the loop does not follow by itself.
pub fn notice(state: &Loop) -> Option<String> {
    let changes = changes(state);
    (!changes.is_empty()).then(|| {
        format!(
            "Changed since loop {} started: {}. It keeps what it started with, until you stop it and use `{} --reload`.",
            state.id,
            changes.join(", "),
            state.driver.command("resume"),
        )
    })
}
