//! The rules of `--until merged`: once the work is proved, answer, listen and wait.

use jiff::Timestamp;

use super::{Action, Step, waits};
use crate::store::model::{AutoMerge, Awaited, Chore, Loop, Phase, Place, Reason, Until};

/// The pause between two looks starts at the `poll` setting, and doubles up to this many times as much.
const MAX_POLLS_PER_LOOK: u32 = 18;

/// The next step for work that is proved. `None` once it is merged, and in a loop that does not wait for that.
pub fn next(state: &Loop, now: Timestamp) -> Option<Step> {
    let settings = &state.settings;
    if settings.git.until != Until::Merged || state.place() == Some(Place::RunnerUp) {
        return None;
    }
    let outside = state.outside()?;
    let Some(request) = state.pull_request() else {
        return Some(Step::Finish(Reason::NoRequest));
    };
    if !outside.answers.is_empty() {
        return Some(Step::Do(Action::PostAnswer));
    }
    if state.is_merged() {
        return None;
    }
    let Some(sighting) = state.sighting() else {
        return Some(Step::Do(Action::LookAtRemote));
    };
    let is_on = matches!(outside.auto_merge, AutoMerge::On(_));
    match sighting.next_chore {
        Chore::ReadComments => return Some(Step::Do(Action::ReadComments)),
        Chore::AskToMerge if settings.git.auto_merge && !is_on && !request.draft => {
            return Some(Step::Do(Action::StartAutoMerge));
        }
        Chore::AskToMerge | Chore::Rest => {}
    }
    let polls = 2u32
        .saturating_pow(sighting.idle_looks)
        .min(MAX_POLLS_PER_LOOK);
    let pause = settings.ci.poll.0.saturating_mul(polls);
    let waiting = waits::pause(sighting.at, pause, Phase::Waiting(Awaited::Merge), now);
    Some(waiting.unwrap_or(Step::Do(Action::LookAtRemote)))
}
