//! Finds a project's task list, where none is named.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::file::entries;
use super::list::TaskList;

/// Where other tools keep their lists, best first. A `*` stands for any folder.
const USUAL_PLACES: &[&str] = &[
    "prd.json",
    "scripts/ralph/prd.json",
    "tasks.json",
    "tasks.yaml",
    "tasks.yml",
    ".ralph/fix_plan.md",
    "fix_plan.md",
    "@fix_plan.md",
    "tasks.md",
    "prd.md",
    "todo.md",
    "plan.md",
    "specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    ".taskmaster/tasks/tasks.json",
    "tasks/tasks.json",
    "feature_list.json",
    "backlog/tasks",
    ".beads/issues.jsonl",
];

/// The project's task list, where none is named.
pub fn find(project: &Path) -> Result<PathBuf> {
    let mut refusal = None;
    for place in USUAL_PLACES {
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
    match refusal {
        Some(error) => Err(error),
        None => {
            bail!("found no task list, such as prd.json, tasks.json or tasks.md; name the file")
        }
    }
}
