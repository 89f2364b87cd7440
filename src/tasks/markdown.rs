//! Checklists in Markdown: which boxes are tasks, and in what order they are taken.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::outline::{Item, Outline};
use super::source::{Marker, Source};
use super::tree::{Node, normal};
use super::{Group, Task, TaskList, checkbox, key_of, records};
use crate::sys::files::TextFile;
use crate::sys::text;

const OPTIONAL_SECTIONS: &str = "Optional,Future,Future Enhancements,Nice to Have";

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// A box under another is a detail of it, unless it is numbered as Kiro numbers subtasks.
    Checklist,
    /// Every box is a task, and headings give priorities.
    FixPlan,
    /// Only boxes with an id are tasks, and phases run in order.
    SpecKit,
}

impl Dialect {
    fn of(source: &Source, items: &[Item]) -> Self {
        let ids: Vec<_> = items
            .iter()
            .filter_map(|item| item.checkbox.spec_id())
            .take(2)
            .collect();
        let name = normal(
            &source
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy(),
        );
        let is_sign = |heading: &String| {
            heading_priority(heading).is_some() || normal(heading).ends_with("fixplan")
        };
        if matches!(ids[..], [_, _] | [("T001", _)]) {
            Self::SpecKit
        } else if name.starts_with("fixplan")
            || items.iter().any(|item| item.headings.iter().any(is_sign))
        {
            Self::FixPlan
        } else {
            Self::Checklist
        }
    }
}

/// A box that is a task, or a group of tasks.
struct Entry<'a> {
    item: &'a Item<'a>,
    id: Option<&'a str>,
    title: &'a str,
    /// Where its details end.
    end: usize,
    /// The entry whose number its own extends.
    parent: Option<usize>,
    optional: bool,
    is_group: bool,
}

