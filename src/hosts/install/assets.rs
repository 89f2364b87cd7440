//! The files under `hooks/`, compiled in.

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};

/// The words that every whole file of ralph's holds, except JSON files, which have no place for a comment.
pub const MARK: &str = "Managed by ralph";

static HOOKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/hooks");
/// The endings of the files that are handed out, which leaves out what an editor or a file manager drops there.
const ENDINGS: [&str; 5] = [".js", ".json", ".md", ".toml", ".yaml"];

/// The files under a folder of `hooks/`: each one's path from there, and its text.
pub fn under(folder: &str) -> Vec<(&'static str, &'static str)> {
    let prefix = format!("{folder}/");
    let mut files = Vec::new();
    let mut entries: Vec<&DirEntry> = HOOKS.entries().iter().collect();
    while let Some(entry) = entries.pop() {
        entries.extend(entry.children());
        if let Some(text) = entry.as_file().and_then(|file| file.contents_utf8())
            && let Some(name) = entry
                .path()
                .to_str()
                .and_then(|path| path.strip_prefix(&prefix))
            && ENDINGS.iter().any(|ending| name.ends_with(ending))
        {
            files.push((name, text));
        }
    }
    files.sort();
    files
}

/// The text of one file, by its path from `hooks/`.
pub fn get(name: &str) -> Result<&'static str> {
    let text = HOOKS.get_file(name).and_then(|file| file.contents_utf8());
    text.with_context(|| format!("this build of ralph lacks hooks/{name}"))
}
