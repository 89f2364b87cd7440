//! Beads' `issues.jsonl`. It is a copy of the tool's database, so a tick goes through `bd`.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use crate::sys::files::{self, TextFile};
use crate::sys::process::Job;
use crate::sys::{secrets, text};
use crate::tasks::file::{ListFile, MAX_BYTES};
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::status::Status;
use crate::tasks::task::{Database, ListContents, Task};
use crate::tasks::tree::Node;
use crate::tasks::{order, records};

/// The types of issue that `bd ready` leaves out, since they are no work.
const BOOKKEEPING_TYPES: &[&str] = &[
    "merge-request",
    "gate",
    "molecule",
    "message",
    "agent",
    "role",
    "rig",
    "event",
];
const DETAILS: [&str; 4] = ["description", "design", "acceptancecriteria", "notes"];
/// Epics nest three deep. The bound is for a file in which they form a cycle.
const MAX_DEPTH: usize = 10;
const HOOKS: [&str; 3] = ["on_create", "on_update", "on_close"];
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A line of JSON for each issue.
pub struct Beads;

impl ListFormat for Beads {
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition> {
        if !file.text.lines().any(is_issue) || !file.text.trim_start().starts_with("{\"") {
            return Ok(Recognition::OtherFormat);
        }
        let issues = issues(file)?;
        let first = list.tasks.len();
        let mut ranks = Vec::new();
        for issue in &issues {
            let task = task(file, issue)?;
            ranks.push((
                task.priority,
                Reverse(time(issue, "createdat")),
                task.key.clone(),
            ));
            list.tasks.push(task);
        }
        order::rank(&mut list.tasks[first..], &ranks);
        link(&issues, first, &mut list.tasks);
        list.database = Some(Database { require, set_done });
        Ok(Recognition::Read)
    }
}

fn is_issue(line: &str) -> bool {
    line.starts_with('{')
        && line.contains("\"issue_type\"")
        && json(line).is_some_and(|issue| issue["issue_type"].is_string())
}

fn json(line: &str) -> Option<serde_json::Value> {
    serde_json::from_str(line).ok()
}

/// The issues of a file, without those that were deleted and without Beads' other records.
fn issues(file: &ListFile) -> Result<Vec<Node>> {
    let mut issues = Vec::new();
    let mut ids = HashSet::new();
    let mut start = 0;
    for line in file.text.split_inclusive('\n') {
        let record = Node::from_json(file, start..start + line.len())?;
        start += line.len();
        let is_issue = matches!(record.text_of("type"), None | Some("issue"));
        if record.is_null() || !is_issue || record.text_of("status") == Some("tombstone") {
            continue;
        }
        if !ids.insert(record.text_of("id").map(String::from)) {
            let message = "an earlier issue has this id too; write the file anew with `bd export`";
            return Err(file.error_at(record.span.start, message));
        }
        issues.push(record);
    }
    Ok(issues)
}

fn task(file: &ListFile, issue: &Node) -> Result<Task> {
    let (Some(id), Some(title)) = (issue.text_of("id"), issue.text_of("title")) else {
        let message = "this issue has no `id` or no `title`; write the file anew with `bd export`";
        return Err(file.error_at(issue.span.start, message));
    };
    let details = DETAILS.map(|name| issue.field(&[name]).and_then(records::describe));
    let priority = issue.get(&["priority"]);
    let mut task = Task {
        key: id.into(),
        id: Some(id.into()),
        title: text::one_line(title, usize::MAX),
        details: details
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n\n"),
        file: file.path.clone(),
        line: file.line_of(issue.span.start),
        // Some versions leave out a priority of 0.
        priority: priority.map_or(Ok(0.0), |node| records::priority(file, node))?,
        ..Task::default()
    };
    let (status, word) = status(issue);
    status.apply(&text::one_line(word, 40), &mut task);
    // Nothing waits for a pinned issue, which stays open for good.
    task.hold.take_if(|hold| hold == "pinned");
    Ok(task)
}

/// What an issue's fields mean for a loop, and a word for that.
fn status(issue: &Node) -> (Status, &str) {
    let word = issue.text_of("status").unwrap_or("open");
    let kind = issue.text_of("issuetype").unwrap_or_default();
    let flags = ["pinned", "ephemeral", "istemplate"];
    let flag = flags
        .into_iter()
        .find(|flag| issue.text_of(flag) == Some("true"));
    let is_for_later = time(issue, "deferuntil").is_some_and(|until| until > Timestamp::now());
    match (word, flag) {
        ("closed", _) => (Status::Done, word),
        (_, Some(flag)) => (Status::Dropped, flag),
        ("deferred" | "pinned", _) => (Status::Dropped, word),
        _ if is_for_later => (Status::Dropped, "deferred"),
        _ if BOOKKEEPING_TYPES.contains(&kind) => (Status::Dropped, kind),
        ("open" | "in_progress", _) => (Status::Open, word),
        // Beads lets a project add statuses, and none of them is ready.
        _ => (Status::Waiting, word),
    }
}

