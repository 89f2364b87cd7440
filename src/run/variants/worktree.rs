//! A variant's worktree, from its checkout to its removal. It is never removed before its work is on the branch.

use std::fs;
use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::proof::checks;
use crate::store::Record;
use crate::store::model::{Activity, Check, Checkout, Diff, Event, Loop, Phase, Variant};
use crate::sys::process::signals;
use crate::sys::span::Span;
use crate::sys::{paths, process, secrets, text};
use crate::workspace::Files;
use crate::workspace::git::Git;
use crate::{engine, store};

const SETUP_LIMIT: Span = Span::minutes(30);

/// Waits for whoever had the worktree before to finish with it.
pub fn hold(record: &Record) -> Result<File> {
    loop {
        if let Some(lock) = record.hold_worktree()? {
            return Ok(lock);
        }
        ensure!(
            process::sleep(Duration::from_millis(50), &|| false),
            "the worktree of loop {} is in use",
            record.id
        );
    }
}

/// Makes the worktree ready for the agent.
pub fn open(record: &mut Record) -> Result<()> {
    let variant = variant(record)?;
    record.state = Phase::Working(Activity::MakingWorktree);
    record.save()?;
    if variant.checkout == Checkout::Spare || !variant.worktree.is_dir() {
        check_out(record, &variant)?;
        set_up(record, &variant)?;
        engine::move_in(record)?;
    }
    record
        .variant
        .iter_mut()
        .for_each(|variant| variant.checkout = Checkout::InUse);
    record.save()
}

fn check_out(record: &Record, variant: &Variant) -> Result<()> {
    let stop = || record.is_superseded();
    let git = repository(variant)?
        .for_loop(&record.id, &stop)
        .passing(&record.settings.pass_env);
    let branch = &variant.branch;
    if variant.is_prepared {
        ensure!(
            git.tip(branch).is_some(),
            "its branch {branch} is gone; start a new loop"
        );
        git.remove_worktree(&variant.worktree)?;
    }
    paths::create_private(variant.parent_dir())?;
    git.add_worktree(&variant.worktree, branch, &variant.start)?;
    // The project may be a folder of which git tracks nothing yet.
    Ok(fs::create_dir_all(&record.project)?)
}

fn set_up(record: &mut Record, variant: &Variant) -> Result<()> {
    let Some(line) = record.settings.setup.clone() else {
        return Ok(());
    };
    record.state = Phase::Working(Activity::RunningSetup);
    record.save()?;
    let setup = Check {
        timeout: Span(SETUP_LIMIT.0.min(record.time_left())),
        ..Check::new(&line)
    };
    let mut command = process::shell(&secrets::unseal(&line));
    record.settings.confine(&mut command, &record.project);
    record.brand(command.env("RALPH_PROJECT", &variant.home));
    let ran = checks::run(&setup, command, &|| record.is_superseded())?;
    match ran.problem(&setup) {
        Some(problem) => bail!("`setup` {problem}: {}", text::tail(&ran.log, 600)),
        None => Ok(()),
    }
}

/// Ends what the loop left running, puts its work on its branch, and removes its worktree. The caller holds that.
pub fn close(record: &mut Record) -> Result<()> {
    record.reload()?;
    let variant = variant(record)?;
    if !variant.parent_dir().exists() {
        return Ok(());
    }
    // Ctrl-C is what has most often led here, and must not cut the saving short.
    let _shield = signals::shield();
    process::end_marked(&record.id);
    let id = record.id.clone();
    let git = Git::at(&variant.worktree).for_loop(&id, &|| false);
    let git_at_home = repository(&variant).map(|git| git.for_loop(&id, &|| false));
    let is_spare = variant.checkout == Checkout::Spare || !variant.worktree.exists();
    let kept = if is_spare {
        Ok(())
    } else {
        keep(record, &variant, git)
    };
    let changes = |git: &Git| {
        git.changed_lines(&variant.start, &git.tip(&variant.branch)?)
            .ok()
    };
    let diff = git_at_home
        .as_ref()
        .ok()
        .and_then(changes)
        .map(|files| Diff::of(&files));
    let checkout = if kept.is_ok() {
        Checkout::Spare
    } else {
        Checkout::Stranded
    };
    record.amend(|record| {
        record
            .variant
            .iter_mut()
            .for_each(|it| (it.checkout, it.diff) = (checkout, diff))
    })?;

    if let Err(error) = kept {
        let message = text::one_line(
            &format!(
                "The worktree {} stays: {error:#}",
                variant.worktree.display()
            ),
            600,
        );
        record.amend(|record| {
            record.log(Event::Warning {
                message: message.clone(),
            })
        })?;
        bail!(message);
    }
    git_at_home.map_or(Ok(()), |git| git.remove_worktree(&variant.worktree))?;
    fs::remove_dir_all(variant.parent_dir())
        .with_context(|| format!("cannot remove {}", variant.parent_dir().display()))
}

fn keep(record: &mut Record, variant: &Variant, git: Git) -> Result<()> {
    // Without this file, git would look for a repository further up.
    ensure!(
        git.top.join(".git").exists(),
        "it is no longer part of the repository"
    );
    let mut ledger = record.work.ledger.clone();
    Files::new(&record.project, Some(git), &record.settings).adopt_changes(&mut ledger, false)?;
    let unwatched = record.settings.unwatched.clone();
    let git = git.overlooking(&unwatched);
    if let Some(sha) = git.save_on(&variant.branch, &ledger.left_out_paths(), &message(record))? {
        record.amend(|record| {
            record.log(Event::Kept {
                sha: sha.clone(),
                branch: variant.branch.clone(),
            })
        })?;
    }
    let inner = git.unsaved_repositories(&variant.start)?;
    ensure!(
        inner.is_empty(),
        "no commit can hold the repositories in it: {}",
        text::listing(&inner)
    );
    Ok(())
}

fn message(state: &Loop) -> String {
    let (headline, id) = (state.headline(), &state.id);
    if state.is_done() {
        return format!("{headline}\n\nThe work of ralph loop {id}.");
    }
    let subject = text::one_line(&format!("Unfinished: {headline}"), 72);
    format!("{subject}\n\nWhat ralph loop {id} had when it stopped. It may not pass the checks.")
}

/// Closes the worktrees whose ralph was killed. Gives what the user should be told.
pub fn sweep() -> Vec<String> {
    let sweep = |mut record: Record| -> Result<Option<String>> {
        let Some(_lock) = record.hold_worktree()? else {
            return Ok(None);
        };
        record.reload()?;
        let variant = variant(&record)?;
        if variant.checkout == Checkout::Stranded || !variant.parent_dir().exists() {
            return Ok(None);
        }
        if let Some(ending) = record.abandonment() {
            record.amend(|record| record.set_ending(ending.clone()))?;
        }
        close(&mut record)?;
        Ok(Some(format!(
            "ralph: cleaned up after loop {}; its work is on {}",
            record.id, variant.branch
        )))
    };
    let records = store::with_worktrees()
        .into_iter()
        .filter(|record| record.variant.is_some());
    records
        .filter_map(|record| sweep(record).unwrap_or_else(|error| Some(crate::ui::error(&error))))
        .collect()
}

fn variant(state: &Loop) -> Result<Variant> {
    state.variant.clone().context("the loop has no worktree")
}

fn repository(variant: &Variant) -> Result<Git<'_>> {
    Git::around(&variant.home)
        .with_context(|| format!("{} is no longer a git repository", variant.home.display()))
}
