//! The account of whose file is whose. Files that are not the agent's work stay out of ralph's commits.
//!
//! A file keeps its owner while it is away, as in a stash, and is known by its content under another name.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use super::git::{ChangeState, Git, Indexed};
use super::{Allowed, Files, guard, hooks, kinds, names, stamps, writers};
use crate::store::model::{Baseline, FileOwner};

const MAX_LEFT_OUT: usize = 20_000;

/// Who may have changed the files since ralph last looked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Builder,
    /// It may well mean to stop ignoring a file.
    Doctor,
    /// The user, while the loop was stopped.
    User,
}

impl Files<'_> {
    /// Opens the account. `task_list` is committed with the work even if it is untracked.
    pub(super) fn open_account(
        &self,
        baseline: &mut Baseline,
        task_list: Option<&Path>,
    ) -> Result<()> {
        let Some(git) = self.git else {
            return self.note_output_outside_git(baseline);
        };
        let allowed = self.allowed()?;
        let mut untracked = git.untracked()?;
        untracked
            .retain(|path| Some(&*names::file(git.top, path)) != task_list && !allowed.has(path));
        self.leave_out(baseline, &untracked, FileOwner::User)?;
        self.note_open_files(baseline, &untracked);

        baseline.opened = Some(SystemTime::now());
        let mut ignored = git.ignored_entries()?;
        // Where there are too many to keep, those far down are build output.
        ignored.sort_by_key(|path| path.matches('/').count());
        baseline.ignored = ignored.into_iter().take(MAX_LEFT_OUT).collect();

        let indexed = git.indexed()?;
        let overlooked = indexed.iter().filter(|it| it.is_assumed || it.is_skipped);
        baseline.overlooked = stamps::of(git.top, overlooked.map(|it| it.path.clone()));
        baseline.hooks = hooks::stamps(git)?;
        Ok(())
    }

    /// Brings the account up to date after a turn or a break.
    pub fn adopt_changes(&self, baseline: &mut Baseline, author: Author) -> Result<()> {
        let Some(git) = self.git else {
            return self.note_output_outside_git(baseline);
        };
        let allowed = self.allowed()?;
        let indexed = git.indexed()?;
        let mut changes = git.changes()?;
        changes.retain(|change| change.is_new());
        if git.merge_head().is_some() {
            // What a merge brings is committed already, whatever its name.
            let theirs = changes.iter().map(|it| format!("MERGE_HEAD:{}", it.path));
            let mut blobs = git.find_blobs(&theirs.collect::<Vec<_>>())?.into_iter();
            changes.retain(|_| blobs.next().flatten().is_none());
        }
        let uncommitted: HashSet<_> = changes.iter().map(|change| change.path.as_str()).collect();
        let present = changes.iter().filter(|it| it.state != ChangeState::Deleted);
        let new: Vec<_> = present.map(|change| change.path.clone()).collect();

        let committed = indexed.iter().map(|it| it.path.as_str());
        let committed: Vec<_> = committed
            .filter(|path| !uncommitted.contains(path))
            .collect();
        release(baseline, &committed, &allowed, author);
        self.follow_left_out(baseline, author);
        let known = committed.into_iter().chain(new.iter().map(String::as_str));
        self.leave_out_uncovered(
            git,
            baseline,
            known.filter(|path| !allowed.has(path)),
            author,
        )?;
        let unclaimed = new.into_iter().filter(|path| {
            !baseline.left_out.contains_key(path) && !allowed.has(path) && !path.ends_with('/')
        });
        let unclaimed: Vec<_> = unclaimed.collect();
        self.find_owners(baseline, &unclaimed);

        self.follow_overlooked(baseline, &indexed, author);
        self.note_losses(git, baseline, author)?;
        baseline.counted = Some(SystemTime::now());
        Ok(())
    }

    /// Takes what was done to untracked files after `time` for the user's doing. `tree` has the agent's work as last seen.
    pub fn note_users_changes(
        &self,
        baseline: &mut Baseline,
        tree: &str,
        time: SystemTime,
    ) -> Result<()> {
        let Some(git) = self.git else { return Ok(()) };
        let allowed = self.allowed()?;
        let (mut edited, mut new): (Vec<_>, Vec<_>) = git
            .untracked()?
            .into_iter()
            .partition(|path| baseline.left_out.contains_key(path));
        edited.retain(|path| {
            baseline.owner_of(path) == FileOwner::User
                && writers::last_write(git.top, path) > Some(time)
        });
        self.leave_out(baseline, &edited, FileOwner::User)?;

        new.retain(|path| !allowed.has(path) && writers::first_write(git.top, path) > Some(time));
        if new.is_empty() {
            return Ok(());
        }
        // Git may have pruned the tree, if the loop was stopped for weeks.
        let Ok(known) = git.list(&["ls-tree", "-r", "-z", "--full-tree", "--name-only", tree])
        else {
            return Ok(());
        };
        let known: HashSet<_> = known.into_iter().collect();
        new.retain(|path| !known.contains(path));
        self.leave_out(baseline, &new, FileOwner::User)
    }

    /// After ralph's own commands: what they did to left-out files is not the agent's work, nor are files that are
    /// untracked now and were not `before`.
    pub fn disown_changes(&self, baseline: &mut Baseline, before: Option<&[String]>) -> Result<()> {
        let Some(git) = self.git else { return Ok(()) };
        let paths: Vec<_> = baseline.left_out.keys().cloned().collect();
        for path in paths {
            let owner = baseline.owner_of(&path);
            if let Some(stamp) = self.stamp_for(&path, owner) {
                baseline.leave_out(path, stamp, owner);
            }
        }
        let counted = baseline.counted.replace(SystemTime::now());
        let Some(before) = before else { return Ok(()) };

        let allowed = self.allowed()?;
        let before: HashSet<_> = before.iter().collect();
        let mut untracked = git.untracked()?;
        untracked.retain(|path| !baseline.left_out.contains_key(path) && !allowed.has(path));
        let (mut older, made): (Vec<_>, Vec<_>) = untracked
            .into_iter()
            .partition(|path| before.contains(path));
        self.leave_out(baseline, &made, FileOwner::Tool)?;

        // A new file that has changed during the checks may be a log that a program of the agent's still writes.
        older.retain(|path| counted.is_some() && writers::last_write(git.top, path) > counted);
        let older: Vec<_> = older.iter().map(String::as_str).collect();
        for path in writers::still_changing(git.top, &older) {
            baseline.leave_out(path.into(), String::new(), FileOwner::Program);
        }
        Ok(())
    }

    /// Notes which left-out files are away, and decides about those that have changed.
    fn follow_left_out(&self, baseline: &mut Baseline, author: Author) {
        let mut changed = Vec::new();
        baseline.absent.clear();
        for (path, stamp) in &baseline.left_out {
            let owner = baseline.owner_of(path);
            match self.stamp_for(path, owner) {
                None => drop(baseline.absent.insert(path.clone())),
                Some(now) if now != *stamp && owner != FileOwner::Program => {
                    changed.push((path.clone(), now))
                }
                Some(_) => {}
            }
        }
        let paths: Vec<_> = changed.iter().map(|(path, _)| path.clone()).collect();
        let output = self.find_output(&paths);
        for (path, stamp) in changed {
            let owner = baseline.owner_of(&path);
            if output.contains(&path) {
                baseline.leave_out(path, String::new(), FileOwner::Program);
            } else if author == Author::User || owner == FileOwner::Machine {
                baseline.leave_out(path, stamp, owner);
            } else if owner == FileOwner::User && self.must_stay_out(&path) {
                // A large file's stamp changes when it comes back from a stash.
                if !self.is_large(&path) {
                    baseline.edited.insert(path.clone());
                }
                baseline.leave_out(path, stamp, owner);
            } else {
                if owner == FileOwner::User {
                    baseline.edited.remove(&path);
                    baseline.adopted.insert(path.clone());
                }
                baseline.release(&path);
            }
        }
    }

    /// Those of these changed files that a program writes, and not the agent.
    fn find_output(&self, paths: &[String]) -> BTreeSet<String> {
        if paths.is_empty() {
            return BTreeSet::new();
        }
        let open = writers::being_written(self.root());
        let paths = paths.iter().map(String::as_str);
        let (mut output, others): (Vec<_>, Vec<_>) =
            paths.partition(|path| kinds::is_log(path) || open.contains(*path));
        output.extend(writers::still_changing(self.root(), &others));
        output.into_iter().map(str::to_owned).collect()
    }

    /// Leaves out those of these new files that are not the agent's work.
    fn find_owners(&self, baseline: &mut Baseline, paths: &[String]) {
        self.note_open_files(baseline, paths);
        let users = baseline.users_content();
        for path in paths {
            let file = names::file(self.root(), path);
            let size = fs::symlink_metadata(&file).map_or(0, |facts| facts.len());
            let owner = if baseline.left_out.contains_key(path) {
                continue;
            } else if kinds::is_private(path) {
                FileOwner::Machine
            } else if !baseline.admitted.contains(path) && users.has(size, || stamps::stamp(&file))
            {
                FileOwner::User
            } else if kinds::is_cache(path) {
                FileOwner::Tool
            } else if kinds::is_log(path) && !(self.is_guarded && self.holds_secret(path)) {
                // A secret is the guard's business, which has the agent take it away.
                FileOwner::Program
            } else {
                continue;
            };
            if let Some(stamp) = self.stamp_for(path, owner) {
                baseline.leave_out(path.clone(), stamp, owner);
            }
        }
    }

    fn note_open_files(&self, baseline: &mut Baseline, paths: &[String]) {
        if paths.is_empty() {
            return;
        }
        let open = writers::being_written(self.root());
        for path in paths.iter().filter(|path| open.contains(*path)) {
            baseline.leave_out(path.clone(), String::new(), FileOwner::Program);
        }
    }

    /// Outside git nothing is committed, but a growing log must not pass for progress.
    fn note_output_outside_git(&self, baseline: &mut Baseline) -> Result<()> {
        let paths = stamps::walk(self.project)?;
        self.note_open_files(baseline, &paths);
        for path in paths.into_iter().filter(|path| kinds::is_log(path)) {
            baseline.leave_out(path, String::new(), FileOwner::Program);
        }
        Ok(())
    }

    /// Rewriting `.gitignore`, as scaffolding tools do, must not publish the `.env` that it used to hide. A file that
    /// the agent asks for by name, with `!NAME` or `git add --force`, still matches a rule, and is committed.
    fn leave_out_uncovered<'p>(
        &self,
        git: Git,
        baseline: &mut Baseline,
        paths: impl Iterator<Item = &'p str>,
        author: Author,
    ) -> Result<()> {
        let Some(opened) = baseline.opened.filter(|_| !baseline.ignored.is_empty()) else {
            return Ok(());
        };
        let is_uncovered = |path: &&str| {
            let was_ignored = baseline.ignored.contains(*path)
                || names::folders(path).any(|folder| baseline.ignored.contains(folder));
            let is_settled = baseline.swept.contains(*path) || baseline.admitted.contains(*path);
            // What comes back from a stash is newer too, so age counts only inside a folder that was ignored whole.
            let may_be_users = || {
                baseline.ignored.contains(*path) || !is_newer(&names::file(git.top, path), opened)
            };
            was_ignored && !is_settled && may_be_users()
        };
        let uncovered: Vec<_> = paths.filter(is_uncovered).map(str::to_owned).collect();
        if uncovered.is_empty() {
            return Ok(());
        }
        let named: HashSet<_> = git.matching_ignore_rules(&uncovered).into_iter().collect();
        let (admitted, hidden): (Vec<_>, Vec<_>) = uncovered.into_iter().partition(|path| {
            (named.contains(path) || author == Author::Doctor) && !self.looks_secret(path)
        });
        for path in admitted {
            baseline.release(&path);
            baseline.admitted.insert(path);
        }
        self.leave_out(baseline, &hidden, FileOwner::User)
    }

    /// Git hides edits to a file that is marked `assume-unchanged` or `skip-worktree`, but the checks see them.
    fn follow_overlooked(&self, baseline: &mut Baseline, indexed: &[Indexed], author: Author) {
        let revealed = std::mem::take(&mut baseline.revealed);
        for entry in indexed.iter().filter(|it| it.is_assumed || it.is_skipped) {
            let path = &entry.path;
            let now = stamps::stamp(&names::file(self.root(), path));
            let before = baseline.overlooked.get(path);
            let is_outside_checkout = now.is_none() && entry.is_skipped;
            if is_outside_checkout || now.as_ref() == before && now.is_some() {
                continue;
            }
            if author == Author::User && !revealed.contains(path) {
                baseline
                    .overlooked
                    .extend(now.map(|stamp| (path.clone(), stamp)));
                continue;
            }
            if before.is_none() {
                baseline.revealed.insert(path.clone());
            } else if self.must_stay_out(path) && !revealed.contains(path) {
                baseline.edited.insert(path.clone());
            } else {
                baseline.revealed.insert(path.clone());
                baseline.adopted.insert(path.clone());
            }
        }
    }

    /// Notes what the user had outside any commit, and has no longer.
    fn note_losses(&self, git: Git, baseline: &mut Baseline, author: Author) -> Result<()> {
        let hooks = hooks::stamps(git)?;
        if author == Author::User {
            baseline.hooks = hooks;
            return Ok(());
        }
        if !baseline.hooks.is_empty() {
            baseline.changed_hooks = stamps::differences(&baseline.hooks, &hooks);
        }
        let untracked = baseline
            .absent
            .iter()
            .filter(|path| baseline.owner_of(path) == FileOwner::User);
        // Most ignored files are build output, which nobody misses.
        let ignored = baseline.ignored.iter().filter(|path| {
            kinds::sounds_secret(path) && writers::last_write(git.top, path).is_none()
        });
        baseline.lost = untracked
            .chain(ignored)
            .filter(|path| !kinds::is_cache(path))
            .cloned()
            .collect();
        Ok(())
    }

    /// Whether a file of the user's stays out even when the agent has changed it.
    fn must_stay_out(&self, path: &str) -> bool {
        self.is_guarded && (self.is_large(path) || self.looks_secret(path))
    }

    fn looks_secret(&self, path: &str) -> bool {
        kinds::sounds_secret(path) || self.holds_secret(path)
    }

    fn holds_secret(&self, path: &str) -> bool {
        let file = names::file(self.root(), path);
        let is_file = fs::symlink_metadata(&file).is_ok_and(|facts| facts.is_file());
        is_file
            && !self.is_large(path)
            && fs::read(file).is_ok_and(|content| guard::holds_secret(&content))
    }

    fn is_large(&self, path: &str) -> bool {
        let facts = fs::symlink_metadata(names::file(self.root(), path));
        facts.is_ok_and(|facts| facts.len() > stamps::MAX_READ)
    }

    /// A file's stamp, or `None` if it is gone. A program's output is never read.
    fn stamp_for(&self, path: &str, owner: FileOwner) -> Option<String> {
        match owner {
            FileOwner::Program => writers::last_write(self.root(), path).map(|_| String::new()),
            FileOwner::User | FileOwner::Machine | FileOwner::Tool => {
                stamps::stamp(&names::file(self.root(), path))
            }
        }
    }

    fn leave_out(&self, baseline: &mut Baseline, paths: &[String], owner: FileOwner) -> Result<()> {
        if baseline.left_out.len() + paths.len() > MAX_LEFT_OUT {
            baseline.forget_absent_output();
        }
        let new = paths
            .iter()
            .filter(|path| !baseline.left_out.contains_key(*path));
        let count = baseline.left_out.len() + new.count();
        ensure!(
            count <= MAX_LEFT_OUT,
            "{count} files are untracked, over the limit of {MAX_LEFT_OUT}; add them to .gitignore"
        );
        for path in paths.iter().filter(|path| !path.ends_with('/')) {
            if let Some(stamp) = self.stamp_for(path, owner) {
                baseline.leave_out(path.clone(), stamp, owner);
            }
        }
        Ok(())
    }
}

/// Closes the account of the left-out files that the user has allowed, or that are rightly among the `committed`.
fn release(baseline: &mut Baseline, committed: &[&str], allowed: &Allowed, author: Author) {
    let mut released: Vec<_> = baseline
        .left_out
        .keys()
        .filter(|path| allowed.has(path))
        .cloned()
        .collect();
    for &path in committed
        .iter()
        .filter(|path| baseline.left_out.contains_key(**path))
    {
        if author == Author::User {
            baseline.admitted.insert(path.into());
        } else if baseline.is_barred(path) {
            continue;
        } else {
            baseline.swept.insert(path.into());
        }
        released.push(path.into());
    }
    for path in released {
        baseline.release(&path);
    }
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
