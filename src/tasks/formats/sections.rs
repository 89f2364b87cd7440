//! Plans in Markdown with a section for each task, as ralphex and superpowers write them.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;

use super::checklist::optional_sections;
use crate::sys::text;
use crate::tasks::checkbox::{self, Checkbox};
use crate::tasks::depends;
use crate::tasks::file::ListFile;
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::outline::{Heading, Outline, OutlineItem};
use crate::tasks::status::{Status, cased_like};
use crate::tasks::task::{Company, ListContents, Marker, Task, key_from_title};
use crate::tasks::tree::normalise;

/// What people put in the heading of a section that they have finished.
const DONE_SIGNS: [&str; 9] = [
    "✅",
    "✔",
    "✓",
    "(done)",
    "[done]",
    "(DONE)",
    "[DONE]",
    "(completed)",
    "(complete)",
];

/// `### Task 1: Title`, and all the text under it. Its boxes are steps, and are ticked together.
pub struct Sections;

impl ListFormat for Sections {
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition> {
        let mut titles = file
            .text
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix("##"));
        let is_yaml = file
            .path
            .extension()
            .is_some_and(|end| end == "yaml" || end == "yml");
        if is_yaml || !titles.any(|title| Title::parse(title.trim_matches('#')).is_some()) {
            return Ok(Recognition::OtherFormat);
        }
        let outline = Outline::parse(file)?;
        let sections = sections(file, &outline);
        if sections.is_empty() || is_checklist(file, &outline, &sections) {
            return Ok(Recognition::OtherFormat);
        }
        let first = list.tasks.len();
        let optional = optional_sections(&file.path);
        let opening = &file.text[..sections[0].heading.title.start];
        let has_opening = opening
            .lines()
            .any(|line| !line.trim().is_empty() && !line.starts_with('#'));
        for section in &sections {
            let mut task = section.task(file, list);
            task.optional |= section
                .heading
                .path
                .iter()
                .any(|name| optional.contains(&normalise(name)));
            if has_opening {
                task.details +=
                    "\n\nWhat the plan says above its first task holds for this one too.";
            }
            list.tasks.push(task);
        }
        // Each task of such a plan builds on the last, unless the plan says otherwise.
        let stating = depends::link(first, list);
        for (place, task) in list.tasks.iter_mut().enumerate().skip(first) {
            if !stating.contains(&place) {
                task.company = Company::Alone;
            }
        }
        note_what_is_left_out(file, &outline, &sections, list);
        Ok(Recognition::Read)
    }
}

/// The heading of a task.
struct Title<'a> {
    checkbox: Option<Checkbox<'a>>,
    id: Option<&'a str>,
    text: &'a str,
    /// Whether it starts with `Iteration`, as the entries of a log do too.
    is_iteration: bool,
}

impl<'a> Title<'a> {
    /// Reads `Task 2a: Title`, `Iteration 2: Title` or `[ ] Title`.
    fn parse(heading: &'a str) -> Option<Self> {
        let checkbox = checkbox::parse(heading).filter(|checkbox| !checkbox.text.is_empty());
        let text = checkbox.as_ref().map_or(heading, |checkbox| checkbox.text);
        let numbered = numbered(text);
        (numbered.is_some() || checkbox.is_some()).then(|| Self {
            checkbox,
            id: numbered.map(|(_, id, _)| id),
            text: numbered.map_or(text, |(_, _, rest)| rest),
            is_iteration: numbered.is_some_and(|(noun, ..)| noun.eq_ignore_ascii_case("iteration")),
        })
    }
}

