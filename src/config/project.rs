//! Which project a folder belongs to.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::PROJECT_FILE;
use crate::config::ralphci;
use crate::sys::paths;

/// The nearest git work tree or folder with settings, else `folder` itself.
pub fn root(folder: &Path) -> PathBuf {
    let folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    let is_root = |it: &&Path| {
        [".git", PROJECT_FILE]
            .iter()
            .any(|mark| it.join(mark).exists())
            || ralphci::is_project(it)
    };
    // A repository of dotfiles in the home folder is not the project of every folder below it.
    let home = paths::home()
        .ok()
        .and_then(|home| dunce::canonicalize(home).ok());
    folder
        .ancestors()
        .take_while(|it| Some(*it) != home.as_deref())
        .find(is_root)
        .unwrap_or(&folder)
        .to_owned()
}

pub fn current() -> Result<PathBuf> {
    Ok(root(
        &env::current_dir().context("cannot read the current folder")?,
    ))
}
