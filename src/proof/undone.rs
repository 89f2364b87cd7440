//! Finds the done tasks whose work a turn has taken back, as `git reset --hard` or `git stash` does.
//!
//! A later task may well rewrite an earlier one's lines. Work is undone only where a file has gone back to what it was.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::store::model::{TaskEntry, TaskStatus};
use crate::workspace::Files;
use crate::workspace::git::{FileChange, Git};

/// A larger file has gone back only if it is exactly as it was.
const MAX_COMPARED: usize = 1 << 20;
/// The share of the changed lines that must have gone back. The turn's own work may repeat the others by chance.
const MIN_PERCENT: usize = 75;

/// A file's lines that are not blank, each with the number of equal ones before it.
type Lines<'a> = HashSet<(&'a [u8], usize)>;

/// A task that is done, or whose claim a check has refused, and what it changed.
struct DoneTask<'a> {
    entry: &'a TaskEntry,
    changes: Vec<FileChange>,
}

/// The keys of the tasks whose work is in the tree `last`, and no longer in the tree `now`.
pub fn tasks(
    files: Files,
    git: Git,
    entries: &[TaskEntry],
    last: &str,
    now: &str,
) -> Result<Vec<String>> {
    let mut done: Vec<_> = entries
        .iter()
        .filter(|entry| matches!(entry.status, TaskStatus::Done | TaskStatus::SetAside(_)))
        .filter_map(|entry| Some((entry, entry.work.as_ref()?)))
        .collect();
    if done.is_empty() || last == now {
        return Ok(Vec::new());
    }
    done.sort_by_key(|(_, work)| work.iteration);
    let mut pairs: Vec<(&str, &str)> = done
        .iter()
        .map(|(_, work)| (&*work.from, &*work.to))
        .collect();
    pairs.push((last, now));
    let mut changes = git.changes_of_each(&pairs)?;
    for changes in &mut changes {
        changes.retain(|change| !files.is_in_task_list(&change.path));
    }
    let turn = changes.pop().unwrap_or_default();
    let done: Vec<_> = done
        .iter()
        .zip(changes)
        .map(|((entry, _), changes)| DoneTask { entry, changes })
        .collect();

    let returns = returned_files(git, &done, &turn)?;
    let mut made_in_loop = HashSet::new();
    let mut undone = Vec::new();
    for (place, task) in done.iter().enumerate() {
        let made = task.changes.iter().filter(|change| change.before.is_none());
        made_in_loop.extend(made.map(|change| &change.path));
        let is_lost = |change: &&FileChange| {
            returns
                .get(&*change.path)
                .is_some_and(|&before| before <= place)
        };
        let lost = task.changes.iter().filter(is_lost).count();
        // A reset leaves new files where they are.
        let edits: Vec<_> = task
            .changes
            .iter()
            .filter(|change| !made_in_loop.contains(&change.path))
            .collect();
        let is_undone = match task.entry.status {
            TaskStatus::Done => {
                lost * 2 > task.changes.len() || (!edits.is_empty() && edits.iter().all(is_lost))
            }
            // Any part that has gone may be what the check refused.
            _ => lost > 0,
        };
        if is_undone {
            undone.push(task.entry.key.clone());
        }
    }
    Ok(undone)
}

/// Each file that `turn` has taken back to what it was before some task, with that task's place in `done`.
fn returned_files<'a>(
    git: Git,
    done: &[DoneTask],
    turn: &'a [FileChange],
) -> Result<HashMap<&'a str, usize>> {
    let by_path: HashMap<_, _> = turn.iter().map(|change| (&change.path, change)).collect();
    let mut candidates = Vec::new();
    for (place, task) in done.iter().enumerate() {
        for earlier in &task.changes {
            if let Some(&change) = by_path.get(&earlier.path) {
                candidates.push((place, &earlier.before, change));
            }
        }
    }
    if candidates.is_empty() {
        return Ok(HashMap::new());
    }
    let versions = turn
        .iter()
        .flat_map(|change| [&change.before, &change.after]);
    let versions = versions.chain(candidates.iter().map(|&(_, earlier, _)| earlier));
    let ids: Vec<_> = versions.filter_map(Option::as_deref).collect();
    let versions = Versions(git.small_blobs(&ids, MAX_COMPARED)?);
    let added = versions.lines_added(turn);

    // Of the versions that a file has gone back to, the best explains the most lines, and else is the latest.
    let mut best = HashMap::<&str, (usize, usize)>::new();
    for (place, earlier, change) in candidates {
        if let Some(lines) = versions.lines_taken_back(earlier, change, &added) {
            let best = best.entry(&change.path).or_default();
            *best = (lines, place).max(*best);
        }
    }
    Ok(best
        .into_iter()
        .map(|(path, (_, place))| (path, place))
        .collect())
}

/// The contents of files, by git's id.
struct Versions(HashMap<String, Vec<u8>>);

impl Versions {
    /// No lines for a file that does not exist, and `None` for one that is too large.
    fn lines(&self, id: &Option<String>) -> Option<Lines<'_>> {
        let Some(id) = id else {
            return Some(Lines::new());
        };
        let mut seen = HashMap::<_, usize>::new();
        let mut lines = Lines::new();
        for line in self
            .0
            .get(id)?
            .split(|&byte| byte == b'\n')
            .map(<[u8]>::trim_ascii)
        {
            if !line.is_empty() {
                let count = seen.entry(line).or_default();
                lines.insert((line, *count));
                *count += 1;
            }
        }
        Some(lines)
    }

    /// The lines that these changes add, in whichever file.
    fn lines_added(&self, changes: &[FileChange]) -> HashSet<&[u8]> {
        let mut added = HashSet::new();
        for change in changes {
            if let (Some(before), Some(after)) =
                (self.lines(&change.before), self.lines(&change.after))
            {
                added.extend(after.difference(&before).map(|&(line, _)| line));
            }
        }
        added
    }

    /// How many lines `change` takes back to a file's `earlier` version. `None` if the file has not gone back to that.
    /// A line that is among the `added` has only moved.
    fn lines_taken_back(
        &self,
        earlier: &Option<String>,
        change: &FileChange,
        added: &HashSet<&[u8]>,
    ) -> Option<usize> {
        let is_as_before = *earlier == change.after;
        match (earlier, is_as_before) {
            (Some(_), true) => return Some(usize::MAX),
            // Only a deletion takes back the making of a file.
            (None, false) => return None,
            // A deletion may be half of a move, so its lines decide too.
            (Some(_), false) | (None, true) => {}
        }
        let earlier = self.lines(earlier)?;
        let last = self.lines(&change.before)?;
        let now = self.lines(&change.after)?;
        let changed = earlier.symmetric_difference(&last).count();
        if changed == 0 {
            return is_as_before.then_some(0);
        }
        let gone = last
            .difference(&earlier)
            .filter(|line| !now.contains(line) && !added.contains(line.0));
        let back = earlier.difference(&last).filter(|line| now.contains(line));
        let taken_back = gone.count() + back.count();
        (taken_back * 100 >= changed * MIN_PERCENT).then_some(taken_back)
    }
}
