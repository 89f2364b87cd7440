//! The task lists that people already own, told apart by content. Ticking a task changes its marker and nothing else.

mod checkbox;
mod markdown;
mod order;
mod outline;
mod records;
mod source;
mod tree;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use source::{Marker, Source};

use crate::sys::{files, text};

const MAX_BYTES: u64 = 8 << 20;
const MAX_TASKS: usize = 20_000;

/// Where other tools keep their lists, best first. A `*` stands for any folder.
const USUAL_PLACES: &str = "prd.json scripts/ralph/prd.json tasks.json tasks.yaml tasks.yml .ralph/fix_plan.md \
                            fix_plan.md @fix_plan.md tasks.md prd.md todo.md plan.md specs/*/tasks.md \
                            .kiro/specs/*/tasks.md";

#[derive(Clone, Debug, Default)]
pub struct Task {
    /// Names the task within its list, wherever it moves and whether or not it is ticked.
    pub key: String,
    /// What the file calls it: `US-001`, `T004`, `2.1`.
    pub id: Option<String>,
    pub title: String,
    /// All else that the file says about it, for the prompt.
    pub details: String,
    pub done: bool,
    /// It is never taken, and nothing waits for it.
    pub optional: bool,
    pub file: PathBuf,
    pub line: usize,
    /// The lowest goes first.
    priority: f64,
    /// Its phase or wave, which starts once all lower ones are done.
    stage: usize,
    /// The places in the list of the tasks that it depends on.
    needs: Vec<usize>,
    /// The place in [`TaskList::groups`] of the task that it is part of.
    group: Option<usize>,
    /// What tells it from another task with the same key.
    context: String,
    marker: Marker,
}

impl Task {
    /// Whether it stands between the list and its end.
    pub fn is_due(&self) -> bool {
        !self.done && !self.optional
    }
}

/// A checkbox that only sums up the tasks under it.
#[derive(Clone, Debug)]
struct Group {
    done: bool,
    marker: Marker,
    parent: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct TaskList {
    tasks: Vec<Task>,
    groups: Vec<Group>,
    branch: Option<String>,
}

impl TaskList {
    /// Reads a file, or a folder of Markdown files.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &Source::read_all(path)?)
    }

    fn parse(path: &Path, sources: &[Source]) -> Result<Self> {
        let mut list = Self::default();
        for source in sources {
            source.add_tasks(&mut list)?;
            ensure!(
                list.tasks.len() <= MAX_TASKS,
                "{} has more than {MAX_TASKS} tasks; split it",
                path.display()
            );
        }
        if list.tasks.is_empty() {
            let form = match path
                .extension()
                .map(|end| end.to_string_lossy().to_lowercase())
                .as_deref()
            {
                Some("json") => {
                    r#"in a list, as `{"tasks": [{"title": "Do this", "completed": false}]}`"#
                }
                Some("yaml" | "yml") => "under `tasks:`, as `- title: Do this`",
                _ => "on a line of its own, as `- [ ] Do this`",
            };
            bail!("{} has no tasks; write each {form}", path.display());
        }
        order::refuse_cycles(&list.tasks)?;
        list.make_keys_unique();
        Ok(list)
    }

