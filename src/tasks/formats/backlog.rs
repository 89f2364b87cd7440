//! Backlog.md: a Markdown file for each task, with its status in the front matter.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use crate::sys::text;
use crate::tasks::file::{self, ListFile};
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::status::Status;
use crate::tasks::task::{ListContents, Task};
use crate::tasks::tree::{Node, normalise};
use crate::tasks::{order, progress, records};

const USUAL_STATUSES: [&str; 3] = ["To Do", "In Progress", "Done"];

/// A folder such as `backlog/tasks`, or one file of it.
pub struct Backlog;

impl ListFormat for Backlog {
    fn add_tasks(&self, _file: &ListFile, _list: &mut ListContents) -> Result<Recognition> {
        Ok(Recognition::OtherFormat)
    }

    fn add_folder(&self, files: &[ListFile], list: &mut ListContents) -> Result<Recognition> {
        let Some(sample) = files.iter().find(|file| is_task(file)) else {
            return Ok(Recognition::OtherFormat);
        };
        let folder = sample.path.parent().unwrap_or(Path::new(""));
        let statuses = statuses(folder);
        let mut heads = Vec::new();
        let mut ranks = Vec::new();
        for file in files {
            let Some((head, body)) = split(&file.text) else {
                if !file
                    .path
                    .to_string_lossy()
                    .to_lowercase()
                    .ends_with("readme.md")
                {
                    let remark = "this file has no front matter, so it is no task";
                    list.doubts.add(&file.path, 1, remark);
                }
                continue;
            };
            let head = Node::from_yaml_start(file, &without_mentions(head))?;
            let task = task(file, &head, body, &statuses)?;
            // The order of `backlog task list`: by priority, with none last, and then by number.
            let priority = head.get(&["priority"]).filter(|node| node.text().is_some());
            let priority = priority.and_then(|node| records::priority(file, node).ok());
            ranks.push((priority.unwrap_or(f64::MAX), order::numbers_in(task.name())));
            list.tasks.push(task);
            heads.push(head);
        }
        order::rank(&mut list.tasks, &ranks);
        link(folder, &heads, list);
        Ok(Recognition::Read)
    }
}

/// The front matter with its first line, and what follows it.
fn split(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim_start().strip_prefix("---")?;
    let (head, rest) = text.split_at(text.len() - rest.len() + rest.find("\n---")? + 1);
    Some((head, rest.trim_start_matches('-')))
}

/// Whether a file is a task as Backlog.md writes them. Plans of other kinds have front matter too.
fn is_task(file: &ListFile) -> bool {
    let head = split(&file.text).unwrap_or_default().0;
    let value = |key: &str| head.lines().find_map(|line| line.strip_prefix(key));
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let is_named_by = |id: &str| {
        name.split(" - ")
            .next()
            .is_some_and(|start| normalise(start) == normalise(id))
    };
    let is_in_place = file
        .path
        .parent()
        .is_some_and(|folder| folder.ends_with("backlog/tasks"));
    value("status:").is_some()
        && value("id:")
            .is_some_and(|id| is_in_place || is_named_by(id) || value("created_date:").is_some())
}

/// Backlog.md accepts `assignee: @name`, which is not YAML.
fn without_mentions(head: &str) -> String {
    let mend = |line: &str| {
        let names_people = ["assignee:", "reporter:", "- @"]
            .iter()
            .any(|key| line.trim_start().starts_with(key));
        if names_people {
            line.replace('@', "_")
        } else {
            line.into()
        }
    };
    head.split_inclusive('\n').map(mend).collect()
}

/// The columns of the project's board, from the first to the last.
fn statuses(folder: &Path) -> Vec<String> {
    let read = |name: &str| {
        let config = ListFile::read_all(&folder.join(name)).ok()?.pop()?;
        let config = Node::from_yaml_start(&config, &config.text.replace('@', "_")).ok()?;
        let names = config.items_of("statuses").iter().filter_map(Node::text);
        Some(names.map(String::from).collect::<Vec<_>>()).filter(|names| !names.is_empty())
    };
    let configured = ["../config.yml", "../../backlog.config.yml"]
        .into_iter()
        .find_map(read);
    configured.unwrap_or_else(|| USUAL_STATUSES.map(String::from).into())
}

fn task(file: &ListFile, head: &Node, body: &str, statuses: &[String]) -> Result<Task> {
    let field = head.field(&["status"]);
    let word = field.and_then(|field| field.node.text());
    let (Some(id), Some(title), Some(field), Some(word)) =
        (head.text_of("id"), head.text_of("title"), field, word)
    else {
        return Err(file.error(
            1,
            "a task needs `id`, `title` and `status` in its front matter; add them",
        ));
    };
    let is_done = |name: &&String| Status::of(name) == Some(Status::Done);
    let done = statuses
        .iter()
        .rfind(is_done)
        .or(statuses.last())
        .map_or("", String::as_str);
    let open = statuses
        .iter()
        .find(|name| Status::of(name) == Some(Status::Open));
    let open = open.or(statuses.first()).map_or("", String::as_str);
    let is = |name: &str| name.to_lowercase() == word.to_lowercase();
    let status = match Status::of(word) {
        _ if is(done) => Status::Done,
        Some(status) => status,
        None if is(open) => Status::Open,
        None => Status::Waiting,
    };
    let is_prose = |line: &&str| !(line.starts_with("<!--") && line.trim_end().ends_with("-->"));
    let details: Vec<_> = body.lines().filter(is_prose).collect();
    let mut task = Task {
        key: id.to_lowercase(),
        id: Some(id.into()),
        title: text::one_line(title, usize::MAX),
        details: details.join("\n").trim().into(),
        file: file.path.clone(),
        line: file.line_of(field.name_span.start),
        context: title.into(),
        markers: vec![progress::marker(file, field, done, open)],
        ..Task::default()
    };
    status.apply(&text::one_line(word, 40), &mut task);
    Ok(task)
}

/// Resolves dependencies, by number. Finished tasks move to `completed`. A parent waits for its subtasks.
fn link(folder: &Path, heads: &[Node], list: &mut ListContents) {
    let tasks = &mut list.tasks;
    let number_of = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        order::numbers_in(name.split(' ').next().unwrap_or_default())
    };
    let completed = file::entries(&folder.join("../completed"), |name| name.ends_with(".md"));
    let completed: HashSet<_> = completed.iter().map(|path| number_of(path)).collect();
    let mut places = HashMap::<_, Vec<usize>>::new();
    for (place, task) in tasks.iter().enumerate() {
        let twins = places.entry(order::numbers_in(task.name())).or_default();
        if !twins.is_empty() {
            let remark = "another task has this id too, so what depends on it waits for both";
            list.doubts.add(&task.file, task.line, remark);
        }
        twins.push(place);
    }
    let mut implied = HashSet::new();
    for (place, head) in heads.iter().enumerate() {
        for id in head.items_of("dependencies").iter().filter_map(Node::text) {
            let number = order::numbers_in(id);
            match places.get(&number) {
                Some(needs) => tasks[place].needs.extend(needs),
                None if completed.contains(&number) => {}
                None => tasks[place].wait_for_unknown(id),
            }
        }
        let parent = head
            .text_of("parenttaskid")
            .and_then(|id| places.get(&order::numbers_in(id))?.first());
        implied.extend(
            parent
                .filter(|_| !tasks[place].optional)
                .map(|&parent| (parent, place)),
        );
    }
    order::add_implied_needs(tasks, implied);
}
