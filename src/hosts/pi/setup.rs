//! Pi: one extension file, and no change to its settings.

use std::path::PathBuf;

use anyhow::Result;

use crate::hosts::install::finding::SetupFinding;
use crate::hosts::install::local_cli::{CliVersion, LocalCli, display_path};
use crate::hosts::install::script::ScriptSetup;
use crate::sys::paths;

const EXTENSION: &str = "extensions/ralph.js";
const FOLDER_VARIABLE: &str = "PI_CODING_AGENT_DIR";

pub static SETUP: ScriptSetup = ScriptSetup {
    script: EXTENSION,
    folder,
    folder_variables: &[FOLDER_VARIABLE],
    // The first that says whether a run was aborted.
    oldest_version: CliVersion(1, 1, 0),
    obstacles,
};

/// Pi expands a `~` in its variable.
fn folder() -> Result<PathBuf> {
    let Some(folder) = paths::from_env(FOLDER_VARIABLE) else {
        return Ok(paths::home()?.join(".pi").join("agent"));
    };
    match folder.strip_prefix("~") {
        Ok(rest) => Ok(paths::home()?.join(rest)),
        Err(_) => Ok(folder),
    }
}

/// `pi config` turns an extension off by listing it behind a `-`.
fn obstacles(cli: &LocalCli) -> Result<Vec<SetupFinding>> {
    let settings = cli.json("settings.json")?;
    let entries = settings["extensions"].as_array().into_iter().flatten();
    let is_off = entries
        .filter_map(|entry| entry.as_str()?.strip_prefix(['-', '!']))
        .any(|path| path.replace('\\', "/").ends_with(EXTENSION));
    Ok(Vec::from_iter(is_off.then(|| {
        let file = display_path(&cli.path("settings.json"));
        SetupFinding::error(
            format!("{file} turns ralph's extension off"),
            "turn it on in `pi config`",
        )
    })))
}
