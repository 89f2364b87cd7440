//! A checkout that is used again and again, and is each time as clean as a new one.
//!
//! Each file is stamped as git writes it. The next use deletes all that has lost its stamp or never had one, `.git`
//! included, and git writes what is missing. Where anything is in doubt, the checkout is made anew.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::git::{self, Git, TreeEntry};
use super::{names, stamps};
use crate::sys::files;

/// A change to one of these can change how git writes other files.
const RULE_FILES: [&str; 3] = [".gitattributes", ".gitmodules", ".lfsconfig"];

/// Files, and folders with their final slash, each with its [`stamp`]. The top folder's path is empty.
type Stamped = HashMap<String, u64>;

/// A folder of ralph's own, with the checkout and what is known about it.
pub struct CleanCheckout(PathBuf);

/// A checkout as git left it.
#[derive(Serialize, Deserialize)]
struct Inventory {
    commit: String,
    /// The repository's own rules for writing files.
    rules: [Option<String>; 2],
    paths: Stamped,
}

impl CleanCheckout {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// The top of the work tree.
    pub fn top(&self) -> PathBuf {
        self.0.join("files")
    }

    /// Leaves in it the files of this commit, and nothing else.
    pub fn switch_to(&self, git: Git, sha: &str) -> Result<()> {
        let (mut paths, written) = match self.reuse(git, sha) {
            Ok(reused) => reused,
            Err(_) => {
                self.remove()?;
                git.clone_commit(sha, &self.top())?;
                let entries = git.tree_entries(sha)?.into_iter();
                (Stamped::new(), entries.map(|(path, _)| path).collect())
            }
        };
        // With no inventory, the next use only takes longer.
        if self.add_stamps(&mut paths, &written).is_some() {
            let _ = self.keep_inventory(git, sha, paths);
        }
        Ok(())
    }

    pub fn remove(&self) -> Result<()> {
        files::remove_folder(&self.0).with_context(|| format!("cannot remove {}", self.0.display()))
    }

    /// Brings the last checkout to `sha`. Gives the paths that have stayed, and the files that were written.
    fn reuse(&self, git: Git, sha: &str) -> Result<(Stamped, Vec<String>)> {
        let top = self.top();
        let (inventory, taken_at) = self.take_inventory()?;
        let mut expected = inventory.paths;
        let changes = git.tree_changes(&inventory.commit, sha)?;
        let are_plain = changes.iter().all(|change| {
            !RULE_FILES.contains(&names::base(&change.path.text))
                && !change.new.as_ref().is_some_and(TreeEntry::is_submodule)
        });
        let is_same_folder = stamp(&top.symlink_metadata()?, None) == expected.remove("");
        ensure!(are_plain && is_same_folder && inventory.rules == rules(git)?);

        for change in &changes {
            expected.remove(&change.path.text);
        }
        let mut sweep = Sweep {
            kept: Stamped::with_capacity(expected.len()),
            expected,
            taken_at,
        };
        sweep.clean(&top, "")?;
        let mut missing: Vec<_> = sweep.expected.into_keys().collect();
        missing.retain(|path| !path.ends_with('/'));
        let new = changes.iter().filter(|change| change.new.is_some());
        missing.extend(new.map(|change| change.path.text.clone()));
        git.complete_clone(sha, &top, &self.0.join("index"), &changes, &missing)?;
        Ok((sweep.kept, missing))
    }

    /// Stamps these files and their folders. `None` if one cannot be vouched for, as a submodule cannot.
    fn add_stamps(&self, paths: &mut Stamped, written: &[String]) -> Option<()> {
        let top = self.top();
        let facts = |path: &str| names::file(&top, path).symlink_metadata().ok();
        paths.insert(String::new(), stamp(&facts("")?, None)?);
        for path in written {
            for folder in names::folders(path) {
                if !paths.contains_key(folder) {
                    paths.insert(folder.into(), stamp(&facts(folder)?, None)?);
                }
            }
            let file = facts(path).filter(|facts| !facts.is_dir())?;
            paths.insert(path.clone(), stamp(&file, None)?);
        }
        Some(())
    }

    fn keep_inventory(&self, git: Git, sha: &str, paths: Stamped) -> Result<()> {
        git::copy_index(&self.top().join(".git/index"), &self.0.join("index"))?;
        let inventory = Inventory {
            commit: sha.into(),
            rules: rules(git)?,
            paths,
        };
        let path = self.0.join("inventory.json");
        Ok(fs::write(path, serde_json::to_vec(&inventory)?)?)
    }

    /// Reads the inventory and its time, and deletes it, so that a use which is cut short leaves none.
    fn take_inventory(&self) -> Result<(Inventory, SystemTime)> {
        let path = self.0.join("inventory.json");
        let (bytes, time) = (fs::read(&path)?, path.metadata()?.modified()?);
        fs::remove_file(path)?;
        Ok((serde_json::from_slice(&bytes)?, time))
    }
}

fn rules(git: Git) -> Result<[Option<String>; 2]> {
    let common = git.common_folder()?;
    Ok(["config", "info/attributes"].map(|name| stamps::stamp(&common.join(name))))
}

/// One pass over a checkout, which moves each untouched path from `expected` to `kept`, and deletes the others.
struct Sweep {
    expected: Stamped,
    kept: Stamped,
    taken_at: SystemTime,
}

impl Sweep {
    /// Cleans the folder whose path in the checkout is `prefix`. True if anything is left in it.
    fn clean(&mut self, folder: &Path, prefix: &str) -> io::Result<bool> {
        let mut is_used = false;
        for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
            let facts = entry.metadata()?;
            let name = names::text(entry.file_name().as_encoded_bytes());
            let path = [prefix, &name, if facts.is_dir() { "/" } else { "" }].concat();
            let now = stamp(&facts, Some(self.taken_at));
            let is_untouched = now.is_some() && self.expected.get(&path) == now.as_ref();
            if is_untouched && (!facts.is_dir() || self.clean(&entry.path(), &path)?) {
                self.kept.extend(self.expected.remove_entry(&path));
                is_used = true;
            } else if facts.is_dir() {
                files::remove_folder(&entry.path())?;
            } else {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(is_used)
    }
}

/// A number that changes with anything done to a file, or to a folder other than to its entries. It holds the time of
/// the last change, which no program can set. Two changes can have one time, so that must be `before` the inventory's.
#[cfg(unix)]
fn stamp(facts: &Metadata, before: Option<SystemTime>) -> Option<u64> {
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::os::unix::fs::MetadataExt;
    use std::time::Duration;

    let mut hasher = DefaultHasher::new();
    (facts.ino(), facts.mode(), facts.uid(), facts.gid()).hash(&mut hasher);
    if !facts.is_dir() {
        let seconds = facts.ctime().try_into().ok()?;
        let changed = Duration::new(seconds, facts.ctime_nsec().try_into().ok()?);
        let changed = SystemTime::UNIX_EPOCH.checked_add(changed)?;
        if before.is_some_and(|before| changed >= before) {
            return None;
        }
        (changed, facts.modified().ok()?, facts.len()).hash(&mut hasher);
    }
    Some(hasher.finish())
}

/// Here a program can set all of a file's times, so each checkout is made anew.
#[cfg(not(unix))]
fn stamp(_: &Metadata, _: Option<SystemTime>) -> Option<u64> {
    None
}
