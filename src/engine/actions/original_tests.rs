//! Runs the checks once more: the new code, against the tests and their settings as they were.

use anyhow::{Context as _, Result};

use super::in_copy;
use crate::engine::Fact;
use crate::engine::context::{Context, with_git};
use crate::engine::facts::OriginalResult;
use crate::engine::rules::proof;
use crate::proof::original_tests::{self, OriginalTests};
use crate::proof::{checks, failure};
use crate::store::model::{Activity, OriginalFailure, Phase, ProofStep, TreeId};
use crate::sys::secrets;

/// How many of the changed files a failure names.
const MAX_PATHS: usize = 20;

pub fn run(context: &mut Context) -> Result<Fact> {
    let (base, now) = context
        .proof
        .base
        .clone()
        .zip(context.work.tree().cloned())
        .context("the project is no longer in git")?;
    let mut result = run_against(context, &base, &now)?;
    // An earlier task may have switched off a test while it still passed, and a later one broken what it tested.
    if !matches!(result, OriginalResult::Failed { .. })
        && proof::answers_to_first_tests(context)
        && let Some(first) = context.work.baseline.tree.clone().filter(|it| *it != base)
        && restore(context, &first, &base)?.is_some()
    {
        result = match run_against(context, &first, &now)? {
            OriginalResult::Untouched => result,
            whole => whole,
        };
    }
    Ok(Fact::OriginalTestsRan(result))
}

fn restore(context: &Context, began: &TreeId, now: &TreeId) -> Result<Option<OriginalTests>> {
    let (_, judges) = checks::in_order(&context.settings.checks);
    with_git(context, |git| {
        let baseline = &context.work.baseline;
        original_tests::restore(git, &context.project, began, now, &judges, baseline)
    })
}

/// Runs the code of `now` against the tests of `began`.
fn run_against(context: &mut Context, began: &TreeId, now: &TreeId) -> Result<OriginalResult> {
    let Some(mut original) = restore(context, began, now)? else {
        return Ok(OriginalResult::Untouched);
    };
    context.show(Phase::Working(Activity::Proving(ProofStep::OriginalTests)))?;
    let copy = in_copy::copy(context, &original.tree)?;
    for path in &original.hidden {
        copy.remove(path)?;
    }
    let Some(failed) = in_copy::run_checks_in(context, &original.checks, &copy)? else {
        return Ok(OriginalResult::Passed);
    };
    original.changed.truncate(MAX_PATHS);
    let failure = OriginalFailure {
        paths: original.changed,
        check: failed.check.name.clone(),
        failing: failure::failing_tests(&failed.log),
        log: failed.log,
    };
    let reason_in_commit = reason_in_commits(context)?;
    Ok(OriginalResult::Failed {
        failure,
        reason_in_commit,
    })
}

/// The reasons in the `Test-change` trailers of the loop's commits, less those that earlier work has used.
fn reason_in_commits(context: &Context) -> Result<Option<String>> {
    let Some(head) = context.work.head() else {
        return Ok(None);
    };
    let range = match &context.proof.first_commit {
        Some(first) => format!("{first}..{head}"),
        None => head.to_string(),
    };
    let format = "--format=%(trailers:key=Test-change,valueonly,unfold)";
    let trailers = with_git(context, |git| {
        git.text(&[
            "log",
            "--reverse",
            // A reason in a commit that was merged in is not the builder's.
            "--first-parent",
            "--no-show-signature",
            format,
            &range,
            "--",
        ])
    })?;
    let is_used = |reason: &str| {
        context
            .proof
            .test_changes
            .iter()
            .any(|change| change.reason.contains(reason))
    };
    let reasons: Vec<_> = trailers
        .lines()
        .map(str::trim)
        .filter(|reason| !reason.is_empty() && !is_used(reason))
        .collect();
    Ok((!reasons.is_empty()).then(|| secrets::line(&reasons.join("; "), 2000)))
}
