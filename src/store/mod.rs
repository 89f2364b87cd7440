//! Keeps loops on disk, outside the work tree. Reading changes nothing there.
//!
//! ```text
//! projects/PROJECT/ID/           one loop: see `Record`
//! projects/PROJECT/ID/members/N/ the loop that does one task for it, with `--parallel`
//! projects/PROJECT/run-ID.json   a run of loops: see `RunRecord`
//! sessions/HOST-SESSION          the path of the loop that a conversation runs
//! trees/PATH                     the id of the loop that last committed in a work tree, or worked on a task list
//! worktrees/ID/NAME/             a loop's git worktree, while it runs
//! ```

mod damage;
mod events;
mod inbox;
mod kept;
mod members;
mod migrate;
pub mod model;
mod record;
mod reserve;
mod run;
mod session;
mod worktrees;

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use events::EventFeed;
pub use inbox::Inbox;
pub use kept::{KEPT_ITERATIONS, Kept};
pub use record::{Change, Record, SaveError};
pub use run::{RunRecord, find_run};
pub use session::{Session, in_conversations};
pub use worktrees::{with_worktrees, worktree_folder, worktree_path};

use crate::sys::{paths, text};

/// A project's loops, and what kept any others from opening.
#[derive(Default)]
pub struct Listing {
    /// The loops, newest first.
    pub records: Vec<Record>,
    pub problems: Vec<anyhow::Error>,
}

pub fn list(project: &Path) -> Listing {
    open_all(loop_folders(project))
}

/// The loops of every project.
pub fn list_all() -> Listing {
    let state_folders = paths::state_folders().into_iter();
    let projects = state_folders.flat_map(|folder| folders_in(folder.join("projects")));
    open_all(projects.flat_map(folders_in))
}

fn open_all(folders: impl Iterator<Item = PathBuf>) -> Listing {
    let mut listing = Listing::default();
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
    let mut loops: Vec<_> = loop_folders(project)
        .filter_map(|folder| Some((Record::saved_at(&folder)?, folder)))
        .collect();
    loops.sort();
    for (saved, folder) in loops.into_iter().rev().skip(KEPT) {
        if !saved.elapsed().is_ok_and(|age| age > AGE) {
            continue;
        }
        if let Ok(record) = Record::open(folder)
            && !record.is_live()
        {
            // What cannot be deleted now is tried again at the next start.
            let _ = fs::remove_dir_all(record.folder());
            if let Ok(run) = record.open_run() {
                run::prune(&run);
            }
        }
    }
}

/// The loop, in any project, whose id starts like this.
pub fn find(id: &str) -> Result<Record> {
    if let Some((lead, number)) = model::Part::split_id(id) {
        return Record::open(members::member_folder(find(lead)?.folder(), number));
    }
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

/// The right to say which loop has a work tree or a task list to itself. It lasts until it is dropped.
pub struct UseLock(File);

impl UseLock {
    pub fn take(shared: &Path) -> Result<Self> {
        let folder = paths::writable_state_folder()?.join("trees");
        paths::create_private(&folder)?;
        let path = folder.join(text::fingerprint(shared.as_os_str().as_encoded_bytes()));
        lock(&path).map(Self)
    }

    /// The loop that last had it.
    pub fn holder(&mut self) -> Result<Option<Record>> {
        let mut id = Vec::new();
        self.0.read_to_end(&mut id)?;
        Ok(find(&String::from_utf8_lossy(&id)).ok())
    }

    pub fn give_to(&mut self, id: &str) -> Result<()> {
        self.0.set_len(0)?;
        self.0.rewind()?;
        Ok(self.0.write_all(id.as_bytes())?)
    }
}

/// Waits for the lock on a file, which is made if it is missing.
fn lock(path: &Path) -> Result<File> {
    let take = || -> std::io::Result<File> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        file.lock()?;
        Ok(file)
    };
    take().with_context(|| format!("cannot lock {}", path.display()))
}

fn project_folder(state_folder: &Path, project: &Path) -> PathBuf {
    state_folder
        .join("projects")
        .join(text::fingerprint(project.as_os_str().as_encoded_bytes()))
}

fn loop_folders(project: &Path) -> impl Iterator<Item = PathBuf> {
    paths::state_folders()
        .into_iter()
        .flat_map(move |folder| folders_in(project_folder(&folder, project)))
}

fn folders_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
}
