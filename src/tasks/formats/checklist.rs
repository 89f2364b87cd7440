//! Checklists in Markdown: which boxes are tasks, and in what order they are taken.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use crate::sys::files::TextFile;
use crate::sys::text;
use crate::tasks::depends;
use crate::tasks::doubts::STRAY_BOX;
use crate::tasks::file::ListFile;
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::outline::{Headings, Outline, OutlineItem};
use crate::tasks::task::{Company, ListContents, Task, TaskGroup, key_from_title};
use crate::tasks::tree::{Node, normalise};

const OPTIONAL_SECTIONS: &str = "Optional,Future,Future Enhancements,Nice to Have";

/// A Markdown file with a checkbox for each task.
pub struct Checklist;

impl ListFormat for Checklist {
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition> {
        let outline = Outline::parse(file)?;
        for &stray in &outline.strays {
            list.doubts.add_at(file, stray, STRAY_BOX);
        }
        if outline.items.is_empty() {
            return Ok(Recognition::OtherFormat);
        }
        add_checkboxes(file, &outline, list)?;
        Ok(Recognition::Read)
    }
}

/// The conventions by which a checklist is read.
#[derive(Clone, Copy, PartialEq)]
enum ChecklistStyle {
    /// A box under another is a detail of it, unless it is numbered as Kiro numbers subtasks.
    Plain,
    /// Every box is a task, and headings give priorities.
    FixPlan,
    /// Only boxes with an id are tasks, and phases run in order.
    SpecKit,
}

impl ChecklistStyle {
    fn detect(file: &ListFile, items: &[OutlineItem]) -> Self {
        let ids: Vec<_> = items
            .iter()
            .filter_map(|item| item.checkbox.spec_id())
            .take(2)
            .collect();
        let name = normalise(&file.path.file_name().unwrap_or_default().to_string_lossy());
        let is_sign = |heading: &String| {
            heading_priority(heading).is_some() || normalise(heading).ends_with("fixplan")
        };
        if matches!(ids[..], [_, _] | [("T001", _)]) {
            Self::SpecKit
        } else if name.starts_with("fixplan")
            || items.iter().any(|item| item.headings.iter().any(is_sign))
        {
            Self::FixPlan
        } else {
            Self::Plain
        }
    }
}

/// A box that is a task, or a group of tasks.
struct TaskBox<'a> {
    item: &'a OutlineItem<'a>,
    id: Option<&'a str>,
    title: &'a str,
    /// Where its details end.
    end: usize,
    /// The entry whose number its own extends.
    parent: Option<usize>,
    optional: bool,
    is_group: bool,
}

fn add_checkboxes(file: &ListFile, outline: &Outline, list: &mut ListContents) -> Result<()> {
    let style = ChecklistStyle::detect(file, &outline.items);
    let entries = entries(file, &outline.items, style);
    let waves = waves(file, outline)?;
    let tick = if style == ChecklistStyle::SpecKit {
        "X"
    } else {
        "x"
    };
    // The place in the list of each group, by its place among the entries.
    let mut groups = HashMap::new();
    let first = list.tasks.len();
    let mut priority = 0.0;
    let mut stage = 0;
    let mut phase = None;
    let is_kiro = !waves.is_empty()
        || file.text.contains("_Requirements:")
        || entries.iter().any(|entry| entry.parent.is_some());
    // The place in the list of the first of the latest neighbours, and their headings.
    let mut neighbours = None::<(usize, &Headings)>;
    for (place, entry) in entries.iter().enumerate() {
        let OutlineItem {
            checkbox,
            line,
            headings,
            ..
        } = entry.item;
        let id = entry.id;
        let markers = vec![checkbox.marker(line.start, tick)];
        let above = || std::iter::successors(entry.parent, |&parent| entries[parent].parent);
        let group = above().find_map(|parent| groups.get(&parent).copied());
        if entry.is_group {
            groups.insert(place, list.groups.len());
            list.groups.push(TaskGroup {
                done: checkbox.done,
                markers,
                parent: group,
            });
            continue;
        }
        priority = headings
            .iter()
            .rev()
            .find_map(|heading| heading_priority(heading))
            .unwrap_or(priority);
        let own_phase = headings
            .iter()
            .rfind(|heading| normalise(heading).starts_with("phase"));
        if style == ChecklistStyle::SpecKit && phase != own_phase {
            phase = own_phase;
            stage += 1;
        }
        // A task in no wave, such as a checkpoint, follows all that is above it.
        let wave = id
            .into_iter()
            .chain(above().filter_map(|parent| entries[parent].id))
            .find_map(|id| waves.get(id));
        stage = stage.max(wave.copied().unwrap_or_default());

        let is_alone = match style {
            ChecklistStyle::SpecKit => !checkbox.text.contains("[P]"),
            ChecklistStyle::Plain | ChecklistStyle::FixPlan => is_kiro,
        };
        neighbours.take_if(|(_, theirs)| is_alone || !Rc::ptr_eq(*theirs, headings));
        let company = match wave {
            Some(wave) => Company::Named(wave.to_string()),
            None if is_alone => Company::Alone,
            None => Company::Neighbours(neighbours.get_or_insert((list.tasks.len(), headings)).0),
        };

        let parent = entry.parent.map(|parent| &entries[parent]);
        let parent_key = parent.map(|parent| key_from_title(parent.title));
        // Kiro's numbers shift when a task is inserted, so they make no key.
        let key = match id {
            Some(id) if style == ChecklistStyle::SpecKit => id.to_owned(),
            _ => key_from_title(entry.title),
        };
        list.tasks.push(Task {
            key,
            id: id.map(String::from),
            title: text::one_line(entry.title, usize::MAX),
            details: details(file, entry, parent),
            done: checkbox.done,
            optional: entry.optional,
            file: file.path.clone(),
            line: file.line_of(line.start),
            priority: if style == ChecklistStyle::FixPlan {
                priority
            } else {
                0.0
            },
            stage: wave.copied().unwrap_or(stage),
            company,
            group,
            context: format!("{:?} {headings:?} {parent_key:?}", file.path.file_name()),
            markers,
            ..Task::default()
        });
    }
    depends::link(first, list);
    note_uncounted_boxes(file, &outline.items, &entries, list);
    Ok(())
}

