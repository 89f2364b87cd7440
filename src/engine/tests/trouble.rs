//! Every wait has a bound, and so has every kind of feedback.

use std::time::Duration;

use super::story::{CLAIM, Story, failed_check, refused_commit};
use crate::agents::Turn;
use crate::engine::Fact;
use crate::engine::rules::{Action, Step};
use crate::store::model::{FeedbackKind, GitLock, Reason, Role, Trouble};
use crate::sys::span::Span;

fn committing() -> Story {
    Story::new(|settings| settings.ci.enabled = true)
}

/// Repeats some trouble until the loop ends. Gives the seconds that it waited, and the reason.
fn wait_out(story: &mut Story, trouble: impl Fn(&mut Story)) -> (u64, Reason) {
    let started = story.now;
    loop {
        trouble(story);
        match story.next() {
            Step::Wait { until, .. } => story.now = until,
            Step::Finish(reason) => {
                let waited = story.now.duration_since(started).unsigned_abs();
                return (waited.as_secs(), reason);
            }
            step => panic!("{step:?} is neither a wait nor the end"),
        }
    }
}

fn fail(story: &mut Story, turn: Turn) -> &mut Story {
    story.begin_turn().tell(Fact::TurnFailed(turn))
}

#[test]
fn overloads_are_waited_out_for_an_hour() {
    let (waited, reason) = wait_out(&mut Story::new(|_| {}), |story| {
        fail(story, Turn::Overloaded("busy".into()));
    });
    assert_eq!((waited / 60, reason), (60, Reason::TurnsFailed));
}

#[test]
fn overloads_leave_a_crash_its_own_tries() {
    let mut story = Story::new(|_| {});
    for pause in [15, 30, 60] {
        assert_eq!(
            fail(&mut story, Turn::Overloaded("busy".into())).pause(),
            pause
        );
        story.pass_time(pause);
    }
    assert_eq!(fail(&mut story, Turn::Failed("crash".into())).pause(), 1);
}

#[test]
fn a_usage_limit_that_never_lifts_ends_the_loop_after_ten_days() {
    let (waited, reason) = wait_out(&mut Story::new(|_| {}), |story| {
        let in_three_years = Duration::from_secs(3 * 365 * 86_400);
        let until = story.now.checked_add(in_three_years).ok();
        let message = "limit".into();
        fail(story, Turn::Limited { message, until });
    });
    assert_eq!((waited / 86_400, reason), (10, Reason::TurnsFailed));
}

#[test]
fn finished_work_waits_for_the_remote_as_long_as_for_ci() {
    let mut story = committing();
    story.turn(CLAIM).files("a").commit();
    let (waited, reason) = wait_out(&mut story, |story| {
        assert_eq!(story.next(), Step::Do(Action::Push));
        story.tell(Fact::Delayed(Trouble::Transient {
            message: "no route".into(),
            retry_after: None,
        }));
    });
    assert_eq!(
        (waited / 60, reason),
        (30, Reason::PushFailed("no route".into()))
    );
}

#[test]
fn a_lock_is_waited_for_longer_while_a_git_may_hold_it() {
    for (age, is_git_running, seconds) in [(0, false, 15), (3600, false, 0), (0, true, 600)] {
        let lock = GitLock {
            path: "index.lock".into(),
            age: Duration::from_secs(age),
            is_git_running,
        };
        let mut story = committing();
        story.turn(CLAIM).files("a");
        let ending = wait_out(&mut story, |story| {
            story.tell(Fact::Delayed(Trouble::Locked(lock.clone())));
        });
        assert_eq!(ending, (seconds, Reason::Locked(lock)));
    }
}

fn with_check_of_unknown_past() -> Story {
    let mut story = Story::with_check();
    story.tell(Fact::TriedOnFirstFiles {
        name: "test".into(),
        red_since: crate::store::model::RedSince::Unknown,
    });
    story
}

#[test]
fn a_check_that_fails_the_same_way_on_new_files_is_ordinary_work() {
    let mut story = with_check_of_unknown_past();
    for turn in 0..90 {
        let files = turn.to_string();
        story
            .turn("working")
            .files(&files)
            .checks(Some(failed_check()));
    }
    assert_eq!(story.next(), Step::Turn(Role::Builder));
}

#[test]
fn files_that_go_back_and_forth_under_a_failing_check_end_the_loop() {
    let mut story = with_check_of_unknown_past();
    for files in ["a", "b"].repeat(6) {
        story
            .turn("working")
            .files(files)
            .checks(Some(failed_check()));
    }
    assert_eq!(
        story.next(),
        Step::Finish(Reason::Repeated(FeedbackKind::Check))
    );
}

#[test]
fn two_refusals_that_take_turns_end_the_loop() {
    let mut story = committing();
    for (turn, log) in ["no tabs", "no spaces"].repeat(6).into_iter().enumerate() {
        story
            .turn(CLAIM)
            .files(&turn.to_string())
            .tell(refused_commit(log));
    }
    assert_eq!(
        story.next(),
        Step::Finish(Reason::Repeated(FeedbackKind::Commit))
    );
}

#[test]
fn any_span_that_is_stored_can_be_read() {
    for duration in [
        Duration::ZERO,
        Duration::from_nanos(1),
        Duration::from_secs(1 << 40),
        Duration::MAX,
    ] {
        let stored = serde_json::to_string(&Span(duration)).unwrap();
        let read: Span = serde_json::from_str(&stored).unwrap();
        assert_eq!(serde_json::to_string(&read).unwrap(), stored);
    }
}
