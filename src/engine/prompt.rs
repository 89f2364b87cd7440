//! Builds a turn's prompt: the task, then the fixed rules, then what varies, so that providers' prompt caches hit.

mod standing;

use std::cell::Cell;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use super::promise;
use crate::proof::digest;
use crate::proof::memory::{FailureHistory, Memory};
use crate::proof::review::ShownDiff;
use crate::store::model::{
    Feedback, FeedbackKind, Loop, OpenFailure, Origin, ProofStep, Role, Settings, Subject,
    TaskEntry, TaskStatus,
};
use crate::store::{Kept, Record};
use crate::sys::paths::slashed;
use crate::sys::{files, text};
use crate::ui;

const TEMPLATES: &[(&str, &str)] = &[
    ("adopt.md", include_str!("../../prompts/adopt.md")),
    ("build.md", include_str!("../../prompts/build.md")),
    ("caretaker.md", include_str!("../../prompts/caretaker.md")),
    ("doctor.md", include_str!("../../prompts/doctor.md")),
    ("finish.md", include_str!("../../prompts/finish.md")),
    ("gate.md", include_str!("../../prompts/gate.md")),
    ("list.md", include_str!("../../prompts/list.md")),
    ("member.md", include_str!("../../prompts/member.md")),
    ("memory.md", include_str!("../../prompts/memory.md")),
    ("overflow.md", include_str!("../../prompts/overflow.md")),
    ("plan.md", include_str!("../../prompts/plan.md")),
    ("review.md", include_str!("../../prompts/review.md")),
    ("setback.md", include_str!("../../prompts/setback.md")),
    ("task.md", include_str!("../../prompts/task.md")),
    ("turn.md", include_str!("../../prompts/turn.md")),
];
/// The sizes of log to try, where a host limits the prompt.
const LOG_BUDGETS: [usize; 3] = [digest::BUDGET, 4000, 1500];
/// How many failures a prompt tells the history of, and how many it names as recurring.
const MAX_REMEMBERED: usize = 4;

/// What a host needs of a prompt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// The model sees the task in the user's own message, so the prompt need not repeat it.
    pub task_is_shown: bool,
    /// The host turns `<`, `>` and `&` into entities, so the tag must be spelt out in words too.
    pub is_escaped: bool,
    /// The host cuts anything longer than this many bytes.
    pub limit: Option<usize>,
}

/// The prompt of the turn that is due. The loop keeps a copy for `ralph log`.
pub fn render(record: &Record, shape: Shape) -> Result<String> {
    let steering = record.inbox().steering;
    for budget in LOG_BUDGETS {
        let prompt = whole(record, shape, &steering, budget)?;
        if shape.limit.is_none_or(|limit| prompt.len() <= limit) {
            keep(record, &prompt);
            return Ok(prompt);
        }
    }
    let path = record.folder().join("prompt.md");
    let prompt = whole(record, Shape::default(), &steering, digest::BUDGET)?;
    files::replace(&path, prompt.as_bytes())?;
    keep(record, &prompt);
    let mut facts = facts(record, shape, &steering);
    facts["path"] = json!(path.to_string_lossy());
    fill(&record.settings, "overflow.md", &facts, 0)
}

fn keep(record: &Record, prompt: &str) {
    record.forget_old_texts();
    record.keep(Kept::Prompt, prompt);
    if let Some(task) = record.current_task() {
        record.keep_criteria(task);
    }
}

/// The task of a loop that was given only a task list.
pub fn list_task(state: &Loop) -> Result<String> {
    fill(
        &state.settings,
        "list.md",
        &facts(state, Shape::default(), &[]),
        0,
    )
}

/// The task of a member, which does one task of its lead's list.
pub(crate) fn member_task(lead: &Loop, task: &crate::store::model::Assignment) -> Result<String> {
    let mut facts = facts(lead, Shape::default(), &[]);
    facts["list"]["current"] = standing::shown_task(lead, task);
    if lead.task != list_task(lead)? {
        facts["list"]["instructions"] = json!(lead.task);
    }
    fill(&lead.settings, "member.md", &facts, 0)
}

/// The task of a loop that takes over an open pull request.
pub(super) fn adoption_task(state: &Loop) -> Result<String> {
    fill(
        &state.settings,
        "adopt.md",
        &facts(state, Shape::default(), &[]),
        0,
    )
}

/// Asks for a task list. `problem` is what was wrong with the last answer.
pub fn plan(settings: &Settings, goal: &str, problem: Option<&str>) -> Result<String> {
    let checks: Vec<_> = settings.checks.iter().map(|check| &check.run).collect();
    fill(
        settings,
        "plan.md",
        &json!({"goal": goal, "checks": checks, "problem": problem}),
        0,
    )
}

/// Asks for a verdict on the claimed work. `whole_diff` is the command that prints all of that work.
pub(super) fn review(record: &Record, diff: &ShownDiff, whole_diff: &str) -> Result<String> {
    let mut facts = facts(record, Shape::default(), &record.inbox().steering);
    add_review_facts(&mut facts, record, diff, whole_diff);
    fill(&record.settings, "review.md", &facts, digest::BUDGET)
}