fn time(issue: &Node, name: &str) -> Option<Timestamp> {
    issue.text_of(name)?.parse().ok()
}

/// Resolves dependencies. What blocks or defers an epic does so to its children, and an epic waits for its children.
fn link(issues: &[Node], first: usize, tasks: &mut [Task]) {
    let places: HashMap<_, _> = (first..)
        .zip(issues)
        .map(|(place, issue)| (issue.text_of("id"), place))
        .collect();
    let mut parents = HashMap::new();
    let mut gates = Vec::new();
    for (place, issue) in (first..).zip(issues) {
        for dependency in issue.items_of("dependencies") {
            match (
                dependency.text_of("type"),
                places.get(&dependency.text_of("dependsonid")),
            ) {
                (Some("blocks" | "conditional-blocks"), Some(&need)) => {
                    tasks[place].needs.push(need)
                }
                (Some("parent-child"), Some(&parent)) => drop(parents.insert(place, parent)),
                (Some("waits-for"), Some(&parent)) => gates.push((place, parent)),
                _ => {}
            }
        }
    }
    let mut implied = HashSet::new();
    for (&child, &parent) in &parents {
        let above = std::iter::successors(Some(parent), |place| parents.get(place).copied());
        let above: Vec<_> = above.take(MAX_DEPTH).collect();
        for &epic in &above {
            // An epic is often marked as blocked by its own children.
            let blockers = tasks[epic]
                .needs
                .iter()
                .filter(|need| parents.get(need) != Some(&epic));
            implied.extend(blockers.map(|&need| (child, need)));
            if tasks[epic].hold.as_deref() == Some("deferred") && !tasks[child].done {
                Status::Dropped.apply("deferred", &mut tasks[child]);
            }
        }
        implied.insert((parent, child));
        let waiting = gates.iter().filter(|(_, spawner)| *spawner == parent);
        implied.extend(waiting.map(|&(place, _)| (place, child)));
    }
    order::add_implied_needs(tasks, implied);
}

fn require(task: &Task) -> Result<()> {
    bd(&task.file, &["show", "--", &task.key]).map(drop)
}

/// Has `bd` close or reopen an issue, and copies its new line into the file.
///
/// The other lines stay, since a loop would take back any other change that it found there.
fn set_done(task: &Task, done: bool) -> Result<()> {
    let verb = if done { "close" } else { "reopen" };
    bd(&task.file, &[verb, "--", &task.key])?;
    let is_own = |line: &&str| json(line).is_some_and(|issue| issue["id"] == *task.key);
    let is_right =
        |line: &&str| json(line).is_some_and(|issue| (issue["status"] == "closed") == done);

    let export = bd(&task.file, &["export"])?;
    let new = export.lines().find(is_own).filter(is_right);
    let new = new.with_context(|| {
        format!(
            "`bd export` does not show that `bd {verb}` has changed {}",
            task.key
        )
    })?;
    let copy = TextFile::read(&task.file, MAX_BYTES)?;
    match copy.text.lines().find(is_own) {
        Some(old) if !is_right(&old) => {
            let text = copy.text.replacen(old, new, 1);
            files::replace(&task.file, &copy.encoding.encode(&text))
        }
        _ => Ok(()),
    }
}

/// Runs `bd` in the project of a list, and gives its output.
fn bd(list: &Path, args: &[&str]) -> Result<String> {
    let name = list.display();
    let program = which::which("bd").ok();
    let program = program.with_context(|| {
        format!(
            "{name} is a copy of Beads' database, so ralph ticks its tasks with `bd`; install that"
        )
    })?;
    let list = dunce::canonicalize(list)?;
    let project = list
        .ancestors()
        .skip(1)
        .find(|folder| !folder.ends_with(".beads"));
    // They would run the repository's code as the user, with no trust asked and outside any sandbox.
    let folders = list.ancestors().map(|folder| folder.join(".beads/hooks"));
    let mut hooks = folders.flat_map(|folder| HOOKS.map(|name| folder.join(name)));
    if let Some(hook) = hooks.find(|hook| hook.exists()) {
        bail!(
            "`bd` would run {}, which ralph does not allow; move it away for the loop",
            hook.display()
        );
    }
    let mut command = Command::new(program);
    command.args(args).current_dir(project.unwrap_or(&list));
    secrets::withhold(&mut command, &[]);
    let ran = Job::new(command, TIME_LIMIT).capture()?;
    ensure!(
        ran.exit.is_success(),
        text::with_detail(
            format!(
                "ralph ticks {name} through Beads, but `bd {}` {}",
                args.join(" "),
                ran.exit
            ),
            &secrets::line(&ran.stderr, 400)
        )
    );
    Ok(ran.stdout)
}
