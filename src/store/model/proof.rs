//! How far the proof has got with the project's files.

use serde::{Deserialize, Serialize};

use super::{ChangedTests, CommitId, Feedback, FeedbackKind, Fingerprint, Loop, TreeId};

/// The steps that have passed, each on exact files, and the refusal if there is one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub stage: ProofStage,
    /// The latest passes. A step is not run again on files that it has passed.
    pub passes: Vec<Pass>,
    /// The last word of each step that has run, on whatever files. It only tells people what is out of date.
    pub last_words: Vec<StepWord>,
    /// The files that last passed only those checks that their changes called for.
    pub partly_checked: Option<Fingerprint>,
    /// The git tree that selective checks count changes from: the last that passed, or else the first.
    /// `None` outside git, and while the full checks are failing.
    pub checked_tree: Option<TreeId>,
    /// The number of times, since the last turn, that a check or a git hook has changed the files under ralph.
    pub rewrites: u32,
    /// Why the checks have no file to look at. That will do for work in progress, but not for `done`.
    pub nothing_to_check: Option<String>,
    /// The git tree that the next claim is compared with: the last that was proved, or else the first.
    pub base: Option<TreeId>,
    /// The commit that the loop began on. The commits since then may give reasons for changed tests.
    pub first_commit: Option<CommitId>,
    /// The builder's reason for changing existing tests, since `base`.
    pub test_change_reason: Option<String>,
    /// The change of tests that the standing claim rests on.
    pub claimed_test_change: Option<TestChange>,
    /// The changes of tests that proved work rests on.
    pub test_changes: Vec<TestChange>,
    /// The reviewer's latest rejection, until it accepts the task.
    pub rejection: Option<Rejection>,
}

/// Whether the files, as they are now, are being put to the test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofStage {
    /// No finished turn has changed or claimed them.
    #[default]
    NotStarted,
    /// The steps are run in order, until all that are needed have passed.
    Started,
    Refused(Feedback),
}

/// One step of the proof that ralph runs on the files. Protected files come before these, and CI after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofStep {
    Checks,
    /// The checks once more, against the tests as they were.
    OriginalTests,
    HiddenChecks,
    Review,
}

/// A step's agreement to exact files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub step: ProofStep,
    pub files: Fingerprint,
}

/// What a step made of exact files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepWord {
    pub step: ProofStep,
    pub files: Fingerprint,
    pub has_passed: bool,
}

/// How much of the project the checks look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every check, on all of its files.
    Full,
    /// Only what the changes since [`Proof::checked_tree`] call for.
    Changed,
}

/// How the new code fails against the tests as they were.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OriginalFailure {
    /// The tests and settings that the work has changed.
    pub paths: Vec<String>,
    /// The name of the check that failed.
    pub check: String,
    /// The lines of `log` that name failing tests.
    pub failing: Vec<String>,
    pub log: String,
}

/// Work that passes only because tests were changed, and the builder's reason for that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestChange {
    pub reason: String,
    #[serde(flatten)]
    pub failure: OriginalFailure,
}

/// What the reviewer found wrong with exact files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejection {
    pub findings: String,
    pub tree: Option<TreeId>,
}

impl ProofStep {
    /// Every step, the cheapest first.
    pub const ALL: [Self; 4] = [
        Self::Checks,
        Self::OriginalTests,
        Self::HiddenChecks,
        Self::Review,
    ];

    pub fn is_on(self, state: &Loop) -> bool {
        let settings = &state.settings;
        match self {
            Self::Checks => !settings.checks.is_empty(),
            Self::OriginalTests => {
                let has_judges = settings.checks.iter().any(|check| !check.fix);
                has_judges
                    && settings.changed_tests != ChangedTests::Allow
                    && state.proof.base.is_some()
            }
            Self::HiddenChecks => !settings.hidden_checks.is_empty(),
            Self::Review => settings.review.enabled,
        }
    }

    /// The kind of feedback by which it refuses files.
    pub fn refusal(self) -> FeedbackKind {
        match self {
            Self::Checks => FeedbackKind::Check,
            Self::OriginalTests => FeedbackKind::OriginalTests,
            Self::HiddenChecks => FeedbackKind::HiddenCheck,
            Self::Review => FeedbackKind::Review,
        }
    }

    /// Whether it judges a claim. The others judge any files, work in progress included.
    pub fn is_for_claims(self) -> bool {
        match self {
            Self::Checks => false,
            Self::OriginalTests | Self::HiddenChecks | Self::Review => true,
        }
    }
}

impl Proof {
    /// Every change of tests that the work rests on, oldest first.
    pub fn all_test_changes(&self) -> impl Iterator<Item = &TestChange> {
        self.test_changes.iter().chain(&self.claimed_test_change)
    }
}

impl Loop {
    /// Whether this step has passed on the files as they are now.
    pub fn has_passed(&self, step: ProofStep) -> bool {
        let is_for_these_files = |pass: &Pass| Some(&pass.files) == self.work.content();
        self.proof
            .passes
            .iter()
            .any(|pass| pass.step == step && is_for_these_files(pass))
    }

    /// Why the files, as they are now, were refused.
    pub fn refusal(&self) -> Option<&Feedback> {
        match &self.proof.stage {
            ProofStage::Refused(feedback) => Some(feedback),
            ProofStage::NotStarted | ProofStage::Started => None,
        }
    }
}
