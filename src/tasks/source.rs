//! One file of a task list: its text, its syntax, and the edits that mark a task.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, ensure};

use super::tree::Node;
use super::{MAX_BYTES, TaskList, checkbox, markdown, records};
use crate::sys::files::TextFile;
use crate::sys::text;

pub struct Source {
    pub path: PathBuf,
    /// The text to parse. It differs from the file only in ways that keep every offset.
    pub text: String,
    file: TextFile,
    line_starts: Vec<usize>,
}

/// The text to replace, and what to put there. The span is empty where the file has no marker yet.
#[derive(Clone, Debug, Default)]
pub struct Marker {
    pub span: Range<usize>,
    pub done: String,
    pub open: String,
}

impl Source {
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let paths = if path.is_dir() {
            super::entries(path, |name| name.ends_with(".md"))
        } else {
            vec![path.into()]
        };
        let mut size = 0;
        let read = |file: PathBuf| {
            let content = TextFile::read(&file, MAX_BYTES)?;
            size += content.text.len() as u64;
            ensure!(
                size <= MAX_BYTES,
                "{} is larger than the limit of {}",
                path.display(),
                text::size(MAX_BYTES)
            );
            Ok(Self::new(file, content))
        };
        paths.into_iter().map(read).collect()
    }

    fn new(path: PathBuf, file: TextFile) -> Self {
        let text = file
            .text
            .split("\r\n")
            .map(|part| part.replace('\r', "\n"))
            .collect::<Vec<_>>()
            .join("\r\n");
        let text = unfenced(&text).unwrap_or(text);
        let line_starts = [0]
            .into_iter()
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        Self {
            path,
            text,
            file,
            line_starts,
        }
    }

    pub fn add_tasks(&self, list: &mut TaskList) -> Result<()> {
        if is_json(&self.text) {
            records::add(self, &Node::from_json(self, 0..self.text.len())?, list)
        } else if is_yaml(&self.text) {
            records::add(self, &Node::from_yaml(self)?, list)
        } else {
            markdown::add(self, list)
        }
    }

    /// The number of the line that holds this offset, from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.line_starts[self.line_of(offset) - 1]
    }

    /// The line ending of the line that holds this offset, or else of the one before.
    pub fn newline_near(&self, offset: usize) -> &'static str {
        let next = self.line_starts[self.line_of(offset).min(self.line_starts.len() - 1)];
        ["\r\n", "\r"]
            .into_iter()
            .find(|ending| self.file.text[..next].ends_with(ending))
            .unwrap_or("\n")
    }

    pub fn error(&self, line: usize, message: impl std::fmt::Display) -> Error {
        anyhow!("{}, line {line}: {message}", self.path.display())
    }

    pub fn error_at(&self, offset: usize, message: impl std::fmt::Display) -> Error {
        self.error(self.line_of(offset), message)
    }

    pub fn mark(&mut self, mut edits: Vec<(&Marker, bool)>) {
        edits.sort_by_key(|(marker, _)| marker.span.start);
        for (marker, done) in edits.into_iter().rev() {
            self.file.text.replace_range(
                marker.span.clone(),
                if done { &marker.done } else { &marker.open },
            );
        }
        *self = Self::new(
            std::mem::take(&mut self.path),
            std::mem::take(&mut self.file),
        );
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.file.encoding.encode(&self.file.text)
    }
}

/// Markdown may start with `[` too, for a link or a bare checkbox.
fn is_json(text: &str) -> bool {
    let text = text.trim();
    match text.strip_prefix('[').map(str::trim_start) {
        Some(rest) => rest.starts_with(['{', '"', '/']) || rest == "]" || rest.is_empty(),
        None => text.starts_with('{') || text.starts_with("//") || text.starts_with("/*"),
    }
}

/// A list of mappings, on its own or under a key such as `tasks:`. That key above checkboxes is Markdown.
fn is_yaml(text: &str) -> bool {
    let is_content = |line: &&str| {
        !line.trim().is_empty() && !line.trim_start().starts_with('#') && *line != "---"
    };
    let mut lines = text
        .lines()
        .take_while(|line| !line.starts_with("```"))
        .filter(is_content);
    let has_checkbox = || text.lines().any(|line| checkbox::parse(line).is_some());
    let key = |line: &str| Some(super::tree::normal(line.split_once(':')?.0));
    let starts_record = |line: Option<&str>| {
        line.and_then(|line| key(line.trim_start().strip_prefix('-')?))
            .is_some_and(|key| records::is_field(&key))
    };
    let starts_list = |line: &str| {
        line.trim_start_matches([' ', '"', '\''])
            .starts_with(char::is_alphabetic)
            && key(line).is_some_and(|key| records::LISTS.contains(&&*key))
    };
    let is_bare_list = starts_record(lines.clone().next());
    if lines.any(starts_list) {
        starts_record(lines.next()) || !has_checkbox()
    } else {
        is_bare_list && !has_checkbox()
    }
}

/// The text with spaces for a code fence around all of it, as when a list is copied from a chat.
fn unfenced(text: &str) -> Option<String> {
    let (opening, rest) = text.trim_start().strip_prefix("```")?.split_once('\n')?;
    let inside = rest.trim_end().strip_suffix("```")?;
    let start = text.len() - rest.len();
    let blank = |part: &str| {
        part.bytes()
            .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
            .collect::<String>()
    };
    let is_whole = !opening.contains('`') && !inside.lines().any(|line| line.starts_with("```"));
    is_whole.then(|| blank(&text[..start]) + inside + &blank(&rest[inside.len()..]))
}
