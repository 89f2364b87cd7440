//! The work itself: a card for each task with its diff, and the changes that belong to none.

use std::path::Path;

use serde_json::{Value, json};

use super::diff::{Diff, DiffReader};
use crate::store::Record;
use crate::store::model::{Snapshot, TaskStatus, TreeId};
use crate::sys::paths::slashed;
use crate::sys::text;
use crate::ui::history::History;
use crate::ui::task_story::{self, Member, TaskStory};
use crate::workspace::git::Git;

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
    let mut cards = Vec::new();
    for story in &worked_on {
        let trees = match &story.entry.work {
            Some(work) => Some((&work.from, &work.to)),
            None if record.has_list() => story.unlanded,
            None => whole,
        };
        let diff = reader
            .as_mut()
            .zip(trees)
            .map(|(reader, (from, to))| reader.read(from, to, |_| true));
        let mut card = row(story);
        card["story"] = json!(story);
        card["is_unlanded"] = json!(story.unlanded.is_some());
        card["diff"] = json!(diff);
        cards.push(card);
    }
    let between = match (&mut reader, whole) {
        (Some(reader), Some(whole)) if record.has_list() => {
            between_tasks(record, &worked_on, whole, reader)
        }
        _ => Vec::new(),
    };
    json!({
        "cards": cards,
        "others": others.iter().take(MAX_CARDS).map(row).collect::<Vec<_>>(),
        "unnamed": others.len().saturating_sub(MAX_CARDS),
        "between": between,
        "unstored": text::listing(record.work.snapshot.as_ref().map_or(&[], Snapshot::unstored)),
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

/// The changes before, between and after the tasks' own, so that whoever reads every diff has seen every change.
fn between_tasks(
    record: &Record,
    stories: &[TaskStory],
    (first, last): (&TreeId, &TreeId),
    reader: &mut DiffReader,
) -> Vec<Diff> {
    let mut works: Vec<_> = stories
        .iter()
        .filter_map(|story| story.entry.work.as_ref())
        .collect();
    works.sort_by_key(|work| work.iteration);
    let starts = [first].into_iter().chain(works.iter().map(|work| &work.to));
    let ends = works.iter().map(|work| &work.from).chain([last]);
    // Ralph ticks the list after every task.
    let list = list_in_git(record, reader.git);
    let is_wanted = |path: &str| {
        !list
            .as_ref()
            .is_some_and(|list| Path::new(path).starts_with(list))
    };
    let diffs = starts
        .zip(ends)
        .map(|(from, to)| reader.read(from, to, is_wanted));
    diffs
        .filter(|diff| diff.count > 0 || diff.is_lost)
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
