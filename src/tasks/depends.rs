//! Dependencies as Markdown lists write them: `(depends on 1, 2)` in a title, or a line `Depends on: 1, 2`.

use std::collections::HashMap;

use super::checkbox;
use super::doubts::UNKNOWN_NEED;
use super::task::ListContents;

const FILLERS: [&str; 5] = ["", "and", "task", "tasks", "none"];

/// Resolves the dependencies of the tasks from the place `first` on, and says whether any of them states some.
pub fn link(first: usize, list: &mut ListContents) -> bool {
    // The id of a task with subtasks stands for all of them.
    let mut places = HashMap::<String, Vec<usize>>::new();
    for (place, task) in list.tasks.iter().enumerate().skip(first) {
        let id = task.id.as_deref();
        for id in std::iter::successors(id, |id| Some(id.rsplit_once('.')?.0)) {
            places.entry(id.into()).or_default().push(place);
        }
    }
    let mut is_stated = false;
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
            let ids = ids_in(text);
            is_stated |= ids.is_some();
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
    is_stated
}

/// What follows `Depends on:`, which may be in a list or in bold.
fn after_label(line: &str) -> Option<&str> {
    let (label, rest) = line.split_once(':')?;
    let label = label.trim_matches(['-', '*', '_', ' ', '\t']);
    label.eq_ignore_ascii_case("depends on").then_some(rest)
}

/// The ids in `Task 1, 2 and 3.1`, up to any remark in brackets. `None` if the text is prose.
fn ids_in(text: &str) -> Option<Vec<&str>> {
    let text = text.split('(').next().unwrap_or(text);
    let words = text.split([' ', ',', ';', '&']);
    let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let ids: Vec<_> = words
        .filter(|word| !FILLERS.contains(&&*word.to_lowercase()))
        .collect();
    let is_id =
        |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) || checkbox::is_spec_id(word);
    ids.iter().all(is_id).then_some(ids)
}
