//! A copy of the project to run things in, so that nothing they do reaches the work.

mod mirror;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};

pub(crate) use self::mirror::Mirror;
use crate::store::model::TreeId;
use crate::sys::cargo;
use crate::sys::python::ImportRedirect;
use crate::workspace::git::Git;
use crate::workspace::names;

/// A whole checkout of a tree, with the project's ignored files, in a repository of its own. It is removed on drop.
pub struct ScratchCopy {
    /// The top of the user's work tree.
    original: PathBuf,
    top: PathBuf,
    project: PathBuf,
    python: ImportRedirect,
}

impl ScratchCopy {
    /// Checks `tree` out in `folder`, in place of whatever a killed ralph left there.
    pub fn new(git: Git, project: &Path, tree: &TreeId, folder: &Path) -> Result<Self> {
        let make = || {
            remove(folder)?;
            fs::create_dir_all(folder)?;
            let original = dunce::canonicalize(git.top)?;
            let top = dunce::canonicalize(folder)?;
            let copy = Self {
                project: top
                    .iter()
                    .chain(dunce::canonicalize(project)?.strip_prefix(&original)?)
                    .collect(),
                python: ImportRedirect::new(git.work_trees()?, &top),
                original,
                top,
            };
            let mut mirror = Mirror::new(&copy.original, &copy.top);
            copy.fill(
                git.in_folder(&copy.original),
                tree,
                Path::new(""),
                &mut mirror,
            )?;
            fs::create_dir_all(&copy.project)?;
            copy.python.install()?;
            anyhow::Ok(copy)
        };
        make().with_context(|| format!("cannot copy the project to {}", folder.display()))
    }

    /// Where the project is inside the copy.
    pub fn project(&self) -> &Path {
        &self.project
    }

    /// Adds files of the user's that no tree holds, by their paths from the top of the work tree.
    pub fn add_untracked(&self, paths: &[&str]) -> Result<()> {
        let mut mirror = Mirror::new(&self.original, &self.top);
        paths
            .iter()
            .try_for_each(|path| mirror.add(&names::path_from(&names::bytes(path))))
    }

    /// Takes a file out of the copy, by its path from the top.
    pub fn remove(&self, path: &str) -> Result<()> {
        remove(&self.top.join(path)).with_context(|| format!("cannot remove the copy of {path}"))
    }

    /// A command line that names the copy wherever it named the user's work tree.
    pub fn relocate(&self, line: &str) -> String {
        mirror::relocate(line, &self.original, &self.top)
    }

    /// Sets the environment so that a command tests the copy. Call it after any other change to the environment.
    pub fn prepare(&self, command: &mut Command) {
        let mut variables: BTreeMap<OsString, OsString> = env::vars_os().collect();
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(name),
            };
        }
        for (name, value) in &mut variables {
            let is_about_user = name == "HOME" || name.to_string_lossy().starts_with("RALPH_");
            if !is_about_user && let Some(relocated) = self.relocate_paths(value) {
                command.env(name, &relocated);
                *value = relocated;
            }
        }
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(inherited);
        }

        self.python.apply(command);
        cargo::build_inside(command, &self.top, &self.project);
    }

    /// Copies the repository at `path`, and then its submodules.
    fn fill(&self, git: Git, tree: &str, path: &Path, mirror: &mut Mirror) -> Result<()> {
        git.copy_with_tree(tree, &self.top.join(path))?;
        for (name, entry) in git.tree_entries(tree)? {
            let folder = git.top.join(&name);
            if entry.is_submodule() && folder.join(".git").exists() {
                let submodule = git.in_folder(&folder).overlooking(&[]);
                // The checks saw its uncommitted changes too.
                let tree = if submodule.head().as_ref() == Some(&entry.id) {
                    submodule.whole_tree()?
                } else {
                    entry.id
                };
                self.fill(submodule, &tree, &path.join(name), mirror)?;
            }
        }
        let mut outside_tree = git.ignored()?;
        let repositories = git.untracked()?.into_iter().filter(|it| it.ends_with('/'));
        outside_tree.extend(repositories.map(PathBuf::from));
        outside_tree
            .iter()
            .try_for_each(|name| mirror.add(&path.join(name)))
    }

    /// A list of paths with those in the work tree moved to the copy, or `None` if it has no such path.
    fn relocate_paths(&self, list: &OsStr) -> Option<OsString> {
        let mut is_changed = false;
        let mut paths: Vec<_> = env::split_paths(list).collect();
        for path in &mut paths {
            if let Ok(inside) = path.strip_prefix(&self.original)
                && !path.starts_with(&self.top)
                && self.top.join(inside).exists()
            {
                *path = self.top.join(inside).components().collect();
                is_changed = true;
            }
        }
        is_changed.then(|| env::join_paths(paths).ok())?
    }
}

impl Drop for ScratchCopy {
    fn drop(&mut self) {
        // The next copy in this folder clears what is left.
        let _ = remove(&self.top);
    }
}

/// Removes whatever is at `path`, and follows no link.
fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
    }
}

/// Opens up the folders that a test, or Go's module cache, has made read-only.
fn make_writable(folder: &Path) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_writable(&entry.path());
        }
    }
}
