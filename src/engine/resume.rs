//! Brings back a loop that has stopped.

use anyhow::{Result, ensure};

use super::actions::{note_users_changes, require_clean};
use super::context::Context;
use super::rules::limits;
use super::start::{require_cost_in, require_reviewer, seal_tokens, take_over};
use super::{Fact, apply, prompt, save};
use crate::store::Record;
use crate::store::model::{
    Activity, Attachment, Check, Driver, Event, Loop, Phase, Settings, Until,
};
use crate::sys::process::{self, Owner};
use crate::workspace::git::Git;
use crate::workspace::sandbox::Sandbox;

pub fn require_resumable(record: &Record) -> Result<()> {
    require_resumable_with(record, &record.settings)
}

/// A loop that is done can still go further than it was first asked to.
fn require_resumable_with(record: &Record, settings: &Settings) -> Result<()> {
    let id = &record.id;
    if let Some(part) = &record.part {
        anyhow::bail!("loop {id} is part of loop {}; resume that", part.lead);
    }
    ensure!(
        !record.was_damaged(),
        "loop {id} cannot be resumed, as its state was damaged; start a new one"
    );
    ensure!(
        !record.is_live(),
        "loop {id} is still running; cancel it first"
    );
    let goes_further =
        record.settings.git.until == Until::Green && settings.git.until == Until::Merged;
    ensure!(
        !record.is_done() || goes_further,
        "loop {id} is done; start a new one"
    );
    let keeps_request = record.delivery.as_ref().is_some_and(|it| it.base.is_some());
    ensure!(
        keeps_request || !goes_further,
        "loop {id} has no pull request, so there is no merge to wait for"
    );
    ensure!(
        record.home().is_dir(),
        "loop {id} ran in {}, which is gone",
        record.home().display()
    );
    Ok(())
}

/// Brings an ended or abandoned loop back, under `driver`. [`super::advance`] then leads to its next turn.
/// `new_limits` sets those that the user has given anew.
pub fn resume(
    record: &mut Record,
    driver: Driver,
    owner: Option<Owner>,
    new_limits: impl FnOnce(&mut Settings),
) -> Result<()> {
    resume_revised(record, driver, owner, None, new_limits)
}

/// Like [`resume`], with the task and the settings as the user has corrected them.
pub(crate) fn resume_revised(
    record: &mut Record,
    driver: Driver,
    owner: Option<Owner>,
    task: Option<String>,
    revise: impl FnOnce(&mut Settings),
) -> Result<()> {
    let mut settings = limits::renewed(record, first_cap(record));
    revise(&mut settings);
    // Release 0.1.0 let checks share a name.
    Check::tell_apart(&mut settings.checks);
    require_resumable_with(record, &settings)?;
    if record.is_done()
        && let Some(git) = Git::around(&record.project)
    {
        require_clean(git, &settings)?;
    }
    require_cost_in(&driver, &settings)?;
    let mut revised = Loop {
        driver: driver.clone(),
        settings,
        ..Loop::clone(record)
    };
    seal_tokens(&mut revised);
    require_reviewer(&revised)?;
    if revised.settings.prompts != record.settings.prompts {
        prompt::check_overrides(&revised)?;
    }
    let settings = revised.settings;
    // In a CLI, or after a kill, the agent may have outlasted the loop.
    let is_agent_stopped = record.ending().is_some() && record.driver.host().is_none();
    let agent_stopped_at = is_agent_stopped.then_some(record.updated);
    let _locks = take_over(record)?;
    if record.run.is_some() {
        let usage = record.open_run()?.spent_by_others(&record.id);
        apply(record, Fact::OthersSpent(usage));
    }
    require_room(record, &settings)?;
    Sandbox::new(&settings.sandbox, record.home()).require_working()?;

    let was_killed_in_commit = record.phase == Phase::Working(Activity::Committing);
    if let Some(ending) = record.abandonment() {
        record.apply(Fact::Ended(ending), record.updated);
    }
    if let Some(task) = task {
        apply(record, Fact::TaskRevised(task));
    }
    apply(
        record,
        Fact::Resumed {
            driver,
            settings: Box::new(settings),
        },
    );
    if agent_stopped_at.is_some() {
        note_users_changes(&mut Context::new(record), agent_stopped_at)?;
    }
    *record.attachment_mut() = Attachment {
        owner,
        ..Attachment::default()
    };
    // Of two resumes at once, only the one that saves may touch what the loop has left behind.
    save(record)?;

    // A killed ralph may have left its agent, a check or git running.
    process::end_marked(&record.id);
    if was_killed_in_commit && let Some(git) = Git::around(&record.project) {
        git.clear_own_locks();
    }
    Ok(())
}

/// The cap on turns that the loop started with.
fn first_cap(record: &Record) -> Option<u32> {
    record.events().find_map(|entry| match entry.event {
        Event::TurnStarted { cap, .. } => cap,
        _ => None,
    })
}

/// Refuses limits that would end the loop again at once.
fn require_room(state: &Loop, settings: &Settings) -> Result<()> {
    let turns = state.turns.finished;
    let cost = state.spent.of_budget();
    ensure!(
        settings.max_iterations.is_none_or(|cap| cap > turns),
        "the loop has taken {turns} turns; give a higher cap"
    );
    ensure!(
        settings.max_cost.is_none_or(|most| most > cost),
        "the loop has spent ${cost:.2}; give `ralph resume` a higher --max-cost"
    );
    let tokens = state.spent.of_token_budget();
    ensure!(
        settings.max_tokens.is_none_or(|most| most > tokens),
        "the loop has used {tokens} tokens; give `ralph resume` a higher --max-tokens"
    );
    Ok(())
}
