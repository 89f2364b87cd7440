//! What became of each task, gathered from the loop's events and kept texts, for the report and the pull request.

use std::collections::HashMap;

use serde::Serialize;

use super::history::{History, Iteration};
use super::proof;
use crate::store::model::{CommitId, Event, TaskEntry, TaskStatus};
use crate::store::{Kept, Record};

/// One task. A loop with no list has one.
#[derive(Serialize)]
pub struct TaskStory<'a> {
    #[serde(skip)]
    pub entry: &'a TaskEntry,
    /// The loop that worked on it, and the iterations in which it did.
    pub loop_id: String,
    pub iterations: Vec<u32>,
    /// Its details, as the builder was last given them.
    pub criteria: Option<String>,
    /// What judged its last turn.
    pub proof: Vec<Judgement>,
    pub reviews: Vec<Review>,
    pub test_changes: Vec<String>,
    pub commits: Vec<CommitId>,
}

/// The word of one check, or of another step of the proof.
#[derive(Serialize)]
pub struct Judgement {
    pub name: String,
    pub has_passed: bool,
}

#[derive(Serialize)]
pub struct Review {
    pub iteration: u32,
    pub is_accepted: bool,
    pub words: String,
}

/// The story of each task, in the order of the list.
pub fn all<'a>(record: &'a Record, history: &History) -> Vec<TaskStory<'a>> {
    let mut by_title = HashMap::<_, Vec<_>>::new();
    for iteration in &history.iterations {
        by_title
            .entry(iteration.task.as_ref())
            .or_default()
            .push(iteration);
    }
    let story = |entry: &'a TaskEntry| {
        let title = record.has_list().then_some(&entry.title);
        let turns = by_title.entry(title).or_default();
        // Turns after it was done were for another task with the same title.
        let done_in = entry.work.as_ref().map_or(u32::MAX, |work| work.iteration);
        let own: Vec<_> = turns
            .extract_if(.., |turn| turn.number <= done_in)
            .collect();
        TaskStory::new(entry, record, &own)
    };
    record.tasks.entries.iter().map(story).collect()
}

impl<'a> TaskStory<'a> {
    fn new(entry: &'a TaskEntry, record: &Record, turns: &[&Iteration]) -> Self {
        let mut story = Self {
            entry,
            loop_id: record.id.clone(),
            iterations: turns.iter().map(|turn| turn.number).collect(),
            criteria: turns.last().and_then(|turn| criteria(record, turn.number)),
            proof: Vec::new(),
            reviews: turns
                .iter()
                .flat_map(|turn| reviews(record, turn.number))
                .collect(),
            test_changes: Vec::new(),
            commits: Vec::new(),
        };
        for event in turns.iter().flat_map(|turn| turn.events()) {
            if let Event::Committed { sha, .. } = event {
                story.commits.push(sha.clone());
            }
        }
        for event in turns.last().iter().flat_map(|turn| turn.events()) {
            match event {
                Event::Checked { name, problem, .. } => story.judge(name, problem.is_none()),
                Event::StepPassed { step } => story.judge(proof::title(*step), true),
                Event::TestsChanged(change) => {
                    story.test_changes = vec![proof::test_change(change)]
                }
                Event::TaskDone { .. } | Event::TaskSetAside { .. } => break,
                _ => {}
            }
        }
        story
    }

    fn judge(&mut self, name: &str, has_passed: bool) {
        self.proof.retain(|earlier| earlier.name != name);
        self.proof.push(Judgement {
            name: name.into(),
            has_passed,
        });
    }

    /// How far it has got, in a word or two.
    pub fn standing(&self) -> &'static str {
        match self.entry.status {
            TaskStatus::Done => "done",
            TaskStatus::Open | TaskStatus::Claimed => "open",
            TaskStatus::SetAside(_) => "set aside",
            TaskStatus::Missing => "deleted",
        }
    }
}

/// A task's details, less the heading that it stands under, which asks for nothing.
fn criteria(record: &Record, iteration: u32) -> Option<String> {
    let details = record.kept(Kept::Criteria, iteration)?;
    let (before, last) = details.rsplit_once('\n').unwrap_or(("", &details));
    let criteria = if last.starts_with("Section: ") {
        before.trim_end()
    } else {
        &details
    };
    (!criteria.is_empty()).then(|| criteria.to_owned())
}

fn reviews(record: &Record, iteration: u32) -> impl Iterator<Item = Review> {
    let kinds = [(Kept::Acceptance, true), (Kept::Findings, false)];
    kinds.into_iter().filter_map(move |(kind, is_accepted)| {
        let words = record.kept(kind, iteration)?;
        Some(Review {
            iteration,
            is_accepted,
            words,
        })
    })
}
