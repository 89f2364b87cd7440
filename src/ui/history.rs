//! A loop's event log, told turn by turn. Reports and metrics are made from this.

use std::time::Duration;

use jiff::Timestamp;

use crate::store::model::{Entry, Event, Role, Usage, Verdict};

#[derive(Default)]
pub struct History {
    /// What happened before the first turn.
    pub prelude: Vec<Entry>,
    pub iterations: Vec<Iteration>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUse {
    Agent,
    /// The gate and git.
    Ralph,
    Waiting,
}

impl History {
    pub fn of(entries: impl IntoIterator<Item = Entry>) -> Self {
        let mut history = Self::default();
        let (mut ci, mut doing) = (None, None);
        for entry in entries {
            let is_break = matches!(entry.event, Event::Resumed { .. });
            if let Some((iteration, (activity, since))) = history
                .iterations
                .last_mut()
                .zip(doing)
                .filter(|_| !is_break)
            {
                iteration.spend(
                    activity,
                    entry
                        .at
                        .duration_since(since)
                        .try_into()
                        .unwrap_or_default(),
                );
            }
            doing = activity_after(&entry.event, doing.map(|(activity, _)| activity))
                .map(|it| (it, entry.at));
            match &entry.event {
                Event::TurnStarted {
                    iteration,
                    role,
                    task,
                    ..
                } if history
                    .iterations
                    .last()
                    .is_none_or(|last| last.number != *iteration) =>
                {
                    history.iterations.push(Iteration {
                        number: *iteration,
                        role: *role,
                        task: task.clone(),
                        usage: Usage::default(),
                        ci_before: ci.clone(),
                        began: entry.at,
                        stretches: Vec::new(),
                        entries: Vec::new(),
                    });
                }
                Event::Spent { usage, .. } => history
                    .iterations
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.usage += *usage),
                Event::Pushed { .. } => ci = Some(Verdict::Pending),
                Event::Ci { report, .. } => ci = Some(report.verdict.clone()),
                _ => {}
            }
            history
                .iterations
                .last_mut()
                .map_or(&mut history.prelude, |it| &mut it.entries)
                .push(entry);
        }
        history
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.prelude.iter().chain(
            self.iterations
                .iter()
                .flat_map(|iteration| &iteration.entries),
        )
    }
}

/// `None` while the loop is stopped.
fn activity_after(event: &Event, before: Option<TimeUse>) -> Option<TimeUse> {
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

    /// The gate's last word on this turn's work, if it had one.
    pub fn passed_gate(&self) -> Option<bool> {
        let (mut checks, mut is_refused) = (std::collections::HashMap::new(), false);
        for event in self.events() {
            match event {
                Event::Checked { name, problem, .. } => {
                    checks.insert(name, problem.is_none());
                }
                Event::Refused { .. } => is_refused = true,
                _ => {}
            }
        }
        (is_refused || !checks.is_empty())
            .then(|| !is_refused && checks.values().all(|&passed| passed))
    }

    /// The last that CI said before the next turn.
    pub fn ci(&self) -> Option<&Verdict> {
        self.events().rev().find_map(|it| {
            if let Event::Ci { report, .. } = it {
                Some(&report.verdict)
            } else {
                None
            }
        })
    }

    fn spend(&mut self, activity: TimeUse, time: Duration) {
        match self.stretches.last_mut() {
            Some((last, sum)) if *last == activity => *sum += time,
            _ => self.stretches.push((activity, time)),
        }
    }
}
