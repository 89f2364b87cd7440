//! What a loop does next, as a pure function of its state and the time. This is the specification of a loop.
//!
//! The rules are asked in order, and the first that has a step wins. Each module below holds one group of them.

pub mod ci;
pub mod crew;
pub mod delivery;
pub mod green;
pub mod limits;
pub mod proof;
pub mod red_checks;
pub mod remote;
pub mod reruns;
pub mod until_merged;
pub mod waits;

use jiff::Timestamp;

use crate::store::model::{CiQuestion, FeedbackKind, Loop, Phase, Place, Reason, Role, Scope};

/// How many times running any kind of feedback may come up with nothing new.
const MAX_STALE: u32 = 10;

/// What is to happen next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Turn(Role),
    Do(Action),
    /// Have the driver give tasks to members, until one of them has news.
    Oversee,
    /// Take this as settled. It follows from what is known, with no further look.
    Conclude(Conclusion),
    /// Show `phase`, and ask the rules again at `until`.
    Wait {
        until: Timestamp,
        phase: Phase,
    },
    Finish(Reason),
}

/// Something that ralph does itself. It looks or acts once, never waits, and reports a fact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Tell the project's failure memory what has been learnt.
    Remember,
    LookAtFiles,
    RunChecks(Scope),
    /// Run the check with this name on the files that the loop began with.
    TryOnFirstFiles(String),
    RunOriginalTests,
    RunHiddenChecks,
    Review,
    /// Tick what is done in the task list, and choose the next task.
    MarkTasks,
    Commit,
    Push,
    LookForUsersPush,
    AskCi(CiQuestion),
    /// Start the failed jobs of the workflow or pipeline with this id again.
    RerunCi(String),
    UpdatePullRequest,
    /// Tell the pull request of the green, and mark it ready if the work is finished.
    MarkReady,
    /// See what others have done to the branch, its base and its pull request.
    LookAtRemote,
    /// Merge other people's commits into the work tree.
    Merge,
    ReadComments,
    /// Post the first of the answers that are due.
    PostAnswer,
    StartAutoMerge,
    StopAutoMerge,
    CountRunCost,
    /// Try for the win among the variants of a run.
    Compete,
    LookForApproval,
    /// Find out what a lead's uncommitted changes are.
    SortChanges,
    /// Move a lead's branch to its members' work.
    Land,
}

/// What the rules make of CI's answers, or of an action that keeps failing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Ci(ci::Finding),
    /// The pull request stays as it is, and the work goes on without it.
    PullRequestIsBehind {
        was_marking_ready: bool,
    },
    /// The remote is out of reach, so the push waits while the work goes on.
    PushIsPutOff,
    /// CI would not rerun a job, so its failure stands.
    RerunIsRefused,
    /// The remote cannot be looked at, and the work goes on as if nothing had changed there.
    RemoteIsUnseen,
    /// The forge will not take an answer, which is dropped.
    AnswerIsRefused,
}

pub fn next(state: &Loop, now: Timestamp) -> Step {
    let step = match (choose(state, now), &state.retry) {
        (Step::Do(action), Some(retry)) => waits::before_another_try(state, action, retry, now),
        (step, _) => step,
    };
    match step {
        Step::Turn(role) => start_turn(state, role, now),
        Step::Do(Action::Review) => start_review(state, now),
        Step::Finish(Reason::NeedsHuman(_)) => {
            remote::before_asking_a_person(state).unwrap_or(step)
        }
        Step::Wait { .. } if limits::is_out_of_time(state, now) => Step::Finish(Reason::TimeLimit),
        step => step,
    }
}

fn choose(state: &Loop, now: Timestamp) -> Step {
    if !state.failures.lessons.is_empty() {
        return Step::Do(Action::Remember);
    }
    if let Some(need) = &state.needs_human {
        return remote::before_asking_a_person(state)
            .unwrap_or(Step::Finish(Reason::NeedsHuman(need.clone())));
    }
    if let Some(step) = waits::after_failed_turn(state, now) {
        return step;
    }
    if let Some(step) = crew::landing(state).or_else(|| remote::next(state)) {
        return step;
    }
    if let Some(step) = proof::next(state) {
        return step;
    }
    if let Some(step) = red_checks::next(state) {
        return step;
    }
    if is_complete(state) && has_note_to_give(state) {
        return Step::Turn(Role::Builder);
    }
    if is_complete(state)
        && let Some(why) = &state.proof.nothing_to_check
    {
        return Step::Finish(Reason::NothingChecked(why.clone()));
    }
    if let Some(step) = delivery::next(state, now) {
        return step;
    }
    if state.tasks.current.is_none() && !state.tasks.are_all_done() {
        return Step::Finish(Reason::TasksLeft);
    }
    if !is_complete(state) {
        return crew::next(state).unwrap_or_else(|| send_back(state, Role::Builder));
    }
    if state.place() == Some(Place::Open) {
        return Step::Do(Action::Compete);
    }
    if needs_approval(state) {
        return Step::Do(Action::LookForApproval);
    }
    until_merged::next(state, now).unwrap_or(Step::Finish(Reason::Done))
}

