//! The changes between two git trees, cut to a size that keeps the page quick.

use anyhow::Result;
use serde::Serialize;

use crate::store::model::TreeId;
use crate::sys::{secrets, text};
use crate::workspace::git::Git;
use crate::workspace::kinds;

/// The most lines of diff on a page, in one diff and of one file. A named file counts as several.
pub const PAGE_LINES: usize = 20_000;
const DIFF_LINES: usize = 4000;
const FILE_LINES: usize = 600;
const LINES_FOR_A_NAME: usize = 5;
const MAX_FILES: usize = 200;
const MAX_LINE_LENGTH: usize = 300;
/// A patch of this size may have lost its end, since only so much of git's output is read.
const LONGEST_PATCH: usize = 255 << 20;

#[derive(Default, Serialize)]
pub struct Diff {
    files: Vec<FileDiff>,
    /// The number of changed files, those that are not named included.
    pub count: usize,
    added: usize,
    removed: usize,
    /// The command that prints all of it.
    command: String,
    is_cut: bool,
    /// Whether it has more files than were counted.
    is_uncounted: bool,
    /// Why git could not tell. Most likely it has pruned files that no commit held.
    pub trouble: Option<String>,
}

#[derive(Serialize)]
struct FileDiff {
    path: String,
    renamed_from: Option<String>,
    /// What its lines do not tell: `new`, `deleted`, and so on.
    notes: Vec<String>,
    added: usize,
    removed: usize,
    runs: Vec<Run>,
    lines_left_out: usize,
}

/// Neighbouring lines of one kind, which share an element of the page.
#[derive(Serialize)]
struct Run {
    kind: &'static str,
    text: String,
}

/// Reads diffs until the page is full.
pub struct DiffReader<'a> {
    pub git: Git<'a>,
    pub lines_left: usize,
}

impl DiffReader<'_> {
    /// The change from one tree to another, of the files that `is_wanted`.
    pub fn read(&mut self, from: &TreeId, to: &TreeId, is_wanted: impl Fn(&str) -> bool) -> Diff {
        let mut diff = Diff {
            command: format!("git diff {from} {to}"),
            ..Diff::default()
        };
        let patch = self.patch(from, to).unwrap_or_else(|error| {
            diff.trouble = Some(secrets::line(&format!("{error:#}"), 300));
            String::new()
        });
        diff.is_uncounted = patch.len() >= LONGEST_PATCH;
        diff.is_cut = diff.is_uncounted;
        let mut shown = 0;
        // Every line of a file's content has a sign or a space in front, so none can pass for this one.
        let sections = patch
            .strip_prefix("diff --git ")
            .map(|rest| rest.split("\ndiff --git "));
        for section in sections.into_iter().flatten() {
            let (header, hunks) = section.split_at(section.find("\n@@ ").unwrap_or(section.len()));
            let mut file = FileDiff::new(header, hunks);
            if !file.paths().any(&is_wanted) {
                continue;
            }
            diff.count += 1;
            diff.added += file.added;
            diff.removed += file.removed;
            if diff.files.len() == MAX_FILES || self.lines_left < LINES_FOR_A_NAME {
                diff.is_cut = true;
                continue;
            }
            self.lines_left -= LINES_FOR_A_NAME;
            // A diff puts a sign before each line of a key, or shows only a part, and then redaction does not know it.
            if file.paths().any(kinds::sounds_secret) || hunks.contains("PRIVATE KEY-----") {
                file.notes.push("not shown, as it may hold secrets".into());
            } else {
                let room = FILE_LINES.min(DIFF_LINES - shown).min(self.lines_left);
                diff.is_cut |= file.show(hunks, room);
            }
            shown += file.lines_shown();
            self.lines_left -= file.lines_shown();
            diff.files.push(file);
        }
        diff
    }

    fn patch(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        if from == to {
            return Ok(String::new());
        }
        let settings = [
            "-c",
            "core.quotePath=false",
            "-c",
            "core.bigFileThreshold=1m",
        ];
        let command = ["diff-tree", "-r", "-M", "--patch", from, to];
        self.git.text(&[&settings[..], &command].concat())
    }
}

impl FileDiff {
    fn new(header: &str, hunks: &str) -> Self {
        let field = |name: &str| {
            header
                .lines()
                .skip(1)
                .find_map(|line| line.strip_prefix(name))
        };
        // Unless the file was renamed, the first line has its path twice: `a/PATH b/PATH`.
        let both = header.lines().next().unwrap_or_default();
        let second = both
            .get(both.len() / 2 + 1..)
            .unwrap_or(both)
            .trim_matches('"');
        let path = field("rename to ").unwrap_or(second.strip_prefix("b/").unwrap_or(second));
        let notes = [
            field("new file").map(|_| "new".into()),
            field("deleted file").map(|_| "deleted".into()),
            field("rename from ").map(|old| format!("was {old}")),
            field("new mode ").map(|mode| format!("now has mode {mode}")),
            field("Binary files").map(|_| "binary, or over 1 MiB".into()),
        ];
        let count = |sign| hunks.lines().filter(|line| line.starts_with(sign)).count();
        Self {
            path: path.to_owned(),
            renamed_from: field("rename from ").map(String::from),
            notes: notes.into_iter().flatten().collect(),
            added: count('+'),
            removed: count('-'),
            runs: Vec::new(),
            lines_left_out: 0,
        }
    }

    /// Its paths, less the quotes that git puts around an odd one.
    fn paths(&self) -> impl Iterator<Item = &str> {
        let paths = [&self.path].into_iter().chain(&self.renamed_from);
        paths.map(|path| path.trim_matches('"'))
    }

    /// Takes in at most `room` lines. True if anything was cut.
    fn show(&mut self, hunks: &str, room: usize) -> bool {
        let hunks = hunks.trim_start_matches('\n');
        if room == 0 {
            self.lines_left_out = hunks.lines().count();
            return self.lines_left_out > 0;
        }
        // Before any cut, which could leave half a secret that nothing recognises.
        let hunks = secrets::shown(hunks);
        let mut lines = hunks.lines();
        let mut is_clipped = false;
        for whole in lines.by_ref().take(room) {
            let kind = match whole.chars().next() {
                Some('+') => "added",
                Some('-') => "removed",
                Some('@' | '\\') => "place",
                _ => "same",
            };
            let line = text::clip(whole, MAX_LINE_LENGTH);
            is_clipped |= line != whole;
            let text = format!("{line}\n");
            match self.runs.last_mut().filter(|run| run.kind == kind) {
                Some(run) => run.text += &text,
                None => self.runs.push(Run { kind, text }),
            }
        }
        self.lines_left_out = lines.count();
        is_clipped || self.lines_left_out > 0
    }

    fn lines_shown(&self) -> usize {
        self.runs.iter().map(|run| run.text.lines().count()).sum()
    }
}