fn add_review_facts(facts: &mut Value, state: &Loop, diff: &ShownDiff, whole_diff: &str) {
    let describe = |entry: &TaskEntry| match state.current_task() {
        Some(task) if task.key == entry.key => format!("{}\n\n{}", task.title, task.details)
            .trim()
            .to_owned(),
        _ => entry.title.clone(),
    };
    let claimed = state
        .list()
        .into_iter()
        .flat_map(|tasks| tasks.with_status(TaskStatus::Claimed));
    facts["task"] = json!(state.task);
    facts["claimed"] = claimed.map(describe).collect();
    facts["set_aside"] = json!(
        state
            .tasks
            .entries
            .iter()
            .any(|entry| matches!(entry.status, TaskStatus::SetAside(_)))
    );
    facts["test_changes"] = json!(state.proof.claimed_test_change.as_slice());
    facts["flags"] = json!(ui::feedback::flags(state));
    facts["last_words"] = json!(promise::defuse(&state.turns.last_words));
    facts["was_accepted"] = json!(state.proof.base != state.work.baseline.tree);
    facts["diff"] = json!(diff);
    facts["whole_diff"] = json!(whole_diff);
}

/// Finds a project's misnamed or broken template now, and not in the middle of the night.
pub fn check_overrides(state: &Loop) -> Result<()> {
    let mut facts = facts(state, Shape::default(), &[]);
    for own in ["path", "goal", "problem"] {
        facts[own] = json!("");
    }
    add_review_facts(&mut facts, state, &ShownDiff::default(), "");
    for name in state.settings.prompts.keys() {
        let known: Vec<_> = TEMPLATES.iter().map(|&(name, _)| name).collect();
        ensure!(
            known.contains(&name.as_str()),
            ".ralph/prompts/{name} replaces nothing; the prompts are {}",
            known.join(", ")
        );
        // Only a loop with a list opens its prompts with this one.
        if !["task.md", "member.md"].contains(&name.as_str()) || state.has_list() {
            fill(&state.settings, name, &facts, 0)?;
        }
    }
    Ok(())
}

fn whole(state: &Loop, shape: Shape, steering: &[String], log_budget: usize) -> Result<String> {
    let mut facts = facts(state, shape, steering);
    facts["changed_files"] = json!(standing::changed_files(state));
    let fill = |name, facts: &Value| fill(&state.settings, name, facts, log_budget);
    let opening = match state.turns.role {
        Role::Doctor => return fill("doctor.md", &facts),
        Role::Caretaker => return fill("caretaker.md", &facts),
        Role::Builder if state.has_list() => {
            // Ralph's own "Complete the tasks in …" would contradict the current task.
            let is_stock = !state.settings.prompts.contains_key("list.md")
                && state.task == fill("list.md", &facts)?;
            if !is_stock && !shape.task_is_shown {
                facts["list"]["instructions"] = json!(state.task);
            }
            fill("task.md", &facts)?
        }
        Role::Builder if shape.task_is_shown => return fill("build.md", &facts),
        Role::Builder => state.task.clone(),
    };
    Ok(format!("{opening}\n\n{}", fill("build.md", &facts)?))
}

fn facts(state: &Loop, shape: Shape, steering: &[String]) -> Value {
    let settings = &state.settings;
    let titles = |wanted: fn(&TaskStatus) -> bool| -> Vec<_> {
        let entries = state.tasks.entries.iter();
        entries
            .filter(|entry| wanted(&entry.status))
            .take(20)
            .map(|entry| &entry.title)
            .collect()
    };
    let list = settings.tasks.as_ref().zip(state.list()).map(|(path, tasks)| {
        json!({
            "path": path.strip_prefix(&state.project).map_or_else(|_| path.to_string_lossy().into(), slashed),
            "goal": state.goal,
            "instructions": "",
            "current": tasks.current.as_ref().map(|task| standing::shown_task(state, task)),
            "attempt": standing::attempt(state),
            "max_attempts": settings.max_attempts.max(standing::attempt(state)),
            "done": tasks.done(),
            "total": tasks.total(),
            "set_aside": titles(|standing| matches!(standing, TaskStatus::SetAside(_))),
            "undone": text::listing(&tasks.undone()),
            "missing": titles(|standing| *standing == TaskStatus::Missing),
        })
    });
    let red = state.red();
    let comments = match state.open_feedback() {
        Some(Feedback::Comments { comments }) => comments.as_slice(),
        _ => &[],
    };
    let outside = state.outside();
    let (history, recurring) = remembered(state);
    let mut facts = json!({
        "tag": settings.tag(),
        "promise": settings.promise,
        "escaped": shape.is_escaped,
        "task_is_shown": shape.task_is_shown,
        "in_conversation": state.driver.host().is_some(),
        "headline": text::one_line(state.name(), 300),
        "role": state.turns.role,
        "iteration": state.turns.iteration,
        "max_iterations": settings.max_iterations,
        "retry": state.turns.failures_in_a_row > 0,
        "doubt": state.turns.doubt(),
        "notes": state.turns.notes,
        "steering": steering,
        "checks": settings.checks.iter().map(|check| &check.run).collect::<Vec<_>>(),
        "takes_files": settings.checks.iter().any(|check| crate::proof::checks::takes_files(&check.run)),
        "changed_tests": ProofStep::OriginalTests.is_on(state).then_some(settings.changed_tests),
        "hidden_checks": !settings.hidden_checks.is_empty(),
        "review": settings.review.enabled,
        "findings": state.proof.rejection.as_ref().map(|rejection| &rejection.findings),
        "protect": settings.protect,
        "commits": state.delivery.is_some(),
        "left_out": text::listing(&state.work.baseline.left_out_paths()),
        "shares_stash": state.worktree.is_some(),
        "list": list,
        "setback": state.refusal(),
        "red_already": ui::feedback::red_already(state),
        "red": red.map(|red| &red.commit),
        "failures": red.map_or(&[][..], |red| &red.failures),
        "comments": comments,
        "answered": outside.iter().flat_map(|it| it.drafts.keys()).collect::<Vec<_>>(),
        "merged_in": outside.and_then(|it| it.merged_in.as_ref()),
        "history": history,
        "recurring": recurring,
        "repeats": state.repeats.count(FeedbackKind::RedCi),
    });
    standing::add_facts(&mut facts, state);
    facts
}

