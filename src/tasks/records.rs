//! Lists in JSON or YAML, where each task is a record with fields.

use std::collections::HashMap;

use anyhow::Result;

use super::file::ListFile;
use super::task::{Company, ListContents, Marker, Task, key_from_title};
use super::tree::{Field, Node, NodeValue, normalise};
use crate::sys::text;

/// The keys that a list of records may stand under.
pub const LISTS: &[&str] = &["userstories", "tasks", "stories"];
const TITLE: &[&str] = &["title", "name", "description"];
const DONE: &[&str] = &["passes", "completed", "done", "status"];
const NEEDS: &[&str] = &["dependson", "dependencies"];
/// Fields that say nothing about the work itself.
const BOOKKEEPING: &[&str] = &["id", "priority", "optional", "parallelgroup", "civerified"];

/// Spellings of done and of open. A marker is changed to the other of its pair.
const STATES: &[(&str, &str)] = &[
    ("true", "false"),
    ("yes", "no"),
    ("on", "off"),
    ("y", "n"),
    ("1", "0"),
];
const DONE_STATUSES: &[&str] = &["done", "completed", "complete"];

const USUAL_PRIORITY: f64 = 3.0;

/// Whether a task is known to have a field of this name.
pub fn is_field(name: &str) -> bool {
    [TITLE, DONE, NEEDS, BOOKKEEPING, &["category"]]
        .iter()
        .any(|names| names.contains(&name))
}

/// Whether some JSON is meant as a task list.
pub fn is_list(root: &Node) -> bool {
    root.get(LISTS)
        .unwrap_or(root)
        .items()
        .first()
        .is_some_and(|record| record.field(DONE).is_some())
}

