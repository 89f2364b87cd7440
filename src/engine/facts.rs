//! How a loop's state changes with what happens to it. Like `rules`, this is pure.

use super::promise::Reading;
use super::reply::Reply;
use crate::store::model::{
    Activity, Assignment, Commit, Event, Feedback, Freshness, Gate, JobFailure, Loop, Note, Origin,
    Phase, Place, Red, Repair, Repeats, Role, Scope, Snapshot, TaskEntry, TaskStatus,
};
use crate::sys::text;

const MAX_NOTES: usize = 5;
const MAX_PASSED: usize = 20;
const MAX_WATCHED: usize = 5;

pub enum Fact {
    TurnBegan(Role),
    Replied(Reply),
    /// The files and the task list, after a turn or a break. A setback is one that shows without running a check.
    Saw {
        tree: Snapshot,
        listed: Option<Vec<TaskEntry>>,
        setback: Option<Feedback>,
    },
    Checked {
        tree: Snapshot,
        scope: Scope,
        setback: Option<Feedback>,
    },
    /// The checks passed, but changed tracked files while they ran.
    Rewritten(Snapshot),
    /// `is_only_marks` if nothing but the task list's marks tells the tree from the one before.
    Marked {
        tree: Snapshot,
        is_only_marks: bool,
        next: Option<Assignment>,
    },
    Committed(Snapshot),
    CommitFailed {
        log: String,
    },
    Delivery(Progress),
    /// A person has committed while ralph waited for their push.
    HeadMoved,

    Approved,
    Placed {
        has_won: bool,
    },
    /// What the other variants have cost so far.
    RivalsSpent(f64),
}

/// What became of a commit.
pub enum Progress {
    Rehearsed,
    Pushed,
    /// One look at CI found nothing red. This many of the oldest watched commits need no further look.
    NothingRed {
        settled: usize,
    },
    Red {
        commit: Commit,
        failures: Vec<JobFailure>,
    },
    Green,
    Presented,
}

/// Applies a fact, and gives the events that follow from it.
pub fn learn(state: &mut Loop, fact: Fact) -> Vec<Event> {
    let mut events = Vec::new();
    match fact {
        Fact::TurnBegan(role) => events.push(begin_turn(state, role)),
        Fact::Replied(reply) => events.push(take_reply(state, reply)),
        Fact::Saw {
            tree,
            listed,
            setback,
        } => {
            events.extend(setback.as_ref().map(|setback| Event::Refused {
                reason: setback.summary(),
            }));
            see(state, tree, listed, setback);
        }
        Fact::Checked {
            tree,
            scope,
            setback,
        } => {
            (state.work.tree, state.work.scope) = (tree, scope);
            // What the full gate finds may lie in files that have not changed.
            if scope == Scope::Full {
                state.work.baseline.clear();
            }
            if let Some(setback) = setback {
                state.work.gate = Gate::Failed(setback)
            } else {
                pass(state)
            }
        }
        Fact::Rewritten(tree) => rewritten(state, tree),
        Fact::Marked {
            tree,
            is_only_marks,
            next,
        } => {
            if let Some(tasks) = &mut state.tasks {
                if tasks.current.as_ref().map(|it| &it.key) != next.as_ref().map(|it| &it.key) {
                    tasks.began_on.clone_from(&tree.content);
                }
                (tasks.is_marked, tasks.current) = (true, next);
            }
            match state.work.gate {
                Gate::Passed if !is_only_marks => rewritten(state, tree),
                Gate::Passed => {
                    state.work.tree = tree;
                    pass(state);
                }
                _ => state.work.tree = tree,
            }
        }
        Fact::Committed(tree) => {
            close_commit(state);
            // A git hook may have changed the files, or what was committed of them.
            if tree.content == state.work.tree.content && tree.is_committed {
                state.work.tree = tree
            } else {
                rewritten(state, tree)
            }
        }
        Fact::CommitFailed { log } => {
            if let Some(delivery) = &mut state.delivery {
                delivery.refusals.note(&log);
            }
            let setback = Feedback::Commit { log };
            events.push(Event::Refused {
                reason: setback.summary(),
            });
            state.work.gate = Gate::Failed(setback);
        }
        Fact::HeadMoved => state.work.sight = Freshness::AfterBreak,
        Fact::Approved => state.approved = true,
        Fact::Placed { has_won } => {
            let place = if has_won { Place::Won } else { Place::RunnerUp };
            state
                .variant
                .iter_mut()
                .for_each(|variant| variant.place = place);
            events.push(Event::Placed { has_won });
        }
        Fact::RivalsSpent(cost) => state.spent.by_rivals = cost,
        Fact::Delivery(progress) => follow_delivery(state, progress),
    }
    if state.state != Phase::Turn && state.work.sight == Freshness::Current {
        settle_claims(state, &mut events);
        settle_repair(state);
    }
    events
}

