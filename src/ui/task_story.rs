//! What became of each task, gathered from the loop's events and kept texts, for the report and the pull request.

use std::collections::HashMap;

use serde::Serialize;

use super::history::{History, Iteration};
use super::proof;
use crate::store::model::{CommitId, Event, TaskEntry, TaskStatus, TreeId};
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
    /// The files before and after a member's work that has not landed.
    #[serde(skip)]
    pub unlanded: Option<(&'a TreeId, &'a TreeId)>,
}

/// A loop that had one task of a run of parallel tasks, and what happened in it.
pub struct Member {
    pub record: Record,
    pub history: History,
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

/// The members of a loop. It has none unless it runs its tasks in parallel.
pub fn members(lead: &Record) -> Vec<Member> {
    let member = |record: Record| Member {
        history: History::new(record.events_as_seen()),
        record,
    };
    lead.members().into_iter().map(member).collect()
}

/// The story of each task, in the order of the list.
pub fn all<'a>(record: &'a Record, history: &History, members: &'a [Member]) -> Vec<TaskStory<'a>> {
    // Of several members that have had a task, the latest counts.
    let by_key: HashMap<_, _> = members
        .iter()
        .filter_map(|member| Some((&member.record.part.as_ref()?.key, member)))
        .collect();
    let mut by_title = HashMap::<_, Vec<_>>::new();
    for iteration in &history.iterations {
        by_title
            .entry(iteration.task.as_ref())
            .or_default()
            .push(iteration);
    }
    let story = |entry: &'a TaskEntry| {
        if let Some(member) = by_key.get(&entry.key) {
            return TaskStory::of_member(entry, member, history);
        }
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
            criteria: turns
                .last()
                .and_then(|turn| record.kept(Kept::Criteria, turn.number)),
            proof: Vec::new(),
            reviews: turns
                .iter()
                .flat_map(|turn| reviews(record, turn.number))
                .collect(),
            test_changes: Vec::new(),
            commits: Vec::new(),
            unlanded: None,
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

    /// A member has the turns and the review. The commit that counts is the one by which its lead landed the work.
    fn of_member(entry: &'a TaskEntry, member: &'a Member, lead: &History) -> Self {
        let Member { record, history } = member;
        let turns: Vec<_> = history.iterations.iter().collect();
        let mut story = Self::new(entry, record, &turns);
        let mut latest_first = (0..=record.turns.iteration).rev();
        story.criteria = latest_first.find_map(|number| record.kept(Kept::Criteria, number));
        story.test_changes = proof::test_changes(record).collect();
        story.commits = Vec::from_iter(landing_commit(lead, &entry.title));
        if entry.work.is_none() {
            story.unlanded = record.work.baseline.tree.as_ref().zip(record.work.tree());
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

/// The commit that follows the latest news that the task with this title is done.
fn landing_commit(lead: &History, task: &str) -> Option<CommitId> {
    let pairs = lead.entries().zip(lead.entries().skip(1));
    let commits = pairs.filter_map(|(first, next)| match (&first.event, &next.event) {
        (Event::TaskDone { title }, Event::Committed { sha, .. }) if title == task => Some(sha),
        _ => None,
    });
    commits.last().cloned()
}

fn reviews(record: &Record, iteration: u32) -> impl Iterator<Item = Review> {
    let kinds = [(Kept::Findings, false), (Kept::Acceptance, true)];
    kinds.into_iter().filter_map(move |(kind, is_accepted)| {
        let words = record.kept(kind, iteration)?;
        Some(Review {
            iteration,
            is_accepted,
            words,
        })
    })
}
