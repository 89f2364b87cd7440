//! What a live loop is doing, in words.

use std::fmt;

use jiff::Timestamp;

use crate::store::model::{Activity, Awaited, Loop, Phase, ProofStep, Role};
use crate::sys::span::Span;
use crate::sys::text;

/// What the loop is doing, or `None` once it has ended. A wait for another try counts down.
pub fn phase(state: &Loop) -> Option<String> {
    let next_try = state
        .turns
        .last_failure
        .as_ref()
        .and_then(|failed| Some(failed.next_try?.at));
    let left = next_try.map_or(0, |time| {
        time.duration_since(Timestamp::now())
            .as_secs()
            .try_into()
            .unwrap_or(0)
    });
    let pause = Span::seconds(left);
    Some(match &state.phase {
        Phase::Turn if state.turns.role == Role::Doctor => "the CI Doctor's turn".into(),
        Phase::Turn if state.turns.role == Role::Caretaker => "the Caretaker's turn".into(),
        Phase::Turn => "the agent's turn".into(),
        Phase::Working(chore) => chore.to_string(),
        Phase::Waiting(Awaited::NextTry { .. }) => Awaited::NextTry { pause }.to_string(),
        // With no failed turn of its own, it is another loop of its crew that has met the limit.
        Phase::Waiting(Awaited::LimitReset { .. }) if state.turns.failures_in_a_row == 0 => {
            "waiting for the usage limit to reset".into()
        }
        Phase::Waiting(Awaited::LimitReset { .. }) => Awaited::LimitReset { pause }.to_string(),
        Phase::Waiting(awaited) => awaited.to_string(),
        Phase::Ended(_) => return None,
    })
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Starting => "starting",
            Self::Resuming => "resuming",
            Self::MakingWorktree => "making its worktree",
            Self::RunningSetup => "running `setup`",
            Self::Judging => "judging the turn",
            Self::Checking(names) => {
                return write!(
                    f,
                    "running the check{} `{}`",
                    if names.len() > 1 { "s" } else { "" },
                    names.join("`, `")
                );
            }
            Self::Proving(ProofStep::Review) => "having the work reviewed",
            Self::Proving(step) => return write!(f, "running the {}", super::proof::title(*step)),
            Self::Ticking => "ticking the task list",
            Self::Committing => "committing",
            Self::RunningLocalCi => "running local CI before the push",
            Self::Pushing { branch } => return write!(f, "pushing to {branch}"),
            Self::ReadingRemote => "looking at the remote",
            Self::Merging { branch } => return write!(f, "merging in {branch}"),
            Self::Overseeing => "working on tasks in parallel",
            Self::MergingTasks => "merging finished tasks",
            Self::Landing => "landing finished tasks",
            Self::Answering => "answering a comment",
            Self::ReadingCi => "reading CI",
            Self::Rerunning => "asking CI for a rerun",
            Self::Competing => "comparing itself with the other variants",
            Self::UpdatingPullRequest => "updating the pull request",
        })
    }
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("waiting for ")?;
        match self {
            Self::Queue => write!(f, "its place in the queue"),
            Self::NextTry { pause } => write!(f, "the next try, in {pause}"),
            Self::LimitReset { pause } => write!(f, "the usage limit to reset, in {pause}"),
            Self::Network { pause } => write!(f, "the network, to push again in {pause}"),
            Self::GitLock { path } => write!(f, "git's lock {path} to go"),
            Self::UsersPush { remote, branch } => {
                write!(f, "you to run `git push {remote} {branch}`")
            }
            Self::Ci { sha } => write!(f, "CI on {}", text::short_sha(sha)),
            Self::Forge => write!(f, "the remote to answer"),
            Self::Merge => write!(f, "comments or the merge"),
            Self::Approval => write!(f, "your approval: run `ralph approve`"),
        }
    }
}
