//! Keeps loops on disk, outside the work tree.
//!
//! ```text
//! projects/PROJECT/ID/   one loop: see `Record`
//! sessions/HOST-SESSION  the path of the loop that a conversation runs
//! ```

mod inbox;
mod record;
mod session;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::{paths, text};
pub use inbox::Inbox;
pub use record::{Record, Superseded};
pub use session::Session;

fn project_folder(state_folder: &Path, project: &Path) -> PathBuf {
    state_folder.join("projects").join(text::fingerprint(project.as_os_str().as_encoded_bytes()))
}

fn folders_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| path.is_dir())
}

/// A project's loops, and what kept any others from opening.
#[derive(Default)]
pub struct Listing {
    /// Newest first.
    pub records: Vec<Record>,
    pub problems: Vec<anyhow::Error>,
}

pub fn list(project: &Path) -> Listing {
    let mut listing = Listing::default();
    let folders = paths::state_folders().into_iter().flat_map(|folder| folders_in(project_folder(&folder, project)));
    for folder in folders.filter(|folder| Record::is_in(folder)) {
        match Record::open(folder) {
            Ok(record) => listing.records.push(record),
            Err(problem) => listing.problems.push(problem),
        }
    }
    listing.records.sort_by_key(|record| std::cmp::Reverse(record.started));
    listing
}

/// The loop, in any project, whose id starts like this.
pub fn find(id: &str) -> Result<Record> {
    let id = id.to_lowercase();
    let projects = paths::state_folders().into_iter().flat_map(|folder| folders_in(folder.join("projects")));
    let is_match = |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&id));
    let mut matches = projects.flat_map(folders_in).filter(|folder| !id.is_empty() && is_match(folder));
    match (matches.next(), matches.next()) {
        (Some(folder), None) => Record::open(folder),
        (None, _) => bail!("no loop has the id `{id}`; `ralph status` lists this project's loops"),
        _ => bail!("several loops have an id that starts with `{id}`; give more of it"),
    }
}
