//! The fields of a record that say whether it is done, and the edits that change them.

use anyhow::Result;

use super::doubts::Doubts;
use super::file::ListFile;
use super::status::{Status, cased_like};
use super::task::{Marker, Task};
use super::tree::{Field, Node, NodeValue, normalise};
use crate::sys::text;

/// The fields that are true once a task is done. Of several, the first here decides.
pub const FLAGS: &[&str] = &[
    "passes",
    "completed",
    "done",
    "complete",
    "passed",
    "passing",
    "finished",
    "isdone",
    "iscomplete",
    "iscompleted",
];
/// The fields that hold a word such as `pending`.
pub const STATUSES: &[&str] = &["status", "state"];

/// Spellings of done and of open. A marker is changed to the other of its pair.
const STATES: &[(&str, &str)] = &[
    ("true", "false"),
    ("yes", "no"),
    ("on", "off"),
    ("y", "n"),
    ("1", "0"),
];

/// How one list says that a task is done, so that a tick says it the same way.
pub struct Spelling {
    /// The field to add to a record that has none.
    flag: String,
    done: Option<String>,
    open: Option<String>,
    /// Whether any record has a field that is known to tell.
    has_markers: bool,
}

impl Spelling {
    pub fn of(records: &[&Node], usual_flag: &str) -> Self {
        let words = || records.iter().filter_map(|it| it.get(STATUSES)?.text());
        let word_for = |status| words().find(|word| Status::of(word) == Some(status));
        let done = words().find(|word| word.eq_ignore_ascii_case("done"));
        let flag = records.iter().find_map(|record| record.field(FLAGS));
        Self {
            flag: flag.map_or(usual_flag, |field| &field.name).into(),
            done: done.or_else(|| word_for(Status::Done)).map(String::from),
            open: word_for(Status::Open).map(String::from),
            has_markers: flag.is_some() || words().next().is_some(),
        }
    }

    /// Sets how far a task has got, and its markers, from its record. It has no marker if the record does not say.
    pub fn read(
        &self,
        file: &ListFile,
        record: &Node,
        task: &mut Task,
        doubts: &mut Doubts,
    ) -> Result<()> {
        let deciding = record.field(FLAGS);
        if let Some(deciding) = deciding {
            let (done, marker) = flag(file, deciding)?;
            task.done = done;
            task.markers.push(marker);
            // A second field may hold something else, such as the date.
            let others = record.fields().iter().filter(|field| {
                field.name != deciding.name
                    && field.node.text().is_some()
                    && FLAGS.contains(&&*normalise(&field.name))
            });
            let others = others.filter_map(|field| flag(file, field).ok());
            task.markers.extend(others.map(|(_, marker)| marker));
        }
        let Some(field) = record.field(STATUSES) else {
            return Ok(());
        };
        let word = field.node.text().unwrap_or("pending");
        let is_scalar = matches!(field.node.value, NodeValue::Text(_) | NodeValue::Null);
        let at = field.name_span.start;
        let said = format!("`{}` is `{}`", field.name, text::one_line(word, 40));
        match (Status::of(word).filter(|_| is_scalar), deciding) {
            (None, None) => {
                let fix = "write pending, in-progress, done, blocked, deferred or cancelled";
                let cause = "ralph cannot tell whether this task is done";
                return Err(file.error_at(at, format!("{said}, so {cause}; {fix}")));
            }
            (None, Some(flag)) => {
                let remark = format!(
                    "{said}, which ralph does not know, so `{}` decides",
                    flag.name
                );
                doubts.add_at(file, at, remark);
                return Ok(());
            }
            (Some(Status::Done), Some(flag)) if !task.done => {
                let remark = format!("{said} but `{}` is false, so the task is open", flag.name);
                doubts.add_at(file, at, remark);
            }
            (Some(_), Some(_)) if task.done => {}
            (Some(status), _) => status.apply(word, task),
        }
        task.markers.push(self.status_marker(file, field, word));
        Ok(())
    }

    fn status_marker(&self, file: &ListFile, field: &Field, word: &str) -> Marker {
        let (done, open) = match &*normalise(word) {
            "failing" | "passing" => ("passing", "failing"),
            "false" | "true" => ("true", "false"),
            _ => ("done", "pending"),
        };
        let quote = if field.node.is_null() { "\"" } else { "" };
        let spell = |own: &Option<String>, usual| {
            let spelling = own.clone().unwrap_or_else(|| cased_like(word, usual));
            format!("{quote}{spelling}{quote}")
        };
        marker(
            file,
            field,
            &spell(&self.done, done),
            &spell(&self.open, open),
        )
    }

    /// The marker to add to a record that does not say whether it is done, unless it may say so in a way of its own.
    pub fn missing_marker(
        &self,
        file: &ListFile,
        record: &Node,
        title: &Field,
        unknown: &[&Field],
        doubts: &mut Doubts,
    ) -> Result<Marker> {
        let says_done = |field: &&&Field| {
            let word = field.node.text().unwrap_or_default();
            Status::of(word) == Some(Status::Done) || word.eq_ignore_ascii_case("yes")
        };
        if let Some(field) = unknown.iter().find(says_done) {
            let remark = format!(
                "ralph cannot tell whether `{}` means that the task is done; give the task `{}`, true or false",
                text::one_line(&field.name, 40),
                self.flag
            );
            if !self.has_markers {
                return Err(file.error_at(field.name_span.start, remark));
            }
            doubts.add_at(file, field.name_span.start, remark);
        }
        Ok(new_marker(file, record, title, &self.flag))
    }
}

/// Reads a field that is true or false: its value, and the marker that changes it.
pub fn flag(file: &ListFile, field: &Field) -> Result<(bool, Marker)> {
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

/// The marker of a value that is there. Quotes around it stay.
pub fn marker(file: &ListFile, field: &Field, done: &str, open: &str) -> Marker {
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
