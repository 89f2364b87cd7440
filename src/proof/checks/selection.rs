//! Which checks run, and on which files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::arguments::takes_files;
use crate::store::model::Check;
use crate::workspace::git::Git;
use crate::workspace::{names, stamps};

/// The files that a round of checks is about.
pub struct Selection {
    folder: PathBuf,
    /// Paths from `folder`. Deleted files are among them.
    paths: Vec<PathBuf>,
    /// Whether a check runs even if none of `paths` is its concern.
    is_full: bool,
}

impl Selection {
    /// Every check, on all the files that git does not ignore.
    pub fn full(checks: &[Check], folder: &Path, git: Option<Git>) -> Result<Self> {
        let mut paths = match git {
            _ if !checks.iter().any(|check| takes_files(&check.run)) => Vec::new(),
            Some(git) => {
                git.in_folder(folder)
                    .paths(&["ls-files", "-zco", "--exclude-standard"])?
            }
            None => stamps::walk(folder)?
                .into_iter()
                .map(|path| names::path_from(&names::bytes(&path)))
                .collect(),
        };
        paths.sort();
        paths.dedup();
        Ok(Self {
            folder: folder.into(),
            paths,
            is_full: true,
        })
    }

    /// What differs between two git trees.
    pub fn changed(folder: &Path, git: Git, from: &str, to: &str) -> Result<Self> {
        let paths = git.in_folder(folder).paths(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--relative",
            from,
            to,
        ])?;
        Ok(Self {
            folder: folder.into(),
            paths,
            is_full: false,
        })
    }

    /// The files that a check is given, or `None` if metadata has nothing to look at.
    pub fn files_for(&self, check: &Check) -> Result<Option<Vec<PathBuf>>> {
        let matcher = stamps::matcher(&check.paths)?;
        let mut matching = self
            .paths
            .iter()
            .filter(|path| check.paths.is_empty() || matcher.is_match(path));
        if !takes_files(&check.run) {
            let is_due = self.is_full || check.paths.is_empty() || matching.next().is_some();
            return Ok(is_due.then(Vec::new));
        }
        // A link could lead a fixer out of the project.
        let is_file = |path: &&PathBuf| {
            fs::symlink_metadata(self.folder.join(path)).is_ok_and(|metadata| metadata.is_file())
        };
        let files: Vec<_> = matching.filter(is_file).cloned().collect();
        Ok((!files.is_empty()).then_some(files))
    }
}

/// Whether a check can do less when only some files have changed.
pub fn is_selective(check: &Check) -> bool {
    !check.paths.is_empty() || takes_files(&check.run)
}

/// Why a pass of all the checks would prove nothing, if every check that decides metadata would be skipped.
pub fn idleness(checks: &[Check], folder: &Path, git: Option<Git>) -> Result<Option<String>> {
    let (fixers, judges) = in_order(checks);
    let deciding = if judges.is_empty() { fixers } else { judges };
    let everything = Selection::full(&deciding, folder, git)?;
    for check in &deciding {
        if everything.files_for(check)?.is_some() {
            return Ok(None);
        }
    }
    Ok(deciding.first().map(|check| {
        format!(
            "nothing was checked, as no file matches the check `{}`",
            check.name
        )
    }))
}

/// The fixers, then the checks that only judge.
pub fn in_order(checks: &[Check]) -> (Vec<Check>, Vec<Check>) {
    checks.iter().cloned().partition(|check| check.fix)
}
