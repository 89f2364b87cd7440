//! Starts a loop, wherever it is to run. All that can be refused is refused here, before any model turn.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::{Fact, actions, apply, prompt, save};
use crate::proof::review;
use crate::store::model::{Checkout, Driver, Loop, Program, Settings, TaskProgress, Until};
use crate::store::{self, Change, Record, UseLock};
use crate::sys::process::{self, Owner};
use crate::sys::{secrets, text};
use crate::tasks::TaskList;
use crate::workspace::Files;
use crate::workspace::git::Git;
use crate::workspace::sandbox::Sandbox;

pub fn require_task(task: &str, settings: &Settings) -> Result<()> {
    let has_task = !task.trim().is_empty() || settings.tasks.is_some() || adopts(task, settings);
    ensure!(
        has_task,
        "the task is empty; say what to do, or name a file with --prompt-file or --tasks"
    );
    Ok(())
}

/// With no task, `--until merged` looks after the pull request that the branch has.
fn adopts(task: &str, settings: &Settings) -> bool {
    let waits_for_merge = settings.ci.enabled && settings.git.until == Until::Merged;
    waits_for_merge && task.trim().is_empty() && settings.tasks.is_none()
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
    require_tokens_in(driver, settings)?;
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

/// Refuses a limit on tokens where it is known beforehand that none will be reported.
fn require_tokens_in(driver: &Driver, settings: &Settings) -> Result<()> {
    if settings.max_tokens.is_none() {
        return Ok(());
    }
    match driver {
        Driver::Terminal(agents) => ensure!(
            !agents
                .programs()
                .any(|program| matches!(program, Program::Shell { format: None, .. })),
            "a plain command reports no tokens, so --max-tokens cannot hold; \
             use --max-time, or name the events that it prints with --agent-format"
        ),
        // A CLI tells its hooks of both cost and tokens, or of neither.
        Driver::Conversation { host, .. } => ensure!(
            host.reports_cost,
            "{} tells ralph of no tokens, so --max-tokens cannot hold; use `ralph run`",
            host.title
        ),
    }
    Ok(())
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
        let list = TaskList::read(path)?;
        list.require_tickable()?;
        for warning in list.warnings() {
            let warning = secrets::shown(&warning);
            if !state.warnings.contains(&warning) {
                state.warnings.push(warning);
            }
        }
        let entries = actions::task_entries(&list);
        ensure!(
            !entries.is_empty(),
            "{} has only optional tasks, which a loop never takes; move those that you want out of their optional \
             section, or remove their optional mark",
            path.display()
        );
        *path = dunce::canonicalize(&path)?;
        state.tasks = TaskProgress {
            entries,
            doubts: list
                .warnings()
                .iter()
                .map(|it| secrets::shown(it))
                .collect(),
            ..TaskProgress::default()
        };
    }
    warn_of_low_cap(state);
    prompt::check_overrides(state)?;
    if adopts(&state.task, &state.settings) {
        state.task = prompt::adoption_task(state)?;
        state.tasks = TaskProgress::finished();
    } else if state.task.trim().is_empty() {
        state.task = prompt::list_task(state)?;
        state.goal = state.settings.tasks.as_deref().and_then(crate::tasks::goal);
    }
    Ok(())
}

/// Refuses a review that could not be held, or whose cost could not be counted.
pub(super) fn require_reviewer(state: &Loop) -> Result<()> {
    if !state.settings.review.enabled {
        return Ok(());
    }
    ensure!(
        Git::around(&state.project).is_some(),
        "the review needs a git repository; run `git init`, or pass --no-review"
    );
    let reviewer = review::launch(state, &state.project).context("there is no reviewer")?;
    ensure!(
        state.settings.max_tokens.is_none() || reviewer.format.is_some(),
        "the reviewer reports no tokens, so --max-tokens cannot hold; use --max-time, or another --review-agent"
    );
    let reports_cost = reviewer.format.is_some_and(|format| format.reports_cost);
    require_cost(
        state.settings.max_cost,
        "the reviewer",
        reports_cost,
        "use --max-time, or another --review-agent",
    )
}

/// Each task takes a turn at the least.
fn warn_of_low_cap(state: &mut Loop) {
    let open = state.tasks.total() - state.tasks.done();
    let Some(cap) = state.settings.max_iterations else {
        return;
    };
    let warning = format!(
        "The list has {open} open tasks, so the cap of {} will stop the loop early; raise --max-iterations.",
        text::count(cap, "iteration")
    );
    if open > cap as usize && !state.warnings.contains(&warning) {
        state.warnings.push(warning);
    }
}

/// The task and the commands are stored and shown to the model, so a token that was typed into one is taken out.
pub(super) fn seal_tokens(state: &mut Loop) {
    let Settings {
        checks,
        hidden_checks,
        review,
        ci,
        setup,
        on_event,
        sealed,
        ..
    } = &mut state.settings;
    let commands = checks
        .iter_mut()
        .chain(hidden_checks)
        .map(|check| &mut check.run)
        .chain(&mut ci.setup)
        .chain(&mut ci.commands)
        .chain(&mut review.command)
        .chain(setup)
        .chain(on_event);
    for line in commands {
        let without_tokens = secrets::seal(line);
        if without_tokens != *line {
            line.clone_from(&without_tokens);
            sealed.push(without_tokens);
        }
    }
    state.task = secrets::seal(&state.task);
}

/// Stores a new loop. [`super::advance`] then leads to its first turn.
///
/// A loop with a worktree of its own is prepared later, by [`move_in`], once that worktree exists.
pub fn create(mut state: Loop) -> Result<Record> {
    let _locks = take_over(&state)?;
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
    let files = Files::new(record, Git::around(&record.project));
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

/// Makes a loop the only one that commits in its work tree, and the only one on its task list. The locks must be
/// held until that loop is saved as live.
pub(super) fn take_over(state: &Loop) -> Result<Vec<UseLock>> {
    let mut locks = Vec::new();
    if state.worktree.is_some() {
        return Ok(locks);
    }
    if state.settings.commits() {
        let git = Git::around(&state.project).context(if state.settings.ci.enabled {
            "CI needs a git repository; run `git init`, or pass --no-ci"
        } else {
            "commits need a git repository; run `git init`, and commit"
        })?;
        locks.push(lock_for(state, git.top, "commits in this work tree")?);
    }
    // A list that is the work tree's top folder is locked already.
    if let Some(list) = &state.settings.tasks
        && (locks.is_empty() || !list.join(".git").exists())
    {
        locks.push(lock_for(state, list, "works on this task list")?);
    }
    for lock in &mut locks {
        lock.give_to(&state.id)?;
    }
    Ok(locks)
}

/// Takes the lock for `path`, unless a live loop has that to itself. `doing` says what such a loop does there.
fn lock_for(state: &Loop, path: &Path, doing: &str) -> Result<UseLock> {
    let mut lock = UseLock::take(path)?;
    if let Some(other) = lock.holder()?
        && other.id != state.id
        && other.ending().is_none()
    {
        let id = &other.id;
        if other.is_live() {
            let task = text::one_line(&other.task, 50);
            bail!("loop {id} ({task}) already {doing}; wait for it, or run `ralph cancel {id}`");
        }
        // It was killed, and may belong to another project.
        process::end_marked(id);
    }
    Ok(lock)
}
