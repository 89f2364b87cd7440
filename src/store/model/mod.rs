//! What ralph knows about a loop, as plain data. These types are the stored format: a new field needs a default,
//! and any other change needs a migration.

mod agent;
mod ci;
mod ci_coverage;
mod ci_wait;
mod crew;
mod delivery;
mod driver;
mod ending;
mod event;
mod failures;
mod feedback;
mod files;
mod guard;
mod ids;
mod liveness;
mod phase;
mod proof;
mod remote;
mod retry;
mod run;
mod sandbox;
mod settings;
mod sources;
mod spent;
mod tasks;
mod transcript;
mod turns;
mod worktree;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use agent::*;
pub use ci::*;
pub use ci_coverage::*;
pub use ci_wait::*;
pub use crew::*;
pub use delivery::*;
pub use driver::*;
pub use ending::*;
pub use event::*;
pub use failures::*;
pub use feedback::*;
pub use files::*;
pub use guard::*;
pub use ids::*;
use jiff::Timestamp;
pub use phase::*;
pub use proof::*;
pub use remote::*;
pub use retry::*;
pub use run::*;
pub use sandbox::SandboxSettings;
use serde::{Deserialize, Serialize};
pub use settings::*;
pub use sources::*;
pub use spent::*;
pub use tasks::*;
pub use transcript::*;
pub use turns::*;
pub use worktree::*;

use crate::sys::python::ImportRedirect;
use crate::sys::{process, secrets};

/// The version of the stored format.
pub const FORMAT: u32 = 2;

/// How long ralph's own steps may go on past `--max-time`, so that a last claim can still pass quick checks.
const GRACE: Duration = Duration::from_secs(5);

/// One task, and how far an agent has got with it. Once stored, it changes only by a fact of the engine's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loop {
    pub format: u32,
    /// The number of saves so far. A process that finds another number than its own has lost the loop.
    pub revision: u64,
    pub id: String,

    // What the loop was given.
    /// The folder that the agent works in. It is inside the loop's worktree, if there is one.
    pub project: PathBuf,
    pub task: String,
    /// What the task list says that it is for, in a loop that was given no task of its own.
    #[serde(default)]
    pub goal: Option<String>,
    pub settings: Settings,
    pub started: Timestamp,

    // Where it runs.
    pub driver: Driver,
    pub attachment: Attachment,
    pub worktree: Option<Worktree>,
    pub run: Option<Membership>,
    /// `None` unless the loop does one task for a lead.
    #[serde(default)]
    pub part: Option<Part>,

    // How far it has got.
    pub phase: Phase,
    pub updated: Timestamp,
    /// The time up to which `spent` has been counted.
    pub since: Timestamp,
    pub spent: Spent,
    pub turns: Turns,
    pub tasks: TaskProgress,
    #[serde(default)]
    pub crew: Crew,
    pub work: Work,
    pub proof: Proof,
    /// The way of its commits to the remote. `None` unless the loop commits.
    pub delivery: Option<Delivery>,
    pub repeats: Repeats,
    pub failures: Failures,
    pub retry: Option<Retry>,
    /// What a person must put right before the loop can go on.
    pub needs_human: Option<String>,
    pub is_approved: bool,
    pub was_resumed: bool,
    /// Whether its state file was damaged, so that this is only what the event log tells.
    #[serde(default)]
    pub is_salvaged: bool,
    /// What the user should know about this loop, though it does not stop it.
    pub warnings: Vec<String>,
}

impl Loop {
    pub fn new(driver: Driver, project: PathBuf, task: String, mut settings: Settings) -> Self {
        let now = Timestamp::now();
        let warnings = std::mem::take(&mut settings.warnings);
        Self {
            format: FORMAT,
            revision: 0,
            id: format!("{:08x}", fastrand::u32(..)),
            project,
            task,
            goal: None,
            settings,
            started: now,
            driver,
            attachment: Attachment::default(),
            worktree: None,
            run: None,
            part: None,
            crew: Crew::default(),
            phase: Phase::Working(Activity::Starting),
            updated: now,
            since: now,
            spent: Spent::default(),
            turns: Turns::default(),
            tasks: TaskProgress::single(),
            work: Work::default(),
            proof: Proof::default(),
            delivery: None,
            repeats: Repeats::default(),
            failures: Failures::default(),
            retry: None,
            needs_human: None,
            is_approved: false,
            was_resumed: false,
            is_salvaged: false,
            warnings,
        }
    }

