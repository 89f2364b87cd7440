//! The answer that opens the report and the pull request: can this be merged, and what needs a person's eyes?

use serde::Serialize;

use super::feedback;
use super::proof::{self, StepResult};
use crate::store::model::{Loop, Snapshot, TaskStatus};
use crate::sys::text;

/// How many things of one kind are named. The rest are counted.
const MAX_OF_A_KIND: usize = 20;

#[derive(Serialize)]
pub struct Advice {
    pub readiness: Readiness,
    pub headline: String,
    pub concerns: Vec<Concern>,
    /// What the proof of finished work leaves open: `not reviewed`, `no CI`.
    pub gaps: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    Merged,
    Ready,
    NeedsALook,
    /// It is finished on the agent's word alone.
    Unproved,
    NotYet,
    No,
}

/// Something that no step of the proof can judge.
#[derive(Serialize)]
pub struct Concern {
    pub kind: &'static str,
    pub text: String,
}

/// `is_finished` says that the work is all done and proved, though the loop may still wait for a person.
pub fn advice(state: &Loop, is_finished: bool) -> Advice {
    let by_kind = concerns(state);
    let count: usize = by_kind.iter().map(|(_, texts)| texts.len()).sum();
    let account = proof::account(state);
    let checks = &state.settings.checks;
    let has_only_fixers = !checks.is_empty() && checks.iter().all(|check| check.fix);
    // Intact files say nothing about the work, and nor does a formatter.
    let is_proved = account.iter().any(|step| match step.step {
        "protected_files" => false,
        "checks" if has_only_fixers => false,
        _ => step.result == StepResult::Passed,
    });
    let (readiness, headline) = if state.is_merged() {
        (Readiness::Merged, "Merged".into())
    } else if !is_finished && state.ending().is_some() {
        (Readiness::No, "Not ready to merge".into())
    } else if !is_finished {
        (Readiness::NotYet, "Not ready to merge yet".into())
    } else if !is_proved {
        let words = "Read it all before you merge: only the agent says that it is done";
        (Readiness::Unproved, words.into())
    } else if count == 0 {
        (Readiness::Ready, "Ready to merge".into())
    } else {
        let things = text::count(count, "thing");
        (
            Readiness::NeedsALook,
            format!("Look at {things} before you merge"),
        )
    };
    let only_fixers = (is_finished && has_only_fixers).then(|| "only fixers ran as checks".into());
    let gaps = account
        .into_iter()
        .filter(|step| is_finished && step.result != StepResult::Passed)
        .filter_map(|step| proof::phrase(state, step));
    Advice {
        readiness,
        headline,
        concerns: by_kind.into_iter().flat_map(first_few).collect(),
        gaps: only_fixers.into_iter().chain(gaps).collect(),
    }
}

/// All that needs a person's eyes, by its kind.
fn concerns(state: &Loop) -> Vec<(&'static str, Vec<String>)> {
    let entries = || state.list().into_iter().flat_map(|tasks| &tasks.entries);
    let set_aside = entries().filter_map(|entry| match &entry.status {
        TaskStatus::SetAside(reason) => {
            Some(format!("{}, {reason}", text::one_line(&entry.title, 100)))
        }
        _ => None,
    });
    let deleted = entries().filter(|entry| entry.status == TaskStatus::Missing);
    let flakes = state.failures.flakes.iter().map(ToString::to_string);
    let unstored = state.work.snapshot.iter().flat_map(Snapshot::unstored);
    vec![
        ("Task set aside", set_aside.collect()),
        (
            "Task deleted before it was done",
            deleted.map(|entry| entry.title.clone()).collect(),
        ),
        ("Changed tests", proof::test_changes(state).collect()),
        ("Flag", feedback::flags(state)),
        ("Flaky", flakes.collect()),
        ("In the task list at the start", state.tasks.doubts.clone()),
        (
            "Changed, but too large for any diff",
            unstored.cloned().collect(),
        ),
    ]
}

fn first_few((kind, mut texts): (&'static str, Vec<String>)) -> impl Iterator<Item = Concern> {
    if texts.len() > MAX_OF_A_KIND + 1 {
        let more = texts.split_off(MAX_OF_A_KIND).len();
        texts.push(format!("and {more} more"));
    }
    texts.into_iter().map(move |text| Concern { kind, text })
}
