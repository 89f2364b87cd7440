//! In this state, that step.

use super::story::{CLAIM, Story, failed_check, refused_commit};
use crate::agents::Turn;
use crate::engine::Fact;
use crate::engine::rules::Action::*;
use crate::engine::rules::Step::{Do, Finish, Turn as TurnOf};
use crate::store::model::Role::Builder;
use crate::store::model::{Check, FeedbackKind, Reason, Scope, Trouble, Usage};
use crate::sys::span::Span;

fn committing() -> Story {
    Story::new(|settings| settings.ci.enabled = true)
}

#[test]
fn a_plain_loop_takes_turns_until_the_promise() {
    let mut story = Story::new(|_| {});
    assert_eq!(story.turn("working").next(), TurnOf(Builder));
    assert_eq!(story.turn(CLAIM).next(), Finish(Reason::Done));
}

#[test]
fn a_claim_is_checked_even_if_nothing_has_changed() {
    assert_eq!(
        Story::with_check().turn(CLAIM).files("start").next(),
        Do(RunChecks(Scope::Full))
    );
}

#[test]
fn a_turn_that_changes_and_claims_nothing_is_not_checked() {
    assert_eq!(
        Story::with_check().turn("thinking").files("start").next(),
        TurnOf(Builder)
    );
}

#[test]
fn a_failed_check_voids_the_claim() {
    let mut story = Story::with_check();
    story.turn(CLAIM).files("a").checks(Some(failed_check()));
    assert_eq!(
        story.turn("fixed").files("b").checks(None).next(),
        TurnOf(Builder)
    );
}

#[test]
fn files_that_have_passed_are_not_checked_again() {
    let mut story = Story::with_check();
    story.turn("working").files("a").checks(None);
    assert_eq!(story.turn(CLAIM).files("a").next(), Finish(Reason::Done));
}

#[test]
fn selective_checks_do_for_work_in_progress_but_not_for_a_claim() {
    let mut story = Story::new(|settings| settings.checks.push(Check::new("lint {files}")));
    assert_eq!(
        story.turn("working").files("a").next(),
        Do(RunChecks(Scope::Changed))
    );
    assert_eq!(
        story.checks(None).turn(CLAIM).files("a").next(),
        Do(RunChecks(Scope::Full))
    );
}

#[test]
fn a_claim_that_no_check_looked_at_is_blocked() {
    let mut story = Story::with_check();
    story
        .turn(CLAIM)
        .tell(Fact::NothingToCheck(Some("no file".into())))
        .files("a")
        .checks(None);
    assert_eq!(
        story.next(),
        Finish(Reason::NothingChecked("no file".into()))
    );
}

#[test]
fn a_call_for_a_person_ends_the_loop_at_once() {
    let step = Story::with_check()
        .turn("I need a key.\n<promise>needs-human</promise>")
        .next();
    assert_eq!(
        step,
        Finish(Reason::NeedsHuman(
            "the agent needs a person: I need a key.".into()
        ))
    );
}

#[test]
fn the_last_allowed_turn_may_still_finish() {
    let capped = || Story::new(|settings| settings.max_iterations = Some(1));
    assert_eq!(
        capped().turn("working").next(),
        Finish(Reason::IterationCap)
    );
    assert_eq!(capped().turn(CLAIM).next(), Finish(Reason::Done));
}

#[test]
fn a_budget_needs_a_price_for_every_turn() {
    let after_spending = |cost| {
        let mut story = Story::new(|settings| settings.max_cost = Some(1.0));
        story
            .turn("working")
            .tell(Fact::Spent(Usage {
                cost,
                input_tokens: 1,
                ..Usage::default()
            }))
            .next()
    };
    assert_eq!(after_spending(Some(0.5)), TurnOf(Builder));
    assert_eq!(after_spending(Some(1.0)), Finish(Reason::CostLimit));
    assert_eq!(after_spending(None), Finish(Reason::CostUnknown));
}

#[test]
fn turns_that_change_nothing_are_a_stall() {
    let mut story = Story::new(|settings| settings.max_stall = Some(2));
    story.turn("working").files("a").turn("working").files("a");
    assert_eq!(
        story.turn("working").files("a").next(),
        Finish(Reason::Stalled)
    );
}

