//! Has a new agent process judge the claimed work, in a copy of the project.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context as _, Result};
use jiff::Timestamp;

use super::in_copy;
use crate::agents::call::Call;
use crate::agents::{Extent, Turn};
use crate::engine::context::{Context, with_files, with_git};
use crate::engine::facts::ReviewVerdict;
use crate::engine::rules::waits;
use crate::engine::{Fact, prompt, reply};
use crate::proof::review::{self, ShownDiff};
use crate::store::model::{Activity, Phase, ProofStep, Trouble, Usage};
use crate::store::{Kept, Record};
use crate::sys::secrets;
use crate::sys::span::Span;

pub fn review(context: &mut Context) -> Result<Fact> {
    context.show(Phase::Working(Activity::Proving(ProofStep::Review)))?;
    let (turn, usage) = call_reviewer(context)?;
    context.report(Fact::Reviewing(usage));
    if context.settings.max_tokens.is_some()
        && usage.tokens() == 0
        && matches!(turn, Turn::Replied(..))
    {
        let warning = "The reviewer reported no tokens, so --max-tokens does not count its work.";
        context.report(Fact::Warned(warning.into()));
    }

    let snapshot = with_files(context, |files| files.look(&context.work.baseline))?;
    if snapshot.tree() != context.work.tree() {
        let need = "the project's files changed during the review, so its verdict is not about them; \
                    see `git status`, then resume";
        return Ok(Fact::NeedsHuman(need.into()));
    }
    let transient = |message: &str, retry_after| Trouble::Transient {
        message: secrets::line(message, 400),
        retry_after,
    };
    Ok(Fact::Delayed(match turn {
        Turn::Replied(text, extent) => match reply::read_verdict(&text, extent) {
            Some(verdict) => {
                match &verdict {
                    ReviewVerdict::Accept => {
                        context.keep(Kept::Acceptance, &reply::before_acceptance(&text))
                    }
                    ReviewVerdict::Reject { findings } => context.keep(Kept::Findings, findings),
                }
                return Ok(Fact::Reviewed(verdict));
            }
            None => transient("its reply did not end with a verdict", None),
        },
        Turn::Failed(message) => transient(&message, None),
        Turn::Overloaded(ref message) | Turn::Limited { ref message, .. } => {
            match waits::pause_for_busy_reviewer(context, &turn, Timestamp::now()) {
                Some(pause) => transient(message, Some(pause.0)),
                None => Trouble::Final(secrets::line(message, 400)),
            }
        }
        Turn::Refused(message) => Trouble::Final(secrets::line(&message, 400)),
    }))
}

fn call_reviewer(record: &Record) -> Result<(Turn, Usage)> {
    let tree = record
        .work
        .tree()
        .context("the review needs a git repository")?;
    let prompt = write_prompt(record)?;
    record.keep(Kept::ReviewPrompt, &prompt);
    let copy = in_copy::copy(record, tree)?;
    let launch = review::launch(record, copy.project())?;
    let budget = record
        .settings
        .max_cost
        .map(|most| most - record.spent.of_budget());
    let mut command = launch.command(copy.project(), &record.settings, budget);
    copy.prepare(&mut command);
    record.mark(&mut command);
    command
        .env("RALPH_LOOP", &record.id)
        .env("RALPH_ITERATION", record.turns.iteration.to_string());
    command.env("RALPH_ROLE", "reviewer");

    let path = record.review_path(record.turns.iteration);
    let output = File::options().create(true).append(true).open(&path);
    let output = output.with_context(|| format!("cannot write {}", path.display()))?;
    let time_left = Span::rounded(record.time_left().saturating_add(Duration::from_secs(1)));
    Call {
        launch: &launch,
        command,
        project: copy.project(),
        prompt: &prompt,
        timeout: review::timeout(record).min(time_left),
        stop: &|| record.must_stop(),
        // The output is for people to read later; the loop can go on without it.
        show: &|_, lines| drop((&output).write_all(lines.as_bytes())),
        are_files_as_before: None,
        // A reviewer that times out has not accepted, whatever it has printed.
        is_answer: &|text| {
            matches!(
                reply::read_verdict(text, Extent::WholeTurn),
                Some(ReviewVerdict::Reject { .. })
            )
        },
    }
    .make()
}

/// A later round is shown only what has changed since the files that were rejected.
fn write_prompt(record: &Record) -> Result<String> {
    let (base, tree) = record
        .proof
        .base
        .as_ref()
        .zip(record.work.tree())
        .context("the review needs a git repository")?;
    let rejected = record
        .proof
        .rejection
        .as_ref()
        .and_then(|rejection| rejection.tree.as_ref());
    let diff = with_git(record, |git| {
        ShownDiff::new(git, rejected.unwrap_or(base), tree)
    })?;
    prompt::review(record, &diff, &format!("git diff {base} {tree}"))
}