/// Names each open box that is no task, and that no open task has among its details.
fn note_uncounted_boxes(
    file: &ListFile,
    items: &[OutlineItem],
    entries: &[TaskBox],
    list: &mut ListContents,
) {
    let starts: HashSet<_> = entries.iter().map(|entry| entry.item.line.start).collect();
    let is_entry = |item: &&OutlineItem| starts.contains(&item.line.start);
    for item in items {
        let mut above = std::iter::successors(Some(item), |item| Some(&items[item.parent?]));
        let remark = match above.find(is_entry) {
            _ if item.checkbox.done || item.checkbox.text.is_empty() => continue,
            Some(owner) if !owner.checkbox.done => continue,
            Some(_) => "this box is open, but the task above it is ticked, so it is not taken",
            None => "this box has no id such as T001, so it is no task",
        };
        list.doubts.add_at(file, item.line.start, remark);
    }
}

/// The boxes that are tasks or groups, in file order.
fn entries<'a>(
    file: &ListFile,
    items: &'a [OutlineItem],
    style: ChecklistStyle,
) -> Vec<TaskBox<'a>> {
    let optional_sections = optional_sections(&file.path);
    let mut entries = Vec::<TaskBox>::new();
    let mut numbered = HashMap::new();
    // Whether each item is a task or lies under one.
    let mut is_covered = Vec::new();
    for item in items {
        let checkbox = &item.checkbox;
        let named = if style == ChecklistStyle::SpecKit {
            checkbox.spec_id()
        } else {
            checkbox.number()
        };
        let parent = named.and_then(|(id, _)| numbered.get(id.rsplit_once('.')?.0).copied());
        // `1.5 seconds is too slow` is not a subtask.
        let named = named.filter(|(id, _)| {
            parent.is_some() || !id.contains('.') || !starts_small(checkbox.text)
        });
        let is_nested = item.parent.is_some_and(|parent| is_covered[parent]);
        let is_task = !checkbox.text.is_empty()
            && match style {
                ChecklistStyle::Plain => !is_nested || parent.is_some(),
                ChecklistStyle::FixPlan => true,
                ChecklistStyle::SpecKit => named.is_some(),
            };
        is_covered.push(is_task || is_nested);
        if !is_task {
            continue;
        }
        if let Some(last) = entries.last_mut() {
            last.end = last.end.min(item.line.start);
        }
        let optional = checkbox.starred
            || parent.is_some_and(|parent: usize| entries[parent].optional)
            || item
                .headings
                .iter()
                .any(|heading| optional_sections.contains(&normalise(heading)));
        // A task whose subtasks are all optional still has its own work to do.
        if let Some(parent) = parent.filter(|&parent| !optional || entries[parent].optional) {
            entries[parent].is_group = true;
        }
        numbered.extend(named.map(|(id, _)| (id, entries.len())));
        let title = match named {
            Some((_, rest)) if style == ChecklistStyle::SpecKit => untagged(rest),
            Some((_, rest)) => rest,
            None => checkbox.text,
        };
        entries.push(TaskBox {
            item,
            id: named.map(|(id, _)| id),
            title,
            end: item.end,
            parent,
            optional,
            is_group: false,
        });
    }
    entries
}

