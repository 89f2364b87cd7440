//! A loop that a test tells facts, and asks for its next step.

use std::time::Duration;

use jiff::Timestamp;

use crate::agents::Extent;
use crate::engine::facts::{CiLook, Fact, Observation, Preparation};
use crate::engine::reply::Reply;
use crate::engine::rules::{self, Action, Step};
use crate::store::Change;
use crate::store::model::*;

pub const CLAIM: &str = "<promise>DONE</promise>";

pub struct Story {
    pub state: Loop,
    pub now: Timestamp,
}

/// Files with this content. A commit's id is the content that it holds.
pub fn snapshot(content: &str, head: &str) -> Snapshot {
    let git = GitSnapshot {
        tree: content.into(),
        head: Some(head.into()),
        is_committed: content == head,
        inner: Stamps::new(),
        findings: Vec::new(),
        unstored: Vec::new(),
    };
    Snapshot {
        content: content.into(),
        work: Some(content.into()),
        git: Some(git),
    }
}

pub fn reply(text: &str) -> Fact {
    Fact::Replied(Reply::read(text, Extent::FinalMessage, "task", &["DONE"]))
}

pub fn failed_check() -> Feedback {
    let [name, command, problem, log] =
        ["test", "test", "exited with code 1", "error"].map(String::from);
    Feedback::Check {
        name,
        command,
        problem,
        log,
    }
}

pub fn refused_commit(log: &str) -> Fact {
    Fact::CommitRefused {
        log: log.into(),
        message: "Work".into(),
    }
}

pub fn ci_look(verdict: Verdict, log: &str) -> CiLook {
    let failure = JobFailure {
        job: "test".into(),
        log: log.into(),
        ..JobFailure::default()
    };
    let failures = if verdict == Verdict::Red {
        vec![failure]
    } else {
        Vec::new()
    };
    let report = CiReport {
        verdict,
        jobs: Vec::new(),
        url: None,
    };
    CiLook {
        report,
        failures,
        attempts: Vec::new(),
        flaky_jobs: Vec::new(),
        coverage: Box::default(),
    }
}

impl Story {
    /// A loop that has just been prepared, on the files and commit `start`.
    pub fn new(configure: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings {
            changed_tests: ChangedTests::Allow,
            ..Settings::default()
        };
        configure(&mut settings);
        let mut preparation = Preparation::default();
        if settings.watches_files() {
            preparation.files = Some((Baseline::default(), snapshot("start", "start")));
        }
        if settings.ci.enabled {
            let delivery = Delivery::new("work".into(), "start".into());
            preparation.delivery = Some((delivery, ProviderName::Hosted("github".into())));
        }
        let state = Loop::new(
            Driver::Terminal(AgentChoice::default()),
            "project".into(),
            "task".into(),
            settings,
        );
        let mut story = Self {
            now: state.started,
            state,
        };
        story.tell(Fact::Prepared(Box::new(preparation)));
        story
    }

    pub fn with_check() -> Self {
        Self::new(|settings| settings.checks.push(Check::new("test")))
    }

    pub fn tell(&mut self, fact: Fact) -> &mut Self {
        fact.apply(&mut self.state, self.now);
        self
    }

    pub fn pass_time(&mut self, seconds: u64) -> &mut Self {
        self.now = self.now.checked_add(Duration::from_secs(seconds)).unwrap();
        self
    }

    /// The next step, once the failure memory is up to date.
    pub fn next(&mut self) -> Step {
        if rules::next(&self.state, self.now) == Step::Do(Action::Remember) {
            self.tell(Fact::Remembered);
        }
        rules::next(&self.state, self.now)
    }

    /// The length of the wait that is next, in seconds.
    #[track_caller]
    pub fn pause(&mut self) -> u64 {
        match self.next() {
            Step::Wait { until, .. } => time_between(self.now, until).as_secs(),
            step => panic!("{step:?} is no wait"),
        }
    }

    /// The turn that is due ends with this reply.
    #[track_caller]
    pub fn turn(&mut self, text: &str) -> &mut Self {
        self.begin_turn().tell(reply(text))
    }

    #[track_caller]
    pub fn begin_turn(&mut self) -> &mut Self {
        match self.next() {
            Step::Turn(role) => self.tell(Fact::TurnBegan(role)),
            step => panic!("{step:?} is no turn"),
        }
    }

    /// A look finds these files.
    #[track_caller]
    pub fn files(&mut self, content: &str) -> &mut Self {
        assert_eq!(self.next(), Step::Do(Action::LookAtFiles));
        let snapshot = snapshot(content, self.state.work.head().unwrap());
        self.tell(Fact::Saw(Box::new(Observation {
            snapshot,
            listed: None,
            flags: None,
            refusal: None,
        })))
    }

    /// The checks that are due end like this.
    #[track_caller]
    pub fn checks(&mut self, refusal: Option<Feedback>) -> &mut Self {
        let Step::Do(Action::RunChecks(scope)) = self.next() else {
            panic!("{:?} is no check", self.next())
        };
        self.tell(Fact::Checked {
            snapshot: self.state.work.snapshot.clone().unwrap(),
            scope,
            refusal,
        })
    }

    #[track_caller]
    pub fn commit(&mut self) -> &mut Self {
        assert_eq!(self.next(), Step::Do(Action::Commit));
        let content = self.state.work.content().unwrap().to_string();
        self.tell(Fact::Committed(snapshot(&content, &content)))
    }

    /// The conclusion that is due is drawn.
    #[track_caller]
    pub fn conclude(&mut self) -> &mut Self {
        let Step::Conclude(conclusion) = self.next() else {
            panic!("{:?} is no conclusion", self.next())
        };
        self.tell(Fact::Concluded(conclusion))
    }

    pub fn end_and_resume(&mut self) -> &mut Self {
        self.tell(Fact::Ended(Outcome::Interrupted.because("killed")));
        self.state.updated = self.now;
        let settings = Box::new(rules::limits::renewed(&self.state, None));
        self.tell(Fact::Resumed {
            driver: self.state.driver.clone(),
            settings,
        })
    }
}
