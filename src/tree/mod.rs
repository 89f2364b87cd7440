//! What the project's files are now, and who changed them.

pub mod audit;
pub mod stamps;

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::settings::Settings;
use crate::text;
use stamps::Stamps;

const MOST_LEFT_OUT: usize = 20_000;

/// The project's files at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tree {
    /// Equal for equal files, whether they are committed or not.
    pub content: String,
    /// The git tree that a commit would have. Like the rest, it is empty outside git.
    pub object: String,
    pub head: String,
    /// Whether HEAD holds exactly `object`.
    pub is_committed: bool,
}

/// What a loop remembers about single files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The git tree from before the first turn, which the audit compares against.
    pub base: String,
    /// Untracked files that are not the agent's work: they were there at the start, or a check made them.
    pub left_out: Stamps,
    /// The files under `protect`, as they must stay.
    pub protected: Stamps,
}

/// A project's files, in or out of git.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub project: &'a Path,
    pub git: Option<Git<'a>>,
    protect: &'a [String],
    unwatched: &'a [String],
}

impl<'a> Files<'a> {
    pub fn new(project: &'a Path, git: Option<Git<'a>>, settings: &'a Settings) -> Self {
        let unwatched = &settings.unwatched;
        Self { project, git: git.map(|git| git.overlooking(unwatched)), protect: &settings.protect, unwatched }
    }

    /// Takes stock before the first turn. `task_list` is committed with the work even if it is untracked.
    pub fn open_ledger(&self, task_list: Option<&Path>) -> Result<Ledger> {
        let mut ledger = Ledger::default();
        self.accept_protected(&mut ledger)?;
        if let Some(git) = self.git {
            let mut untracked = git.untracked()?;
            untracked.retain(|path| Some(&*git.top.join(path)) != task_list);
            leave_out(git, &mut ledger, untracked)?;
            ledger.base = git.snapshot(&ledger.left_out_paths())?;
        }
        Ok(ledger)
    }

    pub fn look(&self, ledger: &Ledger) -> Result<Tree> {
        let Some(git) = self.git else {
            return Ok(Tree { content: content_of(self.project, self.unwatched)?, ..Tree::default() });
        };
        let left_out = ledger.left_out_paths();
        let object = git.snapshot(&left_out)?;
        let committed = git.text(&["rev-parse", "HEAD", "HEAD^{tree}"]).unwrap_or_default();
        let (head, head_object) = committed.split_once('\n').unwrap_or_default();
        // Checks also see what no commit here would hold.
        let mut content = format!("{object} {}", left_out.join("\0"));
        for inner in self.inner_repositories(git)? {
            content += &content_of(&git.top.join(inner), &[])?;
        }
        Ok(Tree { content: text::fingerprint(content), is_committed: object == head_object, object, head: head.into() })
    }

    /// After an agent's turn: a left-out file that it changed or committed is now part of its work.
    pub fn adopt_changes(&self, ledger: &mut Ledger) -> Result<()> {
        let Some(git) = self.git.filter(|_| !ledger.left_out.is_empty()) else { return Ok(()) };
        for committed in git.list(&["ls-tree", "-r", "-z", "--name-only", "HEAD"]).unwrap_or_default() {
            ledger.left_out.remove(&committed);
        }
        ledger.left_out.retain(|path, stamp| stamps::stamp(&git.top.join(path)).as_ref() == Some(stamp));
        Ok(())
    }

    /// After ralph's own commands: what they did to left-out files is not the agent's work, nor are files that are
    /// untracked now and were not `before`.
    pub fn disown_changes(&self, ledger: &mut Ledger, before: Option<&[String]>) -> Result<()> {
        let Some(git) = self.git else { return Ok(()) };
        let mut paths: Vec<_> = ledger.left_out.keys().cloned().collect();
        if let Some(before) = before {
            let before: std::collections::HashSet<_> = before.iter().collect();
            paths.extend(git.untracked()?.into_iter().filter(|path| !before.contains(path)));
        }
        leave_out(git, ledger, paths)
    }

    /// The protected files that are not as they must stay.
    pub fn tampered(&self, ledger: &Ledger) -> Result<Vec<String>> {
        Ok(stamps::differences(&ledger.protected, &self.protected(ledger)?))
    }

    /// Takes the protected files as they are now for what they must stay.
    pub fn accept_protected(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.protected = self.protected(ledger)?;
        Ok(())
    }

    fn protected(&self, ledger: &Ledger) -> Result<Stamps> {
        if self.protect.is_empty() {
            return Ok(Stamps::new());
        }
        let matcher = stamps::matcher(self.protect)?;
        let present = match self.git {
            Some(git) => git.in_folder(self.project).list(&["ls-files", "-zco", "--exclude-standard"])?,
            None => stamps::walk(self.project)?,
        };
        // A known file stays protected even if the agent makes git ignore it.
        let top = self.git.map_or(self.project, |git| git.top);
        let is_watched = |path: &String| !self.unwatched.iter().any(|it| top.join(it) == self.project.join(path));
        let paths = present
            .into_iter()
            .filter(|path| matcher.is_match(path) && is_watched(path))
            .chain(ledger.protected.keys().cloned());
        Ok(stamps::of(self.project, paths.collect::<std::collections::BTreeSet<_>>()))
    }

    /// Submodules with changes of their own, and repositories that this one does not track.
    fn inner_repositories(&self, git: Git) -> Result<Vec<String>> {
        let mut inner: Vec<_> = git.untracked()?.into_iter().filter(|path| path.ends_with('/')).collect();
        if git.top.join(".gitmodules").exists() {
            let changed = git.list(&["diff-files", "-z", "--name-only", "--ignore-submodules=none"])?;
            inner.extend(changed.into_iter().filter(|path| git.top.join(path).join(".git").exists()));
        }
        Ok(inner)
    }
}

impl Ledger {
    pub fn left_out_paths(&self) -> Vec<&str> {
        self.left_out.keys().map(String::as_str).collect()
    }
}

fn leave_out(git: Git, ledger: &mut Ledger, paths: Vec<String>) -> Result<()> {
    let count = paths.len();
    ensure!(
        count <= MOST_LEFT_OUT,
        "{count} files are untracked, over the limit of {MOST_LEFT_OUT}; add them to .gitignore"
    );
    ledger.left_out = stamps::of(git.top, paths.into_iter().filter(|path| !path.ends_with('/')));
    Ok(())
}

fn content_of(folder: &Path, unwatched: &[String]) -> Result<String> {
    let paths = stamps::walk(folder)?.into_iter().filter(|path| !unwatched.contains(path));
    Ok(text::fingerprint(serde_json::to_vec(&stamps::of(folder, paths))?))
}