/// Adds a task for each record of the list in `root`.
pub fn add(file: &ListFile, root: &Node, list: &mut ListContents) -> Result<()> {
    let records = root.get(LISTS).unwrap_or(root);
    if !matches!(records.value, NodeValue::List(_) | NodeValue::Null) {
        return Err(file.error_at(
            records.span.start,
            "found no tasks; expected a list under `userStories` or `tasks`",
        ));
    }
    let records = records.items();
    if records.is_empty() {
        return Err(file.error_at(
            root.get(LISTS).unwrap_or(root).span.start,
            "the list has no tasks; add one",
        ));
    }
    refuse_repeats(file, root)?;
    let usual_marker = if root.get(&["tasks"]).is_some() {
        "completed"
    } else {
        "passes"
    };
    let marker_name = records
        .iter()
        .find_map(|record| record.field(&DONE[..3]))
        .map_or(usual_marker, |field| &field.name);
    // ralph-tui, whose files have these fields, tells no priorities apart beyond 5.
    let lowest = if root.field(&["name", "metadata"]).is_some() {
        5.0
    } else {
        f64::MAX
    };

    let has_groups = records.iter().any(|record| group(record).is_some());
    let first = list.tasks.len();
    for record in records {
        let mut task = task(file, record, marker_name)?;
        task.priority = task.priority.min(lowest);
        if has_groups {
            task.company = group(record).map_or(Company::Alone, |name| Company::Named(name.into()));
        }
        list.tasks.push(task);
    }
    link(file, records, &mut list.tasks[first..], first)?;
    list.branch = root
        .get(&["branchname"])
        .and_then(Node::text)
        .map(String::from);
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

/// The task in a record. `marker_name` is the field to add if it has none that says whether it is done.
fn task(file: &ListFile, record: &Node, marker_name: &str) -> Result<Task> {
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
    let (done, marker) = match record.field(DONE) {
        Some(field) if normalise(&field.name) == "status" => status(file, field),
        Some(field) => flag(file, field)?,
        None => (false, new_marker(file, record, title_field, marker_name)),
    };
    let id = record.get(&["id"]).and_then(Node::text).map(String::from);
    let is_detail = |field: &&Field| {
        let name = normalise(&field.name);
        field.name != title_field.name
            && ![DONE, NEEDS, BOOKKEEPING]
                .iter()
                .any(|names| names.contains(&&*name))
    };
    let details: Vec<_> = record
        .fields()
        .iter()
        .filter(is_detail)
        .filter_map(describe)
        .collect();
    let context = ["title", "description", "category", "steps"]
        .map(|name| record.field(&[name]).and_then(describe));
    Ok(Task {
        key: id.clone().unwrap_or_else(|| key_from_title(title)),
        id,
        title: text::one_line(title, usize::MAX),
        details: details.join("\n\n"),
        done,
        optional: record
            .field(&["optional"])
            .map(|field| flag(file, field))
            .transpose()?
            .is_some_and(|flag| flag.0),
        file: file.path.clone(),
        line: file.line_of(record.span.start),
        priority: record
            .get(&["priority"])
            .map_or(Ok(USUAL_PRIORITY), |node| priority(file, node))?,
        context: context.into_iter().flatten().collect(),
        marker,
        ..Task::default()
    })
}

/// Reads a field that is true or false: its value, and the marker that changes it.
fn flag(file: &ListFile, field: &Field) -> Result<(bool, Marker)> {
    let text = field.node.text().unwrap_or("false");
    let lower = text.to_lowercase();
    let pair = STATES
        .iter()
        .find(|(done, open)| lower == *done || lower == *open);
    let is_scalar = matches!(field.node.value, NodeValue::Text(_) | NodeValue::Null);
    let (Some((done, open)), true) = (pair, is_scalar) else {
        return Err(file.error_at(
            field.name_span.start,
            format!("`{}` must be true or false", field.name),
        ));
    };
    Ok((
        lower == *done,
        marker(
            file,
            field,
            &cased_like(text, done),
            &cased_like(text, open),
        ),
    ))
}

/// Reads a `status` field: whether it says done, and the marker that changes it.
fn status(file: &ListFile, field: &Field) -> (bool, Marker) {
    let is_done = field
        .node
        .text()
        .is_some_and(|text| DONE_STATUSES.contains(&&*text.to_lowercase()));
    let quote = if field.node.is_null() { "\"" } else { "" };
    (
        is_done,
        marker(
            file,
            field,
            &format!("{quote}done{quote}"),
            &format!("{quote}pending{quote}"),
        ),
    )
}

/// `word` in the letter case of `model`.
fn cased_like(model: &str, word: &str) -> String {
    match model.chars().filter(char::is_ascii_uppercase).count() {
        0 => word.into(),
        1 => word[..1].to_uppercase() + &word[1..],
        _ => word.to_uppercase(),
    }
}

/// The marker of a value that is there. Quotes around it stay.
fn marker(file: &ListFile, field: &Field, done: &str, open: &str) -> Marker {
    let span = field.node.span.clone();
    let written = file.text.get(span.clone()).unwrap_or_default();
    if field.node.is_null() && !matches!(written, "null" | "~") {
        let rest = &file.text[field.name_span.end..];
        let at = field.name_span.end + rest.find(':').map_or(0, |colon| colon + 1);
        return Marker {
            span: at..at,
            done: format!(" {done}"),
            open: format!(" {open}"),
        };
    }
    let quote = usize::from(written.len() >= 2 && written.starts_with(['"', '\'']));
    Marker {
        span: span.start + quote..span.end - quote,
        done: done.into(),
        open: open.into(),
    }
}

/// A field to add, laid out like the title's.
fn new_marker(file: &ListFile, record: &Node, title: &Field, name: &str) -> Marker {
    let text = &file.text;
    let key = title.name_span.start;
    let quote = if text[key..].starts_with('"') {
        "\""
    } else {
        ""
    };
    let colon = if text[title.name_span.end..].starts_with(":\"") {
        ":"
    } else {
        ": "
    };
    let newline = file.newline_near(key);
    // In a file of one line, the start of the line is too far to look at for every task.
    let indent = &text[file.line_start(key)..key];
    let (at, before, after) = if text[record.span.start..].starts_with('{') {
        let has_own_line = file.line_of(key) > file.line_of(record.span.start);
        let margin = &indent[..indent.len() - indent.trim_start().len()];
        let gap = if has_own_line {
            format!("{newline}{margin}")
        } else {
            colon[1..].into()
        };
        (
            record.fields().last().unwrap_or(title).node.span.end,
            format!(",{gap}"),
            String::new(),
        )
    } else {
        let gap = format!("{newline}{}", indent.replace(|c: char| c != '\t', " "));
        let is_one_line = |field: &&Field| {
            let span = &field.node.span;
            field.node.text().is_some()
                && file.line_of(field.name_span.start) == file.line_of(span.end)
        };
        match record
            .fields()
            .iter()
            .rfind(is_one_line)
            .map(|field| field.node.span.end)
        {
            Some(end) => (
                text[end..]
                    .find(['\r', '\n'])
                    .map_or(text.len(), |rest| end + rest),
                gap,
                String::new(),
            ),
            None => (key, String::new(), gap),
        }
    };
    let field = |value| format!("{before}{quote}{name}{quote}{colon}{value}{after}");
    Marker {
        span: at..at,
        done: field(true),
        open: field(false),
    }
}

fn priority(file: &ListFile, node: &Node) -> Result<f64> {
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

/// Resolves dependencies. An id that no task has does not block.
fn link(file: &ListFile, records: &[Node], tasks: &mut [Task], first: usize) -> Result<()> {
    let mut places = HashMap::new();
    for (place, task) in tasks.iter().enumerate() {
        let name = task.id.as_ref().unwrap_or(&task.title).to_lowercase();
        places
            .entry(name)
            .and_modify(|found| *found = None)
            .or_insert(Some(first + place));
    }
    for (record, task) in records.iter().zip(tasks) {
        for need in record.get(NEEDS).map_or(&[][..], Node::items) {
            let text = need.text().unwrap_or_default().to_lowercase();
            let names = if places.contains_key(&text) {
                vec![&*text]
            } else {
                text.split(',').map(str::trim).collect()
            };
            for (name, place) in names
                .into_iter()
                .filter_map(|name| Some((name, places.get(name)?)))
            {
                let twice = || {
                    file.error_at(
                        need.span.start,
                        format!("two tasks are called `{name}`; rename one"),
                    )
                };
                task.needs.push(place.ok_or_else(twice)?);
            }
        }
    }
    Ok(())
}

/// A field as prose, unless it is empty.
fn describe(field: &Field) -> Option<String> {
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

/// A value as text, with `separator` between its items.
fn flatten(node: &Node, separator: &str) -> String {
    let parts: Vec<_> = match &node.value {
        NodeValue::List(items) => items.iter().map(|item| flatten(item, "; ")).collect(),
        NodeValue::Map(map) => map
            .iter()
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