#[test]
fn a_failed_turn_is_tried_twice_more() {
    let mut story = Story::with_check();
    for pause in [1, 4] {
        assert_eq!(
            story
                .begin_turn()
                .tell(Fact::TurnFailed(Turn::Failed("crash".into())))
                .pause(),
            pause
        );
        story.pass_time(pause);
    }
    story
        .begin_turn()
        .tell(Fact::TurnFailed(Turn::Failed("crash".into())));
    assert_eq!(story.next(), Finish(Reason::TurnsFailed));
}

#[test]
fn a_usage_limit_is_waited_out_but_not_past_the_time_limit() {
    let mut story = Story::new(|settings| settings.max_time = Some(Span::minutes(5)));
    for pause in [60, 120, 240] {
        let limited = Turn::Limited {
            message: "limit".into(),
            until: None,
        };
        assert_eq!(
            story.begin_turn().tell(Fact::TurnFailed(limited)).pause(),
            pause
        );
        story.pass_time(pause.min(120));
    }
    assert_eq!(story.next(), Finish(Reason::TimeLimit));
}

#[test]
fn a_resume_keeps_a_claim_only_for_the_same_files() {
    let resumed_on = |content| {
        let mut story = Story::with_check();
        story
            .turn(CLAIM)
            .files("a")
            .end_and_resume()
            .files(content)
            .checks(None)
            .next()
    };
    assert_eq!(resumed_on("a"), Finish(Reason::Done));
    assert_eq!(resumed_on("b"), TurnOf(Builder));
}

#[test]
fn a_turn_that_was_cut_short_is_taken_again_before_anything_is_committed() {
    assert_eq!(
        committing()
            .begin_turn()
            .end_and_resume()
            .files("half")
            .next(),
        TurnOf(Builder)
    );
}

#[test]
fn work_in_progress_is_committed_and_only_finished_work_is_pushed() {
    let mut story = committing();
    assert_eq!(
        story.turn("working").files("a").commit().next(),
        TurnOf(Builder)
    );
    assert_eq!(story.turn(CLAIM).files("b").commit().next(), Do(Push));
}

#[test]
fn the_same_refusal_to_commit_three_times_ends_the_loop() {
    let mut story = committing();
    for content in ["a", "b", "c"] {
        story
            .turn(CLAIM)
            .files(content)
            .tell(refused_commit("hook"));
    }
    assert_eq!(story.next(), Finish(Reason::Repeated(FeedbackKind::Commit)));
}

#[test]
fn a_push_is_tried_again_only_if_the_network_let_it_down() {
    let outage = || {
        Fact::Delayed(Trouble::Transient {
            message: "no route".into(),
            retry_after: None,
        })
    };
    let mut story = committing();
    story.turn(CLAIM).files("a").commit();
    assert_eq!(story.tell(outage()).pause(), 2);
    assert_eq!(story.pass_time(2).next(), Do(Push));
    let refusal = Fact::Delayed(Trouble::Final("denied".into()));
    assert_eq!(
        story.tell(refusal).next(),
        Finish(Reason::PushFailed("denied".into()))
    );
}

#[test]
fn approval_comes_last() {
    let mut story = Story::new(|settings| settings.approval = true);
    assert_eq!(story.turn(CLAIM).next(), Do(LookForApproval));
    assert_eq!(story.tell(Fact::Approved).next(), Finish(Reason::Done));
}

#[test]
fn a_check_that_fails_alike_twice_is_tried_once_on_the_first_files() {
    let mut story = Story::with_check();
    story.turn(CLAIM).files("a").checks(Some(failed_check()));
    assert_eq!(
        story.turn("stuck").files("a").next(),
        Do(TryOnFirstFiles("test".into()))
    );
    story.tell(Fact::TriedOnFirstFiles {
        name: "test".into(),
        red_since: crate::store::model::RedSince::Unknown,
    });
    assert_eq!(story.turn("stuck").files("a").next(), TurnOf(Builder));
}

#[test]
fn a_note_that_the_builder_has_not_had_keeps_the_loop_going() {
    let mut story = Story::new(|_| {});
    story.turn(CLAIM).tell(Fact::Steered(1));
    assert_eq!(story.turn(CLAIM).next(), Finish(Reason::Done));
}
