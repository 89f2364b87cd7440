//! A task, whatever the format of its list.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;

use super::doubts::Doubts;
use crate::sys::text;

/// One task of a list.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The name of the task within its list, wherever it moves and whether or not it is ticked.
    pub key: String,
    /// What the file calls it: `US-001`, `T004`, `2.1`.
    pub id: Option<String>,
    pub title: String,
    /// All else that the file says about it, for the prompt.
    pub details: String,
    pub done: bool,
    /// Whether the list can be finished without it. It is then never taken.
    pub optional: bool,
    /// Why it is left alone though it is not done, such as `deferred`. What depends on it waits.
    pub hold: Option<String>,
    pub file: PathBuf,
    pub line: usize,
    /// Its rank among the tasks that are ready. The lowest goes first.
    pub(super) priority: f64,
    /// Its phase or wave, which starts once all lower ones are done.
    pub(super) stage: usize,
    pub(super) company: Company,
    /// The places in the list of the tasks that it depends on.
    pub(super) needs: Vec<usize>,
    /// The place in [`ListContents::groups`] of the task that it is part of.
    pub(super) group: Option<usize>,
    /// What tells it from another task with the same key.
    pub(super) context: String,
    /// Every place in the file that a tick changes.
    pub(super) markers: Vec<Marker>,
}

impl Task {
    /// Whether it stands between the list and its end.
    pub fn is_due(&self) -> bool {
        !self.done && !self.optional
    }

    /// Whether the tasks that depend on it have to wait.
    pub(super) fn is_awaited(&self) -> bool {
        !self.done && (!self.optional || self.hold.is_some())
    }

    /// Holds it for a dependency that is not in the list, as the tools that keep their lists themselves do.
    pub(super) fn wait_for_unknown(&mut self, id: &str) {
        if !self.done && self.hold.is_none() {
            let id = text::one_line(id, 60);
            self.hold = Some(format!("blocked by {id}, which is not in the list"));
        }
    }

    /// Its id, or else its title.
    pub fn name(&self) -> &str {
        self.id.as_deref().unwrap_or(&self.title)
    }

    /// A short fingerprint of each line that says what it asks for. Marks of progress make no difference.
    pub fn criteria(&self) -> Vec<String> {
        let lines = self.title.lines().chain(self.details.lines());
        let plain = lines.map(|line| key_from_title(line).replace("[x]", "[ ]"));
        plain
            .filter(|line| {
                !line.is_empty() && !line.starts_with("notes:") && !line.starts_with("status:")
            })
            .map(|line| text::fingerprint(line)[..8].to_owned())
            .collect()
    }
}

/// Which tasks a task may run beside: those with an equal value, unless that is `Alone`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Company {
    /// Only dependencies hold it back.
    #[default]
    Any,
    Alone,
    /// Tasks that stand together in the file, by the place in the list of the first.
    Neighbours(usize),
    /// A wave or a `parallel_group`, by its name.
    Named(String),
}

/// A checkbox or a phase that only sums up the tasks under it.
#[derive(Clone, Debug)]
pub struct TaskGroup {
    pub(super) done: bool,
    pub(super) markers: Vec<Marker>,
    pub(super) parent: Option<usize>,
}

/// The text that says whether a task is done, and what to put there. The span is empty where the file has none yet.
#[derive(Clone, Debug, Default)]
pub struct Marker {
    pub span: Range<usize>,
    pub done: String,
    pub open: String,
}

/// What has been read from the files of a list.
#[derive(Clone, Debug, Default)]
pub struct ListContents {
    pub tasks: Vec<Task>,
    pub groups: Vec<TaskGroup>,
    /// The branch that the list asks to be worked on.
    pub branch: Option<String>,
    pub doubts: Doubts,
    pub database: Option<Database>,
}

/// A tool that keeps the tasks itself, so that the file is only a copy and has no markers.
#[derive(Clone, Copy, Debug)]
pub struct Database {
    /// Fails unless the tool works, and knows the task.
    pub require: fn(&Task) -> Result<()>,
    /// Closes or reopens the task, and brings the file up to date.
    pub set_done: fn(&Task, bool) -> Result<()>,
}

/// The key of a task without an id. Agents strike out and decorate what they finish, so that is left aside.
pub fn key_from_title(title: &str) -> String {
    let plain = title
        .replace(['*', '~', '`', '✅', '✓', '✔', '\u{FE0F}'], "")
        .to_lowercase();
    let key = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    if key.len() <= 200 {
        key
    } else {
        format!("{} {}", text::clip(&key, 60), text::fingerprint(&key))
    }
}
