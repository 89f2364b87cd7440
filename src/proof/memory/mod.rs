//! What has failed in a project, across loops: how often, whether it flakes, and what became of each fix.
//!
//! It only ever advises. A loop whose memory cannot be read or written goes on without it.

mod file;

use std::cmp::Reverse;

pub use file::{clear, read, update};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::store::model::{Failure, Loop};

const MAX_FAILURES: usize = 200;
const MAX_FIXES: usize = 3;
const KEPT_SECONDS: i64 = 90 * 24 * 60 * 60;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// The most recent first.
    pub failures: Vec<FailureHistory>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailureHistory {
    #[serde(flatten)]
    pub fault: Failure,
    /// On how many trees or commits it came up.
    pub times: u32,
    pub loops: u32,
    /// How often it went away with no change.
    pub flakes: u32,
    pub first: Timestamp,
    pub last: Timestamp,
    /// The ids of the latest loops that met it, so that loops side by side count once each.
    pub seen_by: Vec<String>,
    /// Oldest first.
    pub fixes: Vec<Fix>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fix {
    pub at: Timestamp,
    /// The id of the loop that made it.
    pub by: String,
    pub commit: Option<String>,
    pub subject: Option<String>,
    /// The files that it changed, as a short listing.
    pub files: String,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Worked,
    /// It worked, but the failure came back.
    DidNotLast,
    DidNotWork,
}

impl Memory {
    /// Empty for the plain loop, and where the file cannot be read.
    pub fn of(state: &Loop) -> Self {
        if state.settings.remembers() {
            read(&state.project).unwrap_or_default()
        } else {
            Self::default()
        }
    }

    pub fn history(&self, fault: &Failure) -> Option<&FailureHistory> {
        self.failures
            .iter()
            .find(|history| history.fault.is_like(fault))
    }

    pub fn is_flaky(&self, fault: &Failure) -> bool {
        self.history(fault)
            .is_some_and(|history| history.flakes > 0)
    }

    /// What flakes or has come up more than once, the commonest first.
    pub fn recurring(&self) -> Vec<&FailureHistory> {
        let mut recurring: Vec<_> = self
            .failures
            .iter()
            .filter(|it| it.times > 1 || it.flakes > 0)
            .collect();
        recurring.sort_by_key(|history| Reverse((history.loops, history.times)));
        recurring
    }

    pub fn note_failure(&mut self, fault: &Failure, state: &Loop) {
        const MAX_LOOPS: usize = 16;
        let history = self.entry(fault);
        history.times = history.times.saturating_add(1);
        if !history.seen_by.contains(&state.id) {
            history.loops = history.loops.saturating_add(1);
            history.seen_by.insert(0, state.id.clone());
            history.seen_by.truncate(MAX_LOOPS);
        }
        // A loop that ran beside the one with the fix never had that fix.
        let was_in_place = |fix: &&mut Fix| {
            fix.fate == Fate::Worked && (fix.by == state.id || fix.at < state.started)
        };
        history
            .fixes
            .iter_mut()
            .filter(was_in_place)
            .for_each(|fix| fix.fate = Fate::DidNotLast);
    }

    pub fn note_flake(&mut self, fault: &Failure) {
        let history = self.entry(fault);
        history.flakes = history.flakes.saturating_add(1);
    }

    pub fn note_fix(&mut self, fault: &Failure, fix: Fix) {
        let fixes = &mut self.entry(fault).fixes;
        fixes.push(fix);
        if fixes.len() > MAX_FIXES {
            // A run of failed tries must not push out what once worked.
            let oldest_failed = fixes[..MAX_FIXES]
                .iter()
                .position(|fix| fix.fate == Fate::DidNotWork);
            fixes.remove(oldest_failed.unwrap_or(0));
        }
    }

    /// The fault's history, moved to the front.
    fn entry(&mut self, fault: &Failure) -> &mut FailureHistory {
        let now = Timestamp::now();
        let history = match self
            .failures
            .iter()
            .position(|history| history.fault.is_like(fault))
        {
            Some(place) => FailureHistory {
                last: now,
                ..self.failures.remove(place)
            },
            None => {
                let (fault, seen_by, fixes) = (fault.clone(), Vec::new(), Vec::new());
                FailureHistory {
                    fault,
                    times: 0,
                    loops: 0,
                    flakes: 0,
                    first: now,
                    last: now,
                    seen_by,
                    fixes,
                }
            }
        };
        self.failures.insert(0, history);
        &mut self.failures[0]
    }

    /// Everyday failures of one loop's work in progress make room first.
    fn forget_old(&mut self) {
        let now = Timestamp::now().as_second();
        self.failures
            .retain(|history| now - history.last.as_second() < KEPT_SECONDS);
        while self.failures.len() > MAX_FAILURES {
            let is_everyday = |it: &FailureHistory| {
                it.loops < 2 && it.flakes == 0 && it.fixes.iter().all(|fix| fix.commit.is_none())
            };
            let everyday = self
                .failures
                .iter()
                .rposition(is_everyday)
                .filter(|&place| place >= MAX_FAILURES / 4);
            self.failures
                .remove(everyday.unwrap_or(self.failures.len() - 1));
        }
    }
}
