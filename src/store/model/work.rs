//! How far the Review Gate has got with the project's files.

use serde::{Deserialize, Serialize};

use super::{Baseline, Failure, Snapshot};
use crate::sys::text;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub tree: Snapshot,
    pub sight: Freshness,
    pub gate: Gate,
    /// How much of the gate its latest verdict is about.
    pub scope: Scope,
    /// The git tree that selective checks count changes from: the last that passed, or else the first.
    /// Empty outside git, and while the full gate is failing.
    pub baseline: String,
    /// The contents that have passed the full gate lately, which are not checked again.
    pub passed: Vec<String>,
    /// How often, since the last turn, a check or a git hook has changed the files under ralph.
    pub rewrites: u32,
    /// Set while the full gate has no file to look at. That will do for work in progress, but not for `done`.
    pub idleness: Option<String>,
    /// Turns in a row that changed nothing.
    pub stalled: u32,
    pub ledger: Baseline,
    /// Changes that a reviewer should look at.
    pub flags: Vec<String>,
}

/// Whether [`Work::tree`] still describes the files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    #[default]
    Current,
    AfterTurn {
        promised: bool,
    },
    /// The loop was stopped, or a person has been at work.
    AfterBreak,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    /// Nothing has changed and nothing is claimed yet.
    Untried,
    Due,
    /// Also the state of a loop that has no gate.
    #[default]
    Passed,
    Failed(Feedback),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Every check, on all of its files.
    #[default]
    Full,
    /// Only what the changes since [`Work::baseline`] call for.
    Changed,
}

/// Why ralph did not accept the files. The next prompt carries it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Feedback {
    Check {
        name: String,
        command: String,
        problem: String,
        log: String,
    },
    Protected {
        paths: Vec<String>,
    },
    InnerRepository {
        paths: Vec<String>,
    },
    TaskList {
        error: String,
    },
    Commit {
        log: String,
    },
}

impl super::Loop {
    /// What a reviewer should look at.
    pub fn flags(&self) -> Vec<String> {
        let idle = self
            .tasks
            .as_ref()
            .map(|tasks| &tasks.done_idly)
            .filter(|titles| !titles.is_empty());
        let idle = idle
            .map(|titles| format!("done with no change to any file: {}", text::listing(titles)));
        self.work.flags.iter().cloned().chain(idle).collect()
    }
}

impl Feedback {
    pub fn summary(&self) -> String {
        let summary = match self {
            Self::Check {
                name, problem, log, ..
            } => Failure::quoting(format!("check `{name}` {problem}"), &Failure::gist(log)),
            Self::Protected { paths } => {
                format!("protected files were changed: {}", paths.join(", "))
            }
            Self::InnerRepository { paths } => {
                format!(
                    "work in {} cannot be committed, as that is a repository of its own",
                    paths.join(", ")
                )
            }
            Self::TaskList { error } => format!("the task list is broken: {error}"),
            Self::Commit { log } => {
                format!(
                    "git commit failed, perhaps in a git hook: {}",
                    text::tail(log, 200)
                )
            }
        };
        text::one_line(&summary, 300)
    }
}
