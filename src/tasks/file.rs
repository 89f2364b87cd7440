//! One file of a task list: its text, and the edits that mark a task.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, ensure};

use super::list::MAX_TASKS;
use super::task::Marker;
use crate::sys::files::TextFile;
use crate::sys::text;

pub const MAX_BYTES: u64 = 8 << 20;
/// The most line breaks and punctuation marks in a list. The memory that parsing takes grows with these.
const MAX_MARKS: usize = 800_000;

/// One file of a task list.
pub struct ListFile {
    pub path: PathBuf,
    /// The text to parse. It differs from the file only in ways that keep every offset.
    pub text: String,
    stored: TextFile,
    line_starts: Vec<usize>,
}

impl ListFile {
    /// Reads a file, or each Markdown file of a folder.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let paths = if path.is_dir() {
            files_in(path)
        } else {
            vec![path.into()]
        };
        let mut size = 0;
        let mut marks = 0;
        let read = |file: PathBuf| {
            let content = TextFile::read(&file, MAX_BYTES)?;
            size += content.text.len() as u64;
            ensure!(
                size <= MAX_BYTES,
                "{} is larger than the limit of {}",
                path.display(),
                text::size(MAX_BYTES)
            );
            let is_mark = |byte: &u8| byte.is_ascii_punctuation() || b"\r\n".contains(byte);
            marks += content.text.bytes().filter(is_mark).count();
            ensure!(
                marks <= MAX_MARKS,
                "{} is too long: a list may have {MAX_TASKS} tasks, and {MAX_MARKS} line breaks and punctuation marks; split it",
                path.display()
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
            stored: file,
            line_starts,
        }
    }

    /// The number of the line that holds this offset, from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The offset at which the line that holds this offset starts.
    pub fn line_start(&self, offset: usize) -> usize {
        self.line_starts[self.line_of(offset) - 1]
    }

    /// The line ending of the line that holds this offset, or else of the one before.
    pub fn newline_near(&self, offset: usize) -> &'static str {
        let next = self.line_starts[self.line_of(offset).min(self.line_starts.len() - 1)];
        ["\r\n", "\r"]
            .into_iter()
            .find(|ending| self.stored.text[..next].ends_with(ending))
            .unwrap_or("\n")
    }

    /// An error that names the file and a line.
    pub fn error(&self, line: usize, message: impl std::fmt::Display) -> Error {
        anyhow!("{}, line {line}: {message}", self.path.display())
    }

    /// An error that names the file and the line that holds this offset.
    pub fn error_at(&self, offset: usize, message: impl std::fmt::Display) -> Error {
        self.error(self.line_of(offset), message)
    }

    /// Sets each of these markers to done or open, in memory.
    pub fn mark(&mut self, mut edits: Vec<(&Marker, bool)>) {
        edits.sort_by_key(|(marker, _)| marker.span.start);
        for (marker, done) in edits.into_iter().rev() {
            self.stored.text.replace_range(
                marker.span.clone(),
                if done { &marker.done } else { &marker.open },
            );
        }
        *self = Self::new(
            std::mem::take(&mut self.path),
            std::mem::take(&mut self.stored),
        );
    }

    /// The text to write, in the encoding that it was read in.
    pub fn bytes(&self) -> Vec<u8> {
        self.stored.encoding.encode(&self.stored.text)
    }
}

/// The files of a folder that is named as a list. In a tool's own folder, they are those with its tasks.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let exports = ["issues.jsonl", "tasks/tasks.json"].map(|name| folder.join(name));
    if let Some(export) = exports.into_iter().find(|file| file.is_file()) {
        return vec![export];
    }
    let backlog = folder.join("tasks");
    let is_backlog = backlog.is_dir() && folder.join("config.yml").is_file();
    entries(if is_backlog { &backlog } else { folder }, |name| {
        name.ends_with(".md")
    })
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

/// What a folder holds, in order, chosen by name in lower case.
pub fn entries(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = all.filter(|entry| is_wanted(&entry.file_name().to_string_lossy().to_lowercase()));
    let mut paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
