//! Ralph's part of a pull request's body.

use jiff::Timestamp;

use crate::store::model::{Answer, Loop, TaskStatus};
use crate::sys::span::Span;
use crate::sys::{secrets, text};
use crate::ui::feedback;
use crate::ui::proof::{self, StepAccount};

const MAX_TASKS: usize = 100;
const MAX_TEST_CHANGES: usize = 15;

/// The body in Markdown. All that users or agents wrote is set as code, where it can mention nobody, close no issue
/// and run no quick action.
pub fn request_body(state: &Loop, status: &str) -> String {
    let mut parts = vec![format!(
        "## Task\n\n{}",
        text::fenced(&text::clip(&state.task, 6000))
    )];
    if let Some(issue) = &state.settings.issue {
        parts.push(format!("Closes #{}", issue.number));
    }
    if let Some(tasks) = state.list() {
        let mark = |standing: &TaskStatus| {
            if *standing == TaskStatus::Done {
                'x'
            } else {
                ' '
            }
        };
        let items = tasks
            .entries
            .iter()
            .take(MAX_TASKS)
            .map(|it| format!("[{}] {}", mark(&it.status), code(&it.title)));
        parts.extend(section(
            &format!("Tasks: {} of {}", tasks.done(), tasks.total()),
            items,
        ));
    }
    parts.push(format!("## Status\n\n{}", text::fenced(status)));
    let step = |step: StepAccount| {
        let detail = if step.detail.is_empty() {
            String::new()
        } else {
            format!(" ({})", code(&step.detail))
        };
        format!("{}: {}{detail}", step.title, step.result.name())
    };
    parts.extend(section(
        "Proof",
        proof::account(state).into_iter().map(step),
    ));
    for change in proof::test_changes(state).take(MAX_TEST_CHANGES) {
        parts.push(format!("### Changed tests\n\n{}", text::fenced(&change)));
    }
    parts.extend(section(
        "Checks that each push of ralph's passed",
        state.settings.checks.iter().map(|it| code(&it.run)),
    ));
    parts.extend(section(
        "Flags for the reviewer",
        feedback::flags(state).iter().map(|flag| code(flag)),
    ));
    let flakes = state
        .failures
        .flakes
        .iter()
        .map(|flake| code(&flake.to_string()));
    parts.extend(section(
        "Flaky: these failed, and then passed with no change",
        flakes,
    ));
    parts.push(format!(
        "## Metrics\n\n| Iterations | Time | Usage |\n| --- | --- | --- |\n| {} | {} | {} |",
        state.turns.finished,
        Span::rounded(state.elapsed(Timestamp::now())),
        super::terms::usage(&state.spent.usage),
    ));
    secrets::shown(&parts.join("\n\n"))
}

/// An answer to a comment, in Markdown. `commit` is the one that is proved and pushed.
pub fn answer_body(answer: &Answer, commit: &str) -> String {
    let about = match (&answer.to.thread, &answer.to.url) {
        (None, Some(url)) => format!(" to <{url}>"),
        _ => String::new(),
    };
    format!(
        "The answer of ralph's agent{about}, as of {commit}:\n\n{}",
        text::fenced(&answer.text)
    )
}

fn section(title: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let list: String = items.map(|item| format!("\n- {item}")).collect();
    (!list.is_empty()).then(|| format!("## {title}\n{list}"))
}

fn code(text: &str) -> String {
    format!("`{}`", text::one_line(text, 200).replace('`', "'"))
}