/// What is known from before of the failures in hand, and what else keeps failing in this project.
fn remembered(state: &Loop) -> (String, String) {
    let memory = Memory::of(state);
    let in_hand = state
        .failures
        .open
        .iter()
        .filter(|open| is_in_hand(state, open));
    let is_news = |history: &&FailureHistory| {
        history.loops > 1 || history.flakes > 0 || !history.fixes.is_empty()
    };
    let known: Vec<_> = in_hand
        .filter_map(|open| memory.history(&open.failure))
        .filter(is_news)
        .collect();
    let mut recurring = memory.recurring();
    // The prompt tells of this loop's open failures in its own place.
    recurring.retain(|history| {
        !state
            .failures
            .open
            .iter()
            .any(|open| open.failure.is_like(&history.fault))
    });
    let lines = |histories: Vec<&FailureHistory>, line: fn(&FailureHistory) -> String| {
        histories
            .into_iter()
            .take(MAX_REMEMBERED)
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    };
    (lines(known, ui::history), lines(recurring, ui::recurrence))
}

/// Whether this turn is to deal with a failure.
fn is_in_hand(state: &Loop, open: &OpenFailure) -> bool {
    match (open.failure.origin, state.turns.role) {
        (Origin::Check, _) => {
            state.refusal().is_some()
                && state
                    .work
                    .snapshot
                    .as_ref()
                    .is_some_and(|now| open.on == Subject::files(now))
        }
        (Origin::LocalCi | Origin::Ci, Role::Doctor) => state
            .red()
            .is_some_and(|red| open.on.is_commit(&red.commit.sha)),
        (Origin::LocalCi | Origin::Ci, Role::Builder | Role::Caretaker) => false,
    }
}

/// Compiled templates, with the overrides and the log budget that they were made for.
type Compiled = (BTreeMap<String, String>, usize, Environment<'static>);

fn fill(settings: &Settings, name: &str, facts: &Value, log_budget: usize) -> Result<String> {
    // `ralph run` fills the same templates for every turn.
    thread_local!(static LAST: Cell<Option<Compiled>> = const { Cell::new(None) });
    let compiled = match LAST
        .take()
        .filter(|(prompts, budget, _)| *prompts == settings.prompts && *budget == log_budget)
    {
        Some(compiled) => compiled,
        None => (
            settings.prompts.clone(),
            log_budget,
            environment(settings.prompts.clone(), log_budget)?,
        ),
    };
    let prompt = compiled
        .2
        .get_template(name)
        .and_then(|template| template.render(Serde(facts)));
    LAST.set(Some(compiled));
    Ok(prompt
        .with_context(|| format!("cannot fill in the prompt {name}"))?
        .trim()
        .to_owned())
}

fn environment(
    overrides: BTreeMap<String, String>,
    log_budget: usize,
) -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
    // Logs are data. In a block that they cannot close, they cannot pass for instructions or for a promise.
    templates.add_filter("log", move |log: &str, shared_by: Option<usize>| {
        let budget = log_budget / shared_by.unwrap_or(1).max(1);
        text::fenced(&if log.chars().count() > budget {
            digest::shrink(log, budget)
        } else {
            log.to_owned()
        })
    });
    templates.add_filter("fenced", |data: &str| text::fenced(data));
    templates.set_loader(move |name| {
        let own = || {
            TEMPLATES
                .iter()
                .find(|(known, _)| *known == name)
                .map(|&(_, source)| source.to_owned())
        };
        Ok(overrides.get(name).cloned().or_else(own))
    });
    Ok(templates)
}
