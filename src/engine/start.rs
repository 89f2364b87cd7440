//! Starts a loop, wherever it is to run. All that can be refused is refused here, before any model turn.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::{Fact, actions, apply, prompt, save};
use crate::proof::review;
use crate::store::model::{Checkout, Driver, Loop, Settings, TaskProgress};
use crate::store::{self, Change, Record, TreeLock};
use crate::sys::process::{self, Owner};
use crate::sys::{secrets, text};
use crate::tasks::TaskList;
use crate::workspace::Files;
use crate::workspace::git::Git;
use crate::workspace::sandbox::Sandbox;

pub fn require_task(task: &str, settings: &Settings) -> Result<()> {
    let has_task = !task.trim().is_empty() || settings.tasks.is_some();
    ensure!(
        has_task,
        "the task is empty; say what to do, or name a file with --prompt-file or --tasks"
    );
    Ok(())
}

/// Refuses a limit on cost that cannot be measured. `instead` tells the user what to do.
pub fn require_cost(
    max_cost: Option<f64>,
    agent: &str,
    reports_cost: bool,
    instead: &str,
) -> Result<()> {
    ensure!(
        max_cost.is_none() || reports_cost,
        "{agent} reports no cost, so --max-cost cannot hold; {instead}"
    );
    Ok(())
}

pub(super) fn require_cost_in(driver: &Driver, settings: &Settings) -> Result<()> {
    match driver.host() {
        Some(host) => require_cost(
            settings.max_cost,
            &host.title,
            host.reports_cost,
            "use `ralph run`",
        ),
        None => Ok(()),
    }
}

/// Makes a loop, and reads its task. Nothing is stored or changed until [`create`].
pub fn new_loop(
    driver: Driver,
    owner: Option<Owner>,
    project: PathBuf,
    task: String,
    settings: Settings,
) -> Result<Loop> {
    Sandbox::new(&settings.sandbox, &project).require_working()?;
    let mut state = Loop::new(driver, project, task, settings);
    state.attachment.owner = owner;
    read_task(&mut state)?;
    Ok(state)
}

/// Does the part of a start that needs no work tree: the task, the task list and the prompt templates.
pub fn read_task(state: &mut Loop) -> Result<()> {
    require_task(&state.task, &state.settings)?;
    require_cost_in(&state.driver, &state.settings)?;
    seal_tokens(state);
    require_reviewer(state)?;
    if let Some(path) = &mut state.settings.tasks {
        let entries = actions::task_entries(&TaskList::read(path)?);
        ensure!(
            !entries.is_empty(),
            "{} has only optional tasks, which a loop never takes; move those that you want out of their optional \
             section, or remove their optional mark",
            path.display()
        );
        *path = dunce::canonicalize(&path)?;
        state.tasks = TaskProgress {
            entries,
            ..TaskProgress::default()
        };
    }
    prompt::check_overrides(state)?;
    if state.task.trim().is_empty() {
        state.task = prompt::list_task(state)?;
    }
    Ok(())
}

/// Refuses a review that could not be held, or whose cost could not be counted.
fn require_reviewer(state: &Loop) -> Result<()> {
    if !state.settings.review.enabled {
        return Ok(());
    }
    ensure!(
        Git::around(&state.project).is_some(),
        "the review needs a git repository; run `git init`, or pass --no-review"
    );
    let reviewer = review::launch(state, &state.project).context("there is no reviewer")?;
    let reports_cost = reviewer.format.is_some_and(|format| format.reports_cost);
    require_cost(
        state.settings.max_cost,
        "the reviewer",
        reports_cost,
        "use --max-time, or another --review-agent",
    )
}

/// The task and the commands are stored and shown to the model, so a token that was typed into one is taken out.
fn seal_tokens(state: &mut Loop) {
    let Settings {
        checks,
        hidden_checks,
        review,
        ci,
        setup,
        on_event,
        ..
    } = &mut state.settings;
    let commands = checks
        .iter_mut()
        .chain(hidden_checks)
        .map(|check| &mut check.run)
        .chain(&mut ci.commands)
        .chain(&mut review.command)
        .chain(setup)
        .chain(on_event);
    for text in commands.chain([&mut state.task]) {
        *text = secrets::seal(text);
    }
}

/// Stores a new loop. [`super::advance`] then leads to its first turn.
///
/// A loop with a worktree of its own is prepared later, by [`move_in`], once that worktree exists.
pub fn create(mut state: Loop) -> Result<Record> {
    let _tree = lock_tree(&state)?;
    if state.worktree.is_none() {
        end_orphans(&state);
        let preparation = actions::prepare(&state)?;
        Fact::Prepared(Box::new(preparation)).apply(&mut state, Timestamp::now());
    }
    store::prune(state.home());
    let mut record = Record::create(state)?;
    save(&mut record)?;
    Ok(record)
}

/// Takes stock of a loop's newly made worktree. What `setup` made there is not the agent's work.
pub fn move_in(record: &mut Record) -> Result<()> {
    if record
        .worktree
        .as_ref()
        .is_some_and(|worktree| worktree.checkout == Checkout::Unused)
    {
        let preparation = actions::prepare(record)?;
        apply(record, Fact::Prepared(Box::new(preparation)));
    }
    let mut baseline = record.work.baseline.clone();
    let files = Files::new(
        &record.project,
        Git::around(&record.project),
        &record.settings,
    );
    files.disown_changes(&mut baseline, Some(&[]))?;
    apply(record, Fact::BaselineChanged(baseline));
    Ok(())
}

/// The agent of a ralph that was killed may still be writing in the project.
fn end_orphans(state: &Loop) {
    for other in store::list(&state.project).records {
        if other.ending().is_none() && other.worktree.is_none() && other.has_lost_owner() {
            process::end_marked(&other.id);
        }
    }
}

/// Makes a committing loop the only one in its work tree. The lock must be held until that loop is saved as live.
pub(super) fn lock_tree(state: &Loop) -> Result<Option<TreeLock>> {
    if !state.settings.ci.enabled || state.worktree.is_some() {
        return Ok(None);
    }
    let git = Git::around(&state.project)
        .context("CI needs a git repository; run `git init`, or pass --no-ci")?;
    let mut lock = TreeLock::take(git.top)?;
    if let Some(other) = lock.holder()?
        && other.id != state.id
        && other.ending().is_none()
    {
        let id = &other.id;
        if other.is_live() {
            let task = text::one_line(&other.task, 50);
            bail!(
                "loop {id} ({task}) already commits in this work tree; wait for it, or run `ralph cancel {id}`"
            );
        }
        // It was killed, and may belong to another project in this work tree.
        process::end_marked(id);
    }
    lock.give_to(&state.id)?;
    Ok(Some(lock))
}
