//! Facts about a lead and its members.

use super::Update;
use crate::engine::rules::proof;
use crate::store::model::{
    Arrival, Commit, Event, Freshness, Landing, Merge, MergedTask, Pass, ProofStage, ProofStep,
    Tally, TaskStatus, TaskWork, TreeId,
};

/// Something that has happened between a lead and its members.
pub enum CrewFact {
    /// The members have used this much in all.
    Counted(Tally),
    /// The member that had the task with this key has stopped short of a proof.
    SetAside {
        key: String,
        reason: String,
        findings: Option<String>,
    },
    /// The lead's own files hold changes that no commit does.
    FoundChanges { is_list_only: bool },
    /// These commits have passed as merged.
    Proposed(Landing),
    /// The branch has moved to the commits that were proposed.
    Landed {
        /// The protected files that they have changed.
        fixed: Vec<String>,
        /// What the lead's next claim is compared with. It has their changes, which were judged already.
        base: TreeId,
    },
    /// Someone has changed the lead's files or its branch, so the tasks must be merged anew.
    Overtaken,
    /// A member is at work again, on its task as the list now words it.
    Recalled {
        task: String,
        incoming: Option<Commit>,
    },
}

impl Update<'_> {
    pub(super) fn take_crew(&mut self, fact: CrewFact) {
        match fact {
            CrewFact::Counted(tally) => self.count_members(tally),
            CrewFact::SetAside {
                key,
                reason,
                findings,
            } => self.set_members_task_aside(&key, reason, findings),
            CrewFact::FoundChanges { is_list_only } => self.take_changes_along(is_list_only),
            CrewFact::Proposed(landing) => self.state.crew.landing = Some(landing),
            CrewFact::Landed { fixed, base } => self.take_landing(fixed, base),
            CrewFact::Overtaken => {
                self.state.crew.landing = None;
                self.state.crew.has_outdated_proof = false;
                self.state.work.freshness = Freshness::AfterBreak;
            }
            CrewFact::Recalled { task, incoming } => self.recall(task, incoming),
        }
    }

    fn recall(&mut self, task: String, incoming: Option<Commit>) {
        if self.state.task != task {
            self.revise_task(task);
        }
        let state = &mut *self.state;
        // The worktree is new, and lacks whatever no commit holds. A check may have passed only thanks to that.
        let is_about_change =
            |pass: &Pass| matches!(pass.step, ProofStep::OriginalTests | ProofStep::Review);
        state.proof.passes.retain(is_about_change);
        // What the merge brings in may have mended a check.
        state.failures.red_since.clear();
        if let Some(part) = &mut state.part {
            if let Some(tip) = &incoming {
                part.taken_in = Some(tip.sha.clone());
            }
            part.incoming = incoming;
        }
    }

    /// The members' turns and cost are the lead's too, so its limits are for them all.
    fn count_members(&mut self, tally: Tally) {
        let state = &mut *self.state;
        let before = std::mem::replace(&mut state.crew.counted, tally);
        let turns = tally.turns.saturating_sub(before.turns);
        state.turns.iteration += turns;
        state.turns.finished += turns;
        state.turns.steering_given = state.turns.steering_given.max(tally.notes_given);
        state.spent.usage += tally.usage.since(before.usage);
    }

    fn set_members_task_aside(&mut self, key: &str, reason: String, findings: Option<String>) {
        let tasks = &mut self.state.tasks;
        if let Some(entry) = tasks.entries.iter_mut().find(|entry| entry.key == key) {
            self.events.push(Event::TaskSetAside {
                title: entry.title.clone(),
                reason: reason.clone(),
            });
            entry.status = TaskStatus::SetAside(reason);
            entry.findings = findings;
            tasks.is_marked = false;
        }
    }

    fn take_changes_along(&mut self, is_list_only: bool) {
        let state = &mut *self.state;
        let message = if is_list_only {
            state.crew.list_change = state.work.content().cloned();
            "Update the task list"
        } else {
            state.proof.stage = ProofStage::Started;
            "Take along uncommitted changes"
        };
        if let Some(delivery) = &mut state.delivery {
            delivery.next_commit.message.get_or_insert(message.into());
        }
    }

    fn take_landing(&mut self, fixed: Vec<String>, base: TreeId) {
        let landing = self.state.crew.landing.take();
        let (Some(landing), Some(mut tree)) = (landing, self.state.work.tree().cloned()) else {
            return;
        };
        let is_all_judged = self.state.proof.base.replace(base).as_ref() == Some(&tree);
        let earlier = self.state.tasks.entries.iter().flat_map(|it| &it.work);
        // Several tasks land with no turn in between, and this number has to keep their order.
        let last = earlier.map(|work| work.iteration).max().unwrap_or_default();
        let mut work = Vec::new();
        for (task, iteration) in landing.tasks.into_iter().zip(last + 1..) {
            let changes = TaskWork {
                from: std::mem::replace(&mut tree, task.tree.clone()),
                to: task.tree.clone(),
                iteration,
            };
            work.push((task.key.clone(), changes));
            self.complete_landed_task(task);
        }
        let state = &mut *self.state;
        state.crew.arrival = Some(Arrival {
            tree,
            is_all_judged,
            work,
            fixed,
        });
        state.work.freshness = Freshness::AfterBreak;
        state.turns.stalled = 0;
        if let Some(delivery) = &mut state.delivery {
            delivery.push_is_due = true;
            delivery.push_is_put_off = false;
            delivery.unread.clone_from(&delivery.watched);
        }
    }

    fn complete_landed_task(&mut self, task: MergedTask) {
        let state = &mut *self.state;
        state.crew.landed.insert(task.member);
        state.proof.test_changes.extend(task.test_changes);
        let entries = &mut state.tasks.entries;
        let Some(entry) = entries.iter_mut().find(|entry| entry.key == task.key) else {
            return;
        };
        entry.status = TaskStatus::Done;
        entry.attempts = task.turns;
        let title = entry.title.clone();
        if task.is_without_change {
            state.tasks.done_without_change.push(title.clone());
        }
        self.events.push(Event::TaskDone { title });
        self.events.push(Event::Committed {
            sha: task.commit,
            subject: task.subject,
        });
    }

    /// A lead whose files are exactly those that landed has their proof. The checks ran on them as merged, and the
    /// original tests and the review on each task's own change.
    pub(super) fn settle_arrival(&mut self) {
        let Some(arrival) = self.state.crew.arrival.take() else {
            return;
        };
        for path in arrival.fixed {
            let flag = format!("a fixer changed the protected file {path}");
            self.warn(&flag);
            self.flag(flag);
        }
        for (key, work) in arrival.work {
            let mut entries = self.state.tasks.entries.iter_mut();
            if let Some(entry) = entries.find(|entry| entry.key == key) {
                entry.work = Some(work);
            }
        }
        let is_outdated = std::mem::take(&mut self.state.crew.has_outdated_proof);
        if is_outdated
            || self.state.work.tree() != Some(&arrival.tree)
            || self.state.refusal().is_some()
        {
            return;
        }
        for step in ProofStep::ALL {
            let has_run = match step {
                ProofStep::Checks | ProofStep::HiddenChecks => true,
                ProofStep::OriginalTests => {
                    arrival.is_all_judged && !proof::answers_to_first_tests(self.state)
                }
                ProofStep::Review => arrival.is_all_judged,
            };
            if step.is_on(self.state) && has_run {
                self.pass(step);
            }
        }
        let proof = &mut self.state.proof;
        proof.stage = ProofStage::Started;
        proof.checked_tree = Some(arrival.tree);
    }

    pub(super) fn outdate_landing(&mut self) {
        let crew = &mut self.state.crew;
        crew.has_outdated_proof = crew.landing.is_some() || crew.arrival.is_some();
    }

    /// A member takes in its lead's branch as any loop takes in other people's commits.
    pub(super) fn settle_incoming(&mut self) {
        let state = &mut *self.state;
        let incoming = state.part.as_mut().and_then(|part| part.incoming.take());
        if let (Some(theirs), Some(delivery)) = (incoming, &mut state.delivery)
            && state.work.is_committed()
        {
            delivery.outside.merge.get_or_insert(Merge {
                theirs,
                before: None,
            });
        }
    }
}
