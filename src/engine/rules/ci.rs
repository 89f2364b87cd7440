//! The rules for reading CI: what an answer means, when to ask again, and when to give up. `green` says what a green needs.

use std::time::Duration;

use jiff::Timestamp;

use super::green::{self, Obstacle};
use super::{Action, Conclusion, Step, waits};
use crate::store::model::{
    Activity, Awaited, CiAnswer, CiPurpose, CiQuestion, CiWait, Loop, Origin, Phase, ProviderName,
    Reason, Verdict, time_between,
};

/// The pause after the first look. It doubles with each look, up to the `poll` setting.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Workflows appear one by one, so a green counts only if it is the same this much later.
const CONFIRMATION: Duration = Duration::from_secs(5);
/// A run that was cancelled or held is often started again at once, so a person is called only after this long.
const PATIENCE: Duration = Duration::from_secs(15);

/// The end of a question to CI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Green,
    Red,
    /// There is no verdict, and none is needed.
    NoneNeeded,
    /// There is no verdict yet, and the work goes on meanwhile.
    NotYet,
    /// CI does not answer, and the work goes on meanwhile.
    Unreachable,
}

/// The next step towards an answer to `question`.
pub fn next(state: &Loop, question: CiQuestion, now: Timestamp) -> Step {
    let wait = state
        .delivery
        .as_ref()
        .and_then(|delivery| delivery.ci.as_ref());
    let Some(wait) = wait.filter(|wait| wait.question == question) else {
        return Step::Do(Action::AskCi(question));
    };
    if let CiAnswer::Rerunning { due, .. } = &wait.answer
        && let Some(rerun) = due.first()
    {
        return Step::Do(Action::RerunCi(rerun.run.clone()));
    }
    match question.purpose {
        CiPurpose::Glance => found(glance(state, wait)),
        CiPurpose::BeforePush => before_push(wait),
        CiPurpose::Verdict => verdict(state, wait, now),
        CiPurpose::Flakes => found(Finding::NoneNeeded),
    }
}

/// Between two turns, whatever is not a verdict can wait until the work is finished.
fn glance(state: &Loop, wait: &CiWait) -> Finding {
    let is_starting_commit = state
        .delivery
        .as_ref()
        .is_some_and(|delivery| delivery.start == wait.question.commit.sha);
    match &wait.answer {
        CiAnswer::Report { report, .. } => match report.verdict {
            Verdict::Green => Finding::Green,
            Verdict::Red => Finding::Red,
            Verdict::Absent | Verdict::Human(_) if is_starting_commit => Finding::NoneNeeded,
            Verdict::Absent | Verdict::Human(_) | Verdict::Pending => Finding::NotYet,
        },
        CiAnswer::Rerunning { .. } => Finding::NotYet,
        CiAnswer::Unavailable { .. } | CiAnswer::Refused(_) => Finding::Unreachable,
    }
}

/// Each look runs `local` CI anew, so a rerun needs no wait.
fn before_push(wait: &CiWait) -> Step {
    match &wait.answer {
        CiAnswer::Report { report, .. } => match report.verdict {
            Verdict::Green => found(Finding::Green),
            Verdict::Red => found(Finding::Red),
            Verdict::Absent | Verdict::Human(_) | Verdict::Pending => found(Finding::NoneNeeded),
        },
        CiAnswer::Rerunning { .. } => Step::Do(Action::AskCi(wait.question.clone())),
        CiAnswer::Unavailable { message, .. } | CiAnswer::Refused(message) => {
            Step::Finish(Reason::NeedsHuman(message.clone()))
        }
    }
}

/// Finished work waits for a verdict, up to the `timeout` setting.
fn verdict(state: &Loop, wait: &CiWait, now: Timestamp) -> Step {
    let settings = &state.settings.ci;
    let backoff = FIRST_PAUSE
        .saturating_mul(2u32.saturating_pow(wait.looks - 1))
        .min(settings.poll.0);
    let is_past_grace = time_between(wait.absent_since, wait.answered) >= settings.grace.0;
    let is_local = origin(state, CiPurpose::Verdict) == Origin::LocalCi;
    let quiet = time_between(wait.changed, wait.answered);
    let confirmation = CONFIRMATION.min(settings.poll.0);
    let mut at_timeout = Reason::CiTimedOut;
    let pause = match &wait.answer {
        CiAnswer::Report { report, .. } => match &report.verdict {
            Verdict::Red => return found(Finding::Red),
            Verdict::Pending => backoff,
            Verdict::Human(reason) => {
                at_timeout = Reason::CiNeedsHuman(reason.clone());
                if quiet >= PATIENCE.min(settings.grace.0) {
                    return Step::Finish(at_timeout);
                }
                backoff
            }
            Verdict::Green if is_local => return found(Finding::Green),
            Verdict::Green | Verdict::Absent => match green::obstacle(state, wait, report) {
                Some(Obstacle::Stop(gap)) => return Step::Finish(Reason::CiIncomplete(gap)),
                Some(Obstacle::EarlierFailure) => return found(Finding::Red),
                Some(Obstacle::Draft) => return Step::Do(Action::MarkReady),
                Some(Obstacle::Await(gap)) => {
                    at_timeout = gap.map_or(at_timeout, Reason::CiIncomplete);
                    backoff.max(confirmation)
                }
                None if report.verdict == Verdict::Absent => {
                    if is_past_grace {
                        return Step::Finish(Reason::NoPipeline);
                    }
                    backoff
                }
                None if wait.is_confirmed => return found(Finding::Green),
                None => confirmation,
            },
        },
        CiAnswer::Rerunning { .. } => backoff,
        CiAnswer::Unavailable { retry_after, .. } => backoff.max(retry_after.unwrap_or_default()),
        CiAnswer::Refused(reason) => return Step::Finish(Reason::CiRefused(reason.clone())),
    };
    // A server that asks for a pause beyond the timeout is not asked again early.
    let left = settings
        .timeout
        .0
        .saturating_sub(time_between(wait.since, wait.answered));
    if left.is_zero() || pause > left.max(settings.poll.0) {
        return Step::Finish(at_timeout);
    }
    let pause = pause.min(left.max(FIRST_PAUSE));
    let waiting = waits::pause(wait.answered, pause, phase(&wait.question), now);
    waiting.unwrap_or_else(|| Step::Do(Action::AskCi(wait.question.clone())))
}

/// Which CI a question goes to.
pub fn origin(state: &Loop, purpose: CiPurpose) -> Origin {
    if purpose == CiPurpose::BeforePush || state.settings.ci.provider == ProviderName::Local {
        Origin::LocalCi
    } else {
        Origin::Ci
    }
}

/// What the loop shows while a question is open.
pub fn phase(question: &CiQuestion) -> Phase {
    match question.purpose {
        CiPurpose::Glance | CiPurpose::Flakes => Phase::Working(Activity::ReadingCi),
        CiPurpose::BeforePush => Phase::Working(Activity::RunningLocalCi),
        CiPurpose::Verdict => Phase::Waiting(Awaited::Ci {
            sha: question.commit.sha.to_string(),
        }),
    }
}

fn found(finding: Finding) -> Step {
    Step::Conclude(Conclusion::Ci(finding))
}
