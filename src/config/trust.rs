//! Remembers which settings files the user lets a hook act on, by their path and content.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::file::SettingsFile;
use crate::sys::{files, paths, text};

/// Trusts a file as it is now.
pub fn grant(file: &SettingsFile) -> Result<()> {
    let state_folder = paths::writable_state_folder()?;
    paths::create_private(&state_folder.join("trusted"))?;
    files::replace(
        &receipt_path(&state_folder, file),
        text::fingerprint(&file.text).as_bytes(),
    )
}

/// Fails unless the file is trusted as it is now. To go on without its checks could end in a false finish.
pub(super) fn require(file: &SettingsFile) -> Result<()> {
    let mut receipts = paths::state_folders()
        .into_iter()
        .filter_map(|folder| std::fs::read(receipt_path(&folder, file)).ok());
    if receipts.any(|fingerprint| fingerprint == text::fingerprint(&file.text).as_bytes()) {
        return Ok(());
    }
    bail!(
        "{} is new or has changed, and would let ralph do this outside the agent's sandbox:\n  {}\n\
         If that is fine, add --trust to the command, or run `ralph trust` in a terminal.",
        file.path.display(),
        file.powers().join("\n  "),
    )
}

/// Where the fingerprint of a trusted file's text is kept.
fn receipt_path(state_folder: &Path, file: &SettingsFile) -> PathBuf {
    state_folder
        .join("trusted")
        .join(text::fingerprint(file.path.as_os_str().as_encoded_bytes()))
}
