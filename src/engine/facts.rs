//! How a loop's state changes with what happens to it. Like the rules, this is pure, and nothing else changes a loop.
//!
//! This file lists the facts. The modules below apply them, one for each part of the state.

mod ci;
mod claims;
mod crew;
mod delivery;
mod failures;
mod guard;
mod lifecycle;
mod proof;
mod remote;
mod tasks;
mod turns;

pub use claims::{OriginalResult, ReviewVerdict};
pub use crew::CrewFact;
use jiff::Timestamp;
pub use remote::{RemoteFact, RemoteLook};

use super::reply::Reply;
use super::rules::Conclusion;
use crate::agents::Turn;
use crate::forge::{Attempt, CiError};
use crate::store::Change;
use crate::store::model::{
    Assignment, Baseline, Checkout, CiQuestion, CiReport, Coverage, Delivery, DiffStat, Driver,
    Ending, Event, Failure, Feedback, Freshness, JobFailure, Loop, Phase, Place, ProviderName,
    PullRequest, RedSince, Retry, Role, Scope, Settings, Snapshot, Stage, Subject, TaskEntry,
    Trouble, Usage,
};

/// Something that has happened to a loop.
#[allow(clippy::large_enum_variant, reason = "a fact is applied at once")]
pub enum Fact {
    // The loop's life.
    Prepared(Box<Preparation>),
    /// The clock was read, and the time since its last reading counts.
    TimePassed,
    /// The loop is now in this phase, which is not its end.
    Entered(Phase),
    /// The CLI has given the loop's conversation another id.
    Moved(Driver),
    Warned(String),
    NeedsHuman(String),
    Ended(Ending),
    /// The stopped loop is being changed from outside. The time since it stopped does not count.
    Amended,
    /// The user has corrected the task of a stopped loop.
    TaskRevised(String),
    Resumed {
        driver: Driver,
        settings: Box<Settings>,
    },

    // The agent's turns.
    TurnBegan(Role),
    Spent(Usage),
    Replied(Reply),
    TurnFailed(Turn),
    /// `ralph steer` has sent this many notes in all.
    Steered(u64),

    // The files and their proof.
    BaselineChanged(Baseline),
    Saw(Box<Observation>),
    /// Why the checks have no file to look at, if that is so.
    NothingToCheck(Option<String>),
    CheckFailed {
        failure: Failure,
        on: Subject,
    },
    CheckPassed {
        name: String,
        on: Subject,
    },
    Checked {
        snapshot: Snapshot,
        scope: Scope,
        refusal: Option<Feedback>,
    },
    /// The checks passed, but changed tracked files while they ran.
    Rewritten(Snapshot),
    Flagged(String),
    /// A person asks for the proof of the files that are next seen, with no turn before it.
    ClaimedByUser,
    OriginalTestsRan(OriginalResult),
    HiddenChecksRan {
        snapshot: Snapshot,
        refusal: Option<Feedback>,
    },
    /// A reviewer has used this much, whatever came of it.
    Reviewing(Usage),
    Reviewed(ReviewVerdict),
    /// The list's file agrees with the loop's account. `ticks` is set if that took a change to the file.
    Marked {
        ticks: Option<Ticks>,
        next: Option<Assignment>,
    },
    /// The work of the done tasks with these keys is no longer in the files.
    Undone(Vec<String>),
    /// The check with this name was tried on the files that the loop began with.
    TriedOnFirstFiles {
        name: String,
        red_since: RedSince,
    },
    Remembered,

    // The delivery.
    Committed(Snapshot),
    /// A git hook has refused the commit, which had this message.
    CommitRefused {
        log: String,
        message: String,
    },
    /// The pre-push hook has refused the push.
    PushRefused {
        log: String,
    },
    Pushed,
    /// A person has committed while ralph waited for their push.
    HeadMoved,
    CiAnswered {
        question: CiQuestion,
        look: Result<CiLook, CiError>,
    },
    /// CI is rerunning the failed jobs of the workflow or pipeline with this id.
    RerunStarted(String),
    PullRequestWritten {
        request: PullRequest,
        stage: Stage,
    },
    Remote(RemoteFact),
    Approved,

    // The loop's run.
    LeftQueue,
    OthersSpent(Usage),
    Placed {
        has_won: bool,
    },
    Crew(CrewFact),
    WorktreeOpened,
    WorktreeClosed {
        checkout: Checkout,
        diff: Option<DiffStat>,
    },

