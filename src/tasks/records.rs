//! Lists in JSON or YAML, where each task is a record with fields.

use std::collections::HashMap;

use anyhow::Result;

use super::doubts::{Doubts, UNKNOWN_NEED};
use super::file::ListFile;
use super::progress::{self, FLAGS, STATUSES, Spelling};
use super::status::Status;
use super::task::{Company, ListContents, Task, key_from_title};
use super::tree::{Field, Node, NodeValue, normalise};
use crate::sys::text;

/// The keys that a list of records may stand under.
pub const LISTS: &[&str] = &["userstories", "tasks", "stories", "features"];
pub const TITLE: &[&str] = &["title", "name", "description"];
pub const NEEDS: &[&str] = &["dependson", "dependencies", "blockedby"];
/// Fields that say nothing about the work itself.
const BOOKKEEPING: &[&str] = &[
    "id",
    "priority",
    "optional",
    "parallelgroup",
    "civerified",
    "updatedat",
];

const USUAL_PRIORITY: f64 = 3.0;

/// Whether a task is known to have a field of this name.
pub fn is_field(name: &str) -> bool {
    [TITLE, FLAGS, STATUSES, NEEDS, BOOKKEEPING, &["category"]]
        .iter()
        .any(|names| names.contains(&name))
}

/// Whether some JSON is meant as a task list.
pub fn is_list(root: &Node) -> bool {
    let first = root.get(LISTS).unwrap_or(root).items().first();
    first.is_some_and(|record| record.field(FLAGS).or(record.field(STATUSES)).is_some())
}

/// Adds a task for each record of the list in `root`.
pub fn add(file: &ListFile, root: &Node, list: &mut ListContents) -> Result<()> {
    let records = records_in(file, root)?;
    let usual_flag = if root.get(&["tasks"]).is_some() {
        "completed"
    } else {
        "passes"
    };
    let first = list.tasks.len();
    add_each(file, &records, usual_flag, list)?;
    link(file, &records, first, list)?;
    // ralph-tui, whose files have these fields, tells no priorities apart beyond 5.
    if root.field(&["name", "metadata"]).is_some() && root.field(&["features"]).is_none() {
        for task in &mut list.tasks[first..] {
            task.priority = task.priority.min(5.0);
        }
    }
    list.branch = branch(root);
    Ok(())
}

pub fn branch(root: &Node) -> Option<String> {
    root.get(&["branchname"])?.text().map(String::from)
}

/// The records that `root` is, or holds. There is at least one.
pub fn records_in<'a>(file: &ListFile, root: &'a Node) -> Result<Vec<&'a Node>> {
    let records = root.get(LISTS).unwrap_or(root);
    let start = records.span.start;
    if !matches!(records.value, NodeValue::List(_) | NodeValue::Null) {
        let message =
            "found no tasks; expected a list under `userStories`, `tasks`, `features` or `phases`";
        return Err(file.error_at(start, message));
    }
    if records.items().is_empty() {
        return Err(file.error_at(start, "the list has no tasks; add one"));
    }
    refuse_repeats(file, root)?;
    Ok(records.items().iter().collect())
}

/// Adds a task for each record, without its dependencies. A tick adds `usual_flag`, if the records have no such field.
pub fn add_each(
    file: &ListFile,
    records: &[&Node],
    usual_flag: &str,
    list: &mut ListContents,
) -> Result<()> {
    let spelling = Spelling::of(records, usual_flag);
    let has_groups = records.iter().any(|record| group(record).is_some());
    for record in records {
        let mut task = task(file, record, &spelling, &mut list.doubts)?;
        if has_groups {
            task.company = group(record).map_or(Company::Alone, |name| Company::Named(name.into()));
        }
        list.tasks.push(task);
    }
    Ok(())
}

/// A record's `parallel_group`. To ralphy, group 0 is no group.
fn group(record: &Node) -> Option<&str> {
    let name = record.get(&["parallelgroup"])?.text()?;
    (name != "0").then_some(name)
}

/// Refuses a key that is given twice. Tools disagree on which counts, and one of them may hold tasks.
fn refuse_repeats(file: &ListFile, node: &Node) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for field in node.fields() {
        let name = normalise(&field.name);
        let is_read = is_field(&name) || LISTS.contains(&&*name);
        if is_read && !seen.insert(&field.name) {
            let message = format!("`{}` is given twice; keep one", field.name);
            return Err(file.error_at(field.name_span.start, message));
        }
    }
    Ok(())
}

