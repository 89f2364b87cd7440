//! Runs a RalphCI project as it is: its files and flags become ralph's settings, and its logs are a view of the event log.

mod checks;
pub mod config;
mod keys;

use std::path::Path;

use anyhow::{Result, ensure};

use crate::store::model::{Role, Settings, TASK_LIMIT};
use crate::sys::files::TextFile;
use crate::sys::paths::slashed;
use crate::sys::text;
use crate::ui::ralphci::{ACTIVITY, METRICS};
use crate::workspace::git::Git;

pub const CONFIG: &str = "ralphci.json";
const TASKS: &str = "tasks.json";
const PLAN: &str = "plan.md";
const PROMPT: &str = "prompt.md";

/// The start of the sentence in `prompt.md` that RalphCI replaces with the task.
const PLACEHOLDER: &str = "the cli will insert the current task";
const SUCCESS: &str = "success";
/// RalphCI's promises. Each claims one task or one fix and must pass the checks, so `COMPLETE` cannot end a run early.
const SIGNALS: [(Role, &str); 6] = [
    (Role::Builder, SUCCESS),
    (Role::Builder, "COMPLETE"),
    (Role::Builder, "ci-pending"),
    (Role::Doctor, SUCCESS),
    (Role::Doctor, "ci-fix-attempted"),
    (Role::Doctor, "ci-pending"),
];

/// Whether a folder holds a RalphCI project.
pub fn is_project(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).is_file();
    has(CONFIG) || [ACTIVITY, PLAN, PROMPT].into_iter().all(has)
}

/// The task that was given, or else that of a RalphCI project, whose list, signals and logs then join the settings.
pub fn task_or(given: String, settings: &mut Settings, project: &Path) -> Result<String> {
    let has = |name: &str| project.join(name).is_file();
    let list = project.join(if has(TASKS) { TASKS } else { PLAN });
    let is_own_list =
        |path: &Path| dunce::canonicalize(path).ok() == dunce::canonicalize(&list).ok();
    if !given.trim().is_empty()
        || !is_project(project)
        || settings
            .tasks
            .as_deref()
            .is_some_and(|path| !is_own_list(path))
    {
        return Ok(given);
    }
    ensure!(
        list.is_file(),
        "this RalphCI project has no {TASKS}; write one, or say what to do"
    );
    let task = task(project, has(TASKS))?;

    if !has(CONFIG) && !settings.is_gated() {
        settings.warnings.push(format!(
            "There is no {CONFIG}, so nothing is checked, committed or pushed."
        ));
    } else if !settings.ci.enabled {
        settings
            .warnings
            .push("Without CI, ralph commits nothing: the work stays in your work tree.".into());
    }
    if settings.promise == Settings::default().promise {
        settings.promise = SUCCESS.into();
    }
    settings
        .other_promises
        .extend(SIGNALS.map(|(role, signal)| (role, signal.to_owned())));
    let folder = Git::around(project)
        .and_then(|git| project.strip_prefix(git.top).ok())
        .unwrap_or(Path::new(""));
    settings
        .unwatched
        .extend([ACTIVITY, METRICS].map(|name| slashed(&folder.join(name))));
    settings.tasks = Some(list);
    settings.ralphci_logs = true;
    Ok(task)
}

/// The task of a RalphCI project. The plan comes first, since its heading names the branch and the pull request.
fn task(project: &Path, has_own_list: bool) -> Result<String> {
    let read = |name: &str| -> Result<String> {
        let path = project.join(name);
        let is_inside = dunce::canonicalize(&path).is_ok_and(|target| {
            target.starts_with(Git::around(project).map_or(project, |git| git.top))
        });
        ensure!(
            is_inside || !path.is_symlink(),
            "{name} links to a file outside the project; copy that file"
        );
        Ok(TextFile::read(&path, TASK_LIMIT / 2)?
            .text
            .replace("\r\n", "\n")
            .replace('\r', "\n"))
    };
    let plan = read(PLAN)?;
    let prompt = read(PROMPT)?;
    ensure!(
        !prompt.trim().is_empty(),
        "{PROMPT} is empty; write the agent's instructions in it"
    );
    // A copy of a list that is kept in the plan would soon be out of date.
    let plan = match plan.split_once("```json") {
        Some((prose, _)) if !has_own_list => prose,
        _ => plan.as_str(),
    };
    let plan = if plan.trim().is_empty() {
        "# Project plan"
    } else {
        plan
    };

    let is_mention = |word: &str| {
        [PLAN, ACTIVITY, TASKS]
            .iter()
            .any(|name| word.strip_prefix('@') == Some(name))
    };
    // An agent's CLI would paste those files whole into every prompt.
    let lines = prompt
        .lines()
        .filter(|line| line.trim().is_empty() || !line.split_whitespace().all(is_mention));
    let (introduction, pointer) = include_str!("../../../prompts/ralphci.md")
        .split_once("\n\n")
        .unwrap_or_default();
    let lines: Vec<_> = lines
        .map(|line| {
            if text::one_line(line, 100)
                .to_lowercase()
                .starts_with(PLACEHOLDER)
            {
                pointer.trim()
            } else {
                line
            }
        })
        .collect();
    Ok(format!(
        "{}\n\n{introduction}\n\n{}",
        plan.trim(),
        lines.join("\n").trim()
    )
    .trim()
    .to_owned())
}
