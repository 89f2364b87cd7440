//! Lists in JSON or YAML whose tasks stand in phases.

use anyhow::Result;

use super::json::is_json;
use super::yaml::is_yaml;
use crate::tasks::file::ListFile;
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::progress::{FLAGS, STATUSES, Spelling};
use crate::tasks::records;
use crate::tasks::task::{ListContents, Task, TaskGroup};
use crate::tasks::tree::{Node, NodeValue};

/// `{"phases": [{"tasks": [...]}]}`. A phase starts once the one before it is done.
pub struct Phases;

impl ListFormat for Phases {
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition> {
        let root = if !file.text.contains("hases") {
            return Ok(Recognition::OtherFormat);
        } else if is_json(&file.text) {
            Node::from_json(file, 0..file.text.len())?
        } else if is_yaml(&file.text) && file.text.lines().any(|line| line.starts_with("phases:")) {
            Node::from_yaml(file)?
        } else {
            return Ok(Recognition::OtherFormat);
        };
        let phases = root.items_of("phases");
        let records: Vec<_> = phases.iter().flat_map(tasks_of).collect();
        if records.is_empty() || root.get(records::LISTS).is_some() {
            return Ok(Recognition::OtherFormat);
        }
        let first = list.tasks.len();
        records::add_each(file, &records, "completed", list)?;
        let spelling = Spelling::of(&phases.iter().collect::<Vec<_>>(), "completed");
        let mut start = first;
        for (stage, phase) in phases.iter().enumerate() {
            add_phase(file, phase, &spelling, stage, start, list)?;
            start += tasks_of(phase).len();
        }
        records::link(file, &records, first, list)?;
        list.branch = records::branch(&root);
        Ok(Recognition::Read)
    }
}

fn tasks_of(phase: &Node) -> &[Node] {
    let tasks = phase.get(records::LISTS).or(phase.get(&["subtasks"]));
    match tasks.map(|tasks| &tasks.value) {
        Some(NodeValue::List(tasks)) => tasks,
        _ => &[],
    }
}

/// Puts the tasks from the place `start` on into their phase, which is ticked with the last of them.
fn add_phase(
    file: &ListFile,
    phase: &Node,
    spelling: &Spelling,
    stage: usize,
    start: usize,
    list: &mut ListContents,
) -> Result<()> {
    let mut whole = Task::default();
    spelling.read(file, phase, &mut whole, &mut list.doubts)?;
    if tasks_of(phase).is_empty() && whole.is_due() {
        let remark = "this phase has no list under `tasks`, so it is left out";
        list.doubts.add_at(file, phase.span.start, remark);
    }
    let name = phase.get(records::TITLE).or(phase.get(&["phase", "id"]));
    let name = name.and_then(Node::text);
    for (record, task) in tasks_of(phase).iter().zip(&mut list.tasks[start..]) {
        if whole.done && record.field(FLAGS).or(record.field(STATUSES)).is_none() {
            let message = "this task does not say whether it is done, though its phase is; give it `completed`, true or false";
            return Err(file.error(task.line, message));
        }
        if !task.done && task.hold.is_none() {
            task.optional |= whole.optional;
            task.hold.clone_from(&whole.hold);
        }
        task.stage = stage;
        task.group = Some(list.groups.len());
        if let Some(name) = name {
            task.context += name;
            task.details = format!("{}\n\nPhase: {name}", task.details)
                .trim_start()
                .into();
        }
    }
    list.groups.push(TaskGroup {
        done: whole.done,
        markers: whole.markers,
        parent: None,
    });
    Ok(())
}
