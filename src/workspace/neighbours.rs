//! Gives a copy of a work tree the neighbours that the original has, so that a path such as `../lib` still leads there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// A folder with more entries than this is no workspace, and only its first ones are linked.
const MAX_NEIGHBOURS: usize = 2000;

/// Fills `folder` with links to what lies beside `top`, and gives the place in it for the copy of `top`.
pub fn make_room(top: &Path, folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let name = top.file_name().unwrap_or("project".as_ref());
    let entries = top.parent().and_then(|parent| fs::read_dir(parent).ok());
    for entry in entries.into_iter().flatten().flatten().take(MAX_NEIGHBOURS) {
        if entry.file_name() != name && !folder.starts_with(entry.path()) {
            // The link may be there already. Without it, only a command that needs it fails.
            let _ = link(&entry.path(), &folder.join(entry.file_name()));
        }
    }
    Ok(folder.join(name))
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
fn link(target: &Path, link: &Path) -> std::io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if target.is_dir() {
        symlink_dir(target, link)
    } else {
        symlink_file(target, link)
    }
}
