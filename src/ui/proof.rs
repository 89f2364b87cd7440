//! The one account of a loop's proof, step by step, that the ending, the status, the pull request, the report and
//! `ralph verify` all show. It says what was not proved too.

use serde::Serialize;

use super::feedback;
use crate::store::model::{
    ChangedTests, FeedbackKind, Loop, ProofStage, ProofStep, Stage, TestChange,
};
use crate::sys::text;

/// One step, and what it made of the files as they are now.
#[derive(Serialize)]
pub struct StepAccount {
    /// Its name in JSON.
    pub step: &'static str,
    #[serde(skip)]
    pub title: &'static str,
    pub result: StepResult,
    /// Why it failed or is off, or what its pass rests on.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepResult {
    Passed,
    Failed,
    Off,
    /// It is on, but has not run on these files.
    Pending,
}

impl StepResult {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Off => "off",
            Self::Pending => "pending",
        }
    }
}

/// Every step, in the order in which they run.
pub fn account(state: &Loop) -> Vec<StepAccount> {
    let mut steps = vec![protected_files(state)];
    steps.extend(ProofStep::ALL.map(|step| on_files(state, step)));
    steps.push(ci(state));
    steps
}

/// The account in a line: `checks passed; original tests passed; not reviewed; no CI`.
pub fn summary(state: &Loop) -> String {
    let steps = account(state).into_iter();
    let phrases: Vec<_> = steps.filter_map(|step| phrase(state, step)).collect();
    phrases.join("; ")
}

/// A step's part of the summary. `None` if it is off, and that goes without saying.
pub fn phrase(state: &Loop, step: StepAccount) -> Option<String> {
    match step.result {
        StepResult::Off if step.detail.is_empty() => None,
        StepResult::Off => Some(step.detail),
        StepResult::Passed if step.step == "original_tests" && !step.detail.is_empty() => {
            Some(step.detail)
        }
        StepResult::Passed if step.step == "protected_files" => {
            Some(format!("{} intact", step.title))
        }
        StepResult::Pending if state.ending().is_some() && !step.detail.is_empty() => {
            Some(format!("{} {}", step.title, step.detail))
        }
        StepResult::Pending if state.ending().is_some() => Some(format!("{} not run", step.title)),
        result => Some(format!("{} {}", step.title, result.name())),
    }
}

/// A step's name for people.
pub fn title(step: ProofStep) -> &'static str {
    match step {
        ProofStep::Checks => "checks",
        ProofStep::OriginalTests => "original tests",
        ProofStep::HiddenChecks => "hidden checks",
        ProofStep::Review => "review",
    }
}

/// A line for each change of tests that the work rests on.
pub fn test_changes(state: &Loop) -> impl Iterator<Item = String> {
    state.proof.all_test_changes().map(test_change)
}

pub fn test_change(change: &TestChange) -> String {
    let paths = text::listing(&change.failure.paths);
    format!(
        "{paths}, because “{}”. As they were: {}",
        change.reason,
        feedback::failing_tests(&change.failure)
    )
}

fn protected_files(state: &Loop) -> StepAccount {
    let (result, detail) = match refusal_of(state, FeedbackKind::Protected) {
        _ if state.settings.protect.is_empty() => (StepResult::Off, String::new()),
        Some(why) => (StepResult::Failed, why),
        None if state.proof.stage == ProofStage::NotStarted && !state.is_done() => {
            (StepResult::Pending, String::new())
        }
        None => (StepResult::Passed, String::new()),
    };
    StepAccount {
        step: "protected_files",
        title: "protected files",
        result,
        detail,
    }
}

fn on_files(state: &Loop, step: ProofStep) -> StepAccount {
    let name = match step {
        ProofStep::Checks => "checks",
        ProofStep::OriginalTests => "original_tests",
        ProofStep::HiddenChecks => "hidden_checks",
        ProofStep::Review => "review",
    };
    let rests_on_reason =
        step == ProofStep::OriginalTests && state.proof.all_test_changes().next().is_some();
    let (result, detail) = match refusal_of(state, step.refusal()) {
        _ if !step.is_on(state) => (StepResult::Off, why_off(state, step).into()),
        Some(why) => (StepResult::Failed, why),
        None if !state.has_passed(step) => without_pass(state, step),
        None if rests_on_reason => (StepResult::Passed, "tests changed, with a reason".into()),
        None => (StepResult::Passed, String::new()),
    };
    StepAccount {
        step: name,
        title: title(step),
        result,
        detail,
    }
}

/// The account of a step that has no pass for the files as they are. It may have judged others, or an earlier claim.
fn without_pass(state: &Loop, step: ProofStep) -> (StepResult, String) {
    let Some(word) = state.proof.last_words.iter().find(|it| it.step == step) else {
        return (StepResult::Pending, String::new());
    };
    let is_on_these_files = Some(&word.files) == state.work.content();
    let (result, detail) = match (word.has_passed, is_on_these_files) {
        (true, false) => (StepResult::Pending, "passed on earlier files only"),
        (true, true) => (StepResult::Pending, "passed for an earlier claim only"),
        (false, false) => (StepResult::Pending, "failed on earlier files"),
        (false, true) if state.ending().is_some() => (StepResult::Failed, "on these files"),
        (false, true) => (StepResult::Pending, "failed on these files before"),
    };
    (result, detail.into())
}

/// What it means that a step is off. It is empty where that goes without saying.
fn why_off(state: &Loop, step: ProofStep) -> &'static str {
    match step {
        ProofStep::Checks => "no checks",
        ProofStep::OriginalTests if state.settings.checks.iter().all(|check| check.fix) => "",
        ProofStep::OriginalTests if state.settings.changed_tests == ChangedTests::Allow => {
            "changed tests allowed"
        }
        ProofStep::OriginalTests => "original tests not run outside git",
        ProofStep::HiddenChecks => "",
        ProofStep::Review => "not reviewed",
    }
}

fn ci(state: &Loop) -> StepAccount {
    let head = state.work.head().filter(|_| state.work.is_committed());
    let stage = state
        .delivery
        .as_ref()
        .zip(head)
        .map(|(delivery, head)| delivery.stage_of(head));
    let (result, detail) = match (head, state.repair()) {
        _ if !state.settings.ci.enabled => (StepResult::Off, "no CI".into()),
        (Some(head), _) if stage >= Some(Stage::Green) => {
            (StepResult::Passed, format!("on {}", text::short_sha(head)))
        }
        (Some(head), Some(repair)) if state.red().is_some() && repair.commit.sha == *head => {
            (StepResult::Failed, feedback::summary(&repair.feedback))
        }
        _ => (StepResult::Pending, String::new()),
    };
    StepAccount {
        step: "ci",
        title: "CI",
        result,
        detail,
    }
}

fn refusal_of(state: &Loop, kind: FeedbackKind) -> Option<String> {
    state
        .refusal()
        .filter(|feedback| feedback.kind() == kind)
        .map(feedback::summary)
}

/// A commit's message, with the failing tests and a `Test-change` trailer for each change of tests.
pub fn with_trailers(mut message: String, changes: &[TestChange]) -> String {
    if changes.is_empty() {
        return message;
    }
    for change in changes {
        message += &format!(
            "\n\nWith the tests as they were: {}",
            feedback::failing_tests(&change.failure)
        );
    }
    message.push('\n');
    for change in changes {
        message += &format!("\nTest-change: {}", change.reason);
    }
    message
}