    /// The user's own project, under which the loop is listed.
    pub fn home(&self) -> &Path {
        match &self.worktree {
            Some(worktree) => &worktree.home,
            None => &self.project,
        }
    }

    /// The id of the run that the loop is part of, or else its own.
    pub fn run_id(&self) -> &str {
        self.run.as_ref().map_or(&self.id, |run| &run.id)
    }

    /// The loop's place among the variants of its run. `None` unless it has rivals.
    pub fn place(&self) -> Option<Place> {
        self.run.as_ref()?.place
    }

    /// Marks a command as this loop's, so that it is found after a crash, and tells it which variant and
    /// worktree it is for.
    pub fn mark(&self, command: &mut Command) {
        process::mark(command, &self.id);
        if let Some(run) = &self.run {
            command.env("RALPH_VARIANT", run.number.to_string());
        }
        if let Some(part) = &self.part {
            process::mark(command, &part.lead);
            command.env("RALPH_VARIANT", part.number.to_string());
        }
        if let Some(worktree) = &self.worktree {
            crate::sys::cargo::build_inside(command, &worktree.path, &self.project);
        }
        if let Some(redirect) = self.import_redirect() {
            redirect.apply(command);
        }
    }

    /// What makes Python import the loop's worktree, and not the user's files. `None` for a loop without one.
    pub fn import_redirect(&self) -> Option<ImportRedirect> {
        let worktree = self.worktree.as_ref()?;
        let depth = self
            .project
            .strip_prefix(&worktree.path)
            .ok()?
            .components()
            .count();
        let original = worktree.home.ancestors().nth(depth)?;
        Some(ImportRedirect::new(
            vec![original.to_owned()],
            &worktree.path,
        ))
    }

    pub fn ending(&self) -> Option<&Ending> {
        match &self.phase {
            Phase::Ended(ending) => Some(ending),
            Phase::Turn | Phase::Working(_) | Phase::Waiting(_) => None,
        }
    }

    pub fn is_done(&self) -> bool {
        self.ending()
            .is_some_and(|ending| ending.outcome == Outcome::Done)
    }

    /// The text that people know the loop by: its list's goal, or else its task.
    pub fn name(&self) -> &str {
        self.goal.as_ref().unwrap_or(&self.task)
    }

    /// The name's first line of words, for a subject, a title or a branch's name.
    pub fn headline(&self) -> String {
        let line = self
            .name()
            .lines()
            .find(|line| line.contains(char::is_alphanumeric));
        secrets::line(
            line.unwrap_or("Work by ralph")
                .trim_start_matches(['#', ' ']),
            72,
        )
    }

    /// The loop's running time, up to now or to its end.
    pub fn running_time(&self) -> Duration {
        match self.ending() {
            Some(_) => self.elapsed(self.updated),
            None => self.elapsed(Timestamp::now()),
        }
    }

    /// How long the loop has run by `time`, not counting the times when it was stopped.
    pub fn elapsed(&self, time: Timestamp) -> Duration {
        self.spent.earlier + time_between(self.since, time)
    }

    /// What is left of `--max-time`.
    pub fn time_left(&self) -> Duration {
        match self.settings.max_time {
            Some(limit) => limit.0.saturating_sub(self.elapsed(Timestamp::now())),
            None => Duration::MAX,
        }
    }

    /// Whether `--max-time` and the grace after it are used up. After a turn that ends late, the grace starts then.
    pub fn is_overdue(&self) -> bool {
        self.settings.max_time.is_some_and(|limit| {
            let allowed = limit.0.saturating_sub(self.spent.earlier) + GRACE;
            time_between(self.since, Timestamp::now()) >= allowed
        })
    }

    /// The iteration and its cap: `3 of 10`, or `3` with no cap.
    pub fn progress(&self) -> String {
        match self.settings.max_iterations {
            Some(cap) => format!("{} of {cap}", self.turns.iteration),
            None => self.turns.iteration.to_string(),
        }
    }
}

/// The time from `earlier` to `later`, or zero if the clock was set back in between.
pub fn time_between(earlier: Timestamp, later: Timestamp) -> Duration {
    Duration::try_from(later.duration_since(earlier)).unwrap_or_default()
}