fn begin_turn(state: &mut Loop, role: Role) -> Event {
    (state.iteration, state.role, state.state, state.worker) =
        (state.finished + 1, role, Phase::Turn, None);
    // The Build Agent's claim outlasts a Doctor's turn, and none of its own.
    state.claimed &= role == Role::Doctor;
    (state.approved, state.spent.is_unpriced) = (false, true);
    let task = state.current_task().filter(|_| role == Role::Builder);
    let task = task.map(|task| task.title.clone());
    Event::TurnStarted {
        iteration: state.iteration,
        cap: state.settings.max_iterations,
        role,
        task,
    }
}

fn take_reply(state: &mut Loop, reply: Reply) -> Event {
    let iteration = state.iteration;
    let promised = reply.promise == Reading::Stated && reply.plea.is_none();
    state.state = Phase::Working(Activity::Judging);
    (state.finished, state.failures_in_a_row, state.work.rewrites) = (iteration, 0, 0);
    state.claimed |= promised && state.role == Role::Builder;
    state.doubt = if let Reading::Doubtful(doubt) = reply.promise {
        Some(doubt)
    } else {
        None
    };
    state
        .notes
        .extend(reply.note.map(|text| Note { iteration, text }));
    state
        .notes
        .drain(..state.notes.len().saturating_sub(MAX_NOTES));
    if state.settings.watches_files() {
        state.work.sight = Freshness::AfterTurn { promised };
    }
    if let Some(delivery) = &mut state.delivery {
        delivery.is_read = false;
        delivery.message = reply.commit_message.or(delivery.message.take());
    }
    Event::TurnEnded {
        iteration,
        claimed: promised,
        doubt: state.doubt,
    }
}

fn see(
    state: &mut Loop,
    tree: Snapshot,
    listed: Option<Vec<TaskEntry>>,
    setback: Option<Feedback>,
) {
    let is_changed = tree.content != state.work.tree.content;
    let has_progressed = is_changed || tree.head != state.work.tree.head;
    let sight = std::mem::take(&mut state.work.sight);
    let promised = sight == Freshness::AfterTurn { promised: true };
    if let (Some(tasks), Some(listed)) = (&mut state.tasks, listed) {
        tasks.merge(listed);
    }
    match (sight, state.role) {
        (Freshness::AfterTurn { .. }, Role::Builder) => {
            if let Some(entry) = state.tasks.as_mut().and_then(|tasks| tasks.current_entry()) {
                entry.attempts += 1;
                if promised && entry.standing == TaskStatus::Open {
                    entry.standing = TaskStatus::Claimed;
                }
            }
        }
        (Freshness::AfterTurn { .. }, Role::Doctor) => {
            if let Some(delivery) = &mut state.delivery
                && let Some(red) = &mut delivery.red
            {
                if promised || is_changed {
                    red.repair = Repair::Offered { promised };
                }
                delivery.repeats.count += u32::from(!is_changed);
            }
        }
        // The claim was about other files than these.
        _ if is_changed => state.claimed = false,
        // Ralph was stopped just after a commit.
        _ if has_progressed => close_commit(state),
        _ => {}
    }
    if sight != Freshness::AfterBreak {
        state.work.stalled = if has_progressed {
            0
        } else {
            state.work.stalled + 1
        };
    }

    let is_claim = promised
        || state
            .tasks
            .iter()
            .flat_map(|tasks| &tasks.entries)
            .any(|it| it.standing == TaskStatus::Claimed);
    let work = &mut state.work;
    if let Some(setback) = setback {
        work.gate = Gate::Failed(setback);
    } else if !state.settings.is_gated() || work.passed.contains(&tree.content) {
        (work.gate, work.scope, work.baseline) = (Gate::Passed, Scope::Full, tree.object.clone());
    } else if is_claim || (is_changed && sight != Freshness::AfterBreak) {
        work.gate = Gate::Due;
    } else if is_changed && work.gate != Gate::Due {
        // A turn that was cut short is taken again before anything of it is judged or committed.
        work.gate = Gate::Untried;
    }
    work.tree = tree;
}

fn close_commit(state: &mut Loop) {
    if let Some(delivery) = &mut state.delivery {
        (delivery.message, delivery.tasks_done, delivery.refusals) =
            (None, Vec::new(), Repeats::default());
    }
}

