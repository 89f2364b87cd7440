//! Tells the project's failure memory what a loop has learnt.

use anyhow::Result;
use jiff::Timestamp;

use crate::engine::Fact;
use crate::engine::context::{Context, with_git};
use crate::proof::memory::{self, Fate, Fix};
use crate::store::Record;
use crate::store::model::{Lesson, OpenFailure, Subject};
use crate::sys::{secrets, text};

/// The memory only advises, so a loop that cannot write it goes on without.
pub fn remember(context: &mut Context) -> Result<Fact> {
    let written = memory::update(&context.project, |memory| {
        for lesson in &context.failures.lessons {
            match lesson {
                Lesson::Failed(failure) => memory.note_failure(failure, context),
                Lesson::Flaked(failure) => memory.note_flake(failure),
                Lesson::Fix {
                    of,
                    result,
                    has_worked,
                } => {
                    memory.note_fix(&of.failure, describe_fix(context, of, result, *has_worked));
                }
            }
        }
    });
    if let Err(error) = written {
        context.report(Fact::Warned(format!(
            "The failure memory is not up to date: {error:#}"
        )));
    }
    Ok(Fact::Remembered)
}

fn describe_fix(record: &Record, open: &OpenFailure, result: &Subject, has_worked: bool) -> Fix {
    let git = |arguments: &[&str]| with_git(record, |git| git.list(arguments)).unwrap_or_default();
    let subject = match &open.repair {
        Some(sha) => git(&["log", "-1", "-z", "--no-show-signature", "--format=%s", sha]).pop(),
        None => next_subject(record),
    };
    let files = match (&open.repair, open.on.git_object(), result.git_object()) {
        (Some(sha), ..) => git(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-commit-id",
            sha,
        ]),
        (None, Some(from), Some(to)) => git(&["diff-tree", "-r", "-z", "--name-only", from, to]),
        (None, ..) => Vec::new(),
    };
    Fix {
        at: Timestamp::now(),
        by: record.id.clone(),
        commit: open.repair.as_ref().map(ToString::to_string),
        subject: subject
            .map(|subject| secrets::line(&subject, 160))
            .filter(|subject| !subject.is_empty()),
        files: secrets::line(&text::listing(&files), 400),
        fate: if has_worked {
            Fate::Worked
        } else {
            Fate::DidNotWork
        },
    }
}

/// The subject that the agent has asked the next commit to have.
fn next_subject(record: &Record) -> Option<String> {
    let message = record.delivery.as_ref()?.next_commit.message.as_ref()?;
    message.lines().next().map(str::to_owned)
}
