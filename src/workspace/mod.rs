//! What the project's files are now, and who changed them.

pub mod git;
pub mod neighbours;
pub mod sandbox;
pub mod scratch;
pub mod stamps;
pub mod untracked;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::store::model::{Baseline, GitSnapshot, Settings, Snapshot, Stamps};
use crate::sys::text;
use crate::workspace::git::{Git, StagedTree};

/// A project's files, in or out of git.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub project: &'a Path,
    pub git: Option<Git<'a>>,
    protect: &'a [String],
    unwatched: &'a [String],
    task_list: Option<&'a Path>,
}

impl<'a> Files<'a> {
    pub fn new(project: &'a Path, git: Option<Git<'a>>, settings: &'a Settings) -> Self {
        let unwatched = &settings.unwatched;
        Self {
            project,
            git: git.map(|git| git.overlooking(unwatched).with_hooks(settings)),
            protect: &settings.protect,
            unwatched,
            task_list: settings.tasks.as_deref(),
        }
    }

    /// Takes stock before the first turn. `task_list` is committed with the work even if it is untracked.
    pub fn take_stock(&self, task_list: Option<&Path>) -> Result<(Baseline, Snapshot)> {
        let mut baseline = Baseline::default();
        self.accept_protected(&mut baseline)?;
        if let Some(git) = self.git {
            self.note_strays(git, &mut baseline, task_list)?;
        }
        let snapshot = self.look(&baseline)?;
        baseline.tree = snapshot.tree().cloned();
        baseline.inner = snapshot.inner();
        baseline.work.clone_from(&snapshot.work);
        Ok((baseline, snapshot))
    }

    /// The files as they are now, without those that are left out.
    pub fn look(&self, baseline: &Baseline) -> Result<Snapshot> {
        let Some(git) = self.git else {
            return self.look_outside_git();
        };
        let left_out = baseline.left_out_paths();
        let staged = git.snapshot(&left_out)?;
        let committed = git
            .text(&["rev-parse", "HEAD", "HEAD^{tree}"])
            .unwrap_or_default();
        let (head, head_tree) = committed.split_once('\n').unzip();
        // Checks also see what no commit here would hold.
        let inner = inner_repositories(git, &staged)?;
        let tree = staged.tree;
        let content = text::fingerprint(format!("{tree} {left_out:?} {inner:?}")).into();
        let work = self.apart_from_list(git, baseline, &tree);
        let work = work.map(|work| text::fingerprint(format!("{work} {inner:?}")).into());
        let git = GitSnapshot {
            // A merge needs its commit even if it changes no file.
            is_committed: head_tree == Some(&tree) && git.merge_head().is_none(),
            tree: tree.into(),
            head: head.map(Into::into),
            inner,
        };
        Ok(Snapshot {
            content,
            work,
            git: Some(git),
        })
    }

    fn look_outside_git(&self) -> Result<Snapshot> {
        let mut stamps = all_stamps(self.project, self.unwatched)?;
        let content = text::fingerprint(serde_json::to_vec(&stamps)?);
        stamps.retain(|path, _| !self.is_in_task_list(path));
        Ok(Snapshot {
            content: content.into(),
            work: Some(text::fingerprint(serde_json::to_vec(&stamps)?).into()),
            git: None,
        })
    }

    /// A text that stands for `tree` without the task list. `None` if git has pruned the loop's first tree.
    fn apart_from_list(&self, git: Git, baseline: &Baseline, tree: &str) -> Option<String> {
        if self.task_list.is_none() {
            return Some(tree.to_owned());
        }
        let mut changes = match &baseline.tree {
            Some(first) => git.tree_changes(first, tree).ok()?,
            None => Vec::new(),
        };
        changes.retain(|change| !self.is_in_task_list(&change.path.text));
        Some(format!("{changes:?}"))
    }

    /// Whether a file is the task list or part of it. Its path is from git's top, or else from the project.
    pub fn is_in_task_list(&self, path: &str) -> bool {
        let file = self.git.map_or(self.project, |git| git.top).join(path);
        self.task_list.is_some_and(|list| file.starts_with(list))
    }

    /// Each file as it is now. Empty in git, which keeps track itself.
    pub fn outside_git(&self) -> Result<Stamps> {
        if self.git.is_some() {
            Ok(Stamps::new())
        } else {
            all_stamps(self.project, self.unwatched)
        }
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
        let top = self.git.map_or(self.project, |git| git.top);
        let is_watched = |path: &String| {
            !self
                .unwatched
                .iter()
                .any(|it| top.join(it) == self.project.join(path))
        };
        let paths = present
            .into_iter()
            .filter(|path| matcher.is_match(path) && is_watched(path) && !is_cache(path))
            .chain(baseline.protected.keys().cloned());
        Ok(stamps::of(self.project, paths.collect::<BTreeSet<_>>()))
    }
}

/// What running the tests leaves beside them, in a project that does not ignore it.
fn is_cache(path: &str) -> bool {
    path.split('/')
        .any(|part| ["__pycache__", ".pytest_cache", ".DS_Store"].contains(&part))
}

/// Changes with any commit, and any file that is written or removed. Unlike [`Files::look`], it reads no file.
pub fn glance(project: &Path) -> Option<String> {
    let mut paths = stamps::walk(project).ok()?;
    paths.sort();
    let facts = paths.iter().map(|path| {
        let facts = project.join(path).symlink_metadata().ok();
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

/// Each with a stamp of its files.
fn inner_repositories(git: Git, snapshot: &StagedTree) -> Result<Stamps> {
    git.inner_repositories(snapshot)?
        .into_iter()
        .map(|path| Ok((path.clone(), content_of(&git.top.join(path), &[])?)))
        .collect()
}

fn content_of(folder: &Path, unwatched: &[String]) -> Result<String> {
    Ok(text::fingerprint(serde_json::to_vec(&all_stamps(
        folder, unwatched,
    )?)?))
}

fn all_stamps(folder: &Path, unwatched: &[String]) -> Result<Stamps> {
    Ok(stamps::of(
        folder,
        stamps::walk(folder)?
            .into_iter()
            .filter(|path| !unwatched.contains(path)),
    ))
}
