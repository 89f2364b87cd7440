//! Where the work stands, for an agent that remembers nothing: how the last turn ended, and what comes after this one.

use serde_json::{Value, json};

use crate::engine::promise;
use crate::proof::checks;
use crate::store::model::{Assignment, Feedback, Loop, Origin, ProviderName, Push};
use crate::sys::text;
use crate::workspace::git::Git;

/// How much of the end of an unfinished turn's reply the next is shown, in bytes. It is as much as a note may have.
const MAX_PARTING_WORDS: usize = 600;

pub fn add_facts(facts: &mut Value, state: &Loop) {
    let settings = &state.settings;
    let has_remote = state.delivery.iter().any(|it| it.remote.is_some());
    facts["last_turn"] = json!(state.turns.before);
    facts["parting_words"] = json!(parting_words(state));
    facts["changed_files"] = json!("");
    facts["checks_not_run"] = json!(checks_not_run(state));
    facts["pushes"] = json!(has_remote && settings.git.push != Push::Never);
    facts["ci"] = json!(settings.ci.enabled.then_some(&settings.ci.provider));
    facts["local_ci"] = json!(local_ci(state));
}

/// A task as a prompt has it. The heading that it stands under is left out where that only repeats the list's goal.
pub fn shown_task(state: &Loop, task: &Assignment) -> Value {
    let (criteria, section) = task.criteria_and_section();
    let is_goal = section
        .zip(state.goal.as_ref())
        .is_some_and(|(section, goal)| section.ends_with(goal));
    let mut shown = json!(task);
    if is_goal {
        shown["details"] = json!(criteria);
    }
    shown
}

/// The number of this turn among those on the current task, from 1.
pub fn attempt(state: &Loop) -> u32 {
    let key = state.tasks.current.as_ref().map(|task| &task.key);
    let entry = state.tasks.entries.iter().find(|it| Some(&it.key) == key);
    entry.map_or(0, |entry| entry.attempts) + 1
}

/// The files that earlier turns on this task have changed. It is only a hint, so it is empty if git cannot tell.
pub fn changed_files(state: &Loop) -> String {
    let changed = || {
        state.turns.before?;
        let from = match state.list() {
            Some(tasks) => tasks.current.as_ref().and(tasks.changes_from.as_ref())?,
            None => state.work.baseline.tree.as_ref()?,
        };
        let to = state.work.tree().filter(|to| *to != from)?;
        let arguments = ["diff-tree", "-r", "-z", "--name-only", from, to];
        Git::around(&state.project)?.list(&arguments).ok()
    };
    let paths = state.turns.role.works_on_task().then(changed).flatten();
    text::listing(&paths.unwrap_or_default())
}

/// The end of the last reply, unless it left a note.
fn parting_words(state: &Loop) -> String {
    let turns = &state.turns;
    if turns.notes.iter().any(|it| it.iteration == turns.finished) {
        return String::new();
    }
    promise::defuse(text::tail(&turns.last_words, MAX_PARTING_WORDS))
}

/// The commands of the checks that come after the one that failed, other than those that ran beside it.
fn checks_not_run(state: &Loop) -> Vec<String> {
    let Some(Feedback::Check { name, .. }) = state.refusal() else {
        return Vec::new();
    };
    let (fixers, judges) = checks::in_order(&state.settings.checks);
    [&fixers, &judges]
        .into_iter()
        .flat_map(|checks| checks.chunk_by(|a, b| a.parallel && b.parallel))
        .skip_while(|stage| stage.iter().all(|check| check.name != *name))
        .skip(1)
        .flatten()
        .map(|check| check.run.clone())
        .collect()
}

/// The commands of `local` CI, if that is what is red. It may also run ahead of a push to another provider.
fn local_ci(state: &Loop) -> Vec<String> {
    let settings = &state.settings;
    let is_red_here = state.red().is_some_and(|red| {
        let mut open = state.failures.open.iter();
        settings.ci.provider == ProviderName::Local
            || open
                .any(|it| it.failure.origin == Origin::LocalCi && it.on.is_commit(&red.commit.sha))
    });
    let checks = settings.ci_commands().into_iter().filter(|_| is_red_here);
    checks.map(|check| check.run).collect()
}