    /// The action that is due did not get its result.
    Delayed(Trouble),
    Concluded(Conclusion),
}

/// What is found out about a project before the first turn.
#[derive(Default)]
pub struct Preparation {
    /// `None` for a loop that has no reason to look at the files.
    pub files: Option<(Baseline, Snapshot)>,
    /// `None` for a loop that does not commit.
    pub delivery: Option<(Delivery, ProviderName)>,
    /// Whether the program of some check is not installed.
    pub lacks_program: bool,
    pub warnings: Vec<String>,
}

/// The files and the task list, after a turn or a break.
pub struct Observation {
    pub snapshot: Snapshot,
    /// The list's tasks, each `Done` if it is ticked and else `Open`.
    pub listed: Option<Vec<TaskEntry>>,
    /// `None` if the flags are as they were.
    pub flags: Option<Vec<String>>,
    /// A reason to refuse the files that shows without running a check.
    pub refusal: Option<Feedback>,
}

/// The files after ralph has changed the marks of the task list.
pub struct Ticks {
    pub snapshot: Snapshot,
    /// Whether nothing but the marks has changed since the loop last saw the files.
    pub are_only_change: bool,
}

/// What CI shows of a commit at one moment.
pub struct CiLook {
    pub report: CiReport,
    /// Empty unless it is red.
    pub failures: Vec<JobFailure>,
    pub attempts: Vec<Attempt>,
    /// The jobs among `failures` that are known to fail in that way by chance.
    pub flaky_jobs: Vec<String>,
    pub coverage: Box<Coverage>,
}

/// A loop while one fact is applied to it.
struct Update<'a> {
    state: &'a mut Loop,
    now: Timestamp,
    events: Vec<Event>,
}

impl Change for Fact {
    fn apply(self, state: &mut Loop, now: Timestamp) -> Vec<Event> {
        let moves_on = self.moves_on();
        let mut update = Update {
            state,
            now,
            events: Vec::new(),
        };
        update.take_in(self);
        if moves_on {
            update.state.retry = None;
            update.settle();
        }
        update.events
    }
}

impl Fact {
    /// Whether the fact is the result of a step, after which another is due. The others come in along the way.
    fn moves_on(&self) -> bool {
        !matches!(
            self,
            Self::TimePassed
                | Self::Entered(_)
                | Self::Moved(_)
                | Self::Warned(_)
                | Self::Ended(_)
                | Self::Amended
                | Self::Spent(_)
                | Self::Steered(_)
                | Self::Undone(_)
                | Self::Reviewing(_)
                | Self::OthersSpent(_)
                | Self::Crew(CrewFact::Counted(_))
                | Self::TurnFailed(_)
                | Self::BaselineChanged(_)
                | Self::Delayed(_)
        )
    }
}

