//! Keeps the loop's one pull request current. Trouble with it is reported, and never costs the work its verdict.

use anyhow::{Context, Result};

use super::{ask_ci, ci_target, delivery, warn};
use crate::engine::facts::{Fact, Progress};
use crate::engine::is_stopped;
use crate::forge::Proposal;
use crate::store::Record;
use crate::store::model::{Activity, Ending, Event, Outcome, Place, PullRequest, PullRequestMode};
use crate::{forge, ui};

pub fn update(record: &mut Record, status: &str) -> Result<()> {
    keep_current(record, status, false)
}

pub fn present(record: &mut Record) -> Result<Fact> {
    let is_ready =
        record.has_no_task_left() && record.place().is_none_or(|place| place == Place::Won);
    let status = format!("CI is green on {}.", record.work.tree.head);
    keep_current(record, &status, is_ready).map(|()| Fact::Delivery(Progress::Presented))
}

/// Says on the pull request why a loop stopped short. After a cancel or a signal, ralph does nothing more.
pub fn report_ending(record: &mut Record, ending: &Ending) {
    if record.request().is_some() && ending.outcome != Outcome::Done && !is_stopped(record) {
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

fn keep_current(record: &mut Record, status: &str, is_ready: bool) -> Result<()> {
    // A request needs a commit that its base lacks.
    if delivery(record)?.base.is_none() || delivery(record)?.start == record.work.tree.head {
        return Ok(());
    }
    let written = ask_ci(record, Activity::UpdatingRequest, |record| {
        write(record, status, is_ready)
    })?;
    let trouble = written
        .as_ref()
        .err()
        .map(|error| format!("The pull request is not up to date: {error:#}"));
    let trouble = trouble.map(|message| warn(record, &message));
    let news = written
        .ok()
        .filter(|request| record.request() != Some(request));
    if let Some(PullRequest { url, draft, .. }) = news.clone() {
        record.log(Event::PullRequest { url, draft });
    }
    if let Some(delivery) = &mut record.delivery {
        (delivery.request, delivery.request_trouble) = (news.or(delivery.request.take()), trouble);
    }
    Ok(())
}

fn write(record: &Record, status: &str, is_ready: bool) -> Result<PullRequest> {
    let delivery = delivery(record)?;
    let mut forge =
        forge::forge(&ci_target(record)?)?.context("the remote has no pull requests")?;
    let body = ui::request_body(record, status);
    let mut request = match delivery.request.clone() {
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
