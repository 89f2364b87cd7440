//! Ralph's own account of a loop's tasks. A loop with no task list has a list of one.
//!
//! A list's file follows this account, since a tick in the file is only a claim.

use serde::{Deserialize, Serialize};

use super::{Fingerprint, Loop, TreeId};

/// A loop's tasks, and the one that the builder has now.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskProgress {
    /// Every task that is not optional.
    pub entries: Vec<TaskEntry>,
    /// The task that the builder is given. `None` once none can be taken.
    pub current: Option<Assignment>,
    /// Whether the file's marks and `current` agree with `entries`.
    pub is_marked: bool,
    /// The work as it was when `current` was first given.
    pub began_on: Option<Fingerprint>,
    /// The git tree from which the current task's own changes are counted.
    pub changes_from: Option<TreeId>,
    /// Whether the user may have reworded `current`. Else it stays as it was handed out, whatever the file says.
    pub may_be_reworded: bool,
    /// The titles of the tasks that were done with no change to any file.
    pub done_without_change: Vec<String>,
    /// What was not understood in the list's file at the start. It may hide a task that nobody does.
    pub doubts: Vec<String>,
}

/// One task, and how far it has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskEntry {
    pub key: String,
    pub title: String,
    pub status: TaskStatus,
    /// The number of turns that the builder has spent on it.
    pub attempts: u32,
    /// A fingerprint of each line that says what the task asks for, as the user left it.
    #[serde(default)]
    pub criteria: Vec<String>,
    /// Whether a turn has changed or removed any of `criteria`.
    #[serde(default)]
    pub is_rewritten: bool,
    /// What was done for it. `None` outside git, and until it is done or a check has refused its last claim.
    #[serde(default)]
    pub work: Option<TaskWork>,
    /// How often it has been opened again because its work had gone from the files.
    #[serde(default)]
    pub times_undone: u32,
    /// Whether it has had the one more turn that it gets once a later task passes on top of its work.
    #[serde(default)]
    pub is_taken_up_again: bool,
    /// The reviewer's findings that were open when it was set aside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub findings: Option<String>,
}

/// The changes that were made for a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskWork {
    pub from: TreeId,
    pub to: TreeId,
    /// The iteration in which the task was done.
    pub iteration: u32,
}

impl TaskEntry {
    /// A task that nobody has worked on.
    pub fn new(key: String, title: String, status: TaskStatus) -> Self {
        Self {
            key,
            title,
            status,
            attempts: 0,
            criteria: Vec::new(),
            is_rewritten: false,
            work: None,
            times_undone: 0,
            is_taken_up_again: false,
            findings: None,
        }
    }
}

/// How far a task has got. `Claimed` is the only place where a claim is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Open,
    /// The builder says that it is done, and the proof has yet to agree.
    Claimed,
    Done,
    /// Given up on, for this reason.
    SetAside(String),
    /// Gone from the file before it was done.
    Missing,
}

/// A task as the builder is given it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub key: String,
    pub title: String,
    pub details: String,
}

impl Assignment {
    /// Its details in two parts: what it asks for, and the heading that it stands under in a Markdown list.
    pub fn criteria_and_section(&self) -> (&str, Option<&str>) {
        let (before, last) = self
            .details
            .rsplit_once('\n')
            .unwrap_or(("", &self.details));
        match last.strip_prefix("Section: ") {
            Some(section) => (before.trim_end(), Some(section)),
            None => (&self.details, None),
        }
    }
}

impl TaskProgress {
    /// The list of a loop that has only its own task. There is no file to mark.
    pub fn single() -> Self {
        let key = String::from("task");
        let title = String::from("The task");
        let entry = TaskEntry::new(key.clone(), title.clone(), TaskStatus::Open);
        Self {
            entries: vec![entry],
            current: Some(Assignment {
                key,
                title,
                details: String::new(),
            }),
            is_marked: true,
            ..Self::default()
        }
    }

    /// The list of a loop that takes over finished work.
    pub fn finished() -> Self {
        let mut tasks = Self::single();
        tasks.entries[0].status = TaskStatus::Done;
        tasks.current = None;
        tasks
    }

    pub fn done(&self) -> usize {
        self.with_status(TaskStatus::Done).count()
    }

    pub fn total(&self) -> usize {
        self.entries.len()
    }

    pub fn are_all_done(&self) -> bool {
        self.done() == self.total()
    }

    pub fn any(&self, status: TaskStatus) -> bool {
        self.with_status(status).next().is_some()
    }

    pub fn with_status(&self, status: TaskStatus) -> impl Iterator<Item = &TaskEntry> {
        self.entries
            .iter()
            .filter(move |entry| entry.status == status)
    }

    /// The titles of the tasks that are open again because their work has gone.
    pub fn undone(&self) -> Vec<&str> {
        let undone = self
            .with_status(TaskStatus::Open)
            .filter(|entry| entry.times_undone > 0);
        undone.map(|entry| entry.title.as_str()).collect()
    }

    pub fn is_set_aside(&self, key: &str) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.key == key && matches!(entry.status, TaskStatus::SetAside(_)))
    }

    pub fn current_entry(&mut self) -> Option<&mut TaskEntry> {
        let current = self.current.as_ref()?;
        self.entries
            .iter_mut()
            .find(|entry| entry.key == current.key)
    }
}

impl Loop {
    pub fn has_list(&self) -> bool {
        self.settings.tasks.is_some()
    }

    /// The tasks, if they come from a task list.
    pub fn list(&self) -> Option<&TaskProgress> {
        self.has_list().then_some(&self.tasks)
    }

    /// The task of the list that the builder is given.
    pub fn current_task(&self) -> Option<&Assignment> {
        self.list()?.current.as_ref()
    }
}