/// Whether the word after the number starts in lower case.
fn starts_small(text: &str) -> bool {
    text.split_whitespace()
        .nth(1)
        .is_some_and(|word| word.starts_with(char::is_lowercase))
}

/// A Spec Kit title without the `[P]` and `[US1]` in front.
fn untagged(mut title: &str) -> &str {
    while let Some((tag, rest)) = title
        .strip_prefix('[')
        .and_then(|title| title.split_once(']'))
    {
        if tag != "P" && !tag.starts_with("US") {
            break;
        }
        title = rest.trim_start();
    }
    title
}

/// All else that the file says about a task: its own lines, those of its group, and its section.
fn details(file: &ListFile, entry: &TaskBox, parent: Option<&TaskBox>) -> String {
    let mut parts = Vec::new();
    let own = beneath(file, entry);
    if !own.is_empty() {
        parts.push(own);
    }
    if let Some(parent) = parent {
        let whole = format!("Part of: {}\n{}", parent.title, beneath(file, parent));
        parts.push(text::clip(whole.trim_end(), 2000).into_owned());
    }
    if let Some(section) = entry.item.headings.last() {
        parts.push(format!("Section: {section}"));
    }
    parts.join("\n\n")
}

/// The lines under an entry, moved to the left edge.
fn beneath(file: &ListFile, entry: &TaskBox) -> String {
    let lines = || {
        file.text[entry.item.line.end..entry.end]
            .lines()
            .skip(1)
            .map(str::trim_end)
    };
    let margin = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let least = lines()
        .filter(|line| !line.is_empty())
        .map(margin)
        .min()
        .unwrap_or_default();
    let lines = lines()
        .skip_while(|line| line.is_empty())
        .map(|line| line.get(least..).unwrap_or_default());
    lines.collect::<Vec<_>>().join("\n")
}

/// The rank that a heading such as `High Priority` gives its tasks.
fn heading_priority(heading: &str) -> Option<f64> {
    let heading = normalise(heading);
    let level = heading
        .strip_suffix("priority")
        .or_else(|| heading.strip_prefix("priority"))?;
    ["critical", "high", "medium", "low"]
        .into_iter()
        .zip(0..)
        .find(|(name, _)| *name == level)
        .map(|(_, rank)| rank.into())
}

/// The headings under which tasks are optional.
/// `OPTIONAL_SECTIONS` in a `.ralphrc`, beside the list or beside its `.ralph` folder, replaces the usual ones.
pub fn optional_sections(list: &Path) -> HashSet<String> {
    let folder = list.parent().unwrap_or(list);
    let folder = match folder.parent() {
        Some(project) if folder.ends_with(".ralph") => project,
        _ => folder,
    };
    let settings = TextFile::read(&folder.join(".ralphrc"), 1 << 20)
        .unwrap_or_default()
        .text;
    let words = settings
        .lines()
        .filter(|line| line.contains("OPTIONAL_SECTIONS="))
        .filter_map(shlex::split)
        .flatten();
    let chosen = words
        .filter_map(|word| word.strip_prefix("OPTIONAL_SECTIONS=").map(String::from))
        .next_back();
    chosen
        .as_deref()
        .unwrap_or(OPTIONAL_SECTIONS)
        .split(',')
        .map(normalise)
        .filter(|name| !name.is_empty())
        .collect()
}

/// The wave of each task number in Kiro's dependency graph.
fn waves(file: &ListFile, outline: &Outline) -> Result<HashMap<String, usize>> {
    let graph = outline.fences.iter().find(|fence| {
        fence
            .headings
            .iter()
            .any(|heading| normalise(heading).ends_with("dependencygraph"))
            && fence.text(file).contains("\"waves\"")
    });
    let Some(graph) = graph else {
        return Ok(HashMap::new());
    };
    let graph = Node::from_json(file, graph.content.clone())?;
    let mut places = HashMap::new();
    for (place, wave) in graph
        .get(&["waves"])
        .map_or(&[][..], Node::items)
        .iter()
        .enumerate()
    {
        let numbers = wave
            .get(&["tasks"])
            .unwrap_or(wave)
            .items()
            .iter()
            .filter_map(Node::text);
        places.extend(numbers.map(|number| (number.trim_end_matches('.').to_owned(), place)));
    }
    Ok(places)
}
