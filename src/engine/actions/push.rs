//! Gets the checked commit onto the remote: by a push, or by waiting for the user's.

use anyhow::Result;

use super::{blocked, delivery, pull_request, with_git};
use crate::engine::facts::{Fact, Progress};
use crate::engine::{set_state, sleep};
use crate::store::Record;
use crate::store::model::{Activity, Awaited, Event, Phase};
use crate::sys::span::Span;
use crate::workspace::git::GitError;

const RETRY_PAUSES: [Span; 2] = [Span::seconds(5), Span::seconds(30)];
/// How git says that the network is at fault, and not the push.
const PASSING_FAULTS: [&str; 6] = [
    "Could not resolve host",
    "Connection timed out",
    "Connection reset",
    "Failed to connect",
    "returned error: 5",
    "Network is unreachable",
];

pub fn push(record: &mut Record) -> Result<Fact> {
    let (branch, sha) = (
        delivery(record)?.branch.clone(),
        record.work.tree.head.clone(),
    );
    let Some(remote) = delivery(record)?.remote.clone() else {
        return Ok(Fact::Delivery(Progress::Pushed));
    };
    let mut pauses = RETRY_PAUSES.into_iter();
    loop {
        set_state(
            record,
            Phase::Working(Activity::Pushing {
                branch: branch.clone(),
            }),
        )?;
        let refusal = match with_git(record, |git| Ok(git.push(&remote, &sha, &branch)))? {
            Ok(()) => break,
            Err(GitError::Refused(refusal)) => refusal,
            Err(GitError::Other(error)) => return Err(error),
        };
        let is_passing = PASSING_FAULTS
            .iter()
            .any(|fault| refusal.output.contains(fault));
        let Some(pause) = pauses.next().filter(|_| is_passing) else {
            return Err(blocked(format!(
                "the push to {remote} failed, and the work is safe on the local branch {branch}. {refusal}"
            )));
        };
        set_state(record, Phase::Waiting(Awaited::Network { pause }))?;
        sleep(record, pause.0)?;
    }
    record.log(Event::Pushed { sha, branch });
    pull_request::update(record, "The loop is running.")?;
    Ok(Fact::Delivery(Progress::Pushed))
}

pub fn await_push(record: &mut Record) -> Result<Fact> {
    let (branch, sha) = (
        delivery(record)?.branch.clone(),
        record.work.tree.head.clone(),
    );
    let Some(remote) = delivery(record)?.remote.clone() else {
        return Ok(Fact::Delivery(Progress::Pushed));
    };
    set_state(
        record,
        Phase::Waiting(Awaited::UsersPush {
            remote: remote.clone(),
            branch: branch.clone(),
        }),
    )?;
    loop {
        // A remote that does not answer now may do so later.
        let (head, listed) = with_git(record, |git| {
            Ok((
                git.tip(&branch),
                git.list_remote(&remote).unwrap_or_default(),
            ))
        })?;
        if listed.tips.get(&branch) == Some(&sha) {
            pull_request::update(record, "The loop is running.")?;
            return Ok(Fact::Delivery(Progress::Pushed));
        }
        if head.is_some_and(|head| head != sha) {
            return Ok(Fact::HeadMoved);
        }
        sleep(record, record.settings.ci.poll.0)?;
    }
}
