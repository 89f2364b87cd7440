//! The one fold of a loop's event log. The table, the panel, the report and RalphCI's logs all read its result.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::store::model::{CiJob, Entry, Event, Role, Usage, Verdict};

/// What a loop's event log adds up to.
#[derive(Default)]
pub struct History {
    /// What happened before the first turn.
    pub prelude: Vec<Entry>,
    pub iterations: Vec<Iteration>,
    /// One for each time that an agent was started, retries included.
    pub turns: Vec<TurnTotals>,
    /// What last became of each task that has had a turn, by its title.
    pub task_results: HashMap<String, TaskResult>,
    /// The latest round of checks: the name of each, and whether it passed.
    pub latest_checks: Vec<(String, bool)>,
    pub latest_ci: Option<LatestCi>,
    /// What the loop has been doing, and since when. It is `None` while the loop is stopped.
    clock: Option<(TimeUse, Timestamp)>,
    /// Whether events still count towards the latest turn. An ending or a resume closes it.
    is_turn_open: bool,
    /// Whether a turn has begun since the latest check, so that the next check starts a new round.
    is_round_over: bool,
}

/// The time and money that one try at a turn took, with the checks and waits that followed it.
pub struct TurnTotals {
    pub role: Role,
    pub task: Option<String>,
    /// How often the agent finished a reply.
    pub replies: u32,
    pub time: Duration,
    pub usage: Usage,
    /// Whether it used tokens at an unknown price.
    pub has_unpriced: bool,
    /// Whether it has neither ended nor told its cost yet.
    is_running: bool,
}

/// How the work on a task ended.
#[derive(Clone, Copy)]
pub enum TaskResult {
    Done,
    SetAside,
}

/// The last that is known about CI. A commit that was just pushed counts as pending.
pub struct LatestCi {
    pub sha: String,
    pub verdict: Verdict,
    pub jobs: Vec<CiJob>,
}

/// An agent's turn, with its retries and all that ralph did before the next one.
pub struct Iteration {
    pub number: u32,
    pub role: Role,
    pub task: Option<String>,
    pub usage: Usage,
    /// CI's latest word when the turn began.
    pub ci_before: Option<Verdict>,
    pub began: Timestamp,
    /// How its time was spent, in order. The time for which the loop was stopped is in none.
    pub stretches: Vec<(TimeUse, Duration)>,
    pub entries: Vec<Entry>,
}

/// What a stretch of a loop's time went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUse {
    Agent,
    /// The checks and git.
    Ralph,
    Waiting,
}

impl History {
    pub fn new(entries: impl IntoIterator<Item = Entry>) -> Self {
        let mut history = Self::default();
        for entry in entries {
            history.push(entry);
        }
        history
    }

    /// Takes in the next entry of the log.
    pub fn push(&mut self, entry: Entry) {
        let elapsed = self.advance_clock(&entry);
        if self.is_turn_open
            && let Some(turn) = self.turns.last_mut()
        {
            turn.add(&entry.event, elapsed);
        }
        match &entry.event {
            Event::TurnStarted {
                iteration,
                role,
                task,
                ..
            } => self.start_turn(*iteration, *role, task, entry.at),
            Event::Spent { usage, .. } => {
                if let Some(iteration) = self.iterations.last_mut() {
                    iteration.usage += *usage;
                }
            }
            Event::Checked { name, problem, .. } => self.record_check(name, problem.is_none()),
            Event::TaskDone { title } => self.record_task(title, TaskResult::Done),
            Event::TaskSetAside { title, .. } => self.record_task(title, TaskResult::SetAside),
            Event::Pushed { sha, .. } => {
                self.latest_ci = Some(LatestCi {
                    sha: sha.to_string(),
                    verdict: Verdict::Pending,
                    jobs: Vec::new(),
                });
            }
            Event::Ci { sha, report } => {
                self.latest_ci = Some(LatestCi {
                    sha: sha.to_string(),
                    verdict: report.verdict.clone(),
                    jobs: report.jobs.clone(),
                });
            }
            Event::Resumed { .. } | Event::Ended(_) => self.is_turn_open = false,
            _ => {}
        }
        match self.iterations.last_mut() {
            Some(iteration) => iteration.entries.push(entry),
            None => self.prelude.push(entry),
        }
    }

