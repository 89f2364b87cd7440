//! Facts about what others do to the branch and the pull request, and about ralph's part in that.

use std::collections::BTreeMap;

use super::Update;
use crate::store::model::{
    Answer, AutoMerge, Chore, Comment, Commit, Event, Feedback, FeedbackKind, Freshness, Merge,
    Outside, ProofStage, ProofStep, PullRequest, Reading, Repair, RepairStage, Sighting, Snapshot,
    Stage, Standing, Yardsticks,
};

/// Something that has happened on the remote, or has come from there.
pub enum RemoteFact {
    Saw(RemoteLook),
    /// A push was rejected, since the branch has commits that the loop lacks.
    PushLost,
    /// The merge that was due is in the work tree.
    Merged {
        snapshot: Snapshot,
        yardsticks: Yardsticks,
        conflicts: Vec<String>,
    },
    /// The merge is not in the work tree: someone has aborted it, or ralph was stopped before it.
    MergeUndone,
    Heard(Vec<Comment>),
    /// The first of the answers that were due is posted.
    Answered,
    AutoMerge(AutoMerge),
}

/// What the remote and the forge show at one moment.
#[derive(Default)]
pub struct RemoteLook {
    /// The pull request as it is now, and its base.
    pub request: Option<(PullRequest, String)>,
    pub standing: Standing,
    /// Whether the request was merged without the loop's latest commit, which then needs another.
    pub is_left_behind: bool,
    /// The commit that must be merged in before the work can go on.
    pub incoming: Option<Commit>,
}