    /// In file order.
    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    pub fn get(&self, key: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.key == key)
    }

    /// The task to take now, passing over those in `skip` and all that wait for them.
    pub fn next(&self, skip: &[String]) -> Option<&Task> {
        order::next(&self.tasks, &skip.iter().map(String::as_str).collect())
    }

    /// The open tasks that this one names as its dependencies.
    pub fn awaited_by<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        task.needs
            .iter()
            .map(|&need| &self.tasks[need])
            .filter(|need| need.is_due())
    }

    /// How many of the tasks that are not optional are done, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        let required = || self.tasks.iter().filter(|task| !task.optional);
        (
            required().filter(|task| task.done).count(),
            required().count(),
        )
    }

    /// The branch that the list asks to be worked on.
    pub fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    /// Ticks a task or opens it again, in the file as it is now.
    pub fn set_done(path: &Path, key: &str, done: bool) -> Result<()> {
        let mut sources = Source::read_all(path)?;
        let mut list = Self::parse(path, &sources)?;
        let place = list.tasks.iter().position(|task| task.key == key);
        let place =
            place.with_context(|| format!("{} no longer has the task `{key}`", path.display()))?;
        let changes = std::mem::replace(&mut list.tasks[place].done, done) != done;
        let task = &list.tasks[place];
        let mut edits = list.stale_groups(task);
        edits.extend(changes.then_some((&task.marker, done)));
        let Some(file) = sources
            .iter()
            .position(|source| source.path == task.file)
            .filter(|_| !edits.is_empty())
        else {
            return Ok(());
        };
        sources[file].mark(edits);

        let states = |list: &Self| {
            list.tasks
                .iter()
                .map(|task| (task.key.clone(), task.done))
                .collect::<Vec<_>>()
        };
        let is_sound =
            Self::parse(path, &sources).is_ok_and(|after| states(&after) == states(&list));
        ensure!(
            is_sound,
            sources[file].error(
                task.line,
                "cannot mark this task; give it its own `completed: false`"
            )
        );
        files::replace(&task.file, &sources[file].bytes())
    }

    /// The groups above a task whose boxes do not say whether their tasks are done.
    fn stale_groups(&self, task: &Task) -> Vec<(&Marker, bool)> {
        let above =
            |task: &Task| std::iter::successors(task.group, |&group| self.groups[group].parent);
        let open: HashSet<_> = self
            .tasks
            .iter()
            .filter(|task| task.is_due())
            .flat_map(above)
            .collect();
        let groups = above(task).map(|group| (&self.groups[group], !open.contains(&group)));
        groups
            .filter(|(group, done)| group.done != *done)
            .map(|(group, done)| (&group.marker, done))
            .collect()
    }

    fn make_keys_unique(&mut self) {
        let mut uses = HashMap::<_, usize>::new();
        for task in &self.tasks {
            *uses.entry(task.key.clone()).or_default() += 1;
        }
        let mut twins = HashMap::<_, usize>::new();
        for task in self.tasks.iter_mut().filter(|task| uses[&task.key] > 1) {
            let key = format!("{} @{}", task.key, &text::fingerprint(&task.context)[..8]);
            let place = twins.entry(key.clone()).or_default();
            *place += 1;
            task.key = format!("{key}.{place}");
        }
    }
}

/// The key of a task without an id. Agents strike out and decorate what they finish, so that is left aside.
fn key_of(title: &str) -> String {
    let plain = title
        .replace(['*', '~', '`', '✅', '✓', '✔', '\u{FE0F}'], "")
        .to_lowercase();
    let key = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    if key.len() <= 200 {
        key
    } else {
        format!("{} {}", text::clip(&key, 60), text::fingerprint(&key))
    }
}

/// The project's task list, where none is named.
pub fn find(project: &Path) -> Result<PathBuf> {
    let mut refusal = None;
    for place in USUAL_PLACES.split(' ') {
        let found = place
            .split('/')
            .fold(vec![project.to_owned()], |folders, name| {
                folders
                    .iter()
                    .flat_map(|folder| entries(folder, |entry| name == "*" || entry == name))
                    .collect()
            });
        match &found[..] {
            [] => {}
            // These names are also given to prose.
            [file] if place.ends_with(".md") => match TaskList::read(file) {
                Ok(_) => return Ok(file.clone()),
                Err(error) => refusal = refusal.or(Some(error)),
            },
            [file] => return Ok(file.clone()),
            several => {
                let names = several
                    .iter()
                    .map(|file| file.strip_prefix(project).unwrap_or(file).to_string_lossy());
                bail!(
                    "there are several task lists; name one of {}",
                    names.collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
    refusal.map_or_else(
        || bail!("found no task list, such as prd.json, tasks.json or tasks.md; name the file"),
        Err,
    )
}

/// What a folder holds, in order, chosen by name in lower case.
fn entries(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = all.filter(|entry| is_wanted(&entry.file_name().to_string_lossy().to_lowercase()));
    let mut paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
