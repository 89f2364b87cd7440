//! A project's memory on disk: `memory/PROJECT.json` in the state folder, replaced in one step under a lock.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::Memory;
use crate::sys::files::TextFile;
use crate::sys::{files, paths, process, text};
use crate::workspace::git::Git;

const FORMAT: u64 = 1;
const MAX_FILE_SIZE: u64 = 4 << 20;
/// How long to wait for the lock. A process that is suspended while it holds it must not hold up the others.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// A project's memory, which is empty if none is stored.
pub fn read(project: &Path) -> Result<Memory> {
    let Some(path) = copies(project).next() else {
        return Ok(Memory::default());
    };
    load(&path)?.ok_or_else(|| {
        anyhow!(
            "{} is damaged; `ralph memory --clear` removes it",
            path.display()
        )
    })
}

/// Changes a project's memory under its lock. A damaged file is set aside, and the memory starts afresh.
pub fn update(project: &Path, change: impl FnOnce(&mut Memory)) -> Result<()> {
    let path = path_in(&paths::writable_state_folder()?, project);
    let _lock = lock(&path)?;
    let stored = if path.exists() {
        load(&path)?
    } else {
        Some(Memory::default())
    };
    if stored.is_none() {
        fs::rename(&path, damaged_path(&path))
            .with_context(|| format!("cannot move {}", path.display()))?;
    }
    let mut memory = stored.unwrap_or_default();
    change(&mut memory);
    memory.forget_old();
    files::replace(
        &path,
        &serde_json::to_vec(&json!({"format": FORMAT, "failures": memory.failures}))?,
    )
}

/// Removes a project's memory.
pub fn clear(project: &Path) -> Result<()> {
    for path in copies(project) {
        let _lock = lock(&path)?;
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        // There is seldom one.
        let _ = fs::remove_file(damaged_path(&path));
    }
    Ok(())
}

/// The memory in a file, or `None` if the file is damaged.
fn load(path: &Path) -> Result<Option<Memory>> {
    let stored: Value = match TextFile::read(path, MAX_FILE_SIZE) {
        // A file that cannot be opened just now may be sound.
        Err(error) if error.is::<io::Error>() => return Err(error),
        read => read
            .ok()
            .and_then(|file| serde_json::from_str(&file.text).ok())
            .unwrap_or_default(),
    };
    let is_newer = stored["format"]
        .as_u64()
        .is_some_and(|format| format > FORMAT);
    ensure!(
        !is_newer,
        "{} was written by a newer ralph; upgrade ralph to use it",
        path.display()
    );
    let mut memory: Option<Memory> = serde_json::from_value(stored).ok();
    memory.iter_mut().for_each(Memory::forget_old);
    Ok(memory)
}

fn lock(path: &Path) -> Result<File> {
    let path = path.with_extension("lock");
    let context = || format!("cannot lock {}", path.display());
    paths::create_private(path.parent().unwrap_or(&path)).with_context(context)?;
    let file = File::create(&path).with_context(context)?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock)
                if started.elapsed() < LOCK_TIMEOUT
                    && process::sleep(Duration::from_millis(10), &|| false) => {}
            Err(error) => bail!("{}: {error}", context()),
        }
    }
}

/// A project's memory files in all state folders, best first.
fn copies(project: &Path) -> impl Iterator<Item = PathBuf> {
    paths::state_folders()
        .into_iter()
        .map(|folder| path_in(&folder, project))
        .filter(|path| path.exists())
}

fn damaged_path(path: &Path) -> PathBuf {
    path.with_extension("damaged.json")
}

fn path_in(state_folder: &Path, project: &Path) -> PathBuf {
    let name = text::fingerprint(identity(project).as_os_str().as_encoded_bytes());
    state_folder
        .join("memory")
        .join(name)
        .with_extension("json")
}

/// The path that names a project: the same in each linked worktree of its repository.
fn identity(project: &Path) -> PathBuf {
    let in_git = |git: Git| {
        Some(
            git.common_folder()
                .ok()?
                .join(project.strip_prefix(git.top).ok()?),
        )
    };
    Git::around(project)
        .and_then(in_git)
        .unwrap_or_else(|| project.into())
}