pub fn add(source: &Source, list: &mut TaskList) -> Result<()> {
    let outline = Outline::of(source)?;
    if outline.items.is_empty() {
        return add_from_fence(source, &outline, list);
    }
    let dialect = Dialect::of(source, &outline.items);
    let entries = entries(source, &outline.items, dialect);
    let waves = waves(source, &outline)?;
    let (mut groups, mut places) = (HashMap::new(), HashMap::new());
    let (mut priority, mut stage, mut phase) = (0.0, 0, None);
    for (place, entry) in entries.iter().enumerate() {
        let (
            Item {
                checkbox,
                line,
                headings,
                ..
            },
            id,
        ) = (entry.item, entry.id);
        let marker = Marker {
            span: line.start + checkbox.inside.start..line.start + checkbox.inside.end,
            done: if dialect == Dialect::SpecKit {
                "X"
            } else {
                "x"
            }
            .into(),
            open: " ".into(),
        };
        let above = || std::iter::successors(entry.parent, |&parent| entries[parent].parent);
        let group = above().find_map(|parent| groups.get(&parent).copied());
        if entry.is_group {
            groups.insert(place, list.groups.len());
            list.groups.push(Group {
                done: checkbox.done,
                marker,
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
            .rfind(|heading| normal(heading).starts_with("phase"));
        if dialect == Dialect::SpecKit && std::mem::replace(&mut phase, own_phase) != own_phase {
            stage += 1;
        }
        // A task in no wave, such as a checkpoint, follows all that is above it.
        let wave = id
            .into_iter()
            .chain(above().filter_map(|parent| entries[parent].id))
            .find_map(|id| waves.get(id));
        stage = stage.max(wave.copied().unwrap_or_default());

        let parent = entry.parent.map(|parent| &entries[parent]);
        let parent_key = parent.map(|parent| key_of(parent.title));
        let is_named = dialect == Dialect::SpecKit;
        let needs = named_needs(entry.title)
            .filter_map(|id| places.get(id).copied())
            .collect();
        places.extend(id.map(|id| (id, list.tasks.len())));
        list.tasks.push(Task {
            // Kiro's numbers shift when a task is inserted, so they make no key.
            key: id
                .filter(|_| is_named)
                .map_or_else(|| key_of(entry.title), String::from),
            id: id.map(String::from),
            title: text::one_line(entry.title, usize::MAX),
            details: details(source, entry, parent),
            done: checkbox.done,
            optional: entry.optional,
            file: source.path.clone(),
            line: source.line_of(line.start),
            priority: if dialect == Dialect::FixPlan {
                priority
            } else {
                0.0
            },
            stage: wave.copied().unwrap_or(stage),
            needs,
            group,
            context: format!("{:?} {headings:?} {parent_key:?}", source.path.file_name()),
            marker,
        });
    }
    Ok(())
}

fn entries<'a>(source: &Source, items: &'a [Item], dialect: Dialect) -> Vec<Entry<'a>> {
    let optional_sections = optional_sections(&source.path);
    let (mut entries, mut numbered) = (Vec::<Entry>::new(), HashMap::new());
    // Whether each item is a task or lies under one.
    let mut is_covered = Vec::new();
    for item in items {
        let checkbox = &item.checkbox;
        let named = if dialect == Dialect::SpecKit {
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
            && match dialect {
                Dialect::Checklist => !is_nested || parent.is_some(),
                Dialect::FixPlan => true,
                Dialect::SpecKit => named.is_some(),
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
                .any(|heading| optional_sections.contains(&normal(heading)));
        // A task whose subtasks are all optional still has its own work to do.
        if let Some(parent) = parent.filter(|&parent| !optional || entries[parent].optional) {
            entries[parent].is_group = true;
        }
        numbered.extend(named.map(|(id, _)| (id, entries.len())));
        let title = named.map_or(checkbox.text, |(_, rest)| {
            if dialect == Dialect::SpecKit {
                untagged(rest)
            } else {
                rest
            }
        });
        entries.push(Entry {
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

/// The ids in `(depends on T002, T003)`.
fn named_needs(title: &str) -> impl Iterator<Item = &str> {
    let ids = title
        .split_once("epends on")
        .map_or("", |(_, rest)| rest.split(')').next().unwrap_or(rest));
    ids.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| checkbox::is_spec_id(word))
}

fn details(source: &Source, entry: &Entry, parent: Option<&Entry>) -> String {
    let whole =
        parent.map(|parent| format!("Part of: {}\n{}", parent.title, beneath(source, parent)));
    let whole = whole.map(|whole| text::clip(whole.trim_end(), 2000).into_owned());
    let section = entry
        .item
        .headings
        .last()
        .map(|section| format!("Section: {section}"));
    let own = Some(beneath(source, entry)).filter(|own| !own.is_empty());
    [own, whole, section]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// The lines under an entry, moved to the left edge.
fn beneath(source: &Source, entry: &Entry) -> String {
    let lines = || {
        source.text[entry.item.line.end..entry.end]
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

fn heading_priority(heading: &str) -> Option<f64> {
    let heading = normal(heading);
    let level = heading
        .strip_suffix("priority")
        .or_else(|| heading.strip_prefix("priority"))?;
    ["critical", "high", "medium", "low"]
        .into_iter()
        .zip(0..)
        .find(|(name, _)| *name == level)
        .map(|(_, rank)| rank.into())
}

/// `OPTIONAL_SECTIONS` in a `.ralphrc`, beside the list or beside its `.ralph` folder, replaces the usual names.
fn optional_sections(list: &Path) -> HashSet<String> {
    let folder = list.parent().unwrap_or(list);
    let folder = folder
        .parent()
        .filter(|_| folder.ends_with(".ralph"))
        .unwrap_or(folder);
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
        .map(normal)
        .filter(|name| !name.is_empty())
        .collect()
}

/// The wave of each task number in Kiro's dependency graph.
fn waves(source: &Source, outline: &Outline) -> Result<HashMap<String, usize>> {
    let graph = outline.fences.iter().find(|fence| {
        fence
            .headings
            .iter()
            .any(|heading| normal(heading).ends_with("dependencygraph"))
            && fence.text(source).contains("\"waves\"")
    });
    let Some(graph) = graph else {
        return Ok(HashMap::new());
    };
    let graph = Node::from_json(source, graph.content.clone())?;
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

/// RalphCI's older `plan.md` keeps its tasks in a block of JSON.
fn add_from_fence(source: &Source, outline: &Outline, list: &mut TaskList) -> Result<()> {
    let has_marker = |text: &str| text.contains("\"passes\"") || text.contains("\"completed\"");
    for fence in outline
        .fences
        .iter()
        .filter(|fence| has_marker(fence.text(source)))
    {
        let root = Node::from_json(source, fence.content.clone())?;
        if records::is_list(&root) {
            return records::add(source, &root, list);
        }
    }
    Ok(())
}
