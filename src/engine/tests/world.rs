//! A random project, agent and CI. It keeps its own account of what passed, what was pushed and what was green.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;

use super::people::People;
use super::story::{self, CLAIM, ci_look, failed_check};
use crate::agents::Turn;
use crate::engine::facts::{Fact, Observation, OriginalResult, RemoteFact, ReviewVerdict, Ticks};
use crate::engine::rules::Action;
use crate::forge::CiError;
use crate::store::model::*;

pub struct World {
    pub random: Rng,
    /// The content of the files. There are only a few, so that old ones come back.
    pub files: u32,
    /// The files of each commit. A commit's id is its place here.
    commits: Vec<u32>,
    pub ticked: Vec<bool>,
    passed_in_full: HashSet<u32>,
    pub passed_in_part: HashSet<u32>,
    /// The steps that have agreed to a claim since the builder's last turn, each with the files that it saw.
    agreed: Vec<(ProofStep, u32)>,
    pushed: HashSet<usize>,
    /// CI's verdicts, true for green.
    verdicts: HashMap<usize, bool>,
    /// The commits for which all that was required has reported.
    covered: HashSet<usize>,
    pub replies: u32,
    promises: u32,
    pub cost: f64,
    pub people: People,
}

impl World {
    pub fn new(mut random: Rng) -> Self {
        Self {
            ticked: vec![false; random.usize(..4)],
            random,
            files: 0,
            commits: vec![0],
            passed_in_full: HashSet::new(),
            passed_in_part: HashSet::new(),
            agreed: Vec::new(),
            pushed: HashSet::new(),
            verdicts: HashMap::new(),
            covered: HashSet::new(),
            replies: 0,
            promises: 0,
            cost: 0.0,
            people: People::default(),
        }
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    pub fn edit(&mut self) {
        self.files = self.random.u32(..12);
    }

    pub fn head(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn is_committed(&self) -> bool {
        self.commits[self.head()] == self.files && !self.people.is_merging
    }

    pub fn add_commit(&mut self) {
        self.commits.push(self.files);
        self.people.is_merging = false;
    }

    /// A merge without conflicts leaves the agent's change as it was reviewed.
    pub fn keep_review_of(&mut self, files: u32) {
        if self.agreed.contains(&(ProofStep::Review, files)) {
            self.agreed.push((ProofStep::Review, self.files));
        }
    }

    pub fn is_green(&self) -> bool {
        self.verdicts.get(&self.head()) == Some(&true)
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = story::snapshot(&self.files.to_string(), &self.head().to_string());
        snapshot.git.as_mut().unwrap().is_committed = self.is_committed();
        snapshot
    }

    pub fn listed(&self) -> Vec<TaskEntry> {
        let entry = |(key, &is_ticked): (usize, &bool)| {
            let status = if is_ticked {
                TaskStatus::Done
            } else {
                TaskStatus::Open
            };
            TaskEntry::new(key.to_string(), key.to_string(), status)
        };
        self.ticked.iter().enumerate().map(entry).collect()
    }

    /// What an agent does in a turn, whether or not the turn ends with a reply.
    pub fn work(&mut self, role: Role) {
        if role == Role::Builder {
            self.agreed.clear();
        }
        if self.chance(70) {
            self.edit();
        }
        if self.chance(15) {
            self.add_commit();
        }
        self.people.has_markers &= self.chance(30);
        if !self.ticked.is_empty() && self.chance(10) {
            let task = self.random.usize(..self.ticked.len());
            self.ticked[task] ^= true;
        }
    }

    pub fn usage(&mut self) -> Usage {
        let cost = self.chance(97).then_some(1.0);
        self.cost += cost.unwrap_or_default();
        Usage {
            cost,
            input_tokens: 1,
            unpriced_tries: self.chance(15).into(),
            ..Usage::default()
        }
    }

    pub fn end_of_turn(&mut self) -> Fact {
        let message = String::from("trouble");
        let failure = match self.random.u8(..100) {
            0..8 => Turn::Failed(message),
            8..11 => Turn::Overloaded(message),
            11..15 => Turn::Limited {
                message,
                until: None,
            },
            15 => Turn::Refused(message),
            16 => return self.reply("<promise>needs-human</promise>"),
            17..50 => return self.reply("working"),
            50..65 => {
                return self.reply(&format!(
                    "<test-change>the task says so</test-change>\n{CLAIM}"
                ));
            }
            _ => return self.reply(CLAIM),
        };
        Fact::TurnFailed(failure)
    }

    fn reply(&mut self, text: &str) -> Fact {
        self.replies += 1;
        self.promises += u32::from(text.ends_with(CLAIM));
        let answers = if self.chance(80) {
            "<answer-1>Yes</answer-1>\n<answer-2>No</answer-2>\n"
        } else {
            ""
        };
        story::reply(&format!("{answers}{text}"))
    }

    pub fn perform(&mut self, action: Action, state: &Loop) -> Fact {
        let outage = Fact::Delayed(Trouble::Transient {
            message: "outage".into(),
            retry_after: None,
        });
        match action {
            Action::Remember => Fact::Remembered,
            Action::LookAtFiles => self.look(state),
            Action::RunChecks(scope) => self.check(scope),
            Action::TryOnFirstFiles(name) => {
                let failure = crate::proof::failure::from_log(Origin::Check, &name, "error");
                let red_since = if self.chance(30) {
                    RedSince::BeforeLoop(failure)
                } else {
                    RedSince::InLoop
                };
                Fact::TriedOnFirstFiles { name, red_since }
            }
            Action::RunOriginalTests => self.original_tests(state),
            Action::RunHiddenChecks => {
                let refusal =
                    (!self.agrees(ProofStep::HiddenChecks)).then_some(Feedback::HiddenCheck);
                Fact::HiddenChecksRan {
                    snapshot: self.snapshot(),
                    refusal,
                }
            }
            Action::Review => self.review(state),
            Action::MarkTasks => self.mark(state),
            Action::Commit => self.commit(state),
            Action::Push | Action::UpdatePullRequest | Action::MarkReady if self.chance(15) => {
                outage
            }
            Action::Push if self.chance(5) => Fact::PushRefused { log: "hook".into() },
            Action::LookForUsersPush | Action::LookForApproval if self.chance(50) => {
                Fact::Delayed(Trouble::NotYet)
            }
            Action::Push => {
                assert_ne!(
                    state.settings.git.push,
                    Push::Never,
                    "pushed against the setting"
                );
                self.push(state)
            }
            Action::LookForUsersPush => self.push(state),
            Action::AskCi(question) => self.answer(question),
            Action::RerunCi(run) => Fact::RerunStarted(run),
            Action::UpdatePullRequest => written(Stage::InPullRequest),
            Action::MarkReady => written(Stage::Ready),
            Action::LookAtRemote
            | Action::Merge
            | Action::ReadComments
            | Action::PostAnswer
            | Action::StartAutoMerge
            | Action::StopAutoMerge => self.perform_outside(&action, state),
            Action::CountRunCost => Fact::OthersSpent(Usage::default()),
            Action::Compete => {
                self.assert_proved(state, "competed");
                Fact::Placed {
                    has_won: self.random.bool(),
                }
            }
            Action::LookForApproval => Fact::Approved,
            Action::SortChanges | Action::Land => unreachable!("no loop here has members"),
        }
    }

    fn look(&mut self, state: &Loop) -> Fact {
        let refusal = self.chance(5).then(|| Feedback::Protected {
            paths: vec!["tests".into()],
        });
        let refusal = self.conflict(state).or(refusal);
        let listed = state.has_list().then(|| self.listed());
        Fact::Saw(Box::new(Observation {
            snapshot: self.snapshot(),
            listed,
            flags: None,
            refusal,
        }))
    }

    fn check(&mut self, scope: Scope) -> Fact {
        if self.chance(5) {
            self.edit();
            return Fact::Rewritten(self.snapshot());
        }
        let refusal = self.chance(35).then(failed_check);
        match (&refusal, scope) {
            (Some(_), _) => {}
            (None, Scope::Full) => self.passed_in_full.extend([self.files]),
            (None, Scope::Changed) => self.passed_in_part.extend([self.files]),
        }
        Fact::Checked {
            snapshot: self.snapshot(),
            scope,
            refusal,
        }
    }

    fn agrees(&mut self, step: ProofStep) -> bool {
        let agrees = self.chance(75);
        if agrees {
            self.agreed.push((step, self.files));
        }
        agrees
    }

    fn original_tests(&mut self, state: &Loop) -> Fact {
        if self.agrees(ProofStep::OriginalTests) {
            return Fact::OriginalTestsRan(OriginalResult::Passed);
        }
        if state.proof.test_change_reason.is_some()
            && state.settings.changed_tests == ChangedTests::Explain
        {
            self.agreed.push((ProofStep::OriginalTests, self.files));
        }
        let failure = OriginalFailure {
            paths: Vec::new(),
            check: "test".into(),
            failing: Vec::new(),
            log: String::new(),
        };
        Fact::OriginalTestsRan(OriginalResult::Failed {
            failure,
            reason_in_commit: None,
        })
    }

    fn review(&mut self, state: &Loop) -> Fact {
        assert!(
            state.settings.max_cost.is_none_or(|most| self.cost < most),
            "a review past the budget"
        );
        if self.chance(25) {
            Fact::Delayed(Trouble::Transient {
                message: "crash".into(),
                retry_after: None,
            })
        } else if self.agrees(ProofStep::Review) {
            Fact::Reviewed(ReviewVerdict::Accept)
        } else {
            Fact::Reviewed(ReviewVerdict::Reject {
                findings: "wrong".into(),
            })
        }
    }

    fn mark(&mut self, state: &Loop) -> Fact {
        self.ticked = state
            .tasks
            .entries
            .iter()
            .map(|entry| entry.status == TaskStatus::Done)
            .collect();
        let next = state
            .tasks
            .with_status(TaskStatus::Open)
            .next()
            .map(|entry| Assignment {
                key: entry.key.clone(),
                title: entry.title.clone(),
                details: String::new(),
            });
        Fact::Marked {
            ticks: Some(Ticks {
                snapshot: self.snapshot(),
                are_only_change: true,
            }),
            next,
        }
    }

    fn commit(&mut self, state: &Loop) -> Fact {
        let has_passed =
            self.has_passed(state, self.files) || self.passed_in_part.contains(&self.files);
        assert!(has_passed, "committed files that did not pass");
        if self.chance(10) {
            return story::refused_commit("hook");
        }
        if self.chance(10) {
            self.edit();
        }
        self.add_commit();
        Fact::Committed(self.snapshot())
    }

    fn push(&mut self, state: &Loop) -> Fact {
        assert!(
            self.has_passed(state, self.commits[self.head()]),
            "pushed without the full checks"
        );
        if !self.receive_push(state) {
            return Fact::Remote(RemoteFact::PushLost);
        }
        self.pushed.insert(self.head());
        Fact::Pushed
    }

    fn answer(&mut self, question: CiQuestion) -> Fact {
        let commit: usize = question.commit.sha.parse().unwrap();
        if question.purpose == CiPurpose::Verdict {
            assert!(
                self.pushed.contains(&commit),
                "waited for a commit that was not pushed"
            );
        }
        let log = format!("error {}", self.random.char('a'..='c'));
        let look = match self.random.u8(..100) {
            0..8 => Err(CiError::Transient {
                message: "outage".into(),
                retry_after: None,
            }),
            8 => Err(CiError::Human("no access".into())),
            9..14 => Ok(Verdict::Absent),
            14..35 => Ok(Verdict::Pending),
            _ => {
                let is_green = self.chance(60);
                Ok(if *self.verdicts.entry(commit).or_insert(is_green) {
                    Verdict::Green
                } else {
                    Verdict::Red
                })
            }
        };
        let mut look = look.map(|verdict| ci_look(verdict, &log));
        if let Ok(look) = &mut look
            && question.purpose == CiPurpose::Verdict
        {
            self.cover(commit, &mut look.coverage);
        }
        Fact::CiAnswered { question, look }
    }

    /// Something that a commit needs may be missing at first. Once nothing is, it stays so.
    fn cover(&mut self, commit: usize, coverage: &mut Coverage) {
        if self.covered.contains(&commit) {
            return;
        }
        let mut gate = MergeGate::default();
        match self.random.u8(..8) {
            0 => gate.mergeability = Mergeability::Conflict,
            1 => gate.required.push(RequiredCheck {
                name: "tests".into(),
                verdict: Verdict::Pending,
            }),
            2 => coverage.plan.unless_draft.push("tests".into()),
            _ => self.covered.extend([commit]),
        }
        coverage.request = Some(gate);
    }

    fn has_passed(&self, state: &Loop, files: u32) -> bool {
        state.settings.checks.is_empty() || self.passed_in_full.contains(&files)
    }

    /// Asserts that every step which is on has passed on the files as they are now.
    pub fn assert_proved(&self, state: &Loop, what: &str) {
        assert!(
            self.has_passed(state, self.files),
            "{what} without the full checks"
        );
        assert!(
            self.ticked.iter().all(|&is_ticked| is_ticked),
            "{what} with an open task"
        );
        assert!(
            self.promises > 0 || !self.ticked.is_empty(),
            "{what} without a claim"
        );
        let settings = &state.settings;
        for (step, is_on) in [
            (
                ProofStep::OriginalTests,
                !settings.checks.is_empty() && settings.changed_tests != ChangedTests::Allow,
            ),
            (ProofStep::HiddenChecks, !settings.hidden_checks.is_empty()),
            (ProofStep::Review, settings.review.enabled),
        ] {
            assert!(
                !is_on || self.agreed.contains(&(step, self.files)),
                "{what} without {step:?}"
            );
        }
        if state.settings.ci.enabled {
            assert!(
                self.is_committed() && self.pushed.contains(&self.head()),
                "{what} without a push"
            );
            assert_eq!(
                self.verdicts.get(&self.head()),
                Some(&true),
                "{what} without a green"
            );
            assert!(
                self.covered.contains(&self.head()),
                "{what} without all that was required"
            );
        }
    }
}

fn written(stage: Stage) -> Fact {
    let request = PullRequest {
        number: 1,
        url: "url".into(),
        draft: stage < Stage::Ready,
        ours: true,
    };
    Fact::PullRequestWritten { request, stage }
}
