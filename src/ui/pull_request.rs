//! Ralph's part of a pull request's body.

use jiff::Timestamp;

use super::advice::{Advice, advice};
use super::history::History;
use super::proof::{self, StepAccount, StepResult};
use super::task_story::{self, TaskStory};
use crate::store::Record;
use crate::store::model::{Answer, TaskStatus};
use crate::sys::span::Span;
use crate::sys::{secrets, text};

const MAX_TASKS: usize = 100;
/// A longer list has no room for each task's criteria and review.
const MAX_DETAILED_TASKS: usize = 25;
/// The most characters for all that needs a person's eyes.
const CONCERNS_LENGTH: usize = 15_000;

/// The body in Markdown: the short form of the report. All that users or agents wrote is set as code, where it can
/// mention nobody, close no issue and run no quick action. `is_finished` says that no work is left.
pub fn request_body(record: &Record, status: &str, is_finished: bool) -> String {
    let account = proof::account(record);
    let awaits_ci = account
        .iter()
        .any(|step| step.step == "ci" && step.result == StepResult::Pending);
    let mut parts = answer(&advice(record, is_finished && !awaits_ci), status);
    parts.push(format!(
        "## Task\n\n{}",
        text::fenced(&text::clip(record.name(), 6000))
    ));
    if let Some(issue) = &record.settings.issue {
        parts.push(format!("Closes #{}", issue.number));
    }
    let members = task_story::members(record);
    let stories = task_story::all(record, &History::new(record.events()), &members);
    match record.list() {
        Some(tasks) => {
            let is_detailed = stories.len() <= MAX_DETAILED_TASKS;
            let items = stories
                .iter()
                .take(MAX_TASKS)
                .map(|story| task(story, is_detailed));
            parts.extend(section(
                &format!("Tasks: {} of {}", tasks.done(), tasks.total()),
                items,
            ));
        }
        None => parts.extend(section("Review", stories.iter().filter_map(review))),
    }
    let step = |step: StepAccount| {
        let detail = match step.step {
            "checks" if step.result == StepResult::Passed => {
                let commands: Vec<_> = record
                    .settings
                    .checks
                    .iter()
                    .map(|it| code(&it.run))
                    .collect();
                format!(" ({})", commands.join(", "))
            }
            _ if step.detail.is_empty() => String::new(),
            _ => format!(" ({})", code(&step.detail)),
        };
        format!("{}: {}{detail}", step.title, step.result.name())
    };
    let is_telling = |step: &StepAccount| step.result != StepResult::Off || !step.detail.is_empty();
    parts.extend(section(
        "Proof",
        account.into_iter().filter(is_telling).map(step),
    ));
    parts.push(format!(
        "It took {} and {}; {}. `ralph report {}` has the rest.",
        text::count(record.turns.finished, "iteration"),
        Span::rounded(record.elapsed(Timestamp::now())),
        super::terms::usage(&record.spent.usage),
        record.id,
    ));
    secrets::shown(&parts.join("\n\n"))
}

fn answer(advice: &Advice, status: &str) -> Vec<String> {
    let mut parts = vec![format!("## {}", advice.headline), text::fenced(status)];
    if !advice.gaps.is_empty() {
        parts.push(format!(
            "What the proof leaves open: {}.",
            advice.gaps.join("; ")
        ));
    }
    let length = CONCERNS_LENGTH / advice.concerns.len().max(1);
    let concerns = advice.concerns.iter();
    let items = concerns.map(|it| format!("**{}:** {}", it.kind, code_of_length(&it.text, length)));
    parts.extend(section("Needs your eyes", items));
    parts
}

fn task(story: &TaskStory, is_detailed: bool) -> String {
    let title = code(&story.entry.title);
    let mut line = match story.entry.status {
        TaskStatus::Done => format!("[x] {title}"),
        TaskStatus::Open | TaskStatus::Claimed => format!("[ ] {title}"),
        TaskStatus::SetAside(_) | TaskStatus::Missing => {
            format!("[ ] {title} ({})", story.standing())
        }
    };
    // The forge makes a link of each, which leads to the task's diff.
    for commit in story.commits.iter().take(5) {
        line += &format!(" {}", text::short_sha(commit));
    }
    if is_detailed {
        let criteria = story
            .criteria
            .iter()
            .map(|it| format!("Criteria: {}", code(it)));
        line.extend(
            criteria
                .chain(review(story))
                .map(|it| format!("\n  - {it}")),
        );
    }
    line
}

/// The reviewer's last word on a task.
fn review(story: &TaskStory) -> Option<String> {
    let (last, earlier) = story.reviews.split_last()?;
    let mut line = String::from(if last.is_accepted {
        "The reviewer accepted it"
    } else {
        "The reviewer rejected it"
    });
    let rejections = earlier.iter().filter(|it| !it.is_accepted).count();
    if rejections > 0 {
        line += &format!(", after {}", text::count(rejections, "earlier rejection"));
    }
    let words = Some(&last.words).filter(|words| !words.trim().is_empty());
    Some(text::with_detail(
        line,
        &words.map(|it| code_of_length(it, 400)).unwrap_or_default(),
    ))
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
    code_of_length(text, 200)
}

fn code_of_length(text: &str, length: usize) -> String {
    format!("`{}`", secrets::line(text, length).replace('`', "'"))
}
