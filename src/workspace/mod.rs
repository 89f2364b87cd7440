//! What the project's files are now, and who changed them.

pub mod clean_checkout;
pub mod git;
mod guard;
pub mod hooks;
pub mod kinds;
mod memo;
pub mod names;
pub mod neighbours;
mod owners;
mod recipe;
pub mod sandbox;
pub mod scratch;
mod snapshot;
pub mod stamps;
mod writers;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use globset::GlobSet;
pub use owners::Author;

use crate::store::model::{Baseline, Loop, Snapshot, Stamps, Vetted};
use crate::sys::text;
use crate::workspace::git::{Git, Status};

/// A project's files, in or out of git.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub project: &'a Path,
    pub git: Option<Git<'a>>,
    protect: &'a [String],
    unwatched: &'a [String],
    task_list: Option<&'a Path>,
    allow_paths: &'a [String],
    /// Whether the files are bound for history, and so must pass the guard.
    is_guarded: bool,
    /// The commit that ralph is merging in.
    merging: Option<&'a str>,
}

/// The paths that the user lets into commits, whatever they hold.
struct Allowed {
    patterns: GlobSet,
    /// The project's folder from the top of the work tree, where the patterns start.
    prefix: String,
}

impl Allowed {
    fn has(&self, path: &str) -> bool {
        !self.patterns.is_empty()
            && path
                .strip_prefix(&self.prefix)
                .is_some_and(|path| self.patterns.is_match(path))
    }
}

impl<'a> Files<'a> {
    pub fn new(state: &'a Loop, mut git: Option<Git<'a>>) -> Self {
        let settings = &state.settings;
        let unwatched = &settings.unwatched;
        // A loop that began outside git has no tree to compare with, whatever repository is made later.
        if state.work.snapshot.is_some() && state.work.tree().is_none() {
            git = None;
        }
        let merge = state.outside().and_then(|outside| outside.merge.as_ref());
        Self {
            merging: merge.map(|merge| &*merge.theirs.sha),
            project: &state.project,
            git: git.map(|git| git.overlooking(unwatched).with_hooks(settings)),
            protect: &settings.protect,
            unwatched,
            task_list: settings.tasks.as_deref(),
            allow_paths: &settings.git.allow_paths,
            is_guarded: settings.commits() || state.delivery.is_some() || state.worktree.is_some(),
        }
    }

    /// Asks git what has changed. `None` outside git.
    pub fn status(&self) -> Result<Option<Status>> {
        let status = self.git.map(|git| Ok(git.status()?.into_owned()));
        status.transpose()
    }

    /// Like [`Self::status`], where nothing but the file `written` has changed since `earlier`.
    pub fn status_after_write(
        &self,
        earlier: Option<Status>,
        written: &Path,
    ) -> Result<Option<Status>> {
        let is_file = written.symlink_metadata().is_ok_and(|it| it.is_file());
        match (self.git, earlier, written.strip_prefix(self.root())) {
            (Some(git), Some(earlier), Ok(path)) if is_file => {
                git.status_after_write(earlier, &names::of(path)).map(Some)
            }
            _ => self.status(),
        }
    }

    /// Takes from `status`, if there is one, which files have changed. Their content is still read anew.
    pub fn as_of(mut self, status: Option<&'a Status>) -> Self {
        if let Some(status) = status {
            self.git = self.git.map(|git| git.having_seen(status));
        }
        self
    }

    /// Takes stock before the first turn. `task_list` is committed with the work even if it is untracked.
    pub fn take_stock(&self, task_list: Option<&Path>) -> Result<(Baseline, Snapshot)> {
        let mut baseline = Baseline::default();
        self.accept_protected(&mut baseline)?;
        self.open_account(&mut baseline, task_list)?;
        let snapshot = self.look(&baseline)?;
        baseline.tree = snapshot.tree().cloned();
        baseline.inner = snapshot.inner();
        baseline.work.clone_from(&snapshot.work);
        baseline.vetted = Vetted::from_start(snapshot.head().cloned());
        Ok((baseline, snapshot))
    }

    /// The folder that the paths in a baseline start from.
    fn root(&self) -> &'a Path {
        self.git.map_or(self.project, |git| git.top)
    }

    fn allowed(&self) -> Result<Allowed> {
        let folder = self
            .project
            .strip_prefix(self.root())
            .map(names::of)
            .unwrap_or_default();
        Ok(Allowed {
            patterns: stamps::matcher(self.allow_paths).context("`allow_paths`")?,
            prefix: if folder.is_empty() {
                folder
            } else {
                folder + "/"
            },
        })
    }

    /// The protected files that are not as they must stay.
    pub fn tampered(&self, baseline: &Baseline) -> Result<Vec<String>> {
        Ok(stamps::differences(
            &baseline.protected,
            &self.protected(baseline)?,
        ))
    }

    /// Takes the protected files as they are now for what they must stay.
    pub fn accept_protected(&self, baseline: &mut Baseline) -> Result<()> {
        baseline.protected = self.protected(baseline)?;
        Ok(())
    }

    fn protected(&self, baseline: &Baseline) -> Result<Stamps> {
        if self.protect.is_empty() {
            return Ok(Stamps::new());
        }
        let matcher = stamps::matcher(self.protect)?;
        let present = match self.git {
            Some(git) => {
                git.in_folder(self.project)
                    .list(&["ls-files", "-zco", "--exclude-standard"])?
            }
            None => stamps::walk(self.project)?,
        };
        // A known file stays protected even if the agent makes git ignore it.
        let top = self.root();
        let is_watched = |path: &String| {
            !self
                .unwatched
                .iter()
                .any(|it| top.join(it) == self.project.join(path))
        };
        let paths = present
            .into_iter()
            .filter(|path| matcher.is_match(path) && is_watched(path) && !kinds::is_cache(path))
            .chain(baseline.protected.keys().cloned());
        Ok(stamps::of(self.project, paths.collect::<BTreeSet<_>>()))
    }
}

/// Changes with any commit, and any file but a log that is written or removed. Unlike [`Files::look`], it reads no file.
pub fn glance(project: &Path) -> Option<String> {
    let mut paths = stamps::walk(project).ok()?;
    paths.retain(|path| !kinds::is_log(path));
    paths.sort();
    let facts = paths.iter().map(|path| {
        let facts = names::file(project, path).symlink_metadata().ok();
        format!(
            "{path} {:?}\n",
            facts.map(|facts| (facts.len(), facts.modified().ok()))
        )
    });
    Some(text::fingerprint(
        facts
            .chain(Git::around(project).and_then(|git| git.head()))
            .collect::<String>(),
    ))
}
