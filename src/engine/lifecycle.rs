//! Starting, resuming and cancelling a loop. All that can be refused is refused here, before any model turn.

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::{act, prompt};
use crate::git::Git;
use crate::process::{self, Owner};
use crate::settings::Settings;
use crate::settings::options::Limits;
use crate::span::Span;
use crate::state::{
    Chore, Ending, Event, Gate, Loop, Outcome, Red, Repair, Repeats, Seat, Sight, Standing, State, Tasks,
};
use crate::store::{self, Record};
use crate::tasks::TaskList;
use crate::tree::{Files, stamps};
use crate::{gate, secrets};

pub fn require_task(task: &str, settings: &Settings) -> Result<()> {
    let has_task = !task.trim().is_empty() || settings.tasks.is_some();
    ensure!(has_task, "the task is empty; say what to do, or name a file with --prompt-file or --tasks");
    Ok(())
}

fn require_cost(seat: &Seat, settings: &Settings) -> Result<()> {
    match seat.host().filter(|host| settings.max_cost.is_some() && !host.reports_cost()) {
        Some(host) => bail!("{host} reports no cost to ralph, so a cost limit could not hold; use `ralph run`"),
        None => Ok(()),
    }
}

/// The task and the commands are stored and shown to the model, so a token that was typed into one is taken out.
fn seal_tokens(state: &mut Loop) {
    let commands = state.settings.checks.iter_mut().map(|check| &mut check.run).chain(&mut state.settings.ci.commands);
    for text in commands.chain([&mut state.task]) {
        *text = secrets::seal(text);
    }
}

/// Stores a new loop. [`super::advance`] then leads to its first turn.
pub fn create(mut state: Loop) -> Result<Record> {
    read_task(&mut state)?;
    let _claim = claim_tree(&state)?;
    prepare(&mut state)?;
    store::prune(&state.project);
    Record::create(state)
}

/// The part of a start that needs no work tree of the loop's own.
pub fn read_task(state: &mut Loop) -> Result<()> {
    require_task(&state.task, &state.settings)?;
    require_cost(&state.seat, &state.settings)?;
    seal_tokens(state);
    if let Some(path) = &mut state.settings.tasks {
        let entries = act::task_entries(&TaskList::read(path)?);
        *path = dunce::canonicalize(&path)?;
        state.tasks = Some(Tasks { entries, ..Tasks::default() });
    }
    prompt::check_overrides(state)?;
    if state.task.trim().is_empty() {
        state.task = prompt::list_task(state)?;
    }
    Ok(())
}

/// Takes stock of a variant's new worktree. What `setup` made there is not the agent's work.
pub fn move_in(state: &mut Loop) -> Result<()> {
    if state.variant.as_ref().is_some_and(|variant| !variant.is_prepared) {
        prepare(state)?;
    }
    state.variant.iter_mut().for_each(|variant| variant.is_prepared = true);
    let files = Files::new(&state.project, Git::around(&state.project), &state.settings);
    files.disown_changes(&mut state.work.ledger, Some(&[]))
}

fn prepare(state: &mut Loop) -> Result<()> {
    if !state.task.contains(char::is_whitespace) && state.project.join(&state.task).is_file() {
        state.warnings.push("The task is only a file's name. Did you mean --prompt-file or --tasks?".into());
    }
    for check in &state.settings.checks {
        if let Some(program) = gate::missing_program(check, &state.project) {
            state
                .warnings
                .push(format!("`{program}` is not installed, so the check `{}` cannot pass yet.", check.name));
        }
    }
    if state.settings.watches_files() {
        take_stock(state)?;
    }
    if state.settings.ci.enabled {
        act::prepare_delivery(state)?;
    }
    Ok(())
}

fn take_stock(state: &mut Loop) -> Result<()> {
    let files = Files::new(&state.project, Git::around(&state.project), &state.settings);
    (state.work.ledger, state.work.tree) = files.take_stock(state.settings.tasks.as_deref())?;
    if state.settings.is_gated() {
        state.work.gate = Gate::Untried;
    }
    state.work.baseline.clone_from(&state.work.tree.object);
    let everything = gate::Selection::full(&state.settings.checks, &state.project, files.git)?;
    for check in &state.settings.checks {
        if everything.files_for(check)?.is_none() {
            state.warnings.push(format!("No file matches the check `{}` yet, so it is skipped.", check.name));
        }
    }
    for pattern in &state.settings.protect {
        let matcher = stamps::matcher(std::slice::from_ref(pattern))?;
        if !state.work.ledger.protected.keys().any(|path| matcher.is_match(path)) {
            state.warnings.push(format!("No file matches `{pattern}` under `protect` yet."));
        }
    }
    Ok(())
}

