//! Dependencies as Markdown lists write them: `(depends on 1, 2)` in a title, or a line `Depends on: 1, 2`.

use std::collections::{HashMap, HashSet};

use super::checkbox;
use super::doubts::UNKNOWN_NEED;
use super::task::ListContents;

/// Resolves the dependencies of the tasks from the place `first` on. Gives the places of those that state theirs, if only as `none`.
pub fn link(first: usize, list: &mut ListContents) -> HashSet<usize> {
    // The id of a task with subtasks stands for all of them.
    let mut places = HashMap::<String, Vec<usize>>::new();
    for (place, task) in list.tasks.iter().enumerate().skip(first) {
        let id = task.id.as_deref();
        for id in std::iter::successors(id, |id| Some(id.rsplit_once('.')?.0)) {
            places.entry(id.into()).or_default().push(place);
        }
    }
    let mut stating = HashSet::new();
    for (place, task) in list.tasks.iter_mut().enumerate().skip(first) {
        let in_title = task
            .title
            .split_once("epends on")
            .map(|(_, rest)| rest.split(')').next().unwrap_or(rest));
        // Spec Kit's ids stand out from any prose around them.
        let words = in_title
            .unwrap_or_default()
            .split(|c: char| !c.is_ascii_alphanumeric());
        let spec_ids = words.filter(|word| checkbox::is_spec_id(word));
        let earlier = spec_ids
            .filter_map(|id| places.get(id))
            .flatten()
            .filter(|&&need| need < place);
        let mut needs: Vec<_> = earlier.copied().collect();

        let in_title = in_title.filter(|_| task.title.to_lowercase().contains("(depends on"));
        for text in in_title
            .into_iter()
            .chain(task.details.lines().filter_map(after_label))
        {
            let text = without_remarks(text);
            let ids = ids_in(&text);
            stating.extend(ids.is_some().then_some(place));
            let found: Vec<_> = ids.iter().flatten().map(|id| places.get(*id)).collect();
            let is_unclear = ids.is_none() && needs.is_empty() || found.contains(&None);
            if is_unclear && task.is_due() {
                list.doubts.add(&task.file, task.line, UNKNOWN_NEED);
            }
            needs.extend(
                found
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter(|&&need| need != place),
            );
        }
        needs.sort_unstable();
        needs.dedup();
        task.needs = needs;
    }
    stating
}

/// What follows `Depends on:`, which may be in a list or in bold.
fn after_label(line: &str) -> Option<&str> {
    let (label, rest) = line.split_once(':')?;
    let label = label.trim_matches(['-', '*', '_', ' ', '\t']);
    label.eq_ignore_ascii_case("depends on").then_some(rest)
}

/// The ids at the start of `Task 1, 2 and 3.1 must be done`. `None` if the text starts with neither an id nor `none`.
fn ids_in(text: &str) -> Option<Vec<&str>> {
    let words = text.split([' ', ',', ';', '&']);
    let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let is_among =
        |word: &str, known: &[&str]| known.iter().any(|it| it.eq_ignore_ascii_case(word));
    let mut words = words
        .filter(|word| !is_among(word, &["", "and", "task", "tasks"]))
        .peekable();
    if words
        .peek()
        .is_none_or(|word| is_among(word, &["none", "nothing", "n/a"]))
    {
        return Some(Vec::new());
    }
    let is_id =
        |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) || checkbox::is_spec_id(word);
    Some(words.take_while(is_id).collect::<Vec<_>>()).filter(|ids| !ids.is_empty())
}

/// The text without what is in round brackets.
fn without_remarks(text: &str) -> String {
    let mut parts = text.split('(');
    let start = parts.next().unwrap_or_default();
    let after_each = parts.filter_map(|part| Some(part.split_once(')')?.1));
    std::iter::once(start).chain(after_each).collect()
}
