//! A loop's worktree, from its checkout to its removal. It is never removed before its work is on the branch.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::engine::{self, Fact};
use crate::store::model::{
    Activity, Checkout, DiffStat, Event, FileOwner, Hazard, Loop, Phase, Snapshot, Worktree,
};
use crate::store::{self, Record};
use crate::sys::process::{self, signals};
use crate::sys::{paths, text};
use crate::ui;
use crate::workspace::git::Git;
use crate::workspace::{Author, Files, hooks};

/// Does the work of `setup` for a loop, until it is told to stop.
pub type SetUp<'a> = &'a dyn Fn(&Loop, &dyn Fn() -> bool) -> Result<()>;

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
pub fn open(record: &mut Record, set_up: SetUp) -> Result<()> {
    let worktree = worktree(record)?;
    engine::enter(record, Phase::Working(Activity::MakingWorktree))?;
    if !worktree.may_hold_work() {
        check_out(record, &worktree)?;
        if record.settings.setup.is_some() {
            engine::enter(record, Phase::Working(Activity::RunningSetup))?;
            set_up(record, &|| record.is_superseded())?;
        }
        engine::move_in(record)?;
        let (home, own) = (repository(&worktree)?, Git::at(&worktree.path));
        if let Some(warning) = hooks::warning_for_worktree(home, own, record.delivery.is_some()) {
            engine::apply(record, Fact::Warned(warning));
        }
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
    // What a member has proved is committed, and nothing else is to land.
    let is_handed_in = record.part.is_some() && record.is_done();
    let kept = if worktree.may_hold_work() && !is_handed_in {
        keep_work(record, &worktree, git)
    } else {
        Ok(())
    };

    let git_at_home = repository(&worktree)
        .ok()
        .map(|git| git.for_loop(&id, &|| false));
    let changes = git_at_home.filter(|_| !is_handed_in).and_then(|git| {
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
    // Conflict markers cannot be committed. The member's own work is on its branch, and a resume merges again.
    if let Some(theirs) = git.merge_head().filter(|_| record.part.is_some())
        && git
            .unmerged()?
            .iter()
            .any(|path| git.has_markers(path, &theirs))
    {
        git.start_over_at("HEAD")?;
    }
    let (snapshot, mut warnings) = vet(record, worktree, git)?;
    let tree = snapshot
        .tree()
        .context("it is no longer part of the repository")?;
    let save = |is_signed| git.save_on(&worktree.branch, tree, &message(record), is_signed);
    let is_signed = git.signs_commits();
    let saved = match save(is_signed) {
        // An unsigned commit is better than none.
        Err(error) if is_signed => {
            let saved = save(false)?;
            warnings.push(format!(
                "The commit on {} is not signed: {error:#}",
                worktree.branch
            ));
            saved
        }
        saved => saved?,
    };
    if let Some(sha) = saved {
        record.log_now(vec![Event::Kept {
            sha: sha.into(),
            branch: worktree.branch.clone(),
        }])?;
    }
    for warning in warnings {
        engine::amend(record, || Fact::Warned(warning.clone()))?;
    }
    let unwatched = record.settings.unwatched.clone();
    let git = git.overlooking(&unwatched);
    let inner = git.unsaved_repositories(&worktree.start)?;
    ensure!(
        inner.is_empty(),
        "no commit can hold the repositories in it: {}",
        text::listing(&inner)
    );
    // Packages can be installed again, so they alone are no reason to stay.
    let findings = snapshot.findings();
    ensure!(
        findings.iter().all(|it| it.hazard == Hazard::Dependencies),
        "its branch has the work, except that {}",
        ui::guard::findings(findings)
    );
    Ok(())
}

/// The files as the guard lets them onto the branch, and what the user should know about that.
fn vet(state: &Loop, worktree: &Worktree, git: Git) -> Result<(Snapshot, Vec<String>)> {
    let files = Files::new(state, Some(git));
    let mut baseline = state.work.baseline.clone();
    let vetted = baseline
        .vetted
        .head
        .get_or_insert(worktree.start.clone())
        .clone();
    files.adopt_changes(&mut baseline, Author::Builder)?;
    let mut snapshot = files.look(&baseline)?;
    let mut warnings = Vec::new();

    let mut committed = snapshot.findings().to_vec();
    committed.retain(|finding| finding.commit.is_some());
    if let Some(head) = snapshot.head()
        && !committed.is_empty()
    {
        warnings.push(format!(
            "The agent's commits up to {} are kept as one, since {}.",
            text::short_sha(head),
            ui::guard::findings(&committed)
        ));
        git.uncommit(&worktree.branch, &vetted)?;
        files.adopt_changes(&mut baseline, Author::Builder)?;
        snapshot = files.look(&baseline)?;
    }

    let mut dropped = baseline.left_out_paths();
    dropped.retain(|path| {
        let is_agents = [FileOwner::Machine, FileOwner::Program].contains(&baseline.owner_of(path));
        is_agents || baseline.edited.contains(*path)
    });
    let findings = snapshot.findings().iter();
    dropped.extend(
        findings
            .filter(|it| it.hazard == Hazard::Dependencies)
            .map(|it| it.path.as_str()),
    );
    if !dropped.is_empty() {
        warnings.push(format!(
            "Not kept on {}: {}",
            worktree.branch,
            text::listing(&dropped)
        ));
    }
    Ok((snapshot, warnings))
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
    let close = |record: Record| match record.worktree {
        Some(_) => close_abandoned(record),
        None => super::crew::close_abandoned(record).map(|()| None),
    };
    store::with_worktrees()
        .into_iter()
        .filter_map(|record| close(record).unwrap_or_else(|error| Some(ui::error(&error))))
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
