//! Decides what a confined command can read and write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

use super::places;
use crate::store::model::SandboxSettings;
use crate::sys::paths;
use crate::workspace::git::Git;

/// What a confined command finds at a path, and below it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mount {
    ReadOnly,
    Writable,
    /// An empty folder of its own, which goes when the command ends.
    Temporary,
    Hidden,
    /// A link to where the path really leads.
    Link,
}

/// The exceptions to a machine that is all read-only, by their real paths. The deepest one over a path holds.
#[derive(Default)]
pub struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    /// The mounts for a `folder` of a work tree, which may be a copy of `original`. Each step overrules those before it.
    pub fn plan(
        settings: &SandboxSettings,
        tree: &Path,
        folder: &Path,
        original: Option<&Path>,
    ) -> Result<Self> {
        let home = paths::home()?;
        let mut mounts = Self::default();
        mounts.set(places::temporary(), Mount::Temporary);
        // A tool may start a new cache there, which is then thrown away.
        let cache_folder = places::cache_folder(&home);
        mounts.set([&cache_folder], Mount::Temporary);
        let entries = fs::read_dir(cache_folder).into_iter().flatten().flatten();
        mounts.reveal(entries.map(|entry| entry.path()));
        mounts.set(places::caches(&home), Mount::Writable);
        mounts.hide(places::credentials(&home));

        mounts.set(&settings.readable, Mount::ReadOnly);
        mounts.set(&settings.writable, Mount::Writable);
        mounts.hide(&settings.hidden);
        mounts.hide(paths::state_folders());

        if let Some(parent) = tree.parent()
            && mounts.over(parent) == Mount::Hidden
            && has_only_links_beside(tree, parent)
        {
            mounts.set([parent], Mount::ReadOnly);
        }
        mounts.set(original, Mount::ReadOnly);
        mounts.set([tree], Mount::Writable);
        // The agent chooses where a link leads, so these only ever take away.
        mounts.restrict(places::controls(tree));
        mounts.restrict(places::controls(folder));
        let repository: Vec<_> = [Some(tree), original]
            .into_iter()
            .flatten()
            .filter(|top| top.join(".git").exists())
            .flat_map(|top| Git::at(top).folders())
            .collect();
        mounts.restrict(&repository);

        mounts.reveal([home]);
        mounts.reveal(&repository);
        mounts.reveal(["/etc/resolv.conf"]);
        mounts.reveal_search_path();
        Ok(mounts)
    }

    /// Each mount, with a folder before whatever is in it.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Mount)> {
        self.0.iter().map(|(path, mount)| (path.as_path(), *mount))
    }

    /// The mount that holds at a path.
    fn over(&self, path: &Path) -> Mount {
        let deepest = path.ancestors().find_map(|folder| self.0.get(folder));
        deepest.copied().unwrap_or(Mount::ReadOnly)
    }

    fn set(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>, mount: Mount) {
        self.0.extend(real(paths).map(|path| (path, mount)));
    }

    /// Hides paths, with all that was allowed inside them.
    fn hide(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) {
        for path in real(paths) {
            self.0.retain(|other, _| !other.starts_with(&path));
            self.0.insert(path, Mount::Hidden);
        }
    }

    /// Keeps the folders of `PATH` that lie in a temporary folder, or are reached through a link in one.
    fn reveal_search_path(&mut self) {
        let list = env::var_os("PATH").unwrap_or_default();
        let mut folders: Vec<_> = env::split_paths(&list).collect();
        folders.retain(|folder| folder.is_absolute() && folder.iter().all(|part| part != ".."));
        folders.sort();
        self.reveal(&folders);
        for folder in folders {
            let is_link = dunce::canonicalize(&folder).is_ok_and(|target| target != folder);
            if is_link && self.over(&folder) == Mount::Temporary {
                self.0.insert(folder, Mount::Link);
            }
        }
    }

    /// Makes read-only those paths that would be writable.
    fn restrict(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) {
        for path in real(paths) {
            if self.over(&path) == Mount::Writable {
                self.0.insert(path, Mount::ReadOnly);
            }
        }
    }

    /// Makes readable those paths that are only out of sight because they lie inside a temporary folder.
    fn reveal(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) {
        for path in real(paths) {
            if self.over(&path) == Mount::Temporary {
                self.0.entry(path).or_insert(Mount::ReadOnly);
            }
        }
    }
}

/// Those of the paths that exist, with no link in them.
fn real(paths: impl IntoIterator<Item: AsRef<Path>>) -> impl Iterator<Item = PathBuf> {
    let paths = paths.into_iter();
    paths.filter_map(|path| dunce::canonicalize(path).ok())
}

/// Whether all that lies beside a work tree is links, as ralph makes them to a project's neighbours.
fn has_only_links_beside(tree: &Path, parent: &Path) -> bool {
    fs::read_dir(parent).is_ok_and(|mut entries| {
        entries.all(|entry| entry.is_ok_and(|it| it.path() == tree || it.path().is_symlink()))
    })
}
