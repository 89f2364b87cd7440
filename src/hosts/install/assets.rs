//! The files under `hooks/`, compiled in.

use anyhow::{Context, Result};

/// Every whole file of ralph's holds these words, except JSON files, which have no place for a comment.
pub const MARK: &str = "Managed by ralph";

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// The files under a folder of `hooks/`: each one's path from there, and its text.
pub fn under(folder: &str) -> Vec<(&'static str, &'static str)> {
    let prefix = format!("hooks/{folder}/");
    FILES
        .iter()
        .filter_map(|&(path, text)| Some((path.strip_prefix(&prefix)?, text)))
        .collect()
}

pub fn get(name: &str) -> Result<&'static str> {
    let file = FILES
        .iter()
        .find(|(path, _)| path.strip_prefix("hooks/") == Some(name));
    file.map(|&(_, text)| text)
        .with_context(|| format!("this build of ralph lacks hooks/{name}"))
}
