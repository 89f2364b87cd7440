//! What the remote shows, and the step that each sight leads to.

use super::people::comment;
use super::story::{CLAIM, Story, ci_look};
use crate::engine::facts::{Fact, RemoteFact, RemoteLook};
use crate::engine::rules::{Action, Step};
use crate::store::model::*;

/// A loop whose finished work is committed, and is to get a pull request.
fn committed(until: Until) -> Story {
    let mut story = Story::new(|settings| {
        settings.ci.enabled = true;
        settings.git.until = until;
    });
    let delivery = story.state.delivery.as_mut().unwrap();
    delivery.remote = Some("origin".into());
    delivery.base = Some("main".into());
    story.turn(CLAIM).files("a").commit();
    story
}

impl Story {
    /// Takes steps in a world where all is well and nothing changes, until one is `wanted`. Gives the actions.
    fn idle_until(&mut self, wanted: impl Fn(&Self, &Step) -> bool) -> Vec<Action> {
        let mut actions = Vec::new();
        loop {
            let step = self.next();
            if wanted(self, &step) {
                return actions;
            }
            match step {
                Step::Wait { until, .. } => self.now = until,
                Step::Conclude(_) => drop(self.conclude()),
                Step::Do(action) => {
                    actions.push(action.clone());
                    self.tell(all_is_well(action));
                }
                step => panic!("{step:?} came first"),
            }
        }
    }
}

fn all_is_well(action: Action) -> Fact {
    let written = |stage| Fact::PullRequestWritten {
        request: PullRequest {
            number: 1,
            url: "url".into(),
            draft: false,
            ours: true,
        },
        stage,
    };
    match action {
        Action::LookAtRemote => Fact::Remote(RemoteFact::Saw(RemoteLook::default())),
        Action::ReadComments => Fact::Remote(RemoteFact::Heard(Vec::new())),
        Action::Push => Fact::Pushed,
        Action::UpdatePullRequest => written(Stage::InPullRequest),
        Action::MarkReady => written(Stage::Ready),
        Action::AskCi(question) => Fact::CiAnswered {
            question,
            look: Ok(ci_look(Verdict::Green, "")),
        },
        action => panic!("{action:?} is not called for"),
    }
}

fn outage() -> Fact {
    Fact::Delayed(Trouble::Transient {
        message: "outage".into(),
        retry_after: None,
    })
}

fn is_reading(_: &Story, step: &Step) -> bool {
    *step == Step::Do(Action::ReadComments)
}

#[test]
fn an_idle_hour_takes_under_100_requests_even_if_none_is_free() {
    let mut story = committed(Until::Merged);
    story.idle_until(is_reading);
    let start = story.now;
    let actions = story.idle_until(|story, _| time_between(start, story.now).as_secs() >= 3600);
    // On GitHub, a look reads the request, and the comments are in three lists.
    let cost = |action: &Action| {
        if *action == Action::ReadComments {
            3
        } else {
            1
        }
    };
    assert_eq!(actions.iter().map(cost).sum::<u32>(), 95);
}

#[test]
fn thanks_take_one_turn_and_lead_to_no_commit_or_answer() {
    let mut story = committed(Until::Merged);
    story.idle_until(is_reading);
    story.tell(Fact::Remote(RemoteFact::Heard(vec![comment("thanks")])));
    assert_eq!(story.next(), Step::Turn(Role::Caretaker));
    story
        .turn(&format!("<answer-1>None.</answer-1>\n{CLAIM}"))
        .files("a");
    assert_eq!(story.idle_until(is_reading), [Action::LookAtRemote]);
}

#[test]
fn a_remote_that_cannot_be_seen_costs_a_warning_unless_the_merge_is_awaited() {
    let mut story = committed(Until::Green);
    story
        .tell(outage())
        .tell(outage())
        .tell(outage())
        .conclude();
    assert_eq!(story.next(), Step::Do(Action::Push));
    assert_eq!(story.state.warnings.len(), 1);

    let mut story = committed(Until::Merged);
    assert_eq!(
        [(); 6].map(|()| story.tell(outage()).pause()),
        [20, 40, 80, 160, 300, 300]
    );
}

#[test]
fn a_push_that_keeps_losing_is_given_up() {
    let mut story = committed(Until::Green);
    for _ in 0..5 {
        let actions = story.idle_until(|_, step| *step == Step::Do(Action::Push));
        assert_eq!(actions, [Action::LookAtRemote]);
        story.tell(Fact::Remote(RemoteFact::PushLost));
    }
    assert!(matches!(story.next(), Step::Finish(Reason::PushFailed(_))));
}

#[test]
fn a_request_that_is_to_be_merged_is_marked_ready_after_any_outage() {
    let mut story = committed(Until::Merged);
    story.idle_until(|_, step| *step == Step::Do(Action::MarkReady));
    assert_eq!(
        [(); 4].map(|()| story.tell(outage()).pause()),
        [20, 40, 80, 160]
    );
    assert!(story.idle_until(is_reading).contains(&Action::MarkReady));
}

#[test]
fn auto_merge_goes_off_before_a_person_is_asked() {
    let mut story = committed(Until::Merged);
    story.idle_until(is_reading);
    let head = story.state.work.head().unwrap().clone();
    story.tell(Fact::Remote(RemoteFact::AutoMerge(AutoMerge::On(head))));
    story.tell(Fact::NeedsHuman("look".into()));
    assert_eq!(story.next(), Step::Do(Action::StopAutoMerge));
    story.tell(Fact::Remote(RemoteFact::AutoMerge(AutoMerge::Off)));
    assert_eq!(
        story.next(),
        Step::Finish(Reason::NeedsHuman("look".into()))
    );
}

#[test]
fn an_approval_is_for_the_files_that_it_was_given_for() {
    let mut story = Story::with_check();
    story.state.settings.approval = true;
    story.turn(CLAIM).files("a").checks(None);
    assert_eq!(story.next(), Step::Do(Action::LookForApproval));
    story.tell(Fact::Approved);
    assert_eq!(story.next(), Step::Finish(Reason::Done));
    story.state.work.freshness = Freshness::AfterBreak;
    story.files("b");
    assert!(!story.state.is_approved);
}
