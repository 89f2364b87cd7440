//! Files in the work tree that are not the agent's work, and so stay out of ralph's commits.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use super::{Files, stamps};
use crate::store::model::Baseline;
use crate::sys::secrets;
use crate::workspace::git::Git;

const MOST: usize = 20_000;

impl Files<'_> {
    /// `task_list` is committed with the work even if it is untracked.
    pub(super) fn note_strays(
        &self,
        git: Git,
        baseline: &mut Baseline,
        task_list: Option<&Path>,
    ) -> Result<()> {
        let mut untracked = git.untracked()?;
        untracked.retain(|path| Some(&*git.top.join(path)) != task_list);
        leave_out(git, baseline, untracked)?;
        baseline.opened = Some(SystemTime::now());
        let mut ignored = git.list(&[
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ])?;
        // Where there are too many to keep, those far down are build output.
        ignored.sort_by_key(|path| path.matches('/').count());
        baseline.ignored = ignored.into_iter().take(MOST).collect();
        Ok(())
    }

    /// After an agent's turn: a left-out file that it changed is now part of its work. Gives those that it has
    /// committed without changing them, as `git add -A` does.
    ///
    /// A repair of CI may well mean to stop ignoring a file, so after one only likely secrets stay hidden.
    pub fn adopt_changes(&self, baseline: &mut Baseline, is_repair: bool) -> Result<Vec<String>> {
        let Some(git) = self.git else {
            return Ok(Vec::new());
        };
        baseline
            .left_out
            .retain(|path, stamp| stamps::stamp(&git.top.join(path)).as_ref() == Some(stamp));
        leave_out_uncovered(git, baseline, |path| is_repair && !self.looks_secret(path))?;
        baseline.left_out.extend(stamps::of(
            git.top,
            git.untracked()?.into_iter().filter(|path| is_private(path)),
        ));
        if baseline.left_out.is_empty() {
            return Ok(Vec::new());
        }
        let mut swept = git
            .list(&["ls-tree", "-r", "-z", "--name-only", "HEAD"])
            .unwrap_or_default();
        swept.retain(|path| baseline.left_out.remove(path).is_some());
        baseline.swept.extend(swept.iter().cloned());
        Ok(swept)
    }

    /// After ralph's own commands: what they did to left-out files is not the agent's work, nor are files that are
    /// untracked now and were not `before`.
    pub fn disown_changes(&self, baseline: &mut Baseline, before: Option<&[String]>) -> Result<()> {
        let Some(git) = self.git else { return Ok(()) };
        let mut paths: Vec<_> = baseline.left_out.keys().cloned().collect();
        if let Some(before) = before {
            let before: HashSet<_> = before.iter().collect();
            paths.extend(
                git.untracked()?
                    .into_iter()
                    .filter(|path| !before.contains(path)),
            );
        }
        leave_out(git, baseline, paths)
    }

    /// Whether a file's name or content suggests that it must not be published.
    pub fn looks_secret(&self, path: &str) -> bool {
        const SIGNS: [&str; 9] = [
            ".env",
            "secret",
            "credential",
            "password",
            "token",
            ".pem",
            ".key",
            "id_rsa",
            "netrc",
        ];
        let file = self.git.map_or(self.project, |git| git.top).join(path);
        let text = crate::sys::files::TextFile::read(&file, 1 << 20)
            .unwrap_or_default()
            .text;
        SIGNS.iter().any(|sign| path.to_lowercase().contains(sign))
            || secrets::redact(&text) != text
    }
}

/// Files that by convention hold one machine's secrets, whoever wrote them.
pub fn is_private(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name == ".env" || (name.starts_with(".env.") && name.ends_with(".local"))
}

/// Rewriting `.gitignore`, as scaffolding tools do, must not publish the `.env` that it used to hide. A file that
/// the agent asks for by name, with `!NAME` or `git add --force`, still matches a rule, and is committed.
fn leave_out_uncovered(
    git: Git,
    baseline: &mut Baseline,
    is_meant: impl Fn(&str) -> bool,
) -> Result<()> {
    let Some(opened) = baseline.opened.filter(|_| !baseline.ignored.is_empty()) else {
        return Ok(());
    };
    let was_ignored = |path: &str| {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..=at]);
        baseline.ignored.contains(path) || folders.any(|folder| baseline.ignored.contains(folder))
    };
    let mut uncovered = git.list(&[
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ])?;
    uncovered.retain(|path| {
        was_ignored(path)
            && !baseline.swept.contains(path)
            && !baseline.admitted.contains(path)
            && !is_newer(&git.top.join(path), opened)
    });
    if uncovered.is_empty() {
        return Ok(());
    }
    let mut named: HashSet<_> = git.matching_ignore_rules(&uncovered).into_iter().collect();
    named.extend(uncovered.iter().filter(|path| is_meant(path)).cloned());
    baseline.admitted.extend(named.iter().cloned());
    let paths: HashSet<_> = baseline.left_out.keys().cloned().chain(uncovered).collect();
    leave_out(
        git,
        baseline,
        paths
            .into_iter()
            .filter(|path| !named.contains(path))
            .collect(),
    )
}

/// Whether a file was written or moved after `time`.
fn is_newer(path: &Path, time: SystemTime) -> bool {
    let Ok(facts) = fs::symlink_metadata(path) else {
        return true;
    };
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        let age = Duration::new(
            facts.ctime().try_into().unwrap_or(0),
            facts.ctime_nsec().try_into().unwrap_or(0),
        );
        SystemTime::UNIX_EPOCH.checked_add(age)
    };
    #[cfg(not(unix))]
    let changed = facts.created().ok().max(facts.modified().ok());
    changed.is_some_and(|changed| {
        changed
            .duration_since(time)
            .is_ok_and(|later| later > Duration::ZERO)
    })
}

fn leave_out(git: Git, baseline: &mut Baseline, paths: Vec<String>) -> Result<()> {
    let count = paths.len();
    ensure!(
        count <= MOST,
        "{count} files are untracked, over the limit of {MOST}; add them to .gitignore"
    );
    baseline.left_out = stamps::of(
        git.top,
        paths.into_iter().filter(|path| !path.ends_with('/')),
    );
    Ok(())
}
