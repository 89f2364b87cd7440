//! Keeps loops on disk, outside the work tree.
//!
//! ```text
//! projects/PROJECT/ID/   one loop: see `Record`
//! sessions/HOST-SESSION  the path of the loop that a conversation runs
//! trees/TREE             the id of the loop that last committed in a work tree
//! worktrees/ID/NAME/     a variant's git worktree, while it runs
//! ```

mod feed;
mod group;
mod inbox;
pub mod model;
mod record;
mod session;

use std::fs;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use feed::EventFeed;
pub use group::{find_group, variant_id, with_worktrees, worktree_folder};
pub use inbox::Inbox;
pub use record::{Record, Superseded, subscribe};
pub use session::Session;

use crate::sys::{paths, process, text};

fn project_folder(state_folder: &Path, project: &Path) -> PathBuf {
    state_folder
        .join("projects")
        .join(text::fingerprint(project.as_os_str().as_encoded_bytes()))
}

fn folders_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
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
    let folders = paths::state_folders()
        .into_iter()
        .flat_map(|folder| folders_in(project_folder(&folder, project)));
    for folder in folders.filter(|folder| Record::saved_at(folder).is_some()) {
        match Record::open(folder) {
            Ok(record) => listing.records.push(record),
            Err(problem) => listing.problems.push(problem),
        }
    }
    listing
        .records
        .sort_by_key(|record| std::cmp::Reverse(record.started));
    listing
}

/// Deletes a project's loops that have been idle for 30 days, other than its 20 latest and any that still run.
pub fn prune(project: &Path) {
    const KEPT: usize = 20;
    const AGE: Duration = Duration::from_secs(30 * 24 * 3600);
    let folders = paths::state_folders()
        .into_iter()
        .flat_map(|folder| folders_in(project_folder(&folder, project)));
    let mut loops: Vec<_> = folders
        .filter_map(|folder| Some((Record::saved_at(&folder)?, folder)))
        .collect();
    loops.sort();
    for (saved, folder) in loops.into_iter().rev().skip(KEPT) {
        if saved.elapsed().is_ok_and(|age| age > AGE)
            && Record::open(folder.clone()).is_ok_and(|it| !it.is_live())
        {
            // What cannot be deleted now is tried again at the next start.
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// The loop, in any project, whose id starts like this.
pub fn find(id: &str) -> Result<Record> {
    let id = id.to_lowercase();
    let projects = paths::state_folders()
        .into_iter()
        .flat_map(|folder| folders_in(folder.join("projects")));
    let is_match = |folder: &PathBuf| {
        folder
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(&id))
    };
    let mut matches = projects
        .flat_map(folders_in)
        .filter(|folder| !id.is_empty() && is_match(folder));
    match (matches.next(), matches.next()) {
        (Some(folder), None) => Record::open(folder),
        (None, _) => bail!("no loop has the id `{id}`; `ralph status` lists this project's loops"),
        _ => bail!("several loops have an id that starts with `{id}`; give more of it"),
    }
}

/// Makes a loop the only one that commits in a work tree. Hold the lock until that loop is saved as live.
pub fn claim_tree(top: &Path, id: &str) -> Result<File> {
    let folder = paths::writable_state_folder()?.join("trees");
    paths::create_private(&folder)?;
    let path = folder.join(text::fingerprint(top.as_os_str().as_encoded_bytes()));
    let open = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(&path);
    let mut file = open
        .and_then(|file| file.lock().map(|()| file))
        .with_context(|| format!("cannot lock {}", path.display()))?;
    let mut holder = Vec::new();
    file.read_to_end(&mut holder)?;
    let other = find(&String::from_utf8_lossy(&holder))
        .ok()
        .filter(|other| other.id != id && other.ending().is_none());
    if let Some(killed) = other.as_ref().filter(|other| !other.is_live()) {
        // Its agent may still be writing there.
        process::end_marked(&killed.id);
    } else if let Some(other) = other {
        let (other, task) = (&other.id, text::one_line(&other.task, 50));
        bail!(
            "loop {other} ({task}) already commits in this work tree; wait for it, or run `ralph cancel {other}`"
        );
    }
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(id.as_bytes())?;
    Ok(file)
}
