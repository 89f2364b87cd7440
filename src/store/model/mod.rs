//! What ralph knows about a loop. These types are the stored format: a new field needs a default.

mod agent;
mod ci;
mod delivery;
mod driver;
mod ending;
mod event;
mod failures;
mod files;
mod liveness;
mod phase;
mod settings;
mod spent;
mod tasks;
mod transcript;
mod variant;
mod work;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use agent::{AgentChoice, Program};
pub use ci::{CiJob, CiReport, Commit, JobFailure, ProviderName, PullRequest, Verdict, family};
pub use delivery::{Delivery, Red, Repair, Repeats};
pub use driver::{Driver, Host};
pub use ending::{Ending, Outcome};
pub use event::{Entry, Event};
pub use failures::{Failure, Failures, OpenFailure, Origin, Rerun};
pub use files::{Baseline, Snapshot, Stamps};
use jiff::Timestamp;
pub use phase::{Activity, Awaited, Phase};
use serde::{Deserialize, Serialize};
pub use settings::{
    AgentSettings, Check, MAX_RERUNS, NEEDS_HUMAN, PullRequestMode, Push, Settings, Strategy,
    TASK_LIMIT,
};
pub use spent::{Spent, Usage};
pub use tasks::{Assignment, TaskEntry, TaskProgress, TaskStatus};
pub use transcript::{Sign, TranscriptWatch};
pub use variant::{Checkout, Diff, Place, Variant};
pub use work::{Feedback, Freshness, Gate, Scope, Work};

use crate::sys::process::Owner;
use crate::sys::secrets;

/// The version of the stored format.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loop {
    pub format: u32,
    /// Rises with every save. A process that finds another number than its own has lost the loop.
    pub revision: u64,
    pub id: String,
    pub seat: Driver,
    pub owner: Option<Owner>,
    /// In a CLI, the process of ralph's that is at work between two turns.
    pub worker: Option<Owner>,
    /// Where the agent works. For a variant, that is in its worktree.
    pub project: PathBuf,
    pub variant: Option<Variant>,
    pub task: String,
    pub settings: Settings,
    pub started: Timestamp,
    /// The time up to which `spent` has been counted.
    pub since: Timestamp,
    pub updated: Timestamp,
    pub state: Phase,
    /// The number of the latest turn, from 1. A failed turn is tried again under the same number.
    pub iteration: u32,
    /// How many turns have ended with a reply.
    pub finished: u32,
    pub failures_in_a_row: u32,
    #[serde(default)]
    pub was_resumed: bool,
    /// The latest turn that failed, however long ago.
    pub failed_turn: Option<FailedTurn>,
    /// Whose turn the latest one is.
    pub role: Role,
    /// Whether the Build Agent's claim on the task stands. With a task list, each task has its own.
    pub claimed: bool,
    pub approved: bool,
    /// Why the tag in the last reply did not count.
    pub doubt: Option<Doubt>,
    /// What recent iterations left for their successors.
    pub notes: Vec<Note>,
    pub spent: Spent,
    pub work: Work,
    #[serde(default)]
    pub faults: Failures,
    /// `None` unless the loop commits, pushes and reads CI.
    pub delivery: Option<Delivery>,
    pub tasks: Option<TaskProgress>,
    /// What the user should know about this run, though it does not stop it.
    pub warnings: Vec<String>,
    /// The host adapter's own bookkeeping.
    pub memory: serde_json::Value,
    /// The CLI's record of the running turn, where only that tells when the turn is dropped.
    #[serde(default)]
    pub transcript: Option<TranscriptWatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Works on the task.
    Builder,
    /// Repairs a red pipeline, and nothing else.
    Doctor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    InSentence,
    Quoted,
    NotLast,
    Misspelt,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub iteration: u32,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedTurn {
    pub iteration: u32,
    pub message: String,
    pub limits_in_a_row: u32,
    pub next_try: Option<Timestamp>,
}

impl Loop {
    pub fn new(seat: Driver, project: PathBuf, task: String, mut settings: Settings) -> Self {
        let (now, warnings) = (Timestamp::now(), std::mem::take(&mut settings.warnings));
        Self {
            format: FORMAT,
            revision: 0,
            id: format!("{:08x}", fastrand::u32(..)),
            seat,
            owner: None,
            worker: None,
            project,
            variant: None,
            task,
            settings,
            started: now,
            since: now,
            updated: now,
            state: Phase::Working(Activity::Starting),
            iteration: 0,
            finished: 0,
            failures_in_a_row: 0,
            was_resumed: false,
            failed_turn: None,
            role: Role::Builder,
            claimed: false,
            approved: false,
            doubt: None,
            notes: Vec::new(),
            spent: Spent::default(),
            work: Work::default(),
            faults: Failures::default(),
            delivery: None,
            tasks: None,
            warnings,
            memory: serde_json::Value::Null,
            transcript: None,
        }
    }

    /// The user's project, under which the loop is listed.
    pub fn home(&self) -> &Path {
        self.variant
            .as_ref()
            .map_or(&self.project, |variant| &variant.home)
    }

    /// The id of the run of variants that the loop is part of, or else its own.
    pub fn run(&self) -> &str {
        self.variant
            .as_ref()
            .map_or(&self.id, |variant| &variant.group)
    }

    /// `None` unless the loop has rivals.
    pub fn place(&self) -> Option<Place> {
        self.variant
            .as_ref()
            .filter(|variant| variant.has_rivals())
            .map(|variant| variant.place)
    }

    /// Marks a command as this loop's, so that it is found after a crash, and tells it which variant it is for.
    pub fn brand(&self, command: &mut Command) {
        crate::sys::process::mark(command, &self.id);
        command.envs(
            self.variant
                .as_ref()
                .map(|variant| ("RALPH_VARIANT", variant.number.to_string())),
        );
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let Phase::Ended(ending) = &self.state {
            Some(ending)
        } else {
            None
        }
    }

    pub fn is_done(&self) -> bool {
        self.ending()
            .is_some_and(|ending| ending.outcome == Outcome::Done)
    }

    /// The task's first line of words, for a subject, a title or a branch's name.
    pub fn headline(&self) -> String {
        let line = self
            .task
            .lines()
            .find(|line| line.contains(char::is_alphanumeric))
            .unwrap_or("Work by ralph");
        secrets::line(line.trim_start_matches(['#', ' ']), 72)
    }

    /// The task of the list that the Build Agent is given.
    pub fn current_task(&self) -> Option<&Assignment> {
        self.tasks.as_ref()?.current.as_ref()
    }

    /// Also true without a task list.
    pub fn has_no_task_left(&self) -> bool {
        self.tasks.as_ref().is_none_or(TaskProgress::are_all_done)
    }

    /// Its running time, up to now or to its end.
    pub fn running_time(&self) -> Duration {
        self.elapsed(if self.ending().is_some() {
            self.updated
        } else {
            Timestamp::now()
        })
    }

    /// How long the loop has run by `time`, not counting the times when it was stopped.
    pub fn elapsed(&self, time: Timestamp) -> Duration {
        self.spent.earlier + Duration::try_from(time.duration_since(self.since)).unwrap_or_default()
    }

    /// What is left of `--max-time`.
    pub fn time_left(&self) -> Duration {
        self.settings.max_time.map_or(Duration::MAX, |limit| {
            limit.0.saturating_sub(self.elapsed(Timestamp::now()))
        })
    }

    /// `3 of 10`, or `3` with no cap.
    pub fn progress(&self) -> String {
        match self.settings.max_iterations {
            Some(cap) => format!("{} of {cap}", self.iteration),
            None => self.iteration.to_string(),
        }
    }
}