/// The three parts of `Task 2a: Title`.
fn numbered(heading: &str) -> Option<(&str, &str, &str)> {
    let heading = heading.trim_start_matches(|c: char| !c.is_alphanumeric());
    let (noun, rest) = heading.split_once(char::is_whitespace)?;
    let rest = rest.trim_start().trim_start_matches('#');
    let end = rest
        .find(|c: char| !c.is_ascii_alphanumeric() && c != '.')
        .unwrap_or(rest.len());
    let (id, rest) = rest.split_at(end);
    let is_id = id.contains(|c: char| c.is_ascii_digit()) || id.len() == 1 && rest.starts_with(':');
    let is_noun = ["task", "iteration"]
        .iter()
        .any(|known| noun.eq_ignore_ascii_case(known));
    let title = rest.trim_start_matches([':', '：', ')', '-', '–', '—', '*', '~', ' ', '\t']);
    (is_noun && is_id).then(|| {
        (
            noun,
            id.trim_end_matches('.'),
            title.trim_end_matches(['*', '~']),
        )
    })
}

struct Section<'a> {
    heading: &'a Heading,
    title: Title<'a>,
    body: Range<usize>,
    steps: &'a [OutlineItem<'a>],
    /// The title and text of the section that gathers this one and others, as `Task 1` does `Task 1a`.
    part_of: Option<&'a str>,
}

/// The sections that are tasks. As in ralphex, one ends at the next task or at a heading of level 1 or 2.
fn sections<'a>(file: &'a ListFile, outline: &'a Outline<'a>) -> Vec<Section<'a>> {
    let title_of = |heading: &Heading| {
        let title = Title::parse(file.text.get(heading.title.clone())?)?;
        // In a checklist, a box in a heading only sums up those under it.
        (heading.level > 1 && (title.id.is_some() || outline.items.is_empty())).then_some(title)
    };
    let mut sections = Vec::new();
    let mut gathering = None;
    for (place, heading) in outline.headings.iter().enumerate() {
        gathering.take_if(|(level, _)| *level >= heading.level);
        let Some(title) = title_of(heading) else {
            continue;
        };
        let ends_it =
            |next: &&Heading| next.level < heading.level.max(3) || title_of(next).is_some();
        let next = outline.headings[place + 1..].iter().find(ends_it);
        let end = next.map_or(file.text.len(), |next| file.line_start(next.title.start));
        let [from, to] =
            [heading.end, end].map(|at| outline.items.partition_point(|item| item.line.start < at));
        let steps = outline.items.get(from..to).unwrap_or_default();
        let only_gathers = steps.is_empty() && next.is_some_and(|next| next.level > heading.level);
        let is_log_entry = steps.is_empty() && title.is_iteration;
        if only_gathers {
            gathering = file
                .text
                .get(heading.title.start..end)
                .map(|text| (heading.level, text));
        } else if !is_log_entry {
            sections.push(Section {
                heading,
                title,
                body: heading.end.min(end)..end,
                steps,
                part_of: gathering.map(|(_, text)| text),
            });
        }
    }
    sections
}

/// Whether the boxes are the tasks after all, as in a `fix_plan.md` or a list of Spec Kit.
fn is_checklist(file: &ListFile, outline: &Outline, sections: &[Section]) -> bool {
    let name = normalise(&file.path.file_name().unwrap_or_default().to_string_lossy());
    let has_spec_ids = outline
        .items
        .iter()
        .any(|item| item.checkbox.spec_id().is_some());
    let is_log = sections.iter().all(|section| section.title.is_iteration)
        && outline
            .items
            .first()
            .is_some_and(|item| item.line.start < sections[0].body.start);
    // One section, with most boxes outside it. The box that a tick adds does not count.
    let inside = sections[0].steps;
    let is_aside = sections.len() == 1
        && inside.iter().any(|step| step.checkbox.text != "Done")
        && outline.items.len() > 2 * inside.len();
    name.starts_with("fixplan") && !outline.items.is_empty() || has_spec_ids || is_log || is_aside
}

