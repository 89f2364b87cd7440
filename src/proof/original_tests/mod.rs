//! Puts the tests, and the settings of the checks, back as they were when a task began.
//!
//! `judge` gives each changed file an effect. If none alters an old test or a setting, there is nothing to run. Otherwise
//! all that the work did to the tests is undone, its new tests included, since those may lean on what is put back.

mod commands;
mod compare;
mod hidden;
mod inline;
mod items;
mod judge;
mod paths;
mod reach;
mod settings;
mod tokens;
mod untracked;
mod work;

use std::path::Path;

use anyhow::Result;

use self::compare::Effect;
use self::judge::Finding;
use self::paths::Role;
use self::reach::Reach;
use self::tokens::Language;
pub use self::untracked::keep_untracked;
use self::work::Work;
use crate::store::model::{Baseline, Check, TreeId};
use crate::workspace::git::{Git, TreeEntry, TreePath};

/// What the settings of coverage tools call their floor.
const FLOOR_SIGNS: [&str; 10] = [
    "fail_under",
    "fail-under",
    "coverageThreshold",
    "check-coverage",
    "checkCoverage",
    "thresholds",
    "--100",
    "--test-coverage-",
    "<minimum>",
    "violationRules",
];
/// Where a floor is set, other than in a command.
const FLOOR_FILES: [&str; 10] = [
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "package.json",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "vite.config.ts",
    "vite.config.js",
    "vite.config.mjs",
];

/// The new code, with the tests and the checks' settings as they were.
pub struct OriginalTests {
    pub tree: TreeId,
    /// The paths that were put back.
    pub changed: Vec<String>,
    /// New files that act on the tests and that git now ignores. A copy of `tree` must not have them.
    pub hidden: Vec<String>,
    /// The checks to run on `tree`. They lack what only lints, unless its own settings were put back: an old test's style
    /// says nothing about the new code.
    pub checks: Vec<Check>,
}

/// `None` if the work changes, moves or deletes no existing test, and nothing about how the checks run.
pub fn restore(
    git: Git,
    project: &Path,
    began: &TreeId,
    now: &TreeId,
    checks: &[Check],
    baseline: &Baseline,
) -> Result<Option<OriginalTests>> {
    let (began, now) = &untracked::add_to_trees(git, baseline, began, now)?;
    let project = folder_of(git, project);
    let work = Work::new(git, began, now)?;
    let reach = Reach::of(&work, &project, checks)?;
    let mut findings = judge::findings(&work, &reach)?;
    let mut hidden = hidden::by_new_rules(&work, &mut findings)?;
    hidden.extend(hidden::since_start(&work, baseline)?);
    let altering = findings.iter().filter(|it| it.effect == Effect::Alters);
    let mut changed: Vec<_> = altering.map(|it| it.file.path().to_owned()).collect();
    changed.extend(hidden.iter().cloned());
    changed.sort();
    changed.dedup();
    if changed.is_empty() {
        return Ok(None);
    }
    let checks = checks_to_run(&work, &project, checks, &findings)?;
    if checks.iter().all(|check| check.fix) {
        return Ok(None);
    }
    let needs_new_tests = has_coverage_floor(&work, &project, &reach)? || !work.had_tests()?;
    let mut edits = Vec::new();
    for finding in findings {
        let file = finding.file;
        let is_named = file.is_new() && file.role.is_test() && reach.named.contains(file.path());
        if (needs_new_tests || is_named) && is_safe_to_keep(&work, &finding)? {
            continue;
        }
        // Cargo builds such a file only where the code declares it, and the code may need it.
        let is_module = file.path().contains("src/")
            && file.path().ends_with(".rs")
            && !file.path().ends_with("/mod.rs");
        if is_module && file.is_new() && file.role.is_test() {
            continue;
        }
        if needs_new_tests {
            edits.extend(new_version_beside(&work, &finding)?);
        }
        edits.push((file.change.path.clone(), undone(git, finding)?));
    }
    let tree = git.edit_tree(now, &edits)?.into();
    Ok(Some(OriginalTests {
        tree,
        changed,
        hidden,
        checks,
    }))
}

/// The project's path from the top of the repository.
fn folder_of(git: Git, project: &Path) -> String {
    crate::sys::paths::slashed(project.strip_prefix(git.top).unwrap_or(Path::new("")))
}