fn claim_tree(state: &Loop) -> Result<Option<File>> {
    if !state.settings.ci.enabled || state.variant.is_some() {
        return Ok(None);
    }
    let git = Git::around(&state.project).context("CI needs a git repository; run `git init`, or pass --no-ci")?;
    store::claim_tree(git.top, &state.id).map(Some)
}

pub fn require_resumable(record: &Record) -> Result<()> {
    let id = &record.id;
    ensure!(!record.was_damaged(), "loop {id} cannot be resumed, as its state was damaged; start a new one");
    ensure!(!record.is_live(), "loop {id} is still running; cancel it first");
    ensure!(record.ending().is_none_or(|it| it.outcome != Outcome::Done), "loop {id} is done; start a new one");
    ensure!(record.home().is_dir(), "loop {id} ran in {}, which is gone", record.home().display());
    Ok(())
}

/// Brings an ended or abandoned loop back, in `seat`. [`super::advance`] then leads to its next turn.
pub fn resume(record: &mut Record, seat: Seat, owner: Option<Owner>, limits: &Limits) -> Result<()> {
    let id = record.id.clone();
    require_resumable(record)?;
    require_cost(&seat, &record.settings)?;
    let _claim = claim_tree(record)?;
    record.spent.earlier = record.elapsed(record.updated);
    record.since = Timestamp::now();
    renew_limits(record, limits)?;

    // A killed ralph may have left its agent, a check or git running.
    process::end_marked(&id);
    if let Some(ending) = record.abandonment() {
        if let Some(git) = Git::around(&record.project).filter(|_| record.state == State::Working(Chore::Committing)) {
            git.clear_stale_lock();
        }
        record.set_ending(ending);
    }
    record.log(Event::Resumed { seat: seat.clone() });
    (record.seat, record.owner, record.memory) = (seat, owner, serde_json::Value::Null);
    (record.state, record.worker) = (State::Working(Chore::Resuming), None);
    start_afresh(record);
    record.save()
}

/// A limit that was reached is granted again, unless the user gives a new one. Money is never granted unasked.
fn renew_limits(record: &mut Record, limits: &Limits) -> Result<()> {
    if let Some(cap) = record.settings.max_iterations.filter(|&cap| record.finished >= cap) {
        let first_cap = record.events().find_map(|entry| match entry.event {
            Event::TurnStarted { cap, .. } => cap,
            _ => None,
        });
        record.settings.max_iterations = Some(cap.saturating_add(first_cap.unwrap_or(cap)));
    }
    if let Some(limit) = record.settings.max_time.filter(|limit| record.spent.earlier >= limit.0) {
        record.settings.max_time = Some(Span::seconds((record.spent.earlier + limit.0).as_secs() + 1));
    }
    limits.apply(&mut record.settings);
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
    (state.failures_in_a_row, state.work.rewrites, state.work.stalled) = (0, 0, 0);
    state.spent.is_unpriced = false;
    if state.settings.watches_files() && state.work.sight == Sight::Current {
        state.work.sight = Sight::AfterBreak;
    }
    if let Some(tasks) = &mut state.tasks {
        // A person has been told of deleted tasks, and goes on without them.
        tasks.entries.retain(|entry| entry.standing != Standing::Missing);
        for entry in &mut tasks.entries {
            entry.attempts = 0;
            if matches!(entry.standing, Standing::SetAside(_)) {
                entry.standing = Standing::Open;
            }
        }
    }
    if let Some(delivery) = &mut state.delivery {
        (delivery.repeats, delivery.refusals, delivery.is_read) = (Repeats::default(), Repeats::default(), false);
        // A rerun may have passed meanwhile, so a red is read again unless a fix for it is under way.
        let tree = &state.work.tree;
        let has_no_fix =
            |red: &mut Red| red.repair == Repair::Wanted || (tree.is_committed && red.commit.sha == tree.head);
        delivery.watched.extend(delivery.red.take_if(has_no_fix).map(|red| red.commit));
    }
}

/// Ends a loop from outside. Its driver sees that within moments, and stops. False if it had ended already.
pub fn cancel(record: &mut Record, ending: Ending) -> Result<bool> {
    let was_between_turns = matches!(record.state, State::Working(_) | State::Waiting(_));
    let was_live = record.end(ending)?;
    // A killed ralph leaves its agent running. So does a hook its check, when a CLI kills it on Esc.
    if (was_between_turns && record.seat.host().is_some()) || record.owner.is_some_and(|owner| !owner.is_alive()) {
        process::end_marked(&record.id);
    }
    Ok(was_live)
}
