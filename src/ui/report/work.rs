//! The work itself: a card for each task with its diff, and the changes that belong to none.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Value, json};

use super::diff::{Diff, DiffReader};
use crate::store::Record;
use crate::store::model::{TaskStatus, TreeId};
use crate::sys::paths::slashed;
use crate::ui::history::History;
use crate::ui::task_story::{self, Member, TaskStory};
use crate::workspace::git::{FileChange, Git};

/// The most tasks that get a card, and the most others that are named.
const MAX_CARDS: usize = 200;

/// `lines` is this loop's share of the lines of diff on the page.
pub fn work(record: &Record, history: &History, members: &[Member], lines: usize) -> Value {
    // A worktree may be gone by now. Its files are still in the project's git.
    let git = Git::around(record.home());
    let mut reader = git.map(|git| DiffReader {
        git,
        lines_left: lines,
    });
    let has_card = |story: &TaskStory| {
        !record.has_list() || !story.iterations.is_empty() || story.entry.work.is_some()
    };
    let (mut worked_on, mut others): (Vec<_>, Vec<_>) = task_story::all(record, history, members)
        .into_iter()
        .partition(has_card);
    others.splice(..0, worked_on.split_off(MAX_CARDS.min(worked_on.len())));

    let whole = record.work.baseline.tree.as_ref().zip(record.work.tree());
    let list = git.and_then(|git| list_in_git(record, git));
    let is_list = |path: &str| {
        list.as_ref()
            .is_some_and(|list| Path::new(path).starts_with(list))
    };
    let mut cards = Vec::new();
    for story in &worked_on {
        let trees = match &story.entry.work {
            Some(work) => Some((&work.from, &work.to)),
            None if record.has_list() => story.unlanded,
            None => whole,
        };
        // The commit that lands a member's work also ticks its task.
        let is_wanted = |path: &str| members.is_empty() || !is_list(path);
        let diff = reader
            .as_mut()
            .zip(trees)
            .map(|(reader, (from, to))| reader.read(from, to, is_wanted));
        let mut card = row(story);
        card["story"] = json!(story);
        card["is_unlanded"] = json!(story.unlanded.is_some());
        card["diff"] = json!(diff);
        cards.push(card);
    }
    let outside = match (&mut reader, whole) {
        (Some(reader), Some(whole)) if record.has_list() => {
            outside_tasks(&worked_on, whole, is_list, reader)
        }
        _ => None,
    };
    json!({
        "cards": cards,
        "others": others.iter().take(MAX_CARDS).map(row).collect::<Vec<_>>(),
        "unnamed": others.len().saturating_sub(MAX_CARDS),
        "outside": outside,
        "has_diff": reader.is_some() && whole.is_some(),
    })
}

fn row(story: &TaskStory) -> Value {
    let note = match &story.entry.status {
        TaskStatus::SetAside(reason) => reason.as_str(),
        _ => "",
    };
    json!({"title": story.entry.title, "standing": story.standing(), "note": note})
}

/// The change to each file that the tasks' own diffs do not account for, so that whoever reads every diff has seen
/// every change. It goes file by file, since tasks that were taken up again overlap.
fn outside_tasks(
    stories: &[TaskStory],
    (first, last): (&TreeId, &TreeId),
    is_list: impl Fn(&str) -> bool,
    reader: &mut DiffReader,
) -> Option<Diff> {
    if first == last {
        return None;
    }
    let mut works: Vec<_> = stories
        .iter()
        .filter_map(|story| story.entry.work.as_ref())
        .collect();
    works.retain(|work| work.from != work.to);
    works.sort_by_key(|work| work.iteration);
    let mut pairs: Vec<(&str, &str)> = vec![(first, last)];
    pairs.extend(works.iter().map(|work| (&*work.from, &*work.to)));
    // If git cannot tell, nothing is accounted for.
    let changes = reader.git.changes_of_each(&pairs).unwrap_or_default();
    let accounted = changes
        .split_first()
        .map(|(whole, tasks)| accounted_for(whole, tasks));
    let accounted = accounted.unwrap_or_default();
    let diff = reader.read(first, last, |path| {
        !is_list(path) && !accounted.contains(path)
    });
    (diff.count > 0 || diff.trouble.is_some()).then_some(diff)
}

/// The files that the tasks' changes, one after another, take from their first content to their last.
fn accounted_for<'a>(whole: &'a [FileChange], tasks: &[Vec<FileChange>]) -> HashSet<&'a str> {
    let mut versions: HashMap<_, _> = whole
        .iter()
        .map(|file| (&file.path, vec![&file.before]))
        .collect();
    for change in tasks.iter().flatten() {
        if let Some(seen) = versions.get_mut(&change.path)
            && seen.contains(&&change.before)
        {
            seen.push(&change.after);
        }
    }
    let is_reached = |file: &&FileChange| versions[&file.path][1..].contains(&&file.after);
    whole
        .iter()
        .filter(is_reached)
        .map(|file| file.path.as_str())
        .collect()
}

/// The path of the task list, as a diff names it.
fn list_in_git(record: &Record, git: Git) -> Option<String> {
    let top = record
        .worktree
        .as_ref()
        .map_or(git.top, |worktree| &worktree.path);
    let list = record.settings.tasks.as_ref()?;
    let path = list.strip_prefix(top).or(list.strip_prefix(git.top)).ok()?;
    // A list that is the whole project would hide every change.
    Some(slashed(path)).filter(|path| !path.is_empty())
}
