//! A whole task list: reading it, asking it what is next, and ticking a task.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::file::ListFile;
use super::format::Recognition;
use super::task::{ListContents, Marker, Task};
use super::{formats, order};
use crate::sys::{files, text};

pub(super) const MAX_TASKS: usize = 20_000;

/// The tasks of a file, or of a folder of Markdown files.
#[derive(Clone, Debug, Default)]
pub struct TaskList {
    contents: ListContents,
}

impl TaskList {
    /// Reads a file, or a folder of Markdown files.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &ListFile::read_all(path)?)
    }

    fn parse(path: &Path, list_files: &[ListFile]) -> Result<Self> {
        let mut list = Self::default();
        add_files(list_files, &mut list.contents)?;
        ensure!(
            list.contents.tasks.len() <= MAX_TASKS,
            "{} has more than {MAX_TASKS} tasks; split it",
            path.display()
        );
        if list.contents.tasks.is_empty() {
            let form = match path
                .extension()
                .map(|end| end.to_string_lossy().to_lowercase())
                .as_deref()
            {
                Some("json") => {
                    r#"in a list, as `{"tasks": [{"title": "Do this", "completed": false}]}`"#
                }
                Some("jsonl") => "with `bd create`, and then this file with `bd export`",
                Some("yaml" | "yml") => "under `tasks:`, as `- title: Do this`",
                _ => "on a line of its own, as `- [ ] Do this`",
            };
            let doubt = list.warnings().into_iter().next();
            let doubt = doubt.map(|doubt| format!(". {doubt}")).unwrap_or_default();
            bail!("{} has no tasks; write each {form}{doubt}", path.display());
        }
        order::refuse_cycles(&list.contents.tasks)?;
        list.make_keys_unique();
        Ok(list)
    }

    /// Every task, in file order.
    pub fn tasks(&self) -> &[Task] {
        &self.contents.tasks
    }

    /// Whether a tick runs another tool, which may write files of its own.
    pub fn has_database(&self) -> bool {
        self.contents.database.is_some()
    }

    /// The task with this key.
    pub fn get(&self, key: &str) -> Option<&Task> {
        self.contents.tasks.iter().find(|task| task.key == key)
    }

    /// The task to take now, passing over those in `skip` and all that wait for them.
    pub fn next(&self, skip: &[String]) -> Option<&Task> {
        order::next(&self.contents.tasks, &key_set(skip))
    }

    /// The tasks that may start now, beside each other and those in `running`, from the best to the worst.
    ///
    /// A task is running until it is ticked. With none running, the first is [`Self::next`].
    pub fn ready(&self, running: &[String], skip: &[String]) -> Vec<&Task> {
        order::ready(&self.contents.tasks, &key_set(running), &key_set(skip))
    }

    /// The open tasks that this one names as its dependencies.
    pub fn awaited_by<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        task.needs
            .iter()
            .map(|&need| &self.contents.tasks[need])
            .filter(|need| need.is_awaited())
    }

    /// What the list holds that is not understood, or that will keep a loop from finishing, each with its line.
    pub fn warnings(&self) -> Vec<String> {
        let mut doubts = self.contents.doubts.clone();
        for task in self.tasks().iter().filter(|task| task.is_due()) {
            let unwanted = self.awaited_by(task).find(|need| need.optional);
            let why = match (&task.hold, unwanted) {
                (Some(hold), _) => format!("is {hold}"),
                (None, Some(need)) => {
                    let hold = need.hold.as_deref().unwrap_or_default();
                    format!("waits for {}, which is {hold}", need.name())
                }
                (None, None) if self.awaited_by(task).any(|need| need.stage > task.stage) => {
                    "waits for one of a later phase".into()
                }
                (None, None) => continue,
            };
            let remark = format!("the task {why}, so a loop will leave it open");
            doubts.add(&task.file, task.line, remark);
        }
        doubts.sentences()
    }

    /// Whether a tick changes nothing but the list's files, so that git can take it back.
    pub fn is_only_files(&self) -> bool {
        self.contents.database.is_none()
    }

    /// Fails if ticks go through another tool, and that does not work.
    pub fn require_tickable(&self) -> Result<()> {
        match (self.contents.database, self.next(&[])) {
            (Some(database), Some(task)) => (database.require)(task),
            _ => Ok(()),
        }
    }

    /// How many of the tasks that are not optional are done, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        let required = || self.contents.tasks.iter().filter(|task| !task.optional);
        (
            required().filter(|task| task.done).count(),
            required().count(),
        )
    }

    /// The branch that the list asks to be worked on.
    pub fn branch(&self) -> Option<&str> {
        self.contents.branch.as_deref()
    }

    /// Ticks a task or opens it again, in the file as it is now.
    pub fn set_done(path: &Path, key: &str, done: bool) -> Result<()> {
        let mut list_files = ListFile::read_all(path)?;
        let mut list = Self::parse(path, &list_files)?;
        let place = list.contents.tasks.iter().position(|task| task.key == key);
        let place =
            place.with_context(|| format!("{} no longer has the task `{key}`", path.display()))?;
        let was_done = std::mem::replace(&mut list.contents.tasks[place].done, done);
        let task = &list.contents.tasks[place];
        if let Some(database) = list.contents.database.filter(|_| was_done != done) {
            return (database.set_done)(task, done);
        }
        let mut edits = list.stale_groups(task);
        if was_done != done {
            edits.extend(task.markers.iter().map(|marker| (marker, done)));
        }
        if edits.is_empty() {
            return Ok(());
        }
        let Some(own) = list_files.iter().position(|file| file.path == task.file) else {
            return Ok(());
        };
        list_files[own].mark(edits);

        let states = |list: &Self| {
            list.contents
                .tasks
                .iter()
                .map(|task| (task.key.clone(), task.done))
                .collect::<Vec<_>>()
        };
        let is_sound =
            Self::parse(path, &list_files).is_ok_and(|after| states(&after) == states(&list));
        ensure!(
            is_sound,
            list_files[own].error(
                task.line,
                "cannot mark this task; give it its own `completed: false`"
            )
        );
        files::replace(&task.file, &list_files[own].bytes())
    }

    /// The groups above a task whose boxes do not say whether their tasks are done.
    fn stale_groups(&self, task: &Task) -> Vec<(&Marker, bool)> {
        let above = |task: &Task| {
            std::iter::successors(task.group, |&group| self.contents.groups[group].parent)
        };
        let open: HashSet<_> = self
            .contents
            .tasks
            .iter()
            .filter(|task| task.is_due())
            .flat_map(above)
            .collect();
        let groups =
            above(task).map(|group| (&self.contents.groups[group], !open.contains(&group)));
        groups
            .filter(|(group, done)| group.done != *done)
            .flat_map(|(group, done)| group.markers.iter().map(move |marker| (marker, done)))
            .collect()
    }

    /// Tells tasks with the same key apart by their context, and then by their order.
    fn make_keys_unique(&mut self) {
        let mut uses = HashMap::<_, usize>::new();
        for task in &self.contents.tasks {
            *uses.entry(task.key.clone()).or_default() += 1;
        }
        let mut twins = HashMap::<_, usize>::new();
        for task in self
            .contents
            .tasks
            .iter_mut()
            .filter(|task| uses[&task.key] > 1)
        {
            let key = format!("{} @{}", task.key, &text::fingerprint(&task.context)[..8]);
            let place = twins.entry(key.clone()).or_default();
            *place += 1;
            task.key = format!("{key}.{place}");
        }
    }
}

/// Has the first format that recognises all the files read them, or else the first that recognises each.
fn add_files(list_files: &[ListFile], contents: &mut ListContents) -> Result<()> {
    for format in formats::ALL {
        if format.add_folder(list_files, contents)? == Recognition::Read {
            return Ok(());
        }
    }
    for file in list_files {
        for format in formats::ALL {
            if format.add_tasks(file, contents)? == Recognition::Read {
                break;
            }
        }
    }
    Ok(())
}

fn key_set(keys: &[String]) -> HashSet<&str> {
    keys.iter().map(String::as_str).collect()
}
