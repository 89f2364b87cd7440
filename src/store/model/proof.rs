//! How far the proof has got with the project's files.

use serde::{Deserialize, Serialize};

use super::{Feedback, Fingerprint, Loop, Settings, TreeId};

/// The steps that have passed, each on exact files, and the refusal if there is one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub stage: ProofStage,
    /// The latest passes. A step is not run again on files that it has passed.
    pub passes: Vec<Pass>,
    /// The files that last passed only those checks that their changes called for.
    pub partly_checked: Option<Fingerprint>,
    /// The git tree that selective checks count changes from: the last that passed, or else the first.
    /// `None` outside git, and while the full checks are failing.
    pub checked_tree: Option<TreeId>,
    /// The number of times, since the last turn, that a check or a git hook has changed the files under ralph.
    pub rewrites: u32,
    /// Why the checks have no file to look at. That will do for work in progress, but not for `done`.
    pub nothing_to_check: Option<String>,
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

/// One step of the proof that ralph runs on the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofStep {
    Checks,
}

/// A step's agreement to exact files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub step: ProofStep,
    pub files: Fingerprint,
}

/// How much of the project the checks look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every check, on all of its files.
    Full,
    /// Only what the changes since [`Proof::checked_tree`] call for.
    Changed,
}

impl ProofStep {
    /// Every step, the cheapest first.
    pub const ALL: [Self; 1] = [Self::Checks];

    pub fn is_on(self, settings: &Settings) -> bool {
        match self {
            Self::Checks => !settings.checks.is_empty(),
        }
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