impl Update<'_> {
    pub(super) fn take_remote(&mut self, fact: RemoteFact) {
        match fact {
            RemoteFact::Saw(look) => self.see_remote(look),
            RemoteFact::PushLost => self.change_outside(|outside| {
                outside.lost_pushes += 1;
                outside.sighting = None;
            }),
            RemoteFact::Merged {
                snapshot,
                yardsticks,
                conflicts,
            } => self.take_merge(snapshot, yardsticks, conflicts),
            RemoteFact::MergeUndone => self.undo_merge(),
            RemoteFact::Heard(comments) => self.hear(comments),
            RemoteFact::Answered => {
                if let Some(answer) = self.take_first_answer() {
                    let author = answer.to.author;
                    self.events.push(Event::Answered { author });
                }
            }
            RemoteFact::AutoMerge(auto_merge) => self.take_auto_merge(auto_merge),
        }
    }

    pub(super) fn change_outside(&mut self, change: impl FnOnce(&mut Outside)) {
        if let Some(delivery) = &mut self.state.delivery {
            change(&mut delivery.outside);
        }
    }

    /// What the loop last saw of the remote is too old to act on.
    pub(super) fn forget_sighting(&mut self) {
        self.change_outside(|outside| outside.sighting = None);
    }

    fn see_remote(&mut self, look: RemoteLook) {
        let idle_looks = self.state.sighting().map_or(0, |it| it.idle_looks + 1);
        let (Some(head), Some(delivery)) = (self.state.work.head(), &mut self.state.delivery)
        else {
            return;
        };
        delivery.outside.sighting = Some(Sighting {
            at: self.now,
            head: head.clone(),
            standing: look.standing,
            idle_looks,
            next_chore: Chore::ReadComments,
        });
        delivery.outside.merge = look.incoming.map(|theirs| Merge {
            theirs,
            before: None,
        });
        if look.is_left_behind {
            delivery.pull_request = None;
            delivery.reached = None;
            delivery.outside.pushed = None;
            delivery.outside.auto_merge = AutoMerge::Off;
            // Their threads are in the old request.
            let answers = std::mem::take(&mut delivery.outside.answers);
            self.warn("The pull request was merged before the latest work, which gets a new one.");
            for answer in answers {
                self.drop_answer(answer, "its pull request is merged");
            }
        } else if let Some((request, base)) = look.request {
            // Another base may require other checks.
            if delivery.base.as_ref() != Some(&base) && look.standing == Standing::Open {
                delivery.forget_green();
            }
            delivery.base = Some(base);
            self.note_pull_request(request);
        }
    }

    /// A remote that cannot be seen does not cost the work its verdict.
    pub(super) fn give_up_on_remote(&mut self) {
        self.warn(&format!(
            "Ralph could not see whether the branch or its pull request has changed: {}",
            self.trouble()
        ));
        self.see_remote(RemoteLook::default());
    }

    /// Merged files are proved like any others. The claim stands, since the work is as it was.
    fn take_merge(&mut self, snapshot: Snapshot, yardsticks: Yardsticks, conflicts: Vec<String>) {
        let before = self.replace_yardsticks(yardsticks);
        // The review is about the agent's change, which a merge without conflicts leaves as it was.
        let stays_reviewed = conflicts.is_empty() && self.state.has_passed(ProofStep::Review);
        let state = &mut *self.state;
        let (Some(ours), Some(delivery)) = (state.head_commit(), &mut state.delivery) else {
            return;
        };
        let Some(merge) = &mut delivery.outside.merge else {
            return;
        };
        merge.before = Some(before);
        let theirs = merge.theirs.clone();
        delivery.outside.sighting = None;
        delivery.outside.merged_in = Some(theirs.branch.clone());
        if !snapshot.is_committed() {
            delivery.next_commit.message = Some(if theirs.branch == ours.branch {
                format!("Merge what others pushed to {}", ours.branch)
            } else {
                format!("Merge {} into {}", theirs.branch, ours.branch)
            });
        }
        self.events.push(Event::MergedIn {
            sha: theirs.sha.clone(),
            branch: theirs.branch.clone(),
        });
        if !conflicts.is_empty() {
            delivery.watched.clear();
            delivery.unread.clear();
            delivery.repair = Some(Repair {
                commit: ours,
                feedback: Feedback::Conflict {
                    theirs,
                    paths: conflicts,
                },
                stage: RepairStage::Wanted,
            });
            // Nobody has said yet that these are resolved.
            state.turns.promise = Reading::Absent;
        }
        state.work.snapshot = Some(snapshot);
        state.work.freshness = Freshness::AfterBreak;
        state.is_approved = false;
        state.proof.stage = ProofStage::Started;
        if stays_reviewed {
            self.pass(ProofStep::Review);
        }
    }

    fn undo_merge(&mut self) {
        let Some(delivery) = &mut self.state.delivery else {
            return;
        };
        delivery.outside.sighting = None;
        let merge = delivery.outside.merge.take();
        let Some(before) = merge.and_then(|merge| merge.before) else {
            return;
        };
        delivery.outside.merged_in = None;
        delivery.next_commit.message = None;
        delivery
            .repair
            .take_if(|repair| repair.feedback.kind() == FeedbackKind::Conflict);
        self.replace_yardsticks(before);
    }

    /// Gives those that the loop had.
    fn replace_yardsticks(&mut self, mut other: Yardsticks) -> Yardsticks {
        for (own, other) in self.state.earlier_trees().into_iter().zip(&mut other.trees) {
            std::mem::swap(own, other);
        }
        std::mem::swap(
            &mut self.state.work.baseline.protected,
            &mut other.protected,
        );
        other
    }

    /// A merge is over once a commit holds it.
    pub(super) fn settle_merge(&mut self) {
        if self.state.work.is_committed() {
            self.change_outside(|outside| drop(outside.merge.take_if(|it| it.before.is_some())));
        }
    }

    fn hear(&mut self, comments: Vec<Comment>) {
        if comments.is_empty() {
            return self.go_on_to(Chore::AskToMerge);
        }
        for comment in &comments {
            self.events.push(Event::Commented {
                author: comment.author.clone(),
                text: crate::sys::text::one_line(&comment.text, 200),
            });
        }
        let feedback = Feedback::Comments { comments };
        self.count_repeat(&feedback);
        if let (Some(commit), Some(delivery)) = (self.state.head_commit(), &mut self.state.delivery)
        {
            delivery.outside.sighting = None;
            delivery.outside.drafts.clear();
            delivery.repair = Some(Repair {
                commit,
                feedback,
                stage: RepairStage::Wanted,
            });
        }
    }

    fn go_on_to(&mut self, chore: Chore) {
        self.change_outside(|outside| {
            if let Some(sighting) = &mut outside.sighting {
                sighting.next_chore = chore;
            }
        });
    }

    pub(super) fn take_drafts(&mut self, drafts: BTreeMap<usize, String>) {
        self.change_outside(|outside| {
            outside.merged_in = None;
            outside.drafts.extend(drafts);
        });
    }

    /// Queues the answers to the comments in hand. False while one of them has none.
    pub(super) fn queue_answers(&mut self, comments: &[Comment]) -> bool {
        let Some(delivery) = &mut self.state.delivery else {
            return false;
        };
        let outside = &mut delivery.outside;
        if !(1..=comments.len()).all(|number| outside.drafts.contains_key(&number)) {
            return false;
        }
        for (number, comment) in (1..).zip(comments) {
            outside.handled.extend(comment.ids.iter().cloned());
            let text = outside.drafts.remove(&number).unwrap_or_default();
            if !text.is_empty() {
                let to = comment.clone();
                outside.answers.push(Answer { to, text });
            }
        }
        self.state.turns.stalled = 0;
        true
    }

    fn take_first_answer(&mut self) -> Option<Answer> {
        let answers = &mut self.state.delivery.as_mut()?.outside.answers;
        (!answers.is_empty()).then(|| answers.remove(0))
    }

    /// The thread may be gone or locked, which is no reason to stop.
    pub(super) fn give_up_on_answer(&mut self) {
        if let Some(answer) = self.take_first_answer() {
            let trouble = self.trouble().to_string();
            self.drop_answer(answer, &trouble);
        }
    }

    fn drop_answer(&mut self, Answer { to, text }: Answer, why: &str) {
        self.warn(&format!(
            "The answer to {} was not posted: {why}. It was: {text}",
            to.author
        ));
    }

    fn take_auto_merge(&mut self, auto_merge: AutoMerge) {
        self.go_on_to(Chore::Rest);
        if let AutoMerge::On(sha) = &auto_merge {
            self.events.push(Event::AutoMerge { sha: sha.clone() });
            // The forge may have merged at once.
            self.forget_sighting();
        }
        self.change_outside(|outside| outside.auto_merge = auto_merge);
    }

    /// After a resume, the remote is looked at anew.
    pub(super) fn see_remote_afresh(&mut self) {
        let has_no_request = self.state.pull_request().is_none();
        if let Some(delivery) = &mut self.state.delivery {
            delivery.outside.sighting = None;
            delivery.outside.lost_pushes = 0;
            // A pull request that could not be opened gets another try.
            if has_no_request
                && delivery.pull_request_trouble.is_some()
                && let Some(reached) = &mut delivery.reached
            {
                reached.stage = reached.stage.min(Stage::Pushed);
            }
        }
    }
}
