//! Task Master's `tasks.json`, with tags or in the older form without.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::json::is_json;
use crate::sys::files::TextFile;
use crate::tasks::file::ListFile;
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::status::Status;
use crate::tasks::task::{ListContents, Marker, Task};
use crate::tasks::tree::{Field, Node};
use crate::tasks::{order, progress, records};

const USUAL_TAG: &str = "master";

/// The tasks of the current tag. Subtasks are details of their task, and are ticked with it.
pub struct TaskMaster;

impl ListFormat for TaskMaster {
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition> {
        let has = |name| file.text.contains(name);
        if !is_json(&file.text) || !has("\"tasks\"") || !(has("\"status\"") || has("\"master\"")) {
            return Ok(Recognition::OtherFormat);
        }
        let root = Node::from_json(file, 0..file.text.len())?;
        let tag = match root.get(records::LISTS) {
            Some(tasks) if tasks.items().iter().any(is_own_record) => None,
            Some(_) => return Ok(Recognition::OtherFormat),
            None => match current_tag(file, &root, list)? {
                None => return Ok(Recognition::OtherFormat),
                tag => tag,
            },
        };
        let records = records::records_in(file, tag.map_or(&root, |tag| &tag.node))?;
        let first = list.tasks.len();
        records::add_each(file, &records, "completed", list)?;
        let ids = ids(&records, first);
        let mut ranks = Vec::new();
        for ((place, record), task) in (first..).zip(&records).zip(&mut list.tasks[first..]) {
            // Ids start again in each tag, and the current tag may change during a loop.
            if let Some(tag) = tag.filter(|tag| tag.name != USUAL_TAG) {
                task.key = format!("{}/{}", tag.name, task.key);
            }
            let open = record
                .items_of("subtasks")
                .iter()
                .filter(|subtask| is_open(subtask));
            task.markers
                .extend(open.filter_map(|subtask| subtask_marker(file, subtask)));
            // `task-master next` goes on with a task that is under way, whatever that depends on.
            let subtask = next_subtask(record, &ids);
            if subtask.is_none() {
                link(record, place, task, &ids);
            }
            let needs = dependencies(subtask.unwrap_or(record)).count();
            ranks.push((
                subtask.is_none(),
                task.priority,
                needs,
                order::numbers_in(task.name()),
            ));
        }
        order::rank(&mut list.tasks[first..], &ranks);
        Ok(Recognition::Read)
    }
}

/// Whether a record has the fields that Task Master gives each task.
fn is_own_record(record: &Node) -> bool {
    let has = |name| record.field(&[name]).is_some();
    has("status") && has("dependencies") && (has("teststrategy") || has("subtasks"))
}

/// The tag that `.taskmaster/state.json` names, or else `master`, or else the only one. `None` if there are no tags.
fn current_tag<'a>(
    file: &ListFile,
    root: &'a Node,
    list: &mut ListContents,
) -> Result<Option<&'a Field>> {
    let is_tag = |field: &&Field| field.node.field(&["tasks"]).is_some();
    let tags: Vec<_> = root.fields().iter().filter(is_tag).collect();
    let named = |name: &str| tags.iter().copied().find(|tag| tag.name == name);
    let chosen = tag_in_state(&file.path).and_then(|name| named(&name));
    let current = match (chosen.or_else(|| named(USUAL_TAG)), &tags[..]) {
        (Some(tag), _) | (None, &[tag]) => tag,
        (None, []) => return Ok(None),
        (None, [first, ..]) => {
            let message = "there are several tags, and none is current; choose one with `task-master use-tag`";
            return Err(file.error_at(first.name_span.start, message));
        }
    };
    for tag in tags.iter().filter(|tag| tag.name != current.name) {
        if tag.node.items_of("tasks").iter().any(is_open) {
            let remark = format!(
                "only the tag `{}` is read; choose another with `task-master use-tag`",
                current.name
            );
            list.doubts.add_at(file, tag.name_span.start, remark);
        }
    }
    Ok(Some(current))
}

fn tag_in_state(list: &Path) -> Option<String> {
    let state = TextFile::read(&list.parent()?.join("../state.json"), 1 << 20).ok()?;
    let state: serde_json::Value = serde_json::from_str(&state.text).ok()?;
    state["currentTag"].as_str().map(String::from)
}

fn status(record: &Node) -> Option<Status> {
    Status::of(record.text_of("status").unwrap_or("pending"))
}

fn is_open(record: &Node) -> bool {
    matches!(status(record), Some(Status::Open | Status::Started))
}

/// The marker that ticks a subtask with its task. To open the task again leaves it as it is.
fn subtask_marker(file: &ListFile, subtask: &Node) -> Option<Marker> {
    let field = subtask.field(&["status"])?;
    Some(progress::marker(file, field, "done", field.node.text()?))
}

fn dependencies(record: &Node) -> impl Iterator<Item = &str> {
    record
        .items_of("dependencies")
        .iter()
        .filter_map(Node::text)
}

/// The place of the task to wait for, by an id such as `3`, or `3.2` for its subtask. `None` if that is done.
type Ids = HashMap<String, Option<usize>>;

fn ids(records: &[&Node], first: usize) -> Ids {
    let mut ids = Ids::new();
    for (place, record) in (first..).zip(records) {
        let unless_done = |node| (status(node) != Some(Status::Done)).then_some(place);
        let id = record.text_of("id").unwrap_or_default();
        ids.insert(id.to_owned(), unless_done(record));
        for subtask in record.items_of("subtasks") {
            let part = subtask.text_of("id").unwrap_or_default();
            ids.insert(format!("{id}.{part}"), unless_done(subtask));
        }
    }
    ids
}

/// The subtask that Task Master would go on with, if the task is in progress.
fn next_subtask<'a>(record: &'a Node, ids: &Ids) -> Option<&'a Node> {
    let own = record.text_of("id")?;
    let is_done = |id: &str| {
        let whole = if id.contains('.') {
            id.into()
        } else {
            format!("{own}.{id}")
        };
        ids.get(&whole) == Some(&None)
    };
    let subtasks = record.items_of("subtasks").iter();
    subtasks
        .filter(|subtask| is_open(subtask) && dependencies(subtask).all(is_done))
        .min_by_key(|subtask| dependencies(subtask).count())
        .filter(|_| status(record) == Some(Status::Started))
}

/// Resolves a task's dependencies. As in Task Master, an id that no task has blocks.
fn link(record: &Node, place: usize, task: &mut Task, ids: &Ids) {
    for id in dependencies(record) {
        match ids.get(id) {
            Some(need) => task.needs.extend(need.filter(|&need| need != place)),
            None => task.wait_for_unknown(id),
        }
    }
}
