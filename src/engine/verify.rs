//! `ralph verify`: the proof alone, of files that nobody is going to work on. The same rules run it as in a loop.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::actions::in_copy::{self, FailedInCopy};
use super::context::{Context, with_files, with_git};
use super::facts::{Observation, Preparation};
use super::rules::{self, Action, Step};
use super::stop::Stop;
use super::{Fact, actions, apply};
use crate::proof::checks::Failed;
use crate::proof::{checks, flags};
use crate::store::Record;
use crate::store::model::{
    Baseline, CommitId, Ending, Feedback, GitSnapshot, Loop, Outcome, Scope, Snapshot,
};
use crate::ui;
use crate::workspace::Author;
use crate::workspace::stamps;

/// Puts the project's files to the proof, as a claim made on top of the commit `base`.
///
/// The loop is kept in `folder`, and has ended when this returns: as `done`, as `limit` if a step refused the files,
/// and otherwise as whatever kept the proof from an answer.
pub fn verify(state: Loop, base: &CommitId, folder: &Path) -> Result<Record> {
    let mut record = Record::temporary(state, folder);
    super::save(&mut record)?;
    claim(&mut record, base)?;
    let ending = match prove(&mut record) {
        Ok(ending) => Some(ending),
        Err(stop) => super::interruption().or(stop.ending(&record)),
    };
    apply(
        &mut record,
        Fact::Ended(ending.context("the proof was stopped")?),
    );
    Ok(record)
}

/// Tells the loop that it began on `base`, and that the files as they are now are claimed.
fn claim(record: &mut Record, base: &CommitId) -> Result<()> {
    let base_tree = with_git(record, |git| {
        git.text(&["rev-parse", &format!("{base}^{{tree}}")])
    })?;
    let git = GitSnapshot {
        tree: base_tree.as_str().into(),
        head: Some(base.clone()),
        is_committed: true,
        inner: Default::default(),
        findings: Vec::new(),
        unstored: Vec::new(),
    };
    let start = Snapshot {
        content: base_tree.into(),
        work: None,
        git: Some(git),
    };
    let mut baseline = Baseline {
        tree: start.tree().cloned(),
        ..Baseline::default()
    };
    let snapshot = with_files(record, |files| {
        files.adopt_changes(&mut baseline, Author::Builder)?;
        files.look(&baseline)
    })?;
    let (from, to) = start
        .tree()
        .zip(snapshot.tree())
        .context("the project is not in a git repository")?;
    let flags = with_git(record, |git| flags::flags(git, &baseline, to))?;
    let changed = [
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "--relative",
        from,
        to,
    ];
    let mut paths = with_git(record, |git| git.in_folder(&record.project).list(&changed))?;
    let protected = stamps::matcher(&record.settings.protect)?;
    paths.retain(|path| protected.is_match(path));
    let refusal = actions::refuse_tampering(paths);
    let nothing_to_check = with_files(record, |files| {
        checks::idleness(&record.settings.checks, files.project, files.git)
    })?;

    let preparation = Preparation {
        files: Some((baseline, start)),
        ..Preparation::default()
    };
    apply(record, Fact::Prepared(Box::new(preparation)));
    apply(record, Fact::ClaimedByUser);
    apply(record, Fact::NothingToCheck(nothing_to_check));
    apply(
        record,
        Fact::Saw(Box::new(Observation {
            snapshot,
            listed: None,
            flags: Some(flags),
            refusal,
        })),
    );
    Ok(())
}

/// Takes the rules' steps until they would call an agent. Checks run in a copy, so that the project stays as it is.
fn prove(record: &mut Record) -> Result<Ending, Stop> {
    let mut context = Context::new(record);
    loop {
        if let Some(feedback) = context.refusal() {
            return Ok(Outcome::Limit.because(ui::feedback::summary(feedback)));
        }
        match rules::next(&context, jiff::Timestamp::now()) {
            Step::Do(Action::RunChecks(_)) => {
                let refusal = check_in_copy(&context)?;
                let snapshot = context.snapshot()?.clone();
                context.report(Fact::Checked {
                    snapshot,
                    scope: Scope::Full,
                    refusal,
                });
            }
            Step::Do(Action::RunHiddenChecks) => {
                let refusal = hidden_checks_in_copy(&context)?;
                let snapshot = context.snapshot()?.clone();
                context.report(Fact::HiddenChecksRan { snapshot, refusal });
            }
            step => {
                if super::take_step(&mut context, step)?.is_some() {
                    return Ok(Outcome::Failed.because("the proof asked for an agent's turn"));
                }
            }
        }
    }
}

/// A fixer would judge other files than the branch has, so it is left out unless there is no other check.
fn check_in_copy(context: &Context) -> Result<Option<Feedback>> {
    let (fixers, judges) = checks::in_order(&context.settings.checks);
    let deciding = if judges.is_empty() { fixers } else { judges };
    let tree = context
        .work
        .tree()
        .context("the project is not in a git repository")?;
    let failed = in_copy::run_checks(context, &deciding, tree)?;
    Ok(failed.map(
        |FailedInCopy {
             check,
             problem,
             log,
         }| {
            actions::failed_check(Failed {
                check: &check,
                problem,
                log,
            })
        },
    ))
}

fn hidden_checks_in_copy(context: &Context) -> Result<Option<Feedback>> {
    let tree = context
        .work
        .tree()
        .context("the project is not in a git repository")?;
    let failed = in_copy::run_checks(context, &context.settings.hidden_checks, tree)?;
    Ok(failed.map(|_| Feedback::HiddenCheck))
}
