//! Runs `setup` in a new worktree, or copies the packages that it installed in an earlier one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};

use crate::proof::{checks, digest};
use crate::store::model::{Check, Loop};
use crate::sys::process;
use crate::sys::span::Span;
use crate::workspace::git::Git;
use crate::workspace::sandbox::Sandbox;
use crate::workspace::scratch::Mirror;

const TIME_LIMIT: Span = Span::minutes(30);
/// Parts of the names of the files that decide what a package manager installs.
const MANIFESTS: [&str; 17] = [
    ".prisma",
    "package",
    "lock",
    "requirements",
    "constraints",
    "pyproject",
    "setup.",
    "pipfile",
    "gemfile",
    "gemspec",
    "workspace",
    "npmrc",
    "yarnrc",
    ".patch",
    "makefile",
    "justfile",
    "version",
];

/// Runs the loop's `setup` in its worktree.
pub fn run(state: &Loop, stop: &dyn Fn() -> bool) -> Result<()> {
    let Some(line) = &state.settings.setup else {
        return Ok(());
    };
    let setup = Check {
        timeout: Span(TIME_LIMIT.0.min(state.time_left())),
        ..Check::new(line)
    };
    let mut command = Sandbox::new(&state.settings.sandbox, &state.project)
        .copied_from(state.home())
        .wrap(process::shell(&state.settings.as_typed(line)))?;
    state.settings.confine(&mut command, &state.project);
    state.mark(command.env("RALPH_PROJECT", state.home()));
    let ran = checks::run(&setup, command, stop)?;
    match ran.problem(&setup) {
        Some(problem) => bail!("`setup` {problem}: {}", digest::shrink(&ran.log, 600)),
        None => Ok(()),
    }
}

/// What `setup` made in the first of several worktrees.
pub struct SharedSetup {
    /// Where a copy of it is kept, since an agent may change the original.
    folder: PathBuf,
    first: Mutex<FirstSetup>,
}

#[derive(Clone)]
enum FirstSetup {
    NotRun,
    /// It made these files and folders, on this commit, and they do for any worktree.
    Shareable(Vec<PathBuf>, String),
    /// What it does may depend on the worktree or on the source code.
    OneOff,
}

impl SharedSetup {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            first: Mutex::new(FirstSetup::NotRun),
        }
    }

    /// Leaves the loop's new worktree as its `setup` would. The first to ask runs that, and the rest wait for it.
    pub fn provide(&self, state: &Loop, stop: &dyn Fn() -> bool) -> Result<()> {
        let worktree = state
            .worktree
            .as_ref()
            .context("the loop has no worktree")?;
        let git = Git::at(&worktree.path);
        if state.settings.setup.is_none() || asks_for_variant(state) {
            return run(state, stop);
        }
        let mut first = self.first.lock().unwrap_or_else(PoisonError::into_inner);
        if let FirstSetup::NotRun = *first {
            run(state, stop)?;
            *first = self.keep(state, git).unwrap_or(FirstSetup::OneOff);
            return Ok(());
        }
        let made = first.clone();
        drop(first);
        if let FirstSetup::Shareable(paths, commit) = made
            && !has_other_inputs(state, git, &commit)
        {
            if copy(&self.folder, git.top, &paths).is_ok() {
                return Ok(());
            }
            git.delete_untracked()?;
        }
        run(state, stop)
    }

    /// Whether a worktree that was provided for on `commit` still has what `setup` would make now.
    pub fn still_holds(&self, state: &Loop, git: Git, commit: &str) -> bool {
        let is_shareable = |first: &FirstSetup| matches!(first, FirstSetup::Shareable(..));
        self.first.lock().is_ok_and(|first| is_shareable(&first))
            && !has_other_inputs(state, git, commit)
    }

    /// Only installed packages, and copies of the user's own files such as `.env`, are the same for every worktree.
    fn keep(&self, state: &Loop, git: Git) -> Result<FirstSetup> {
        let home = Git::around(state.home()).context("the project is not in git")?;
        let mut made = git.ignored()?;
        made.extend(git.untracked()?.into_iter().map(PathBuf::from));
        let is_package_folder = |path: &PathBuf| holds_packages(&git.top.join(path));
        let is_shareable = |path: &PathBuf| {
            is_package_folder(path) || is_copy(&git.top.join(path), &home.top.join(path))
        };
        if !made.iter().any(is_package_folder)
            || !made.iter().all(is_shareable)
            || has_install_script(git)?
            || !git.uncommitted()?.is_empty()
        {
            return Ok(FirstSetup::OneOff);
        }
        fs::create_dir_all(&self.folder)?;
        copy(git.top, &self.folder, &made)?;
        let commit = git.head().context("the worktree has no commit")?;
        Ok(FirstSetup::Shareable(made, commit))
    }
}

fn copy(from: &Path, to: &Path, paths: &[PathBuf]) -> Result<()> {
    let mut mirror = Mirror::new(from, to).without_links();
    paths.iter().try_for_each(|path| mirror.add(path))
}

/// Gives a worktree the packages that are installed in the user's own folder, where there is no `setup` to do so.
pub fn borrow_packages(home: Git, worktree: &Path) -> Result<()> {
    let mut folders = home.ignored()?;
    folders.retain(|path| holds_packages(&home.top.join(path)));
    copy(home.top, worktree, &folders)
}

/// Whether an install runs a script of the project's own, which may build from its source code.
fn has_install_script(git: Git) -> Result<bool> {
    let manifests = git.paths(&["ls-files", "-z", "--", "*package.json"])?;
    let text = |path| fs::read_to_string(git.top.join(path)).unwrap_or_default();
    let scripts = ["\"preinstall\"", "\"install\"", "\"postinstall\""];
    Ok(manifests
        .iter()
        .map(text)
        .any(|text| scripts.iter().any(|name| text.contains(name))))
}

fn holds_packages(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || folder.ends_with("vendor/bundle")
        || folder.join("pyvenv.cfg").is_file()
}

fn is_copy(path: &Path, original: &Path) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flatten()
            .all(|entry| is_copy(&entry.path(), &original.join(entry.file_name()))),
        Err(_) => fs::read(path).is_ok_and(|own| fs::read(original).is_ok_and(|it| it == own)),
    }
}

/// The words of the `setup` line, some of which name files.
fn words(state: &Loop) -> impl Iterator<Item = &str> {
    let line = state.settings.setup.as_deref().unwrap_or_default();
    line.split(|c: char| c.is_whitespace() || "\"';&|=()".contains(c))
        .filter(|word| !word.is_empty())
}

/// Whether the line, or a script that it names, does something else for each worktree.
fn asks_for_variant(state: &Loop) -> bool {
    let asks = |text: &str| text.contains("RALPH_VARIANT");
    let script = |word| fs::read_to_string(state.project.join(word)).unwrap_or_default();
    words(state).any(|word| asks(word) || asks(&script(word)))
}

/// Whether a manifest, or a file that the line names, differs between `commit` and the worktree.
fn has_other_inputs(state: &Loop, git: Git, commit: &str) -> bool {
    let is_input = |path: &String| {
        let name = path.rsplit('/').next().unwrap_or(path);
        let lowercase = name.to_lowercase();
        MANIFESTS.iter().any(|part| lowercase.contains(part))
            || words(state).any(|word| word.ends_with(name))
    };
    let changed = git.list(&["diff-tree", "-r", "-z", "--name-only", commit, "HEAD"]);
    changed.map_or(true, |paths| paths.iter().any(is_input))
}
