//! Carries out the steps that the rules choose, and reports what came of them. No step chooses the next.

mod checks;
mod commit;
mod compete;
mod prepare;
mod pull_request;
mod push;
mod remember;
mod rerun;
mod service;
mod tick;
mod verify;
mod watch;

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
pub use compete::count_rivals_cost;
pub use prepare::{prepare_delivery, task_branch};
pub use pull_request::report_ending;
pub use tick::task_entries;

use super::facts::Fact;
use super::rules::Action;
use super::{Halt, rules, set_state, sleep};
use crate::forge::Target;
use crate::store::Record;
use crate::store::model::{Activity, Awaited, Baseline, Delivery, Event, Loop, Outcome, Phase};
use crate::sys::secrets;
use crate::workspace::Files;
use crate::workspace::git::Git;

pub fn perform(record: &mut Record, action: Action) -> Result<Fact> {
    match action {
        Action::Look => verify::look(record),
        Action::Gate(scope) => verify::gate(record, scope),
        Action::Mark => tick::mark(record),
        Action::Commit => commit::commit(record),
        Action::Rehearse => watch::rehearse(record),
        Action::Push => push::push(record),
        Action::AwaitPush => push::await_push(record),
        Action::ReadCi => watch::read(record),
        Action::AwaitCi => watch::await_verdict(record),
        Action::Compete => compete::compete(record),
        Action::Present => pull_request::present(record),
        Action::AwaitApproval => await_approval(record),
    }
}

fn await_approval(record: &mut Record) -> Result<Fact> {
    set_state(record, Phase::Waiting(Awaited::Approval))?;
    while record.inbox().approved != Some(record.revision) {
        sleep(record, Duration::from_millis(200))?;
    }
    // People edit while they review.
    if record.settings.is_gated()
        && with_files(record, |files| files.look(&record.work.ledger))?.content
            != record.work.tree.content
    {
        return Err(blocked(
            "files have changed since they were checked; resume to have them checked again",
        ));
    }
    Ok(Fact::Approved)
}

/// Works on the loop's files, with a git that stops when the loop is cancelled.
fn with_files<T>(record: &Record, work: impl FnOnce(Files) -> Result<T>) -> Result<T> {
    let stop = || record.is_superseded();
    let git = Git::around(&record.project).map(|git| git.for_loop(&record.id, &stop));
    work(Files::new(&record.project, git, &record.settings))
}

/// Changes the ledger only if all of `work` succeeds.
fn with_ledger<T>(
    record: &mut Record,
    work: impl FnOnce(Files, &mut Baseline) -> Result<T>,
) -> Result<T> {
    let mut ledger = record.work.ledger.clone();
    let result = with_files(record, |files| work(files, &mut ledger))?;
    record.work.ledger = ledger;
    Ok(result)
}

fn with_git<T>(record: &Record, work: impl FnOnce(Git) -> Result<T>) -> Result<T> {
    with_files(record, |files| {
        work(
            files
                .git
                .context("the project is no longer a git repository")?,
        )
    })
}

fn delivery(state: &Loop) -> Result<&Delivery> {
    state.delivery.as_ref().context("this loop does not commit")
}

fn ci_target(record: &Record) -> Result<Target> {
    with_git(record, |git| {
        Ok(Target::of(
            &record.settings,
            git,
            delivery(record)?.remote.as_deref(),
        ))
    })
}

/// Asks the CI service to do something, and again after a passing fault. The inner error is the service's last.
fn ask_ci<T>(
    record: &mut Record,
    chore: Activity,
    mut ask: impl FnMut(&Record) -> Result<T>,
) -> Result<Result<T>> {
    let mut tries = 0;
    loop {
        set_state(record, Phase::Working(chore.clone()))?;
        tries += 1;
        let answer = ask(record);
        match answer
            .as_ref()
            .err()
            .and_then(|error| rules::pause_before_asking_again(error.downcast_ref()?, tries))
        {
            Some(pause) => sleep(record, pause)?,
            None => return Ok(answer),
        }
    }
}

/// Tells the user, once, of trouble that does not stop the loop. Gives the message as it is shown.
fn warn(record: &mut Record, message: &str) -> String {
    let message = secrets::line(message, 400);
    if !record.warnings.contains(&message) {
        record.warnings.push(message.clone());
        record.log(Event::Warning {
            message: message.clone(),
        });
    }
    message
}

fn blocked(reason: impl AsRef<str>) -> anyhow::Error {
    anyhow!(Halt(Outcome::Blocked.because(reason)))
}