    /// Books the time since the previous entry, and returns it. Before a resume the loop was stopped, so none passed.
    fn advance_clock(&mut self, entry: &Entry) -> Duration {
        let mut elapsed = Duration::ZERO;
        if let Some((time_use, since)) = self.clock
            && let Some(iteration) = self.iterations.last_mut()
            && !matches!(entry.event, Event::Resumed { .. })
        {
            elapsed = entry
                .at
                .duration_since(since)
                .try_into()
                .unwrap_or_default();
            iteration.spend(time_use, elapsed);
        }
        let before = self.clock.map(|(time_use, _)| time_use);
        self.clock = time_use_after(&entry.event, before).map(|time_use| (time_use, entry.at));
        elapsed
    }

    fn start_turn(&mut self, number: u32, role: Role, task: &Option<String>, began: Timestamp) {
        self.is_turn_open = true;
        self.is_round_over = true;
        self.turns.push(TurnTotals {
            role,
            task: task.clone(),
            replies: 0,
            time: Duration::ZERO,
            usage: Usage::default(),
            has_unpriced: false,
            is_running: true,
        });
        let is_retry = self
            .iterations
            .last()
            .is_some_and(|last| last.number == number);
        if !is_retry {
            self.iterations.push(Iteration {
                number,
                role,
                task: task.clone(),
                usage: Usage::default(),
                ci_before: self.latest_ci.as_ref().map(|ci| ci.verdict.clone()),
                began,
                stretches: Vec::new(),
                entries: Vec::new(),
            });
        }
    }

    fn record_check(&mut self, name: &str, has_passed: bool) {
        if self.is_round_over {
            self.is_round_over = false;
            self.latest_checks.clear();
        }
        self.latest_checks.retain(|(known, _)| known != name);
        self.latest_checks.push((name.to_owned(), has_passed));
    }

    fn record_task(&mut self, title: &str, result: TaskResult) {
        if self
            .turns
            .iter()
            .rev()
            .any(|turn| turn.task.as_deref() == Some(title))
        {
            self.task_results.insert(title.to_owned(), result);
        }
    }

    /// Every entry of the log, in order.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.prelude.iter().chain(
            self.iterations
                .iter()
                .flat_map(|iteration| &iteration.entries),
        )
    }
}

impl TurnTotals {
    fn add(&mut self, event: &Event, elapsed: Duration) {
        self.time += elapsed;
        match event {
            Event::TurnEnded { .. } => {
                self.is_running = false;
                self.replies += 1;
            }
            Event::TurnFailed { .. } => self.is_running = false,
            Event::Spent { usage, .. } => {
                self.is_running = false;
                self.usage += *usage;
                self.has_unpriced |= usage.cost.is_none() || usage.unpriced_tries > 0;
            }
            // A turn that was cut short never told its cost.
            Event::Ended(_) => self.has_unpriced |= self.is_running,
            _ => {}
        }
    }
}

/// What the loop does after an event, or `None` if it has stopped.
fn time_use_after(event: &Event, before: Option<TimeUse>) -> Option<TimeUse> {
    match event {
        Event::Ended(_) => None,
        Event::TurnStarted { .. } => Some(TimeUse::Agent),
        Event::Waiting { .. } => Some(TimeUse::Waiting),
        Event::TurnEnded { .. } | Event::TurnFailed { .. } | Event::Resumed { .. } => {
            Some(TimeUse::Ralph)
        }
        _ => before,
    }
}

impl Iteration {
    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.entries.iter().map(|entry| &entry.event)
    }

    pub fn took(&self) -> Duration {
        self.stretches.iter().map(|(_, time)| *time).sum()
    }

    pub fn has_replied(&self) -> bool {
        self.events()
            .any(|event| matches!(event, Event::TurnEnded { .. }))
    }

    /// Whether this turn's work passed the checks in the end, or `None` if it was never judged.
    pub fn passed_checks(&self) -> Option<bool> {
        let mut results = HashMap::new();
        for event in self.events() {
            match event {
                Event::Checked { name, problem, .. } => {
                    results.insert(name, problem.is_none());
                }
                Event::Refused { .. } => return Some(false),
                _ => {}
            }
        }
        if results.is_empty() {
            return None;
        }
        Some(results.values().all(|&has_passed| has_passed))
    }

    /// The last that CI said before the next turn.
    pub fn ci(&self) -> Option<&Verdict> {
        self.events().rev().find_map(|event| match event {
            Event::Ci { report, .. } => Some(&report.verdict),
            _ => None,
        })
    }

    fn spend(&mut self, time_use: TimeUse, time: Duration) {
        match self.stretches.last_mut() {
            Some((last, sum)) if *last == time_use => *sum += time,
            _ => self.stretches.push((time_use, time)),
        }
    }
}
