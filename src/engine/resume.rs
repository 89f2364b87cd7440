//! Brings back a loop that has stopped.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::start::{claim_tree, require_cost_in};
use crate::store::Record;
use crate::store::model::{
    Activity, Driver, Event, Freshness, Loop, Phase, Red, Repair, Repeats, Settings, TaskStatus,
};
use crate::sys::process;
use crate::sys::process::Owner;
use crate::sys::span::Span;
use crate::workspace::git::Git;

pub fn require_resumable(record: &Record) -> Result<()> {
    let id = &record.id;
    ensure!(
        !record.was_damaged(),
        "loop {id} cannot be resumed, as its state was damaged; start a new one"
    );
    ensure!(
        !record.is_live(),
        "loop {id} is still running; cancel it first"
    );
    ensure!(!record.is_done(), "loop {id} is done; start a new one");
    ensure!(
        record.home().is_dir(),
        "loop {id} ran in {}, which is gone",
        record.home().display()
    );
    Ok(())
}

/// Brings an ended or abandoned loop back, in `seat`. [`super::advance`] then leads to its next turn.
/// `limits` sets those that the user has given anew.
pub fn resume(
    record: &mut Record,
    seat: Driver,
    owner: Option<Owner>,
    limits: impl FnOnce(&mut Settings),
) -> Result<()> {
    let id = record.id.clone();
    require_resumable(record)?;
    require_cost_in(&seat, &record.settings)?;
    let _claim = claim_tree(record)?;
    record.spent.earlier = record.elapsed(record.updated);
    record.since = Timestamp::now();
    renew_limits(record, limits)?;

    // A killed ralph may have left its agent, a check or git running.
    process::end_marked(&id);
    if let Some(ending) = record.abandonment() {
        if let Some(git) = Git::around(&record.project)
            .filter(|_| record.state == Phase::Working(Activity::Committing))
        {
            git.clear_stale_lock();
        }
        record.set_ending(ending);
    }
    record.log(Event::Resumed { seat: seat.clone() });
    (record.seat, record.owner, record.memory) = (seat, owner, serde_json::Value::Null);
    (record.state, record.worker, record.transcript) =
        (Phase::Working(Activity::Resuming), None, None);
    record.was_resumed = true;
    start_afresh(record);
    record.save()
}

/// A limit that was reached is granted again, unless the user gives a new one. Money is never granted unasked.
fn renew_limits(record: &mut Record, limits: impl FnOnce(&mut Settings)) -> Result<()> {
    if let Some(cap) = record
        .settings
        .max_iterations
        .filter(|&cap| record.finished >= cap)
    {
        let first_cap = record.events().find_map(|entry| match entry.event {
            Event::TurnStarted { cap, .. } => cap,
            _ => None,
        });
        record.settings.max_iterations = Some(cap.saturating_add(first_cap.unwrap_or(cap)));
    }
    if let Some(limit) = record
        .settings
        .max_time
        .filter(|limit| record.spent.earlier >= limit.0)
    {
        let allowance = *record.spent.allowance.get_or_insert(limit);
        record.settings.max_time = Some(Span::seconds(
            (record.spent.earlier + allowance.0).as_secs() + 1,
        ));
    }
    limits(&mut record.settings);
    let (turns, cost) = (record.finished, record.spent.of_budget());
    let settings = &record.settings;
    ensure!(
        settings.max_iterations.is_none_or(|cap| cap > turns),
        "the loop has taken {turns} turns; give a higher cap"
    );
    ensure!(
        settings.max_cost.is_none_or(|most| most > cost),
        "the loop has spent ${cost:.2}; give `ralph resume` a higher --max-cost"
    );
    Ok(())
}

/// Forgets what a person may have put right while the loop was stopped.
fn start_afresh(state: &mut Loop) {
    (
        state.failures_in_a_row,
        state.work.rewrites,
        state.work.stalled,
    ) = (0, 0, 0);
    (state.spent.is_unpriced, state.spent.usage.untold) = (false, 0);
    if state.settings.watches_files() && state.work.sight == Freshness::Current {
        state.work.sight = Freshness::AfterBreak;
    }
    if let Some(tasks) = &mut state.tasks {
        // A person has been told of deleted tasks, and goes on without them.
        tasks
            .entries
            .retain(|entry| entry.standing != TaskStatus::Missing);
        for entry in &mut tasks.entries {
            entry.attempts = 0;
            if matches!(entry.standing, TaskStatus::SetAside(_)) {
                entry.standing = TaskStatus::Open;
            }
        }
    }
    if let Some(delivery) = &mut state.delivery {
        (delivery.repeats, delivery.refusals, delivery.is_read) =
            (Repeats::default(), Repeats::default(), false);
        // A rerun may have passed meanwhile, so a red is read again unless a fix for it is under way.
        let tree = &state.work.tree;
        let has_no_fix = |red: &mut Red| {
            red.repair == Repair::Wanted || (tree.is_committed && red.commit.sha == tree.head)
        };
        delivery
            .watched
            .extend(delivery.red.take_if(has_no_fix).map(|red| red.commit));
    }
}
