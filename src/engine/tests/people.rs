//! The other people in the random world. They push, move the base, comment, close and merge.

use std::collections::HashSet;

use super::world::World;
use crate::engine::facts::{Fact, RemoteFact, RemoteLook};
use crate::engine::rules::Action;
use crate::store::model::*;

#[derive(Default)]
pub struct People {
    has_teammate_pushed: bool,
    does_base_conflict: bool,
    standing: Standing,
    /// The commit at the tip of the remote's branch.
    tip: Option<usize>,
    /// The latest look, if it found nothing to act on: the commit that it was for, and whether that had its green.
    clear_look: Option<(usize, bool)>,
    pub is_merging: bool,
    pub has_markers: bool,
    comments: u32,
    heard: HashSet<String>,
    answered: HashSet<String>,
    is_auto_merge_on: bool,
}

pub fn comment(id: &str) -> Comment {
    Comment {
        ids: vec![id.into()],
        thread: None,
        author: "reviewer".into(),
        url: None,
        place: None,
        earlier: String::new(),
        text: id.into(),
    }
}

impl World {
    /// What people do while the loop takes a step.
    pub fn let_people_act(&mut self, state: &Loop) {
        let is_awaited = state.phase == Phase::Waiting(Awaited::Merge);
        let dice = self.random.u32(..if is_awaited { 40 } else { 400 });
        let people = &mut self.people;
        let is_open = state.pull_request().is_some() && people.standing == Standing::Open;
        match dice {
            0 => people.has_teammate_pushed = people.tip.is_some(),
            1 => people.does_base_conflict = true,
            2 if is_open => people.standing = Standing::Closed,
            2..20 if people.standing == Standing::Closed => people.standing = Standing::Open,
            3 | 4 if is_open => people.standing = Standing::Merged,
            5..8 if is_open => people.comments += 1,
            _ => {}
        }
    }

    /// False if the push is rejected.
    pub fn receive_push(&mut self, state: &Loop) -> bool {
        assert!(!self.people.has_markers, "pushed a conflict");
        assert!(!self.people.is_auto_merge_on, "pushed into auto-merge");
        if self.people.has_teammate_pushed && state.settings.git.push != Push::Never {
            return false;
        }
        if self.people.standing != Standing::Merged {
            self.people.tip = Some(self.head());
        }
        true
    }

    pub fn perform_outside(&mut self, action: &Action, state: &Loop) -> Fact {
        // A loop that stops at green goes on without a look that fails three times, which the examples cover.
        if *action != Action::Merge
            && *action != Action::StartAutoMerge
            && state.retry.is_none()
            && self.chance(10)
        {
            return Fact::Delayed(Trouble::Transient {
                message: "outage".into(),
                retry_after: None,
            });
        }
        Fact::Remote(match action {
            Action::LookAtRemote => RemoteFact::Saw(self.look_at_remote(state)),
            Action::Merge => self.merge(state),
            Action::ReadComments => {
                let handled = &state.outside().unwrap().handled;
                let mut ids: Vec<_> = (0..self.people.comments).map(|id| id.to_string()).collect();
                ids.retain(|id| !handled.contains(id));
                ids.truncate(2);
                self.people.heard.extend(ids.clone());
                RemoteFact::Heard(ids.iter().map(|id| comment(id)).collect())
            }
            Action::PostAnswer => {
                self.assert_proved(state, "answered");
                let id = state.outside().unwrap().answers[0].to.ids[0].clone();
                assert!(self.people.answered.insert(id), "answered twice");
                RemoteFact::Answered
            }
            Action::StartAutoMerge => {
                self.assert_proved(state, "asked for the merge");
                assert!(state.settings.git.auto_merge, "merged unasked");
                self.people.is_auto_merge_on = true;
                RemoteFact::AutoMerge(AutoMerge::On(state.work.head().unwrap().clone()))
            }
            Action::StopAutoMerge => {
                self.people.is_auto_merge_on = false;
                RemoteFact::AutoMerge(AutoMerge::Off)
            }
            _ => unreachable!(),
        })
    }

    fn look_at_remote(&mut self, state: &Loop) -> RemoteLook {
        let (head, is_green) = (self.head(), self.is_green());
        let people = &mut self.people;
        let mut look = RemoteLook::default();
        let theirs = |branch: &str| {
            Some(Commit {
                sha: "theirs".into(),
                branch: branch.into(),
            })
        };
        match people.standing {
            Standing::Merged if people.tip != Some(head) => {
                *people = People::default();
                look.is_left_behind = true;
            }
            Standing::Open if people.has_teammate_pushed => look.incoming = theirs("work"),
            Standing::Open if people.does_base_conflict => look.incoming = theirs("main"),
            standing => look.standing = standing,
        }
        assert!(
            look.incoming.is_none() || state.work.is_committed(),
            "merged into half a task"
        );
        let is_clear = look.incoming.is_none() && look.standing != Standing::Closed;
        people.clear_look = is_clear.then_some((head, is_green));
        look
    }

    fn merge(&mut self, state: &Loop) -> RemoteFact {
        if state.work.freshness != Freshness::Current {
            return RemoteFact::MergeUndone;
        }
        let merge = state.outside().unwrap().merge.as_ref().unwrap();
        let is_base = merge.theirs.branch == "main";
        let ours = self.files;
        self.edit();
        self.people.has_markers = is_base || self.chance(30);
        if !self.people.has_markers {
            self.keep_review_of(ours);
        }
        self.people.does_base_conflict &= !is_base;
        self.people.has_teammate_pushed &= is_base;
        self.people.is_merging = true;
        if !self.people.has_markers && self.chance(50) {
            self.add_commit();
        }
        RemoteFact::Merged {
            snapshot: self.snapshot(),
            yardsticks: Yardsticks::default(),
            conflicts: Vec::from_iter(self.people.has_markers.then(|| "file".into())),
        }
    }

    /// The refusal of files that still have conflict markers.
    pub fn conflict(&self, state: &Loop) -> Option<Feedback> {
        if !self.people.has_markers {
            return None;
        }
        let feedback = state.open_feedback().cloned();
        assert_eq!(
            feedback.as_ref().map(Feedback::kind),
            Some(FeedbackKind::Conflict),
            "forgot a conflict"
        );
        feedback
    }

    /// Asserts that, after the green, a request was seen to hold the work, and that no comment was lost.
    pub fn assert_delivered(&self, state: &Loop) {
        if !state.settings.ci.enabled {
            return;
        }
        let people = &self.people;
        assert_eq!(people.clear_look, Some((self.head(), true)), "done unseen");
        if state.settings.git.until == Until::Merged && state.place() != Some(Place::RunnerUp) {
            assert_eq!(people.standing, Standing::Merged, "done before the merge");
            assert_eq!(people.heard, people.answered, "a comment was lost");
        }
    }

    pub fn has_answered(&self) -> bool {
        !self.people.answered.is_empty()
    }
}
