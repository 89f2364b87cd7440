//! The rules for a world that changes during a run: when to look at the remote, and what to do about what is there.

use std::time::Duration;

use jiff::Timestamp;

use super::{Action, Conclusion, Step, is_finished, waits};
use crate::store::model::{
    AutoMerge, Awaited, CommitId, Loop, Phase, Reason, Retry, Stage, Standing, Trouble, Until,
    time_between,
};

/// While CI runs, the remote gets a look after this many times the `poll` setting.
const POLLS_PER_LOOK: u32 = 6;
/// How many pushes in a row may find that the branch has moved again.
const MAX_LOST_PUSHES: u32 = 5;
const MAX_OUTAGE_PAUSE: Duration = Duration::from_secs(5 * 60);

/// What the latest look calls for. It comes before the proof, since it may change the files.
pub fn next(state: &Loop) -> Option<Step> {
    let outside = state.outside()?;
    let standing = state.sighting().map(|sighting| sighting.standing);
    if standing == Some(Standing::Closed) {
        return Some(Step::Finish(Reason::RequestClosed));
    }
    // The forge would otherwise merge the next push, which has no green yet.
    if let AutoMerge::Asked(commit) | AutoMerge::On(commit) = &outside.auto_merge
        && (outside.merge.is_some()
            || state.repair().is_some()
            || state.work.head() != Some(commit)
            || !has_green(state, commit))
    {
        return Some(Step::Do(Action::StopAutoMerge));
    }
    if outside.lost_pushes >= MAX_LOST_PUSHES {
        let why = format!("It was rejected {MAX_LOST_PUSHES} times, as the branch there had moved");
        return Some(Step::Finish(Reason::PushFailed(why)));
    }
    let merge = outside.merge.as_ref()?;
    merge.before.is_none().then_some(Step::Do(Action::Merge))
}

/// The forge must not merge while something waits for a person.
pub fn before_asking_a_person(state: &Loop) -> Option<Step> {
    let is_on = matches!(
        state.outside()?.auto_merge,
        AutoMerge::Asked(_) | AutoMerge::On(_)
    );
    let tries = state.retry.as_ref().map_or(0, |retry| retry.tries);
    (is_on && tries < waits::MAX_SERVICE_TRIES).then_some(Step::Do(Action::StopAutoMerge))
}

/// Whether the work is finished, and the loop is to see it merged.
pub fn awaits_merge(state: &Loop) -> bool {
    state.settings.git.until == Until::Merged && is_finished(state)
}

/// A look, unless one was taken since the last change. It precedes each push, each marking ready and the end.
pub fn look_first(state: &Loop) -> Option<Step> {
    let has_remote = state.delivery.as_ref()?.remote.is_some();
    (has_remote && state.sighting().is_none()).then_some(Step::Do(Action::LookAtRemote))
}

/// Puts a look before a step of the wait for CI, now and then, and before giving up: a conflict keeps CI from
/// starting, and another push may cancel it.
pub fn during_ci(state: &Loop, step: Step, now: Timestamp) -> Step {
    let Some(sighting) = state.sighting() else {
        return look_first(state).unwrap_or(step);
    };
    let wait = state.delivery.as_ref().and_then(|it| it.ci.as_ref());
    let is_due = match step {
        Step::Finish(_) => {
            wait.is_some_and(|wait| sighting.at < wait.answered && wait.answered <= now)
        }
        Step::Do(Action::AskCi(_)) => {
            time_between(sighting.at, now) > state.settings.ci.poll.0.saturating_mul(POLLS_PER_LOOK)
        }
        _ => false,
    };
    if is_due {
        Step::Do(Action::LookAtRemote)
    } else {
        step
    }
}

/// Whether only a look at the pull request stands between the work and `done`. It may have been closed.
fn is_last_look(state: &Loop) -> bool {
    let is_green = state.work.head().is_some_and(|head| has_green(state, head));
    is_finished(state) && is_green && state.pull_request().is_some()
}

fn has_green(state: &Loop, commit: &CommitId) -> bool {
    state
        .delivery
        .as_ref()
        .is_some_and(|it| it.stage_of(commit) >= Stage::Green)
}

/// What becomes of a call to the forge that has failed. A loop that is to see the merge outlasts any outage.
pub fn before_another_try(state: &Loop, action: Action, retry: &Retry, now: Timestamp) -> Step {
    let poll = state.settings.ci.poll.0;
    let length = match &retry.trouble {
        trouble if !awaits_merge(state) && action == Action::LookAtRemote => {
            match waits::pause_for_service(trouble, retry.tries) {
                Some(pause) => pause.min(poll),
                None if is_last_look(state) => {
                    return waits::wait_out_outage(state, action, retry, now);
                }
                None => return Step::Conclude(Conclusion::RemoteIsUnseen),
            }
        }
        Trouble::Transient { retry_after, .. } => poll
            .saturating_mul(2u32.saturating_pow(retry.tries))
            .min(MAX_OUTAGE_PAUSE)
            .max(retry_after.unwrap_or_default()),
        // The second try signs in anew, in case a token has run out.
        _ if retry.tries == 1 => poll,
        _ if action == Action::PostAnswer => return Step::Conclude(Conclusion::AnswerIsRefused),
        trouble => return Step::Finish(Reason::NeedsHuman(trouble.message().to_owned())),
    };
    waits::pause(retry.at, length, Phase::Waiting(Awaited::Forge), now).unwrap_or(Step::Do(action))
}
