//! Plays the real rules against a random world, and checks what the loop promises at every step.
//! The world keeps its own account of what passed, what was pushed and what was green.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fastrand::Rng;

use super::facts::{Fact, Progress};
use super::promise::Extent;
use super::reply::Reply;
use super::rules::{Action, Step};
use super::{facts, rules};
use crate::store::model::{Check, Commit, JobFailure, Push, Settings, Snapshot, *};

struct World {
    random: Rng,
    files: u32,
    /// The files of each commit. A commit's id is its place here.
    commits: Vec<u32>,
    ticked: Vec<bool>,
    /// What passed the full gate, and what passed its selective part.
    passed: HashSet<u32>,
    passed_in_part: HashSet<u32>,
    pushed: HashSet<usize>,
    /// CI's verdicts, true for green.
    verdicts: HashMap<usize, bool>,
    turns: u32,
    promises: u32,
}

impl World {
    fn head(&self) -> usize {
        self.commits.len() - 1
    }

    fn tree(&self) -> Snapshot {
        let (content, is_committed) = (
            self.files.to_string(),
            self.commits[self.head()] == self.files,
        );
        Snapshot {
            object: content.clone(),
            content,
            head: self.head().to_string(),
            is_committed,
            ..Snapshot::default()
        }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    /// A few contents only, so that old trees come back.
    fn edit(&mut self) {
        self.files = self.random.u32(..12);
    }

    fn listed(&self) -> Vec<TaskEntry> {
        let entry = |(key, &done): (usize, &bool)| {
            let standing = if done {
                TaskStatus::Done
            } else {
                TaskStatus::Open
            };
            TaskEntry {
                key: key.to_string(),
                title: key.to_string(),
                standing,
                attempts: 0,
            }
        };
        self.ticked.iter().enumerate().map(entry).collect()
    }

    fn turn(&mut self) -> Fact {
        self.turns += 1;
        if self.chance(70) {
            self.edit();
        }
        if self.chance(15) {
            self.commits.push(self.files);
        }
        if !self.ticked.is_empty() && self.chance(10) {
            let task = self.random.usize(..self.ticked.len());
            self.ticked[task] ^= true;
        }
        let promises = self.chance(60);
        self.promises += u32::from(promises);
        let text = if promises {
            "<promise>DONE</promise>"
        } else {
            "working"
        };
        Fact::Replied(Reply::read(text, Extent::FinalMessage, "task", &["DONE"]))
    }

    fn verdict(&mut self, commit: &Commit) -> Option<Fact> {
        let is_green = self.chance(55);
        let log = format!("error {}", self.random.char('a'..='c'));
        let is_green = *self
            .verdicts
            .entry(commit.sha.parse().unwrap())
            .or_insert(is_green);
        (!is_green).then(|| {
            Fact::Delivery(Progress::Red {
                commit: commit.clone(),
                failures: vec![JobFailure {
                    log,
                    ..JobFailure::default()
                }],
            })
        })
    }

    fn perform(&mut self, action: Action, state: &Loop) -> Fact {
        let head = Commit {
            sha: self.head().to_string(),
            branch: "work".into(),
        };
        let failure = Feedback::Commit { log: "no".into() };
        match action {
            Action::Look => Fact::Saw {
                tree: self.tree(),
                listed: Some(self.listed()),
                setback: self.chance(5).then_some(failure),
            },
            Action::Gate(_) if self.chance(5) => {
                self.edit();
                Fact::Rewritten(self.tree())
            }
            Action::Gate(scope) if self.chance(35) => Fact::Checked {
                tree: self.tree(),
                scope,
                setback: Some(failure),
            },
            Action::Gate(scope) => {
                let passed = if scope == Scope::Full {
                    &mut self.passed
                } else {
                    &mut self.passed_in_part
                };
                passed.insert(self.files);
                Fact::Checked {
                    tree: self.tree(),
                    scope,
                    setback: None,
                }
            }
            Action::Mark => {
                let entries = &state.tasks.as_ref().unwrap().entries;
                self.ticked = entries
                    .iter()
                    .map(|entry| entry.standing == TaskStatus::Done)
                    .collect();
                let next = entries
                    .iter()
                    .find(|entry| entry.standing == TaskStatus::Open);
                let next = next.map(|it| Assignment {
                    key: it.key.clone(),
                    title: it.title.clone(),
                    details: String::new(),
                });
                Fact::Marked {
                    tree: self.tree(),
                    is_only_marks: true,
                    next,
                }
            }
            Action::Commit => {
                let has_passed =
                    self.passed.contains(&self.files) || self.passed_in_part.contains(&self.files);
                assert!(has_passed, "committed files that did not pass");
                if self.chance(10) {
                    return Fact::CommitFailed { log: "hook".into() };
                }
                if self.chance(10) {
                    self.edit();
                }
                self.commits.push(self.files);
                Fact::Committed(self.tree())
            }
            Action::Rehearse => self
                .verdict(&head)
                .unwrap_or(Fact::Delivery(Progress::Rehearsed)),
            Action::Push | Action::AwaitPush => {
                assert!(
                    self.passed.contains(&self.commits[self.head()]),
                    "pushed without the full gate"
                );
                assert!(
                    action == Action::AwaitPush || state.settings.git.push != Push::Never,
                    "pushed against the setting"
                );
                self.pushed.insert(self.head());
                Fact::Delivery(Progress::Pushed)
            }
            Action::ReadCi if self.chance(40) => {
                Fact::Delivery(Progress::NothingRed { settled: 0 })
            }
            Action::ReadCi => {
                let oldest = &state.delivery.as_ref().unwrap().watched[0];
                self.verdict(oldest)
                    .unwrap_or(Fact::Delivery(Progress::NothingRed { settled: 1 }))
            }
            Action::AwaitCi => {
                assert!(
                    self.pushed.contains(&self.head()),
                    "waited for a commit that was not pushed"
                );
                self.verdict(&head)
                    .unwrap_or(Fact::Delivery(Progress::Green))
            }
            Action::Compete => {
                assert!(
                    self.passed.contains(&self.files),
                    "competed without the gate"
                );
                assert_eq!(
                    self.verdicts.get(&self.head()),
                    Some(&true),
                    "competed without a green"
                );
                assert!(
                    self.ticked.iter().all(|&done| done),
                    "competed with an open task"
                );
                Fact::Placed {
                    has_won: self.random.bool(),
                }
            }
            Action::Present => Fact::Delivery(Progress::Presented),
            Action::AwaitApproval => Fact::Approved,
        }
    }
}

/// Gives the outcome, and whether a selective gate passed on the way.
fn play(seed: u64) -> (Outcome, bool) {
    let mut random = Rng::with_seed(seed);
    let cap = random.u32(1..12);
    let mut settings = Settings {
        max_iterations: Some(cap),
        checks: vec![Check::new("test")],
        ..Settings::default()
    };
    (
        settings.ci.enabled,
        settings.ci.before_push,
        settings.approval,
    ) = (true, random.u8(..4) == 0, random.bool());
    settings.git.push = [Push::Task, Push::Task, Push::End, Push::Never][random.usize(..4)];
    if random.bool() {
        settings.checks[0].paths.push("src".into());
    }
    let ticked = vec![false; random.usize(..4)];
    let (passed, passed_in_part, pushed, verdicts) = Default::default();
    let mut world = World {
        random,
        files: 0,
        commits: vec![0],
        ticked,
        passed,
        passed_in_part,
        pushed,
        verdicts,
        turns: 0,
        promises: 0,
    };

    let mut state = Loop::new(
        Driver::Terminal(AgentChoice::default()),
        "project".into(),
        "task".into(),
        settings,
    );
    (state.work.tree, state.work.gate) = (world.tree(), Gate::Untried);
    state.work.baseline = world.tree().object;
    let watched = vec![Commit {
        sha: "0".into(),
        branch: "main".into(),
    }];
    state.delivery = Some(Delivery {
        base: Some("main".into()),
        watched,
        ..Delivery::default()
    });
    state.tasks = (!world.ticked.is_empty()).then(|| TaskProgress {
        entries: world.listed(),
        ..TaskProgress::default()
    });
    state.variant = world.chance(30).then(|| Variant {
        of: 2,
        ..Variant::default()
    });

    for _ in 0..1000 {
        match rules::next(&state, Duration::ZERO) {
            Step::Do(action) => {
                let fact = world.perform(action, &state);
                facts::learn(&mut state, fact);
            }
            Step::Turn(role) => {
                assert!(world.turns < cap, "a turn past the cap");
                let takes_over = role == Role::Doctor && state.role == Role::Builder;
                assert!(
                    !takes_over || world.tree().is_committed,
                    "the Doctor took over half a task"
                );
                facts::learn(&mut state, Fact::TurnBegan(role));
                facts::learn(&mut state, world.turn());
            }
            Step::Finish(ending) if ending.outcome == Outcome::Done => {
                assert!(
                    world.tree().is_committed && world.passed.contains(&world.files),
                    "done without the full gate"
                );
                assert!(world.pushed.contains(&world.head()), "done without a push");
                assert_eq!(
                    world.verdicts.get(&world.head()),
                    Some(&true),
                    "done without a green"
                );
                assert!(
                    world.ticked.iter().all(|&done| done),
                    "done with an open task"
                );
                assert!(
                    world.promises > 0 || !world.ticked.is_empty(),
                    "done without a claim"
                );
                assert_eq!(
                    state.approved,
                    state.settings.approval && state.place() != Some(Place::RunnerUp)
                );
                assert_ne!(state.place(), Some(Place::Open), "done without a place");
                return (ending.outcome, !world.passed_in_part.is_empty());
            }
            Step::Finish(ending) => return (ending.outcome, !world.passed_in_part.is_empty()),
        }
    }
    panic!("the loop never ended");
}

#[test]
fn no_sequence_of_events_ends_in_a_false_finish_or_passes_the_cap() {
    let mut endings = HashMap::<_, u32>::new();
    let mut done_selectively = 0;
    for seed in 0..5000 {
        let (outcome, was_selective) =
            std::panic::catch_unwind(|| play(seed)).unwrap_or_else(|_| panic!("with seed {seed}"));
        *endings.entry(outcome.name()).or_default() += 1;
        done_selectively += u32::from(was_selective && outcome == Outcome::Done);
    }
    assert!(
        done_selectively > 100,
        "only {done_selectively} were done after a selective gate"
    );
    for outcome in ["done", "limit", "blocked"] {
        assert!(
            endings.get(outcome).is_some_and(|&count| count > 100),
            "too few end as {outcome}: {endings:?}"
        );
    }
}
