//! Which project a folder belongs to.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::ralphci;
use crate::sys::paths;

/// The name of a project's settings file.
pub const PROJECT_FILE: &str = "ralph.toml";

/// The nearest git work tree or folder with settings, else `folder` itself.
pub fn root(folder: &Path) -> PathBuf {
    let folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    let is_root = |candidate: &&Path| {
        [".git", PROJECT_FILE]
            .iter()
            .any(|mark| candidate.join(mark).exists())
            || ralphci::is_project(candidate)
    };
    // A repository of dotfiles in the home folder is not the project of every folder below candidate.
    let home = paths::home()
        .ok()
        .and_then(|home| dunce::canonicalize(home).ok());
    folder
        .ancestors()
        .take_while(|candidate| Some(*candidate) != home.as_deref())
        .find(is_root)
        .unwrap_or(&folder)
        .to_owned()
}

/// The project that holds the current folder.
pub fn current() -> Result<PathBuf> {
    Ok(root(
        &env::current_dir().context("cannot read the current folder")?,
    ))
}
