//! Where ralph keeps things.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, anyhow};

/// A path from the environment. An empty variable counts as unset.
pub fn from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The user's home folder.
pub fn home() -> Result<PathBuf> {
    let variable = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
    from_env(variable)
        .or_else(dirs::home_dir)
        .with_context(|| format!("cannot find your home folder; set {variable}"))
}

/// The folders that may hold state, best first. Gemini's macOS sandbox can write only to `~/.cache`.
pub fn state_folders() -> Vec<PathBuf> {
    if let Some(chosen) = from_env("RALPH_HOME") {
        return vec![chosen];
    }
    let usual = dirs::state_dir().or_else(dirs::data_local_dir);
    let fallback = home().ok().map(|home| home.join(".cache"));
    usual
        .into_iter()
        .chain(fallback)
        .map(|folder| folder.join("ralph"))
        .collect()
}

/// The first state folder that takes a new file, made if need be.
pub fn writable_state_folder() -> Result<PathBuf> {
    let mut first_failure = None;
    for folder in state_folders() {
        match create_private(&folder).and_then(|()| tempfile::tempfile_in(&folder)) {
            Ok(_) => return Ok(folder),
            Err(error) => first_failure
                .get_or_insert(format!("cannot write to {} ({error})", folder.display())),
        };
    }
    let first_failure =
        first_failure.unwrap_or_else(|| "cannot find a folder for ralph's state".into());
    Err(anyhow!(
        "{first_failure}; set RALPH_HOME to a folder that you can write to"
    ))
}

/// Makes a folder, and any missing parents, that only the user can open.
pub fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// The folder that a variable names, or else the usual one in the home folder.
pub fn from_env_or_home(variable: &str, usual: &str) -> Result<PathBuf> {
    match from_env(variable) {
        Some(folder) => Ok(folder),
        None => Ok(home()?.join(usual)),
    }
}

/// The folder of the user's settings, for all programs.
pub fn config_folder() -> Result<PathBuf> {
    from_env_or_home("XDG_CONFIG_HOME", ".config")
}

/// The user's own settings file.
pub fn user_settings() -> Option<PathBuf> {
    Some(config_folder().ok()?.join("ralph").join("config.toml"))
}

/// A relative path as git writes it.
pub fn slashed(path: &Path) -> String {
    path.components()
        .map(|part| part.as_os_str().to_string_lossy())
        .collect::<Vec<_>>()
        .join("/")
}