fn pass(state: &mut Loop) {
    let work = &mut state.work;
    (work.gate, work.baseline) = (Gate::Passed, work.tree.object.clone());
    if work.scope == Scope::Full && !work.passed.contains(&work.tree.content) {
        work.passed.push(work.tree.content.clone());
        work.passed
            .drain(..work.passed.len().saturating_sub(MAX_PASSED));
    }
}

/// The files changed after the gate saw them, so it must see them again.
fn rewritten(state: &mut Loop, tree: Snapshot) {
    state.work.tree = tree;
    state.work.rewrites += 1;
    state.work.gate = Gate::Due;
}

fn follow_delivery(state: &mut Loop, progress: Progress) {
    let head = state.work.tree.head.clone();
    let Some(delivery) = &mut state.delivery else {
        return;
    };
    match progress {
        Progress::Rehearsed => delivery.rehearsed = Some(head),
        Progress::Pushed => {
            // What was pushed before a fix would only report the failure that it mends.
            if delivery
                .red
                .take_if(|red| red.repair == Repair::Applied)
                .is_some()
            {
                delivery.watched.clear();
            }
            delivery.watched.push(Commit {
                sha: head.clone(),
                branch: delivery.branch.clone(),
            });
            delivery
                .watched
                .drain(..delivery.watched.len().saturating_sub(MAX_WATCHED));
            (delivery.pushed, delivery.push_is_due, delivery.is_read) = (Some(head), false, false);
        }
        Progress::NothingRed { settled } => {
            delivery
                .watched
                .drain(..settled.min(delivery.watched.len()));
            delivery.is_read = true;
            if settled > 0 {
                delivery.repeats = Repeats::default();
            }
        }
        Progress::Red { commit, failures } => {
            let describe =
                |it: &JobFailure| format!("{} {:?} {:?}\n{}\n", it.job, it.step, it.tests, it.log);
            delivery
                .repeats
                .note(&failures.iter().map(describe).collect::<String>());
            delivery.watched.clear();
            delivery.green = None;
            delivery.red = Some(Red {
                commit,
                failures,
                repair: Repair::Wanted,
            });
        }
        Progress::Green => {
            (delivery.green, delivery.red, delivery.repeats) =
                (Some(head), None, Repeats::default());
            delivery.watched.clear();
        }
        Progress::Presented => delivery.presented = Some(head),
    }
}

/// Once the gate has spoken, each claim is either proved or void.
fn settle_claims(state: &mut Loop, events: &mut Vec<Event>) {
    let setback = match &state.work.gate {
        Gate::Due => return,
        Gate::Failed(setback) => Some(setback.summary()),
        Gate::Passed | Gate::Untried => None,
    };
    state.claimed &= setback.is_none() || state.role == Role::Doctor;
    let Some(tasks) = &mut state.tasks else {
        return;
    };
    for entry in &mut tasks.entries {
        if entry.standing == TaskStatus::Claimed && state.work.gate == Gate::Passed {
            entry.standing = TaskStatus::Done;
            events.push(Event::TaskDone {
                title: entry.title.clone(),
            });
            state.work.stalled = 0;
            tasks
                .done_idly
                .extend((tasks.began_on == state.work.tree.content).then(|| entry.title.clone()));
            if let Some(delivery) = &mut state.delivery {
                delivery.push_is_due = true;
                delivery.tasks_done.push(entry.title.clone());
            }
        } else if entry.standing == TaskStatus::Claimed {
            entry.standing = TaskStatus::Open;
        }
        if entry.standing == TaskStatus::Open && entry.attempts >= state.settings.max_attempts {
            let why = setback.as_deref().unwrap_or("the agent did not finish it");
            let reason = format!("after {}: {why}", text::count(entry.attempts, "attempt"));
            events.push(Event::TaskSetAside {
                title: entry.title.clone(),
                reason: reason.clone(),
            });
            entry.standing = TaskStatus::SetAside(reason);
            tasks.is_marked = false;
        }
    }
}

/// The Doctor's work is a fix once it has passed the gate and is in a commit that CI has not judged.
fn settle_repair(state: &mut Loop) {
    let (tree, Some(delivery)) = (&state.work.tree, &mut state.delivery) else {
        return;
    };
    if let Some(red) = &mut delivery.red
        && let Repair::Offered { promised } = red.repair
        && state.work.gate == Gate::Passed
        && tree.is_committed
        && tree.head != red.commit.sha
    {
        red.repair = Repair::Applied;
        let mended = state
            .faults
            .open
            .iter_mut()
            .filter(|it| it.fault.origin != Origin::Check && it.on == red.commit.sha);
        mended.for_each(|open| open.repair = Some(tree.head.clone()));
        delivery.push_is_due = true;
        // Without the Doctor's word, nobody has claimed this commit.
        state.claimed &= promised;
    }
}
