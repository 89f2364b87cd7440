//! Feedback and flags in a line each, for people. What an agent is told of feedback is in `prompts/`.

use crate::proof::failure::gist;
use crate::store::model::{Failure, Feedback, Loop, OriginalFailure, RedCi};
use crate::sys::text;

pub fn summary(feedback: &Feedback) -> String {
    let summary = match feedback {
        Feedback::Check {
            name, problem, log, ..
        } => Failure::quoting(format!("check `{name}` {problem}"), &gist(log)),
        Feedback::OriginalTests {
            failure,
            is_forbidden,
        } => format!(
            "the work passes only with its changes to {}, {}; as they were: {}",
            text::listing(&failure.paths),
            if *is_forbidden {
                "which is forbidden"
            } else {
                "and gives no reason"
            },
            failing_tests(failure)
        ),
        Feedback::HiddenCheck => "a hidden check failed".into(),
        Feedback::Review { findings } => format!("the reviewer rejected the work: {findings}"),
        Feedback::Protected { paths } => {
            format!("protected files were changed: {}", paths.join(", "))
        }
        Feedback::InnerRepository { paths } => {
            format!(
                "work in {} cannot be committed, as that is a repository of its own",
                paths.join(", ")
            )
        }
        Feedback::Guard { findings, .. } => {
            format!("kept out of history: {}", super::guard::findings(findings))
        }
        Feedback::TaskList { error } => format!("the task list is broken: {error}"),
        Feedback::PrePush { log } => format!(
            "the pre-push git hook refused the push: {}",
            text::tail(log, 200)
        ),
        Feedback::Commit { log, .. } => format!(
            "git commit failed, perhaps in a git hook: {}",
            text::tail(log, 200)
        ),
        Feedback::Conflict { theirs, paths } => format!(
            "the merge of {} conflicts in {}",
            theirs.branch,
            text::listing(paths)
        ),
        Feedback::Comments { comments } => match comments.as_slice() {
            [only] => format!("a comment from {} needs an answer", only.author),
            many => format!("{} comments need answers", many.len()),
        },
        Feedback::RedCi(red) => {
            let sentence = format!(
                "CI on {} is red in {}",
                text::short_sha(&red.commit.sha),
                red_jobs(red)
            );
            return Failure::quoting(
                sentence,
                &red.failures
                    .first()
                    .map(|job| gist(&job.log))
                    .unwrap_or_default(),
            );
        }
    };
    text::one_line(&summary, 300)
}

/// The log or the findings behind a refusal, as the agent is shown them.
pub fn evidence(feedback: &Feedback) -> Option<String> {
    match feedback {
        Feedback::Check { log, .. } | Feedback::Commit { log, .. } | Feedback::PrePush { log } => {
            Some(log.clone())
        }
        Feedback::OriginalTests { failure, .. } => Some(failure.log.clone()),
        Feedback::Review { findings } => Some(findings.clone()),
        Feedback::RedCi(red) => Some(
            red.failures
                .iter()
                .map(|job| format!("{}\n{}\n", job.job, job.log))
                .collect(),
        ),
        _ => None,
    }
}

/// The original tests that fail, in a line.
pub fn failing_tests(failure: &OriginalFailure) -> String {
    Failure::quoting(
        format!("check `{}` failed", failure.check),
        &failure.failing.join("; "),
    )
}

/// The jobs that failed: `test, lint`.
pub fn red_jobs(red: &RedCi) -> String {
    let jobs: Vec<_> = red
        .failures
        .iter()
        .map(|failure| failure.job.as_str())
        .collect();
    if jobs.is_empty() {
        "the pipeline".into()
    } else {
        text::one_line(&jobs.join(", "), 200)
    }
}

/// What a person should look at before they merge.
pub fn flags(state: &Loop) -> Vec<String> {
    let mut flags = state.work.flags.clone();
    flags.extend(super::guard::flags(state));
    let unchanged = &state.tasks.done_without_change;
    if !unchanged.is_empty() {
        flags.push(format!(
            "done with no change to any file: {}",
            text::listing(unchanged)
        ));
    } else if state.tasks.are_all_done() && state.turns.finished > 0 && state.work.is_unchanged() {
        flags.push("nothing changed: the files are as they were when the loop began".into());
    }
    let rewritten = state
        .tasks
        .entries
        .iter()
        .filter(|entry| entry.is_rewritten);
    let rewritten: Vec<_> = rewritten.map(|entry| &entry.title).collect();
    if !rewritten.is_empty() {
        flags.push(format!(
            "criteria rewritten in the task list: {}",
            text::listing(&rewritten)
        ));
    }
    flags
}

/// The sentence about a failing check that failed before the loop too, if there is one.
pub fn red_already(state: &Loop) -> Option<String> {
    let failure = state.red_already()?;
    let sentence = format!(
        "The {} was red already before the loop began",
        failure.place()
    );
    Some(Failure::quoting(sentence, &failure.summary) + ".")
}
