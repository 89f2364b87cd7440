//! What the guard has found, and what has become of the user's own files, for people.

use crate::store::model::{Finding, Hazard, Loop, MAX_FILE_SIZE};
use crate::sys::text;

/// The findings in one line.
pub fn findings(findings: &[Finding]) -> String {
    text::listing(&findings.iter().map(finding).collect::<Vec<_>>())
}

fn finding(finding: &Finding) -> String {
    let mut place = finding.path.clone();
    if let Some(line) = finding.line {
        place.push_str(&format!(":{line}"));
    }
    if let Some(commit) = &finding.commit {
        place.push_str(&format!(" in commit {}", text::short_sha(commit)));
    }
    match finding.hazard {
        Hazard::Secret => format!("{place} holds a secret"),
        Hazard::Conflict => format!("{place} has conflict markers"),
        Hazard::Large => format!("{place} is over {}", text::size(MAX_FILE_SIZE)),
        Hazard::Dependencies => format!("{place} holds installed or built files"),
        Hazard::LeftOut => format!("{place} is not the agent's to commit"),
        Hazard::UnpushedSubmodule => format!("{place} is a submodule at an unpushed commit"),
    }
}

/// The flags about files that no diff shows.
pub(super) fn flags(state: &Loop) -> Vec<String> {
    let baseline = &state.work.baseline;
    let mut committed = Vec::new();
    let mut kept_out = Vec::new();
    if state.branch().is_some() {
        committed.extend(&baseline.adopted);
        kept_out.extend(&baseline.edited);
    }
    let flags = [
        (
            "your uncommitted files are gone",
            baseline.lost.iter().collect(),
        ),
        (
            "git hooks were changed or deleted",
            baseline.changed_hooks.iter().collect(),
        ),
        (
            "your uncommitted files were changed, and are now part of the work",
            committed,
        ),
        (
            "your uncommitted files were changed, and stay out as they may be secret",
            kept_out,
        ),
    ];
    let raised = flags.into_iter().filter(|(_, paths)| !paths.is_empty());
    raised
        .map(|(words, paths)| format!("{words}: {}", text::listing(&paths)))
        .collect()
}
