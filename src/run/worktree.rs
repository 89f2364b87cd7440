//! A loop's worktree, from its checkout to its removal. It is never removed before its work is on the branch.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::engine::{self, Fact};
use crate::proof::checks;
use crate::store::model::{Activity, Check, Checkout, DiffStat, Event, Loop, Phase, Worktree};
use crate::store::{self, Record};
use crate::sys::process::{self, signals};
use crate::sys::span::Span;
use crate::sys::{paths, text};
use crate::ui;
use crate::workspace::Files;
use crate::workspace::git::Git;
use crate::workspace::sandbox::Sandbox;

const SETUP_LIMIT: Span = Span::minutes(30);

/// Waits for whoever had the worktree before to finish with it.
pub fn lock(record: &Record) -> Result<File> {
    loop {
        if let Some(lock) = record.try_lock_worktree()? {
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
    let worktree = worktree(record)?;
    engine::enter(record, Phase::Working(Activity::MakingWorktree))?;
    if !worktree.may_hold_work() {
        check_out(record, &worktree)?;
        set_up(record, &worktree)?;
        engine::move_in(record)?;
    }
    engine::apply(record, Fact::WorktreeOpened);
    Ok(engine::save(record)?)
}

fn check_out(record: &Record, worktree: &Worktree) -> Result<()> {
    let stop = || record.must_stop();
    let git = repository(worktree)?
        .for_loop(&record.id, &stop)
        .with_hooks(&record.settings);
    let branch = &worktree.branch;
    if worktree.checkout != Checkout::Unused {
        ensure!(
            git.tip(branch).is_some(),
            "its branch {branch} is gone; start a new loop"
        );
        git.remove_worktree(&worktree.path)?;
    }
    paths::create_private(worktree.parent_dir())?;
    git.add_worktree(&worktree.path, branch, &worktree.start)?;
    if let Some(redirect) = record.import_redirect() {
        redirect.install()?;
    }
    // The project may be a folder of which git tracks nothing yet.
    Ok(fs::create_dir_all(&record.project)?)
}

fn set_up(record: &mut Record, worktree: &Worktree) -> Result<()> {
    let Some(line) = record.settings.setup.clone() else {
        return Ok(());
    };
    engine::enter(record, Phase::Working(Activity::RunningSetup))?;
    let setup = Check {
        timeout: Span(SETUP_LIMIT.0.min(record.time_left())),
        ..Check::new(&line)
    };
    let mut command = Sandbox::new(&record.settings.sandbox, &record.project)
        .copied_from(&worktree.home)
        .wrap(process::shell(&record.settings.as_typed(&line)))?;
    record.settings.confine(&mut command, &record.project);
    record.mark(command.env("RALPH_PROJECT", &worktree.home));
    let ran = checks::run(&setup, command, &|| record.is_superseded())?;
    match ran.problem(&setup) {
        Some(problem) => bail!("`setup` {problem}: {}", text::tail(&ran.log, 600)),
        None => Ok(()),
    }
}

/// Ends what the loop left running, puts its work on its branch, and removes its worktree. The caller holds its lock.
pub fn close(record: &mut Record) -> Result<()> {
    record.reload()?;
    let worktree = worktree(record)?;
    if !worktree.parent_dir().exists() {
        return Ok(());
    }
    // Ctrl-C is what has most often led here, and must not cut the saving short.
    let _shield = signals::shield();
    let id = record.id.clone();
    process::end_marked(&id);
    let git = Git::at(&worktree.path).for_loop(&id, &|| false);
    let kept = if worktree.may_hold_work() {
        keep_work(record, &worktree, git)
    } else {
        Ok(())
    };

    let git_at_home = repository(&worktree)
        .ok()
        .map(|git| git.for_loop(&id, &|| false));
    let changes = git_at_home.and_then(|git| {
        git.changed_lines(&worktree.start, &git.tip(&worktree.branch)?)
            .ok()
    });
    let diff = changes.map(|files| DiffStat::new(&files));
    let checkout = match (&kept, worktree.checkout) {
        (Err(_), _) => Checkout::Stranded,
        (Ok(()), Checkout::Unused) => Checkout::Unused,
        (Ok(()), _) => Checkout::Spare,
    };
    engine::amend(record, || Fact::WorktreeClosed { checkout, diff })?;

    if let Err(error) = kept {
        let message = text::one_line(
            &format!("The worktree {} stays: {error:#}", worktree.path.display()),
            600,
        );
        record.log_now(vec![Event::Warning {
            message: message.clone(),
        }])?;
        bail!(message);
    }
    if let Some(git) = git_at_home {
        git.remove_worktree(&worktree.path)?;
    }
    let folder = worktree.parent_dir();
    fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))
}

/// Commits whatever the worktree holds to the loop's branch.
fn keep_work(record: &mut Record, worktree: &Worktree, git: Git) -> Result<()> {
    // Without this file, git would look for a repository further up.
    ensure!(
        git.top.join(".git").exists(),
        "it is no longer part of the repository"
    );
    let mut baseline = record.work.baseline.clone();
    Files::new(&record.project, Some(git), &record.settings).adopt_changes(&mut baseline, false)?;
    let unwatched = record.settings.unwatched.clone();
    let git = git.overlooking(&unwatched);
    if let Some(sha) = git.save_on(
        &worktree.branch,
        &baseline.left_out_paths(),
        &message(record),
    )? {
        record.log_now(vec![Event::Kept {
            sha: sha.into(),
            branch: worktree.branch.clone(),
        }])?;
    }
    let inner = git.unsaved_repositories(&worktree.start)?;
    ensure!(
        inner.is_empty(),
        "no commit can hold the repositories in it: {}",
        text::listing(&inner)
    );
    Ok(())
}

fn message(state: &Loop) -> String {
    let headline = state.headline();
    if state.is_done() {
        let message = format!("{headline}\n\nThe work of ralph loop {}.", state.id);
        return ui::proof::with_trailers(message, &state.proof.test_changes);
    }
    let subject = text::one_line(&format!("Unfinished: {headline}"), 72);
    format!(
        "{subject}\n\nWhat ralph loop {} had when it stopped. It may not pass the checks.",
        state.id
    )
}

/// Closes the worktrees whose ralph was killed. Gives what the user should be told.
pub fn sweep() -> Vec<String> {
    let records = store::with_worktrees()
        .into_iter()
        .filter(|record| record.worktree.is_some());
    records
        .filter_map(|record| {
            close_abandoned(record).unwrap_or_else(|error| Some(ui::error(&error)))
        })
        .collect()
}

fn close_abandoned(mut record: Record) -> Result<Option<String>> {
    let Some(_lock) = record.try_lock_worktree()? else {
        return Ok(None);
    };
    record.reload()?;
    let worktree = worktree(&record)?;
    if worktree.checkout == Checkout::Stranded || !worktree.parent_dir().exists() {
        return Ok(None);
    }
    if let Some(ending) = record.abandonment() {
        engine::end(&mut record, ending)?;
    }
    close(&mut record)?;
    Ok(Some(format!(
        "ralph: cleaned up after loop {}; its work is on {}",
        record.id, worktree.branch
    )))
}

fn worktree(state: &Loop) -> Result<Worktree> {
    state.worktree.clone().context("the loop has no worktree")
}

fn repository(worktree: &Worktree) -> Result<Git<'_>> {
    Git::around(&worktree.home)
        .with_context(|| format!("{} is no longer a git repository", worktree.home.display()))
}
