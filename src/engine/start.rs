//! Starts a loop. All that can be refused is refused here, before any model turn.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{actions, prompt};
use crate::proof::checks;
use crate::store;
use crate::store::Record;
use crate::store::model::{Driver, Gate, Loop, Settings, TaskProgress};
use crate::sys::{process, secrets};
use crate::tasks::TaskList;
use crate::workspace::git::Git;
use crate::workspace::{Files, stamps};

pub fn require_task(task: &str, settings: &Settings) -> Result<()> {
    let has_task = !task.trim().is_empty() || settings.tasks.is_some();
    ensure!(
        has_task,
        "the task is empty; say what to do, or name a file with --prompt-file or --tasks"
    );
    Ok(())
}

/// A limit that cannot be measured is refused. `instead` tells the user what to do.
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

pub fn require_cost_in(seat: &Driver, settings: &Settings) -> Result<()> {
    seat.host().map_or(Ok(()), |host| {
        require_cost(
            settings.max_cost,
            &host.title,
            host.reports_cost,
            "use `ralph run`",
        )
    })
}

/// The task and the commands are stored and shown to the model, so a token that was typed into one is taken out.
fn seal_tokens(state: &mut Loop) {
    let Settings {
        checks,
        ci,
        setup,
        on_event,
        ..
    } = &mut state.settings;
    let commands = checks
        .iter_mut()
        .map(|check| &mut check.run)
        .chain(&mut ci.commands)
        .chain(setup)
        .chain(on_event);
    for text in commands.chain([&mut state.task]) {
        *text = secrets::seal(text);
    }
}

/// Stores a new loop. [`super::advance`] then leads to its first turn.
pub fn create(mut state: Loop) -> Result<Record> {
    read_task(&mut state)?;
    end_orphans(&state.project);
    let _claim = claim_tree(&state)?;
    prepare(&mut state)?;
    store::prune(&state.project);
    Record::create(state)
}

/// The agent of a ralph that was killed may still be writing in the project.
fn end_orphans(project: &Path) {
    for record in store::list(project)
        .records
        .iter()
        .filter(|record| record.ending().is_none())
    {
        if record.variant.is_none() && record.has_lost_owner() {
            process::end_marked(&record.id);
        }
    }
}

/// The part of a start that needs no work tree of the loop's own.
pub fn read_task(state: &mut Loop) -> Result<()> {
    require_task(&state.task, &state.settings)?;
    require_cost_in(&state.seat, &state.settings)?;
    seal_tokens(state);
    if let Some(path) = &mut state.settings.tasks {
        let entries = actions::task_entries(&TaskList::read(path)?);
        *path = dunce::canonicalize(&path)?;
        state.tasks = Some(TaskProgress {
            entries,
            ..TaskProgress::default()
        });
    }
    prompt::check_overrides(state)?;
    if state.task.trim().is_empty() {
        state.task = prompt::list_task(state)?;
    }
    Ok(())
}

/// Takes stock of a variant's new worktree. What `setup` made there is not the agent's work.
pub fn move_in(state: &mut Loop) -> Result<()> {
    if state
        .variant
        .as_ref()
        .is_some_and(|variant| !variant.is_prepared)
    {
        prepare(state)?;
    }
    state
        .variant
        .iter_mut()
        .for_each(|variant| variant.is_prepared = true);
    let files = Files::new(&state.project, Git::around(&state.project), &state.settings);
    files.disown_changes(&mut state.work.ledger, Some(&[]))
}

fn prepare(state: &mut Loop) -> Result<()> {
    if !state.task.contains(char::is_whitespace) && state.project.join(&state.task).is_file() {
        state
            .warnings
            .push("The task is only a file's name. Did you mean --prompt-file or --tasks?".into());
    }
    for check in &state.settings.checks {
        if let Some(program) = crate::sys::process::missing_program(&check.run, &state.project) {
            state.warnings.push(format!(
                "`{program}` is not installed, so the check `{}` cannot pass yet.",
                check.name
            ));
        }
    }
    if state.settings.watches_files() {
        take_stock(state)?;
    }
    if state.settings.ci.enabled {
        actions::prepare_delivery(state)?;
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
    let everything = checks::Selection::full(&state.settings.checks, &state.project, files.git)?;
    for check in &state.settings.checks {
        if everything.files_for(check)?.is_none() {
            state.warnings.push(format!(
                "No file matches the check `{}` yet, so it is skipped.",
                check.name
            ));
        }
    }
    for pattern in &state.settings.protect {
        let matcher = stamps::matcher(std::slice::from_ref(pattern))?;
        if !state
            .work
            .ledger
            .protected
            .keys()
            .any(|path| matcher.is_match(path))
        {
            state
                .warnings
                .push(format!("No file matches `{pattern}` under `protect` yet."));
        }
    }
    Ok(())
}

pub fn claim_tree(state: &Loop) -> Result<Option<File>> {
    if !state.settings.ci.enabled || state.variant.is_some() {
        return Ok(None);
    }
    let git = Git::around(&state.project)
        .context("CI needs a git repository; run `git init`, or pass --no-ci")?;
    store::claim_tree(git.top, &state.id).map(Some)
}