impl Update<'_> {
    fn take_in(&mut self, fact: Fact) {
        match fact {
            Fact::Prepared(preparation) => self.prepare(*preparation),
            Fact::TimePassed => self.count_time(),
            Fact::Entered(phase) => self.enter(phase),
            Fact::Moved(driver) => self.state.driver = driver,
            Fact::Warned(message) => drop(self.warn(&message)),
            Fact::NeedsHuman(need) => self.state.needs_human = Some(need),
            Fact::Ended(ending) => self.end(ending),
            Fact::Amended => self.skip_stopped_time(),
            Fact::TaskRevised(task) => self.revise_task(task),
            Fact::Resumed { driver, settings } => self.resume(driver, *settings),

            Fact::TurnBegan(role) => self.begin_turn(role),
            Fact::Spent(usage) => self.spend(usage),
            Fact::Replied(reply) => self.take_reply(reply),
            Fact::TurnFailed(turn) => self.fail_turn(&turn),
            Fact::Steered(sent) => self.state.turns.steering_sent = sent,

            Fact::BaselineChanged(baseline) => self.state.work.baseline = baseline,
            Fact::Saw(observation) => self.see(*observation),
            Fact::NothingToCheck(why) => self.state.proof.nothing_to_check = why,
            Fact::CheckFailed { failure, on } => self.open_failure(failure, &on),
            Fact::CheckPassed { name, on } => self.close_failures_of_check(&name, &on),
            Fact::Checked {
                snapshot,
                scope,
                refusal,
            } => self.take_checks(snapshot, scope, refusal),
            Fact::Rewritten(snapshot) => self.check_again(snapshot),
            Fact::Flagged(flag) => self.flag(flag),
            Fact::ClaimedByUser => self.claim_without_turn(),
            Fact::OriginalTestsRan(result) => self.take_original_tests(result),
            Fact::HiddenChecksRan { snapshot, refusal } => {
                self.carry_passes_to(snapshot, refusal.is_none());
                self.take_hidden_checks(refusal);
            }
            Fact::Reviewing(usage) => self.spend_on_review(usage),
            Fact::Reviewed(verdict) => self.take_review(verdict),
            Fact::Marked { ticks, next } => self.take_marks(ticks, next),
            Fact::Undone(keys) => self.reopen_undone(&keys),
            Fact::TriedOnFirstFiles { name, red_since } => self.take_first_result(name, red_since),
            Fact::Remembered => self.state.failures.lessons.clear(),

            Fact::Committed(snapshot) => self.take_commit(snapshot),
            Fact::CommitRefused { log, message } => self.take_refused_commit(log, message),
            Fact::PushRefused { log } => self.refuse_and_tell(Feedback::PrePush { log }),
            Fact::Pushed => self.take_push(),
            Fact::HeadMoved => self.state.work.freshness = Freshness::AfterBreak,
            Fact::CiAnswered { question, look } => self.take_ci_answer(question, look),
            Fact::RerunStarted(run) => self.take_rerun(&run),
            Fact::PullRequestWritten { request, stage } => self.take_pull_request(request, stage),
            Fact::Remote(fact) => self.take_remote(fact),
            Fact::Approved => {
                self.state.is_approved = true;
                self.forget_sighting();
            }

            Fact::LeftQueue => self.leave_queue(),
            Fact::OthersSpent(usage) => self.count_others(usage),
            Fact::Placed { has_won } => {
                self.place(if has_won { Place::Won } else { Place::RunnerUp })
            }
            Fact::Crew(fact) => self.take_crew(fact),
            Fact::WorktreeOpened => self.set_checkout(Checkout::InUse),
            Fact::WorktreeClosed { checkout, diff } => self.close_worktree(checkout, diff),

            Fact::Delayed(trouble) => self.delay(trouble),
            Fact::Concluded(Conclusion::Ci(finding)) => self.close_ci_question(finding),
            Fact::Concluded(Conclusion::PullRequestIsBehind { was_marking_ready }) => {
                self.give_up_on_pull_request(was_marking_ready);
            }
            Fact::Concluded(Conclusion::PushIsPutOff) => self.put_off_push(),
            Fact::Concluded(Conclusion::RerunIsRefused) => self.give_up_on_rerun(),
            Fact::Concluded(Conclusion::RemoteIsUnseen) => self.give_up_on_remote(),
            Fact::Concluded(Conclusion::AnswerIsRefused) => self.give_up_on_answer(),
        }
    }

    /// Draws the consequences once the files are known: claims are proved or void, and a repair may be made.
    fn settle(&mut self) {
        if self.state.phase != Phase::Turn && self.state.work.freshness == Freshness::Current {
            self.settle_guard();
            self.settle_arrival();
            self.settle_claims();
            self.settle_repair();
            self.settle_repeats();
            self.settle_merge();
            self.settle_incoming();
        }
    }

    fn delay(&mut self, trouble: Trouble) {
        let before = self.state.retry.as_ref();
        let names_pause = matches!(
            trouble,
            Trouble::Transient {
                retry_after: Some(_),
                ..
            }
        );
        self.state.retry = Some(Retry {
            named_pauses: before
                .map_or(0, |retry| retry.named_pauses)
                .saturating_add(names_pause.into()),
            tries: before.map_or(0, |retry| retry.tries).saturating_add(1),
            since: before.map_or(self.now, |retry| retry.since.min(self.now)),
            at: self.now,
            trouble,
        });
    }

    /// What held up the latest try of the action that is due.
    fn trouble(&self) -> &str {
        self.state
            .retry
            .as_ref()
            .map_or("", |retry| retry.trouble.message())
    }
}

/// Drops the oldest items of a list that has grown past `most`.
fn keep_latest<T>(list: &mut Vec<T>, most: usize) {
    list.drain(..list.len().saturating_sub(most));
}
