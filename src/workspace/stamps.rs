//! Tells whether files have changed, without git.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobSet};

use super::names;
use crate::store::model::Stamps;
use crate::sys::text;

/// The size of the largest file that is read. Larger ones are told apart by size and time, which is quick.
pub const MAX_READ: u64 = 8 << 20;
const MAX_FILES: usize = 200_000;

/// A fingerprint of a file's content or a link's target, or `None` if it is gone.
pub fn stamp(path: &Path) -> Option<String> {
    let metadata = fs::symlink_metadata(path).ok()?;
    let content = match fs::read_link(path) {
        Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
        Err(_) if metadata.is_file() && metadata.len() <= MAX_READ => fs::read(path).ok(),
        Err(_) => None,
    };
    let written = metadata
        .modified()
        .ok()
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
        .unwrap_or_default();
    Some(text::fingerprint(content.unwrap_or_else(|| {
        format!("{} {written:?}", metadata.len()).into()
    })))
}

/// The stamps of those of these paths that exist.
pub fn of(root: &Path, paths: impl IntoIterator<Item = String>) -> Stamps {
    paths
        .into_iter()
        .filter_map(|path| stamp(&names::file(root, &path)).map(|stamp| (path, stamp)))
        .collect()
}

/// The files below `root` that no `.gitignore` excludes.
pub fn walk(root: &Path) -> Result<Vec<String>> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false)
        .ignore(false)
        .parents(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    let files = walk
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let paths = files.filter_map(|file| Some(names::of(file.path().strip_prefix(root).ok()?)));
    let paths: Vec<_> = paths.take(MAX_FILES + 1).collect();
    ensure!(
        paths.len() <= MAX_FILES,
        "{} holds over {MAX_FILES} files; add some to .gitignore",
        root.display()
    );
    Ok(paths)
}

/// A matcher for file patterns. Each matches the files that it names, and all below the folders that it names.
pub fn matcher(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let bare = pattern.replace('\\', "/");
        let bare = bare.trim_start_matches("./").trim_matches('/');
        // As in `.gitignore`, a name without a slash matches in every folder.
        let anywhere = if pattern.trim_end_matches('/').contains(['/', '\\']) {
            ""
        } else {
            "**/"
        };
        for glob in [format!("{anywhere}{bare}"), format!("{anywhere}{bare}/**")] {
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(glob.with_context(|| format!("`{pattern}` is not a file pattern"))?);
        }
    }
    Ok(set.build()?)
}

/// The paths that were added, removed or changed.
pub fn differences(old: &Stamps, new: &Stamps) -> Vec<String> {
    let changed = old
        .iter()
        .filter(|(path, stamp)| new.get(*path) != Some(stamp))
        .map(|(path, _)| path);
    changed
        .chain(new.keys().filter(|path| !old.contains_key(*path)))
        .cloned()
        .collect()
}