fn task(file: &ListFile, record: &Node, spelling: &Spelling, doubts: &mut Doubts) -> Result<Task> {
    refuse_repeats(file, record)?;
    let title = TITLE
        .iter()
        .filter_map(|name| record.field(&[name]))
        .find_map(|field| Some((field, field.node.text()?)));
    let (title_field, title) = title.ok_or_else(|| {
        file.error_at(
            record.span.start,
            "this task has no `title` field; give it one",
        )
    })?;
    let id = record.get(&["id"]).and_then(Node::text).map(String::from);
    let is_detail = |field: &&Field| {
        let name = normalise(&field.name);
        field.name != title_field.name
            && ![FLAGS, STATUSES, NEEDS, BOOKKEEPING]
                .iter()
                .any(|names| names.contains(&&*name))
    };
    let others: Vec<_> = record.fields().iter().filter(is_detail).collect();
    let details: Vec<_> = others.iter().copied().filter_map(describe).collect();
    let context = ["title", "description", "category", "steps"]
        .map(|name| record.field(&[name]).and_then(describe));
    let mut task = Task {
        key: id.clone().unwrap_or_else(|| key_from_title(title)),
        id,
        title: text::one_line(title, usize::MAX),
        details: details.join("\n\n"),
        optional: record
            .field(&["optional"])
            .map(|field| progress::flag(file, field))
            .transpose()?
            .is_some_and(|flag| flag.0),
        file: file.path.clone(),
        line: file.line_of(record.span.start),
        priority: record
            .get(&["priority"])
            .map_or(Ok(USUAL_PRIORITY), |node| priority(file, node))?,
        context: context.into_iter().flatten().collect(),
        ..Task::default()
    };
    spelling.read(file, record, &mut task, doubts)?;
    if task.markers.is_empty() {
        let marker = spelling.missing_marker(file, record, title_field, &others, doubts)?;
        task.markers.push(marker);
    }
    Ok(task)
}

pub fn priority(file: &ListFile, node: &Node) -> Result<f64> {
    let text = node.text().unwrap_or_default().to_lowercase();
    match &*text {
        "critical" | "urgent" | "highest" => Ok(1.0),
        "high" => Ok(2.0),
        "" | "medium" | "normal" => Ok(USUAL_PRIORITY),
        "low" => Ok(4.0),
        "lowest" => Ok(5.0),
        other => match other.trim_start_matches('p').parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(number),
            _ => Err(file.error_at(
                node.span.start,
                "`priority` must be a number, or high, medium or low",
            )),
        },
    }
}

/// Resolves the dependencies of the tasks from the place `first` on. An id that no task has does not block.
pub fn link(
    file: &ListFile,
    records: &[&Node],
    first: usize,
    list: &mut ListContents,
) -> Result<()> {
    let tasks = &mut list.tasks[first..];
    let mut places = HashMap::new();
    for (place, task) in tasks.iter().enumerate() {
        places
            .entry(task.name().to_lowercase())
            .and_modify(|found| *found = None)
            .or_insert(Some(first + place));
    }
    for (record, task) in records.iter().zip(tasks) {
        for need in record.get(NEEDS).map_or(&[][..], Node::items) {
            let written = need.text().unwrap_or_default();
            let names = if places.contains_key(&written.to_lowercase()) {
                vec![written]
            } else {
                written.split(',').map(str::trim).collect()
            };
            for name in names {
                match places.get(&name.to_lowercase()) {
                    Some(Some(place)) => task.needs.push(*place),
                    Some(None) => {
                        let message = format!("two tasks are called `{name}`; rename one");
                        return Err(file.error_at(need.span.start, message));
                    }
                    None if task.is_due() => {
                        list.doubts.add_at(file, need.span.start, UNKNOWN_NEED)
                    }
                    None => {}
                }
            }
        }
    }
    Ok(())
}

/// A field as prose, unless it is empty.
pub fn describe(field: &Field) -> Option<String> {
    let text = flatten(&field.node, "\n- ");
    if text.is_empty() {
        return None;
    }
    Some(match &field.node.value {
        NodeValue::List(_) => format!("{}:\n- {text}", label(&field.name)),
        _ if normalise(&field.name) == "description" => text,
        _ => format!("{}: {text}", label(&field.name)),
    })
}

/// Whether a field of a subtask only says how far that has got. A change to it is no change to the task.
fn is_progress(field: &Field) -> bool {
    let name = normalise(&field.name);
    let is_status = name == "status" && field.node.text().and_then(Status::of).is_some();
    is_status || name == "updatedat"
}

/// A value as text, with `separator` between its items.
fn flatten(node: &Node, separator: &str) -> String {
    let parts: Vec<_> = match &node.value {
        NodeValue::List(items) => items.iter().map(|item| flatten(item, "; ")).collect(),
        NodeValue::Map(map) => map
            .iter()
            .filter(|field| !is_progress(field))
            .map(|field| format!("{}: {}", field.name, flatten(&field.node, ", ")))
            .collect(),
        _ => return node.text().unwrap_or_default().into(),
    };
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(separator)
}

/// `acceptanceCriteria` as `Acceptance criteria`.
fn label(name: &str) -> String {
    let mut label = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            label.push(' ');
        }
        match c {
            '_' => label.push(' '),
            _ if label.is_empty() => label.extend(c.to_uppercase()),
            _ => label.extend(c.to_lowercase()),
        }
        previous = c;
    }
    label
}