impl Section<'_> {
    fn task(&self, file: &ListFile, list: &mut ListContents) -> Task {
        let Title {
            id, text: title, ..
        } = self.title;
        let plain = match sign_at_edge(title) {
            Some(sign) => format!("{}{}", &title[..sign.start], &title[sign.end..]),
            None => title.into(),
        };
        let title = match text::one_line(&plain, usize::MAX) {
            title if title.is_empty() => format!("Task {}", id.unwrap_or_default()),
            title => title,
        };
        let body = file.text[self.body.clone()]
            .trim()
            .trim_end_matches("\n---");
        let above = &self.heading.path[..self.heading.path.len() - 1];
        let mut task = Task {
            // Numbers shift when a task is inserted, so they make no key.
            key: key_from_title(&title),
            id: id.map(String::from),
            title,
            details: body.trim_end().lines().collect::<Vec<_>>().join("\n"),
            file: file.path.clone(),
            line: file.line_of(self.heading.title.start),
            context: format!("{:?} {above:?}", file.path.file_name()),
            ..Task::default()
        };
        if let Some(whole) = self.part_of {
            let lines: Vec<_> = whole.trim_end().lines().collect();
            task.details += &format!("\n\nPart of: {}", text::clip(&lines.join("\n"), 2000));
        }
        self.read_progress(file, &mut task, list);
        task
    }

    /// A task is done when all its boxes are ticked. With no boxes, its heading or a `Status:` line may say so.
    fn read_progress(&self, file: &ListFile, task: &mut Task, list: &mut ListContents) {
        // To ralphex, a box whose text shows a box is an example.
        let is_example = |step: &&OutlineItem| {
            ["[ ]", "[x]"]
                .iter()
                .any(|it| step.checkbox.text.contains(it))
        };
        let steps = self.steps.iter().filter(|step| !is_example(step));
        let boxes = steps.map(|step| (&step.checkbox, step.line.start));
        let boxes: Vec<_> = boxes
            .chain(
                self.title
                    .checkbox
                    .iter()
                    .map(|it| (it, self.heading.title.start)),
            )
            .collect();
        let sign = self.done_sign(file);
        let says_done = sign.is_some();
        task.done = says_done;
        let mut is_unclear = self.looks_closed(file);
        if let Some((start, value)) = self.status_line(file) {
            match leading_status(value) {
                Some((status, word)) => {
                    status.apply(word, task);
                    task.markers.push(Marker {
                        span: start..start + word.len(),
                        done: cased_like(word, "done"),
                        open: cased_like(word, "pending"),
                    });
                }
                None => is_unclear |= boxes.is_empty(),
            }
        }
        task.markers.extend(sign);
        if !boxes.is_empty() {
            let are_ticked = boxes.iter().all(|(checkbox, _)| checkbox.done);
            if task.done && !are_ticked {
                let remark = "this task is called done, but has open boxes, so it is open";
                list.doubts.add(&task.file, task.line, remark);
            }
            task.done = are_ticked;
        }
        if is_unclear && !task.done && task.hold.is_none() {
            task.hold = Some("marked in a way that ralph does not know".into());
        }
        for step in self.steps.iter().filter(is_example) {
            if task.done && !step.checkbox.done {
                let remark =
                    "this box shows another, so it is taken for an example and not for a step";
                list.doubts.add_at(file, step.line.start, remark);
            }
        }
        for (checkbox, start) in boxes {
            let mut marker = checkbox.marker(start, "x");
            if checkbox.done {
                marker.done = file.text[marker.span.clone()].into();
            }
            task.markers.push(marker);
        }
        if task.markers.is_empty() {
            task.markers.push(self.new_box(file));
        }
    }

    fn done_sign(&self, file: &ListFile) -> Option<Marker> {
        let heading = &file.text[self.heading.title.clone()];
        let (offset, sign) = match sign_at_edge(heading) {
            Some(sign) => (0, sign),
            None => (
                heading.rfind(self.title.text)?,
                sign_at_edge(self.title.text)?,
            ),
        };
        let start = self.heading.title.start + offset;
        let span = start + sign.start..start + sign.end;
        self.title.checkbox.is_none().then(|| Marker {
            done: file.text[span.clone()].into(),
            open: " ".into(),
            span,
        })
    }

    /// Whether the heading is struck out, or ends as in `(cancelled)` or `— DONE`.
    fn looks_closed(&self, file: &ListFile) -> bool {
        let last = self.title.text.rsplit_once(['(', '[', '—', '–']);
        let last = last.or(self.title.text.rsplit_once(" - "));
        let status = last.and_then(|(_, word)| Status::of(word));
        matches!(status, Some(Status::Done | Status::Dropped))
            || file.text[self.heading.title.clone()].ends_with("~~")
    }

    /// Where the value starts of a line such as `**Status:** Done`, before the section's first box or block of code.
    fn status_line<'a>(&self, file: &'a ListFile) -> Option<(usize, &'a str)> {
        let mut end = self.body.start;
        for line in file.text[self.body.clone()].split_inclusive('\n') {
            end += line.len();
            if checkbox::parse(line).is_some() || line.trim_start().starts_with(['`', '~']) {
                break;
            }
            // A plain bullet describes a field of the thing to build.
            let labels = ["Status:", "**Status", "- **Status"];
            if let Some((label, rest)) = line.split_once(':')
                && normalise(label) == "status"
                && labels.iter().any(|label| line.starts_with(label))
                && !rest.contains('|')
            {
                let value = rest.trim_start_matches(|c: char| !c.is_alphabetic());
                return Some((end - value.len(), value));
            }
        }
        None
    }

    /// The line that a tick adds under the heading of a section that has no box.
    fn new_box(&self, file: &ListFile) -> Marker {
        let at = file.text[..self.heading.end]
            .trim_end_matches(['\r', '\n'])
            .len();
        let newline = file.newline_near(at);
        let next_line = file.text[at..].lines().nth(1).unwrap_or_default();
        let gap = if next_line.trim().is_empty() {
            ""
        } else {
            newline
        };
        Marker {
            span: at..at,
            done: format!("{newline}{newline}- [x] Done{gap}"),
            open: String::new(),
        }
    }
}

