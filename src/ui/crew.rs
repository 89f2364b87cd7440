//! Tasks in parallel: what each member is doing, and why its work has not landed.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{feedback, phase};
use crate::store::Record;
use crate::store::model::{Ending, Loop, Outcome, TaskStatus};
use crate::sys::text;

/// How a lead goes about its list, for its start.
pub fn plan(state: &Loop) -> Option<String> {
    state.leads().then(|| {
        format!(
            "Up to {} tasks run at a time, each in a worktree, and land only once they pass as merged.",
            state.settings.parallel
        )
    })
}

/// A line for each member that is at work.
pub fn lines(lead: &Record) -> Vec<String> {
    if !lead.leads() {
        return Vec::new();
    }
    table(&lead.members_at_work())
}

/// A line for the latest member of each task that is not done, whether it is at work or has stopped.
pub fn status_lines(lead: &Record) -> Vec<String> {
    let mut open: HashSet<_> = lead
        .tasks
        .entries
        .iter()
        .filter(|entry| entry.status != TaskStatus::Done)
        .map(|entry| &entry.key)
        .collect();
    let is_shown = |member: &Record| {
        member
            .part
            .as_ref()
            .is_some_and(|part| open.remove(&part.key))
    };
    let mut members: Vec<_> = lead.members().into_iter().rev().filter(is_shown).collect();
    members.reverse();
    table(&members)
}

fn table(members: &[Record]) -> Vec<String> {
    let row = |member: &Record| {
        [
            member.id.clone(),
            text::one_line(title(member), 50),
            format!("iteration {}", member.turns.iteration.max(1)),
            text::one_line(&standing(&member.as_seen()), 300),
        ]
    };
    let rows: Vec<_> = members.iter().map(row).collect();
    text::columns(&rows, 0..0).lines().map(Into::into).collect()
}

/// What a member is doing or why it has stopped, and what last stood in its way.
fn standing(member: &Loop) -> String {
    let now = match member.ending() {
        None => phase::phase(member).unwrap_or_default(),
        Some(ending) if ending.outcome == Outcome::Done => return "waiting to land".into(),
        Some(ending) => format!("stopped: {}", ending.reason),
    };
    match member.feedback().map(feedback::summary) {
        Some(failure) if !now.contains(&failure) => format!("{now}; last failure: {failure}"),
        _ => now,
    }
}

/// Says whose text `ralph log` shows for a lead.
pub fn stands_in(member: &Loop) -> String {
    format!(
        "ralph: this is from loop {} ({}); `ralph log` has the ids of the other tasks' loops",
        member.id,
        text::one_line(title(member), 50)
    )
}

/// Every member so far, for `ralph status --json`.
pub fn json(lead: &Record) -> Value {
    let describe = |member: &Record| {
        let member = member.as_seen();
        let number = member.part.as_ref().map(|part| part.number);
        json!({
            "id": member.id,
            "task": title(&member),
            "state": member.phase.name(),
            "phase": phase::phase(&member),
            "failure": member.feedback().map(feedback::summary),
            "iterations": member.turns.finished,
            "cost": member.spent.usage.cost,
            "landed": number.is_some_and(|number| lead.crew.landed.contains(&number)),
        })
    };
    lead.members().iter().map(describe).collect()
}

fn title(member: &Loop) -> &str {
    member
        .part
        .as_ref()
        .map_or(&member.task, |part| &part.title)
}

/// Why a proved task goes back to its agent. With no conflicts, it is the checks.
pub fn sent_back(title: &str, conflicts: &[String]) -> String {
    let title = text::one_line(title, 70);
    match conflicts {
        [] => format!("“{title}” passes alone but not as merged, so it goes back"),
        _ => format!(
            "“{title}” conflicts with the branch in {}, so it goes back",
            text::listing(conflicts)
        ),
    }
}

/// What follows the words "was set aside".
pub fn why_set_aside(member: &Loop, ending: &Ending) -> String {
    let why = match (ending.outcome, member.refusal()) {
        (Outcome::Limit, Some(refusal)) => feedback::summary(refusal),
        (Outcome::Limit, None) => "the agent did not finish it".into(),
        _ => ending.reason.clone(),
    };
    format!(
        "after {}: {why} (its work is on {})",
        text::count(member.turns.finished, "attempt"),
        member.branch().map_or("", String::as_str)
    )
}

/// What follows the words "was set aside", for work that is proved again and again and still does not land.
pub fn never_lands(member: &Loop, conflicts: &[String]) -> String {
    let why = match conflicts {
        [] => "as it passes only in its own worktree: it may need a file that git ignores, or packages that `setup` \
               must install"
            .into(),
        _ => format!("as it keeps conflicting in {}", text::listing(conflicts)),
    };
    format!(
        "{why} (its work is on {})",
        member.branch().map_or("", String::as_str)
    )
}

pub fn check_fails_every_task(member: &Loop) -> String {
    format!(
        "{}, and no task's work is the cause. No task can pass while that check fails, so put it right and resume",
        member.refusal().map(feedback::summary).unwrap_or_default()
    )
}

pub fn list_restored(title: &str) -> String {
    format!(
        "The work on “{}” removed, reworded or marked tasks of the list, so it lands without its changes to the list.",
        text::one_line(title, 70)
    )
}
