//! Keeps the loop's one pull request current.

use anyhow::{Context as _, Result};

use crate::engine::context::{Context, delivery, forge_target};
use crate::engine::{Fact, stop};
use crate::forge::{self, CiError, Forge, Proposal};
use crate::store::Record;
use crate::store::model::{
    Activity, Ending, Outcome, Phase, Place, PullRequest, PullRequestMode, Stage,
};
use crate::ui;

pub fn update(context: &mut Context) -> Result<Fact> {
    write_and_report(context, "The loop is running.", false, Stage::InPullRequest)
}

pub fn mark_ready(context: &mut Context) -> Result<Fact> {
    let is_ready =
        context.tasks.are_all_done() && context.place().is_none_or(|place| place == Place::Won);
    let head = context.work.head().context("the branch has no commit")?;
    let status = if delivery(context)?.stage_of(head) < Stage::Green {
        format!("CI skips drafts, so it has yet to judge {head}.")
    } else {
        format!("CI is green on {head}.")
    };
    write_and_report(context, &status, is_ready, Stage::Ready)
}

/// Says on the pull request why a loop stopped short. After a cancel or a signal, ralph does nothing more.
pub fn report_ending(record: &mut Record, ending: &Ending) {
    if record.pull_request().is_some()
        && ending.outcome != Outcome::Done
        && stop::ensure_running(record).is_ok()
    {
        // The loop is ending whatever comes of this.
        let _ = write(
            record,
            &format!(
                "The loop ended as {}: {}",
                ending.outcome.name(),
                ending.reason
            ),
            false,
        );
    }
}

/// Makes calls to the forge. After a failure the connection is made anew, with a token that may be fresher.
pub fn with_forge<T>(
    context: &mut Context,
    call: impl FnOnce(&mut dyn Forge) -> Result<T, CiError>,
) -> Result<T, CiError> {
    let mut forge = match context.forge.take() {
        Some(forge) => forge,
        None => connect(context)?,
    };
    let result = call(&mut *forge)?;
    context.forge = Some(forge);
    Ok(result)
}

fn connect(record: &Record) -> Result<Box<dyn Forge>, CiError> {
    let connect =
        || forge::forge(&forge_target(record)?)?.context("the remote has no pull requests");
    connect().map_err(needs_human)
}

fn needs_human(error: anyhow::Error) -> CiError {
    CiError::Human(format!("{error:#}"))
}

fn write_and_report(
    context: &mut Context,
    status: &str,
    is_ready: bool,
    stage: Stage,
) -> Result<Fact> {
    context.show(Phase::Working(Activity::UpdatingPullRequest))?;
    Ok(match write(context, status, is_ready) {
        Ok(request) => Fact::PullRequestWritten { request, stage },
        Err(error) => Fact::Delayed(error.into()),
    })
}

fn write(record: &Record, status: &str, is_ready: bool) -> Result<PullRequest, CiError> {
    let mut forge = connect(record)?;
    let delivery = delivery(record).map_err(needs_human)?;
    let body = ui::request_body(record, status, is_ready);
    let mut request = match delivery.pull_request.clone() {
        Some(request) => request,
        None => forge.ensure_request(&Proposal {
            branch: &delivery.branch,
            base: delivery.base.as_deref().unwrap_or_default(),
            title: &record.headline(),
            body: &body,
            draft: record.settings.git.pr == PullRequestMode::Draft,
        })?,
    };
    forge.update_body(&request, &body)?;
    if is_ready && request.draft && request.ours {
        forge.mark_ready(&request)?;
        request.draft = false;
    }
    Ok(request)
}