/// Where a text has a sign for done, at its start or its end. One in the middle is part of what it says.
fn sign_at_edge(text: &str) -> Option<Range<usize>> {
    let text = text.trim_end_matches(['*', '~', ' ', '\u{FE0F}']);
    DONE_SIGNS.iter().find_map(|sign| {
        let at_end = text.strip_suffix(sign).map(|rest| rest.len()..text.len());
        at_end.or(text.starts_with(sign).then_some(0..sign.len()))
    })
}

/// The status that a text starts with, as in `In progress (Ann)` or `Done in a1b2c3`, and its spelling.
fn leading_status(text: &str) -> Option<(Status, &str)> {
    let phrase = text
        .split(|c: char| !c.is_alphabetic() && !" _-'’".contains(c))
        .next()?
        .trim_end();
    let first_word = phrase.split(' ').next()?;
    [phrase, first_word]
        .into_iter()
        .find_map(|word| Some((Status::of(word)?, word)))
}

/// Names the open boxes outside all tasks, and the tasks that a code fence hides.
fn note_what_is_left_out(
    file: &ListFile,
    outline: &Outline,
    sections: &[Section],
    list: &mut ListContents,
) {
    let open = outline.items.iter().filter(|item| !item.checkbox.done);
    for at in open
        .map(|item| item.line.start)
        .chain(outline.strays.iter().copied())
    {
        let next = sections.partition_point(|section| section.body.end <= at);
        let is_inside = sections
            .get(next)
            .is_some_and(|it| file.line_start(it.heading.title.start) <= at);
        if !is_inside {
            list.doubts.add_at(
                file,
                at,
                "this box is in no `### Task` section, so it is no task",
            );
        }
    }
    let mut ids: HashSet<_> = sections
        .iter()
        .filter_map(|section| section.title.id?.parse::<u32>().ok())
        .collect();
    for fence in &outline.fences {
        for (line, text) in (file.line_of(fence.content.start)..).zip(fence.text(file).lines()) {
            let number = text
                .strip_prefix("##")
                .and_then(numbered)
                .and_then(|(_, id, _)| id.parse::<u32>().ok());
            // An example in a fence would not go on from the plan's own numbers.
            if number
                .is_some_and(|number| ids.contains(&number.wrapping_sub(1)) && ids.insert(number))
            {
                let remark =
                    "this task is inside a code fence, so it is not read; close the fence above it";
                list.doubts.add(&file.path, line, remark);
            }
        }
    }
}