/// Whether the builder has nothing more to take on, and the files have passed. Tasks may have been set aside.
fn is_finished(state: &Loop) -> bool {
    state.tasks.current.is_none() && proof::has_passed(state)
}

/// Whether every task is done, and the files have passed.
fn is_complete(state: &Loop) -> bool {
    is_finished(state) && state.tasks.are_all_done()
}

/// Whether the user has steered since the builder's last turn began. A commit or a repair that is due goes first.
fn has_note_to_give(state: &Loop) -> bool {
    let is_delivery_busy = state
        .delivery
        .as_ref()
        .is_some_and(|delivery| !state.work.is_committed() || delivery.open_repair().is_some());
    state.turns.steering_sent > state.turns.steering_given
        && !is_delivery_busy
        && state.place() != Some(Place::RunnerUp)
}

/// A variant that has lost is not put before the user.
fn needs_approval(state: &Loop) -> bool {
    state.settings.approval && !state.is_approved && state.place() != Some(Place::RunnerUp)
}

/// Gives the work to an agent, unless the same feedback has come up too often.
fn send_back(state: &Loop, role: Role) -> Step {
    match exhausted_feedback(state) {
        Some(kind) => Step::Finish(Reason::Repeated(kind)),
        None => Step::Turn(role),
    }
}

/// The feedback in hand that has reached its bound on repeats.
fn exhausted_feedback(state: &Loop) -> Option<FeedbackKind> {
    let on_commit = state
        .delivery
        .as_ref()
        .and_then(|delivery| delivery.open_repair());
    let in_hand = state
        .refusal()
        .into_iter()
        .chain(on_commit.map(|repair| &repair.feedback));
    // One task that gets nowhere is set aside before it can end the loop.
    let max_stale = match state.list() {
        Some(_) => MAX_STALE.max(state.settings.max_attempts.saturating_mul(2)),
        None => MAX_STALE,
    };
    let is_exhausted = |kind: &FeedbackKind| {
        let most = max_repeats(state, *kind);
        most.is_some_and(|most| state.repeats.count(*kind) >= most)
            || state.repeats.stale(*kind) >= max_stale.max(most.unwrap_or_default())
    };
    in_hand.map(|feedback| feedback.kind()).find(is_exhausted)
}

/// How many times running the same feedback may come up. `None` leaves it to [`MAX_STALE`] alone.
pub fn max_repeats(state: &Loop, kind: FeedbackKind) -> Option<u32> {
    match kind {
        FeedbackKind::Review => Some(state.settings.review.rounds),
        FeedbackKind::OriginalTests | FeedbackKind::HiddenCheck => Some(3),
        FeedbackKind::Commit | FeedbackKind::PrePush | FeedbackKind::RedCi => Some(3),
        FeedbackKind::Protected | FeedbackKind::InnerRepository | FeedbackKind::TaskList => Some(6),
        FeedbackKind::Guard => Some(3),
        FeedbackKind::Check => None,
        FeedbackKind::Conflict | FeedbackKind::Comments => Some(3),
    }
}

/// A review is no iteration, but it costs time and money.
fn start_review(state: &Loop, now: Timestamp) -> Step {
    if limits::shares_budget(state) && !state.spent.are_others_counted {
        return Step::Do(Action::CountRunCost);
    }
    match limits::on_spending(state) {
        Some(limit) => Step::Finish(limit),
        None if limits::is_out_of_time(state, now) => Step::Finish(Reason::TimeLimit),
        None => Step::Do(Action::Review),
    }
}

/// No turn starts past a limit. A budget that is shared with other loops is counted first.
fn start_turn(state: &Loop, role: Role, now: Timestamp) -> Step {
    if limits::shares_budget(state) && !state.spent.are_others_counted {
        return Step::Do(Action::CountRunCost);
    }
    match limits::reached(state, now) {
        Some(limit) => Step::Finish(limit),
        None => Step::Turn(role),
    }
}
