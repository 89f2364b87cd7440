//! Remembers which settings files the user lets a hook act on, by their path and content.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Source;
use crate::sys::{files, paths, text};

pub fn grant(source: &Source) -> Result<()> {
    let state_folder = paths::writable_state_folder()?;
    paths::create_private(&state_folder.join("trusted"))?;
    files::replace(
        &entry(&state_folder, source),
        text::fingerprint(&source.text).as_bytes(),
    )
}

/// Going on without the file's checks could end in a false finish, so an untrusted file stops the start.
pub(super) fn require(source: &Source) -> Result<()> {
    let mut trusted = paths::state_folders()
        .into_iter()
        .filter_map(|folder| std::fs::read(entry(&folder, source)).ok());
    if trusted.any(|fingerprint| fingerprint == text::fingerprint(&source.text).as_bytes()) {
        return Ok(());
    }
    bail!(
        "{} is new or has changed, and would let ralph do this outside the agent's sandbox:\n  {}\n\
         If that is fine, add --trust to the command, or run `ralph trust` in a terminal.",
        source.path.display(),
        source.powers().join("\n  "),
    )
}

fn entry(state_folder: &Path, source: &Source) -> PathBuf {
    state_folder.join("trusted").join(text::fingerprint(
        source.path.as_os_str().as_encoded_bytes(),
    ))
}
