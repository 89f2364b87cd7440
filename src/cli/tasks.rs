//! `ralph tasks`: a task list, as a loop would read it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::config::project;
use crate::sys::{terminal, text};
use crate::tasks;
use crate::tasks::{Task, TaskList};

/// The arguments of `ralph tasks`.
#[derive(clap::Args)]
pub struct TasksCommand {
    /// The list, or a folder of Markdown lists [default: prd.json, tasks.json, tasks.md or another usual name]
    file: Option<PathBuf>,
    /// Print the tasks as JSON
    #[arg(long)]
    json: bool,
}

impl TasksCommand {
    pub fn run(self) -> Result<ExitCode> {
        let path = match self.file {
            Some(file) => file,
            None => find()?,
        };
        let list = TaskList::read(&path)?;
        let ready = list.ready(&[], &[]);
        let ready_keys: HashSet<_> = ready.iter().map(|task| &task.key).collect();
        let is_next = |task: &Task| ready.first().is_some_and(|next| next.key == task.key);
        if self.json {
            let tasks = list.tasks().iter().map(|task| {
                let after: Vec<_> = list.awaited_by(task).map(|need| &need.key).collect();
                json!({
                    "title": task.title, "done": task.done, "next": is_next(task), "optional": task.optional,
                    "id": task.id, "key": task.key, "line": task.line, "details": task.details,
                    "ready": ready_keys.contains(&task.key), "after": after, "hold": task.hold,
                })
            });
            say!("{:#}", tasks.collect::<serde_json::Value>())?;
        } else {
            let rows: Vec<_> = list
                .tasks()
                .iter()
                .map(|task| row(&list, task, is_next(task)))
                .collect();
            let (done, total) = list.progress();
            let name = text::printable(&path.to_string_lossy()).into_owned();
            say!(
                "{}\n\n{name}: {done} of {} done",
                rows.join("\n"),
                text::count(total, "task")
            )?;
            if ready.len() > 1 {
                let names: Vec<_> = ready.iter().map(|task| task.name()).collect();
                say!(
                    "With --parallel, {} can run together now: {}",
                    names.len(),
                    text::listing(&names)
                )?;
            }
        }
        for warning in list.warnings() {
            terminal::print_error(&format!("Warning: {warning}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The task list in the current folder, or else at the project's root.
fn find() -> Result<PathBuf> {
    let here = dunce::canonicalize(".")?;
    let project = project::current()?;
    let path = tasks::find(&here).or_else(|error| tasks::find(&project).map_err(|_| error))?;
    Ok(path.strip_prefix(&here).unwrap_or(&path).to_owned())
}

/// A task's line in the listing.
fn row(list: &TaskList, task: &Task, is_next: bool) -> String {
    let awaited: Vec<_> = list.awaited_by(task).map(Task::name).collect();
    let note = match (&task.hold, task.optional, &awaited[..]) {
        (Some(hold), ..) => format!(" ({hold})"),
        (None, true, _) => " (optional)".into(),
        (None, false, [_, ..]) if !task.done => format!(" (after {})", text::listing(&awaited)),
        _ => String::new(),
    };
    let label = text::one_line(
        &format!("{} {}", task.id.as_deref().unwrap_or_default(), task.title),
        200,
    );
    let pointer = if is_next { '>' } else { ' ' };
    let mark = if task.done { 'x' } else { ' ' };
    format!("{pointer} [{mark}] {label}{}", text::printable(&note))
}
