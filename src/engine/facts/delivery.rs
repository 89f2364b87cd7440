//! Facts about commits, pushes, repairs and the pull request.

use super::{Update, keep_latest};
use crate::engine::rules::proof;
use crate::store::model::{
    Event, Feedback, FeedbackKind, Milestone, NextCommit, Origin, PullRequest, Reading, Repair,
    RepairStage, Snapshot, Stage,
};

const MAX_WATCHED: usize = 5;

impl Update<'_> {
    pub(super) fn take_commit(&mut self, snapshot: Snapshot) {
        self.begin_next_commit();
        // A git hook may have changed the files, or what was committed of them.
        if self.state.work.content() == Some(&snapshot.content) && snapshot.is_committed() {
            self.state.work.snapshot = Some(snapshot);
        } else {
            self.check_again(snapshot);
        }
    }

    pub(super) fn begin_next_commit(&mut self) {
        self.state.repeats.clear(FeedbackKind::Commit);
        if let Some(delivery) = &mut self.state.delivery {
            delivery.next_commit = NextCommit::default();
        }
    }

    /// A task is done only once its work is committed, or it would land in the next task's commit.
    pub(super) fn take_refused_commit(&mut self, log: String, message: String) {
        self.refuse_and_tell(Feedback::Commit { log, message });
        if let Some(delivery) = &mut self.state.delivery {
            delivery.next_commit.tasks_done.clear();
            let keys = std::mem::take(&mut delivery.next_commit.task_keys);
            self.open_uncommitted_tasks(&keys);
        }
    }

    pub(super) fn put_off_push(&mut self) {
        self.events.push(Event::Warning {
            message: format!(
                "The push is put off, and the work goes on: {}",
                self.trouble()
            ),
        });
        if let Some(delivery) = &mut self.state.delivery {
            delivery.push_is_put_off = true;
        }
    }

    pub(super) fn take_push(&mut self) {
        self.state.repeats.clear(FeedbackKind::PrePush);
        self.reach(Stage::Pushed);
        let (Some(head), Some(delivery)) = (self.state.head_commit(), &mut self.state.delivery)
        else {
            return;
        };
        // What was pushed before a fix would only report the failure that it mends.
        if delivery
            .repair
            .take_if(|repair| repair.stage == RepairStage::Committed)
            .is_some()
        {
            delivery.watched.clear();
        }
        delivery.outside.pushed = Some(head.sha.clone());
        delivery.outside.lost_pushes = 0;
        delivery.watched.push(head);
        keep_latest(&mut delivery.watched, MAX_WATCHED);
        delivery.unread.clone_from(&delivery.watched);
        delivery.push_is_due = false;
    }

    /// Notes how far the commit at the branch's tip has got.
    pub(super) fn reach(&mut self, stage: Stage) {
        if stage >= Stage::Green {
            self.forget_sighting();
        }
        if let (Some(head), Some(delivery)) = (self.state.work.head(), &mut self.state.delivery) {
            delivery.reached = Some(Milestone {
                commit: head.clone(),
                stage,
            });
        }
    }

    pub(super) fn take_pull_request(&mut self, request: PullRequest, stage: Stage) {
        // A draft that CI skips is marked ready before it has a green, and a request may open only after one.
        let is_unjudged = self.is_awaiting_verdict() || self.state.pull_request().is_none();
        self.reach(if is_unjudged {
            stage.min(Stage::InPullRequest)
        } else {
            stage
        });
        let Some(delivery) = &mut self.state.delivery else {
            return;
        };
        delivery.pull_request_trouble = None;
        self.note_pull_request(request);
    }

    pub(super) fn note_pull_request(&mut self, request: PullRequest) {
        let Some(delivery) = &mut self.state.delivery else {
            return;
        };
        // CI may do more for a request that is ready than for its draft, so it is judged again.
        if delivery.pull_request.as_ref().is_some_and(|it| it.draft) && !request.draft {
            delivery.forget_green();
        }
        if delivery.pull_request.as_ref() != Some(&request) {
            self.events.push(Event::PullRequest {
                url: request.url.clone(),
                draft: request.draft,
            });
        }
        delivery.pull_request = Some(request);
    }

    /// Trouble with the pull request is reported, and never costs the work its verdict.
    pub(super) fn give_up_on_pull_request(&mut self, was_marking_ready: bool) {
        let message = self.warn(&format!(
            "The pull request is not up to date: {}",
            self.trouble()
        ));
        self.reach(if was_marking_ready && !self.is_awaiting_verdict() {
            Stage::Ready
        } else {
            Stage::InPullRequest
        });
        if let Some(delivery) = &mut self.state.delivery {
            delivery.pull_request_trouble = Some(message);
            if let Some(wait) = &mut delivery.ci {
                wait.is_ready_refused |= was_marking_ready;
            }
        }
    }

    /// Whether the branch's tip has no green yet.
    fn is_awaiting_verdict(&self) -> bool {
        match (self.state.work.head(), &self.state.delivery) {
            (Some(head), Some(delivery)) => delivery.stage_of(head) < Stage::Green,
            _ => true,
        }
    }

    /// After the turn of whoever was called for a repair. A turn counts as a repeat if it changes nothing, or if it
    /// claims to be done and leaves a comment unanswered.
    pub(super) fn offer_repair(&mut self, is_changed: bool) {
        let state = &mut *self.state;
        let answered = state.outside().map_or(0, |outside| outside.drafts.len());
        let repair = state
            .delivery
            .as_mut()
            .and_then(|delivery| delivery.repair.as_mut());
        let Some(repair) = repair.filter(|repair| repair.feedback.role() == state.turns.role)
        else {
            return;
        };
        if is_changed || state.turns.promise == Reading::Stated {
            repair.stage = RepairStage::Offered;
        }
        let is_repeat = match &repair.feedback {
            // A conflict that is left refuses the files, and is counted there.
            Feedback::Conflict { .. } => false,
            Feedback::Comments { comments } if state.turns.promise == Reading::Stated => {
                !is_changed || answered < comments.len()
            }
            _ => !is_changed,
        };
        if is_repeat {
            state.repeats.note_again(repair.feedback.kind());
        }
    }

    /// A repair is made once it has passed the proof, and is in another commit than the one that it mends.
    /// Comments need an answer each, and may need no commit.
    pub(super) fn settle_repair(&mut self) {
        let is_sound = proof::has_passed(self.state) && self.state.work.is_committed();
        let (Some(head), Some(repair)) = (self.state.work.head().cloned(), self.state.repair())
        else {
            return;
        };
        if repair.stage != RepairStage::Offered || !is_sound {
            return;
        }
        let Repair {
            commit, feedback, ..
        } = repair.clone();
        let is_made = match &feedback {
            Feedback::Comments { comments } => self.queue_answers(comments),
            _ => head != commit.sha,
        };
        let Some(delivery) = &mut self.state.delivery else {
            return;
        };
        if !is_made {
            return;
        }
        // Only CI can tell whether its failure is mended.
        if feedback.kind() != FeedbackKind::RedCi {
            self.state.repeats.clear(feedback.kind());
        }
        if head == commit.sha {
            delivery.repair = None;
            return;
        }
        if let Some(repair) = &mut delivery.repair {
            repair.stage = RepairStage::Committed;
        }
        // With no push to come, the commit is the end of it.
        if !self.state.settings.ci.enabled {
            delivery.repair = None;
        }
        delivery.push_is_due = true;
        for open in &mut self.state.failures.open {
            if open.failure.origin != Origin::Check && open.on.is_commit(&commit.sha) {
                open.repair = Some(head.clone());
            }
        }
        // Without the word of whoever made the repair, nobody has claimed this commit.
        if self.state.turns.promise != Reading::Stated {
            self.withdraw_single_claim();
        }
    }
}
