//! CI's answers, and the step that each leads to.

use std::time::Duration;

use super::story::{CLAIM, Story, ci_look};
use crate::engine::Fact;
use crate::engine::facts::CiLook;
use crate::engine::rules::{Action, Step};
use crate::forge::{Attempt, CiError, CiRun};
use crate::store::model::{FeedbackKind, Reason, Role, Verdict};

/// A loop whose finished work has just been pushed.
fn pushed() -> Story {
    let mut story = Story::new(|settings| settings.ci.enabled = true);
    story.turn(CLAIM).files("a").commit().tell(Fact::Pushed);
    story
}

impl Story {
    /// Waits until CI is to be asked, and gives this answer.
    #[track_caller]
    pub(super) fn answer(&mut self, look: Result<CiLook, CiError>) -> &mut Self {
        if let Step::Wait { until, .. } = self.next() {
            self.now = until;
        }
        let Step::Do(Action::AskCi(question)) = self.next() else {
            panic!("{:?} is no question", self.next())
        };
        self.tell(Fact::CiAnswered { question, look })
    }

    #[track_caller]
    pub(super) fn ci(&mut self, verdict: Verdict) -> &mut Self {
        self.answer(Ok(ci_look(verdict, "error")))
    }
}

#[test]
fn the_pause_between_looks_doubles_up_to_the_poll_setting() {
    let mut story = pushed();
    assert_eq!(
        [(); 6].map(|()| story.ci(Verdict::Pending).pause()),
        [1, 2, 4, 8, 10, 10]
    );
}

#[test]
fn a_green_counts_once_it_is_seen_twice() {
    let mut story = pushed();
    assert_eq!(story.ci(Verdict::Green).pause(), 5);
    assert_eq!(
        story.ci(Verdict::Green).conclude().next(),
        Step::Finish(Reason::Done)
    );
}

#[test]
fn a_red_calls_the_doctor_at_once() {
    assert_eq!(
        pushed().ci(Verdict::Red).conclude().next(),
        Step::Turn(Role::Doctor)
    );
}

#[test]
fn the_claim_outlasts_a_repair_only_if_the_doctor_promises() {
    let after_repair = |words| {
        let mut story = pushed();
        story
            .ci(Verdict::Red)
            .conclude()
            .turn(words)
            .files("b")
            .commit()
            .tell(Fact::Pushed);
        story.state.tasks.are_all_done()
    };
    assert!(after_repair(CLAIM));
    assert!(!after_repair("I changed something"));
}

#[test]
fn the_same_red_three_times_ends_the_loop() {
    let mut story = pushed();
    for content in ["b", "c"] {
        story
            .ci(Verdict::Red)
            .conclude()
            .turn(CLAIM)
            .files(content)
            .commit()
            .tell(Fact::Pushed);
    }
    assert_eq!(
        story.ci(Verdict::Red).conclude().next(),
        Step::Finish(Reason::Repeated(FeedbackKind::RedCi))
    );
}

#[test]
fn a_pipeline_has_until_the_end_of_grace_to_appear() {
    let mut story = pushed();
    assert_eq!(
        story
            .ci(Verdict::Absent)
            .pass_time(119)
            .ci(Verdict::Absent)
            .pause(),
        2
    );
    assert_eq!(
        story.ci(Verdict::Absent).next(),
        Step::Finish(Reason::NoPipeline)
    );
}

#[test]
fn a_verdict_has_until_the_timeout() {
    let step = pushed()
        .ci(Verdict::Pending)
        .pass_time(30 * 60)
        .ci(Verdict::Pending)
        .next();
    assert_eq!(step, Step::Finish(Reason::CiTimedOut));
}

#[test]
fn a_service_gets_the_pause_that_it_asks_for_unless_that_is_past_the_timeout() {
    let busy = |seconds| {
        Err(CiError::Transient {
            message: "busy".into(),
            retry_after: Some(Duration::from_secs(seconds)),
        })
    };
    assert_eq!(pushed().answer(busy(90)).pause(), 90);
    assert_eq!(
        pushed().answer(busy(3600)).next(),
        Step::Finish(Reason::CiTimedOut)
    );
}

#[test]
fn a_known_flake_is_rerun_once_before_it_costs_a_turn() {
    let flaky = |attempt: &str| {
        let mut run = CiRun::default();
        run.id = "workflow".into();
        run.is_over = true;
        let attempts = vec![Attempt {
            job: "test".into(),
            id: attempt.into(),
            is_outage: false,
            run: Some(run),
        }];
        Ok(CiLook {
            attempts,
            flaky_jobs: vec!["test".into()],
            ..ci_look(Verdict::Red, "error")
        })
    };
    let mut story = pushed();
    assert_eq!(
        story.answer(flaky("first")).next(),
        Step::Do(Action::RerunCi("workflow".into()))
    );
    story.tell(Fact::RerunStarted("workflow".into()));
    assert_eq!(
        story.answer(flaky("first")).pause(),
        2,
        "the old failure still shows"
    );
    assert_eq!(
        story.answer(flaky("second")).conclude().next(),
        Step::Turn(Role::Doctor)
    );
}
