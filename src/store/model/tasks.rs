//! Ralph's own account of a task list. The file follows it, since a tick in the file is only a claim.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskProgress {
    /// All that are not optional.
    pub entries: Vec<TaskEntry>,
    /// The task that the Build Agent is given. `None` once none can be taken.
    pub current: Option<Assignment>,
    /// Whether the file's marks and `current` agree with `entries`.
    pub is_marked: bool,
    /// The content of the files when `current` was first given.
    pub began_on: String,
    /// The titles of the tasks that were done with no change to that.
    pub done_idly: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskEntry {
    pub key: String,
    pub title: String,
    pub standing: TaskStatus,
    pub attempts: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Open,
    Claimed,
    Done,
    SetAside(String),
    /// Gone from the file before it was done.
    Missing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub key: String,
    pub title: String,
    pub details: String,
}

impl TaskProgress {
    /// How many are done, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        (
            self.entries
                .iter()
                .filter(|entry| entry.standing == TaskStatus::Done)
                .count(),
            self.entries.len(),
        )
    }

    pub fn are_all_done(&self) -> bool {
        self.entries
            .iter()
            .all(|entry| entry.standing == TaskStatus::Done)
    }

    pub fn current_entry(&mut self) -> Option<&mut TaskEntry> {
        let current = self.current.as_ref()?;
        self.entries
            .iter_mut()
            .find(|entry| entry.key == current.key)
    }

    /// Takes in the file as the agent left it. Each of `listed` is `Done` if it is ticked, and else `Open`.
    pub fn merge(&mut self, listed: Vec<TaskEntry>) {
        let mut known: HashMap<_, _> = self
            .entries
            .iter()
            .enumerate()
            .map(|(at, it)| (it.key.clone(), at))
            .collect();
        for entry in listed {
            let is_ticked = entry.standing == TaskStatus::Done;
            let Some(at) = known.remove(&entry.key) else {
                let standing = if is_ticked {
                    TaskStatus::Claimed
                } else {
                    TaskStatus::Open
                };
                self.entries.push(TaskEntry { standing, ..entry });
                continue;
            };
            let standing = &mut self.entries[at].standing;
            *standing = match (&standing, is_ticked) {
                // Unless ralph was stopped before it could tick the task, someone has opened it again.
                (TaskStatus::Done, false) if self.is_marked => TaskStatus::Open,
                (TaskStatus::Done, _) => TaskStatus::Done,
                (_, true) => TaskStatus::Claimed,
                (TaskStatus::Missing, false) => TaskStatus::Open,
                (_, false) => continue,
            };
        }
        for at in known.into_values() {
            if self.entries[at].standing != TaskStatus::Done {
                self.entries[at].standing = TaskStatus::Missing;
            }
        }
        self.is_marked = false;
    }

    /// Why the list cannot be finished.
    pub fn leftovers(&self) -> String {
        let reasons = self
            .entries
            .iter()
            .filter_map(|entry| match &entry.standing {
                TaskStatus::SetAside(reason) => {
                    Some(format!("“{}” was set aside {reason}", entry.title))
                }
                TaskStatus::Missing => Some(format!("“{}” was deleted from the list", entry.title)),
                _ => None,
            });
        let (done, all) = self.progress();
        format!(
            "{done} of {all} tasks are done; {}",
            reasons.collect::<Vec<_>>().join("; ")
        )
    }
}
