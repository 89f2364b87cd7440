//! The rules of a committing loop: commit what has passed, push what is finished, and have red commits repaired.

use jiff::Timestamp;

use super::{Action, Step, ci, exhausted_feedback, is_complete, is_finished, proof, remote};
use crate::store::model::{
    CiPurpose, CiQuestion, Commit, Delivery, FeedbackKind, Loop, Place, Push, Reason, Role, Stage,
};

/// The next step of the delivery. For finished work, `None` means that it is committed, and with CI pushed and green.
pub fn next(state: &Loop, now: Timestamp) -> Option<Step> {
    let delivery = state.delivery.as_ref()?;
    let head = state.head_commit()?;
    let stage = delivery.stage_of(&head.sha);
    let repair = delivery.open_repair();
    // A red is about one commit. A conflict or a comment stays until it is dealt with.
    let head_needs_repair = repair.is_some_and(|repair| {
        repair.commit.sha == head.sha || repair.feedback.role() == Role::Caretaker
    });

    if let Some(older) = delivery.possible_flakes.last() {
        return Some(ask_ci(state, older, CiPurpose::Flakes, now));
    }
    // The reason for changed tests goes into a commit, even if the files are in one already.
    let has_news = !state.work.is_committed() || !delivery.next_commit.test_changes.is_empty();
    if proof::has_passed(state) && has_news {
        return Some(Step::Do(Action::Commit));
    }
    let has_ci = state.settings.ci.enabled;
    if has_ci && stage < Stage::Pushed && wants_push(state, delivery) && !head_needs_repair {
        return Some(push(state, &head, stage, now));
    }
    if stage == Stage::Pushed && keeps_pull_request(delivery, &head) {
        return Some(Step::Do(Action::UpdatePullRequest));
    }
    if is_finished(state) && !head_needs_repair {
        return has_ci.then(|| finish(state, delivery, &head, now))?;
    }
    if let Some(kind) = exhausted_feedback(state) {
        return Some(Step::Finish(Reason::Repeated(kind)));
    }
    if let Some(repair) = repair {
        // On files that hold half a task, the repair's commit would take that along.
        let role = repair.feedback.role();
        let is_conflict = repair.feedback.kind() == FeedbackKind::Conflict;
        let can_take_over = state.work.is_committed() || state.turns.role == role || is_conflict;
        return can_take_over.then_some(Step::Turn(role));
    }
    let newest = delivery.unread.last()?;
    Some(ask_ci(state, newest, CiPurpose::Glance, now))
}

/// Finished work is pushed. So is each finished task and each repair, unless the settings say otherwise.
fn wants_push(state: &Loop, delivery: &Delivery) -> bool {
    let is_due = delivery.push_is_due && !delivery.push_is_put_off;
    is_finished(state) || (proof::has_passed(state) && is_due && proof::pushes_each_task(state))
}

fn push(state: &Loop, head: &Commit, stage: Stage, now: Timestamp) -> Step {
    if let Some(look) = remote::look_first(state) {
        return look;
    }
    if state.settings.ci.before_push && stage < Stage::PassedLocalCi {
        return ask_ci(state, head, CiPurpose::BeforePush, now);
    }
    match state.settings.git.push {
        Push::Task | Push::End => Step::Do(Action::Push),
        Push::Never => Step::Do(Action::LookForUsersPush),
    }
}

/// Finished work needs a green. A variant then tries for the win, since only the winner's request is marked ready.
fn finish(state: &Loop, delivery: &Delivery, head: &Commit, now: Timestamp) -> Option<Step> {
    let stage = delivery.stage_of(&head.sha);
    if lacks_request(state) {
        return Some(Step::Do(Action::UpdatePullRequest));
    }
    if stage < Stage::Green {
        let step = ask_ci(state, head, CiPurpose::Verdict, now);
        return Some(remote::during_ci(state, step, now));
    }
    if let Some(look) = remote::look_first(state) {
        return Some(look);
    }
    if is_complete(state) && state.place() == Some(Place::Open) {
        return Some(Step::Do(Action::Compete));
    }
    if stage < Stage::Ready && keeps_pull_request(delivery, head) && !state.is_merged() {
        return Some(Step::Do(Action::MarkReady));
    }
    None
}

/// Whether the work is finished, and its pull request is yet to be opened. Some of CI runs only for a request.
pub fn lacks_request(state: &Loop) -> bool {
    let (Some(delivery), Some(head)) = (&state.delivery, state.head_commit()) else {
        return false;
    };
    is_finished(state) && keeps_pull_request(delivery, &head) && delivery.pull_request.is_none()
}

/// A pull request needs a commit that its base lacks.
fn keeps_pull_request(delivery: &Delivery, head: &Commit) -> bool {
    delivery.base.is_some() && (delivery.start != head.sha || delivery.pull_request.is_some())
}

fn ask_ci(state: &Loop, commit: &Commit, purpose: CiPurpose, now: Timestamp) -> Step {
    ci::next(
        state,
        CiQuestion {
            commit: commit.clone(),
            purpose,
        },
        now,
    )
}
