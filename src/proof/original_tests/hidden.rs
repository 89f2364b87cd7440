//! What git's ignore rules hide: from the trees that ralph compares, and from tools that follow those rules.

use anyhow::Result;
use ignore::gitignore::GitignoreBuilder;

use super::compare::Effect;
use super::judge::Finding;
use super::paths::{self, Role};
use super::work::Work;
use crate::store::model::Baseline;
use crate::sys::paths::slashed;
use crate::workspace::stamps;

/// Adds a finding for each `.gitignore` that now hides old code. Gives the new tests and settings that such rules hide.
pub fn by_new_rules<'w>(work: &'w Work, findings: &mut Vec<Finding<'w>>) -> Result<Vec<String>> {
    let mut hidden = Vec::new();
    for file in work
        .files
        .iter()
        .filter(|file| paths::file_name(file.path()) == ".gitignore")
    {
        let (old, Some(new)) = work.texts(file)? else {
            continue;
        };
        let mut rules = GitignoreBuilder::new("");
        for line in new
            .lines()
            .filter(|line| !old.unwrap_or_default().lines().any(|old| old == *line))
        {
            // Git skips a rule that it cannot read, too.
            let _ = rules.add_line(None, line);
        }
        let rules = rules.build()?;
        let folder = file.path().trim_end_matches(".gitignore");
        let hides = |path: &str| {
            path.strip_prefix(folder).is_some_and(|inside| {
                rules
                    .matched_path_or_any_parents(inside.trim_end_matches('/'), path.ends_with('/'))
                    .is_ignore()
            })
        };
        let old_paths = work.old_paths()?;
        let is_code = |path: &str| super::tokens::Language::of(path).is_some();
        if old_paths.iter().any(|path| is_code(path) && hides(path)) {
            findings.retain(|finding| finding.file.path() != file.path());
            findings.push(Finding {
                file,
                effect: Effect::Alters,
                text: None,
            });
        }
        for ignored in work.git.ignored()? {
            let ignored = slashed(&ignored);
            let on_disk = work.git.top.join(&ignored);
            let mut files = vec![ignored.clone()];
            if on_disk.is_dir() {
                let prefix = format!("{}/", ignored.trim_end_matches('/'));
                // Any other folder is output, or installed packages.
                let was_there = old_paths.iter().any(|path| path.starts_with(&prefix))
                    || prefix.ends_with(".cargo/");
                let inside = if was_there {
                    stamps::walk(&on_disk)?
                } else {
                    Vec::new()
                };
                files = inside
                    .iter()
                    .map(|name| format!("{prefix}{name}"))
                    .collect();
            }
            hidden.extend(
                files
                    .into_iter()
                    .filter(|path| hides(path) && acts_on_tests(path) && !old_paths.contains(path)),
            );
        }
    }
    Ok(hidden)
}

/// The files that act on the tests, that git ignores by any rule, and that were not there when the loop began.
pub fn since_start(work: &Work, baseline: &Baseline) -> Result<Vec<String>> {
    // Only a loop has taken stock of them.
    if baseline.opened.is_none() {
        return Ok(Vec::new());
    }
    let mut ignored = work.git.ignored_entries()?;
    // A build may well write tests, so only what could act on the others counts.
    let is_setting = |path: &str| {
        acts_on_tests(path)
            && (!Role::of(path).is_test()
                || path.ends_with("conftest.py")
                || path.ends_with("_test.go"))
    };
    ignored.retain(|path| {
        !path.ends_with('/')
            && is_setting(path)
            && !baseline.ignored.contains(path)
            && work.file(path).is_none()
    });
    Ok(ignored)
}

fn acts_on_tests(path: &str) -> bool {
    let is_installed = path.split('/').any(|part| part == "node_modules");
    !is_installed
        && (matches!(Role::of(path), Role::TestCode(_) | Role::RunnerSettings)
            || paths::shadows_runner(path))
}