/// The entry that undoes a finding, or `None` to remove its file.
fn undone(git: Git, finding: Finding) -> Result<Option<TreeEntry>> {
    let change = &finding.file.change;
    let Some(text) = finding.text else {
        return Ok(change.old.clone());
    };
    let file = change
        .old
        .iter()
        .chain(&change.new)
        .find(|entry| entry.is_file());
    Ok(Some(TreeEntry {
        mode: file.map_or("100644", |entry| &entry.mode).to_owned(),
        id: git.write_blob(text.into())?,
    }))
}

/// Whether the checks demand a share of coverage, which new code only has with its new tests.
fn has_coverage_floor(work: &Work, project: &str, reach: &Reach) -> Result<bool> {
    let has_floor = |text: &str| FLOOR_SIGNS.iter().any(|sign| text.contains(sign));
    for path in work
        .old_paths()?
        .iter()
        .filter(|path| path.starts_with(project))
    {
        let may_set_it =
            Role::of(path) == Role::RunnerSettings || FLOOR_FILES.contains(&paths::file_name(path));
        if may_set_it && work.old_text(path)?.is_some_and(|text| has_floor(&text)) {
            return Ok(true);
        }
    }
    Ok(has_floor(&reach.text) || reach.text.contains("-coverprofile"))
}

/// Whether a file of tests can stay as it is now, with no effect on the old tests.
fn is_safe_to_keep(work: &Work, finding: &Finding) -> Result<bool> {
    let file = finding.file;
    let Role::TestCode(language) = file.role else {
        return Ok(finding.effect == Effect::Adds);
    };
    let (old, Some(new)) = work.texts(file)? else {
        return Ok(false);
    };
    Ok(if paths::file_name(file.path()) == "conftest.py" {
        compare::effect_on_file(old.unwrap_or_default(), new, language) != Effect::Alters
    } else {
        // A test file's own hooks stay within it, except in Go, and for Mocha.
        let has_local_hooks =
            matches!(language, Language::Python | Language::Java | Language::Rust)
                || work
                    .old_text("package.json")?
                    .is_none_or(|it| !it.contains("mocha"))
                    && language == Language::JavaScript;
        finding.effect == Effect::Adds
            || (file.is_new()
                && paths::is_test_name(file.path())
                && has_local_hooks
                && !compare::has_leak(new, language))
    })
}

/// The new version of an altered test file under another name, so that its new tests count towards coverage.
fn new_version_beside(
    work: &Work,
    finding: &Finding,
) -> Result<Option<(TreePath, Option<TreeEntry>)>> {
    let file = finding.file;
    let path = file.path();
    let (
        Role::TestCode(language @ (Language::Python | Language::JavaScript)),
        (Some(old), Some(new)),
    ) = (file.role, work.texts(file)?)
    else {
        return Ok(None);
    };
    let is_helper = language == Language::Python && !paths::is_test_name(path);
    if is_helper || (compare::has_leak(new, language) && !compare::has_leak(old, language)) {
        return Ok(None);
    }
    let name = paths::file_name(path);
    let renamed = match name.strip_prefix("test") {
        Some(rest) => format!("test_now{rest}"),
        None => format!("now_{name}"),
    };
    let beside = paths::join(paths::folder(path), &renamed).unwrap_or(renamed);
    Ok(Some((beside.as_bytes().into(), file.change.new.clone())))
}

fn checks_to_run(
    work: &Work,
    project: &str,
    checks: &[Check],
    findings: &[Finding],
) -> Result<Vec<Check>> {
    let is_needed = |command: &str| {
        let mut reach = Reach::default();
        reach.add(work, project, command)?;
        let is_its_setting = |finding: &Finding| {
            let path = finding.file.path();
            match finding.file.role {
                Role::LinterSettings(words) => reach.mentions(words),
                _ => {
                    reach.files.contains(path)
                        || settings::Format::of(path).is_some()
                        || path.ends_with(".gitignore")
                }
            }
        };
        anyhow::Ok(!reach.only_lints() || findings.iter().any(is_its_setting))
    };
    let mut needed = Vec::new();
    for check in checks {
        let is_plain_chain =
            !check.run.contains(['"', '\'', '(', '|', ';', '\n']) && !check.run.contains("cd ");
        let commands = if is_plain_chain {
            check.run.split("&&").collect()
        } else {
            vec![&*check.run]
        };
        let mut kept = Vec::new();
        for command in commands {
            if check.fix || is_needed(command)? {
                kept.push(command);
            }
        }
        if !kept.is_empty() {
            needed.push(Check {
                run: kept.join("&&").trim().to_owned(),
                ..check.clone()
            });
        }
    }
    Ok(needed)
}
