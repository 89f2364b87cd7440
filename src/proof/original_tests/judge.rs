//! Decides for each changed file what it does to the checks, and how it is put back.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::compare::{self, Effect};
use super::inline;
use super::paths::{self, Role};
use super::reach::{self, Reach};
use super::settings::{self, Format};
use super::tokens::Language;
use super::work::{File, Work};

/// What a changed file does to the tests or to their settings, and how that is undone.
pub struct Finding<'w> {
    pub file: &'w File,
    pub effect: Effect,
    /// What the file is to hold, where that is not just what it held before.
    pub text: Option<String>,
}

/// The changed files that have to do with the checks.
pub fn findings<'w>(work: &'w Work, reach: &Reach) -> Result<Vec<Finding<'w>>> {
    let mut findings = Vec::new();
    for file in &work.files {
        findings.extend(judge(work, reach, file)?);
    }
    follow_moved_rust_tests(work, &mut findings)?;
    findings.retain(|finding| finding.effect != Effect::None);
    Ok(findings)
}

fn judge<'w>(work: &Work, reach: &Reach, file: &'w File) -> Result<Option<Finding<'w>>> {
    let path = file.path();
    let whole = |effect| {
        Some(Finding {
            file,
            effect,
            text: None,
        })
    };
    let altered = |text| Finding {
        file,
        effect: Effect::Alters,
        text: Some(text),
    };
    // The first tests of a project come with their settings.
    let is_first_setting = || anyhow::Ok(file.is_new() && !work.had_tests()?);

    if file.is_new() && (paths::shadows_runner(path) || hides_go_tests(work, path)?) {
        return Ok(whole(Effect::Alters));
    }
    if file.role != Role::TestData
        && !file.is_deleted()
        && let Some(format) = Format::of(path)
    {
        let is_new_package = file.is_new()
            && !work
                .old_paths()?
                .iter()
                .any(|old| old.starts_with(paths::folder(path)));
        if is_new_package || is_first_setting()? {
            return Ok(None);
        }
        let (old, Some(new)) = work.texts(file)? else {
            return Ok(whole(Effect::Alters));
        };
        let folder = work.git.top.join(paths::folder(path));
        return Ok(format
            .restore(old.unwrap_or_default(), new, reach, &folder)?
            .map(altered));
    }
    let is_reached = reach.files.contains(path);
    Ok(match file.role {
        Role::RunnerSettings if is_first_setting()? => None,
        Role::RunnerSettings => whole(Effect::Alters),
        Role::LinterSettings(words) if reach.mentions(words) && !is_first_setting()? => {
            whole(Effect::Alters)
        }
        Role::LinterSettings(_) => None,
        Role::TestCode(language) => whole(effect_on_test_code(work, file, language)?),
        _ if is_reached && file.is_new() && reach::shadows_task_file(work, path)? => {
            whole(Effect::Alters)
        }
        _ if is_reached && !file.is_new() => match work.texts(file)? {
            (Some(old), Some(new)) => restore_script(work, reach, path, old, new).map(altered),
            _ => whole(Effect::Alters),
        },
        Role::TestData => whole(effect_on_test_data(work, file)?),
        // A deleted manifest takes its settings with it, unless its whole package has gone.
        Role::Other if file.is_deleted() && Format::of(path).is_some() => {
            let folder = work.git.top.join(paths::folder(path));
            let old = work.texts(file)?.0.unwrap_or_default();
            let restored = Format::of(path)
                .map(|format| format.restore(old, "", reach, &folder))
                .transpose()?
                .flatten();
            if folder.is_dir() {
                restored.map(altered)
            } else {
                None
            }
        }
        Role::Other => judge_source(work, file)?,
    })
}

fn judge_source<'w>(work: &Work, file: &'w File) -> Result<Option<Finding<'w>>> {
    let path = file.path();
    if let Some(language) = Language::of(path) {
        let (old, Some(new)) = work.texts(file)? else {
            return Ok(None);
        };
        let old = old.unwrap_or_default();
        if !inline::may_have_tests(old, language) && !inline::may_have_tests(new, language) {
            return Ok(None);
        }
        let (effect, text) = inline::restore(old, new, language);
        return Ok(Some(Finding {
            file,
            effect,
            text: Some(text),
        }));
    }
    if file.is_new() || !["md", "rst", "txt"].contains(&paths::extension(path)) {
        return Ok(None);
    }
    let (Some(old), new) = work.texts(file)? else {
        return Ok(None);
    };
    let crate_root = paths::join(paths::folder(path), "src/lib.rs").unwrap_or_default();
    let inclusion = format!("{}\")", paths::file_name(path));
    let is_crate_doc = work
        .old_text(&crate_root)?
        .is_some_and(|root| root.contains(&inclusion));
    let language = if is_crate_doc {
        Language::Rust
    } else {
        Language::Python
    };
    let is_altered = !inline::keeps_examples(old, new.unwrap_or_default(), language);
    Ok(is_altered.then_some(Finding {
        file,
        effect: Effect::Alters,
        text: None,
    }))
}

fn effect_on_test_code(work: &Work, file: &File, language: Language) -> Result<Effect> {
    let path = file.path();
    let (old, new) = match work.texts(file)? {
        (None, Some(new)) if file.is_new() => ("", new),
        (Some(old), Some(new)) => (old, new),
        _ => return Ok(Effect::Alters),
    };
    if file.is_new() && !work.had_tests()? {
        return Ok(Effect::Adds);
    }
    let effect = compare::effect_on_file(old, new, language);
    let is_shared = paths::file_name(path) == "conftest.py";
    let lower = old.to_lowercase();
    // Code with no sign of a test in it may be what a test expects, down to its layout.
    let is_sample = !["test", "assert", "expect", "describe"]
        .iter()
        .any(|sign| lower.contains(sign));
    let changes_mode = file
        .change
        .old
        .as_ref()
        .zip(file.change.new.as_ref())
        .is_some_and(|(old, new)| old.mode != new.mode);
    Ok(match effect {
        _ if changes_mode => Effect::Alters,
        Effect::None if file.is_new() => Effect::Adds,
        Effect::None if is_sample && !paths::is_test_name(path) => Effect::Alters,
        // A fixture there reaches every test below it, and takes the place of any other of its name.
        Effect::Adds if is_shared => Effect::Alters,
        Effect::Adds if file.is_new() && shadows_source(work, path)? => Effect::Alters,
        effect => effect,
    })
}

/// Whether a new helper has the name of a module of the product, which the tests might then no longer import.
fn shadows_source(work: &Work, path: &str) -> Result<bool> {
    let name = match paths::stem(path) {
        "__init__" | "index" | "mod" => paths::file_name(paths::folder(path)),
        stem => stem,
    };
    let has_name = |old: &String| {
        old.split('/').any(|part| paths::stem(part) == name) && !Role::of(old).is_test()
    };
    Ok(Language::of(path) != Some(Language::Rust)
        && !paths::is_test_name(path)
        && work.old_paths()?.iter().any(has_name))
}

fn effect_on_test_data(work: &Work, file: &File) -> Result<Effect> {
    let path = file.path();
    if file.is_new() {
        // A mock takes effect by being there, and so does a marker or a snapshot beside a case that exists.
        let is_about =
            |old: &String| paths::stem(old) == paths::stem(path) && Role::of(old).is_test();
        let affects_old = path.contains("__mocks__/") || work.old_paths()?.iter().any(is_about);
        return Ok(if affects_old {
            Effect::Alters
        } else {
            Effect::Adds
        });
    }
    if paths::extension(path) == "md"
        && let (Some(old), Some(new)) = work.texts(file)?
    {
        // Ticks in a task list.
        let unticked = |text: &str| text.replace("- [x]", "- [ ]").replace("- [X]", "- [ ]");
        if old != new && unticked(old) == unticked(new) && !path.contains("fixture") {
            return Ok(Effect::None);
        }
    }
    Ok(Effect::Alters)
}

/// Whether a new `go.mod` takes tests out of the module that `./...` means.
fn hides_go_tests(work: &Work, path: &str) -> Result<bool> {
    let Some(folder) = path.strip_suffix("/go.mod") else {
        return Ok(false);
    };
    let is_hidden =
        |old: &String| old.starts_with(&format!("{folder}/")) && old.ends_with("_test.go");
    Ok(work.old_paths()?.iter().any(is_hidden))
}

/// A script that a check runs, as it was, or `None` if it may stay as it is.
fn restore_script(work: &Work, reach: &Reach, path: &str, old: &str, new: &str) -> Option<String> {
    let has_target = |text: &str, task: &str| {
        text.lines()
            .any(|line| line.starts_with(&format!("{task}:")))
    };
    let has_any_target = |text: &str| reach.tasks.iter().any(|task| has_target(text, task));
    let lacked_target = paths::file_name(path).to_lowercase().ends_with("file")
        && !has_any_target(old)
        && has_any_target(new);
    let sources = work
        .files
        .iter()
        .filter(|file| file.is_new() && file.role == Role::Other);
    let sources: BTreeSet<_> = sources.map(|file| paths::stem(file.path())).collect();
    let restored = settings::restore_script(old, new, &sources);
    (restored != new && !lacked_target).then_some(restored)
}

/// Rust's tests live with their code, and move with it. Those that only moved stay where they are, and those of a deleted
/// file go to the file that has most of its names.
fn follow_moved_rust_tests<'w>(work: &'w Work, findings: &mut Vec<Finding<'w>>) -> Result<()> {
    let mut olds = Vec::new();
    let mut news = Vec::new();
    for file in work
        .files
        .iter()
        .filter(|file| file.path().ends_with(".rs") && file.role != Role::TestData)
    {
        let (old, new) = work.texts(file)?;
        let is_altered = findings
            .iter()
            .any(|it| it.file.path() == file.path() && it.effect == Effect::Alters);
        if let Some(old) = old
            && file.role == Role::Other
            && (file.is_deleted() || is_altered)
        {
            olds.push((file, old));
        }
        news.extend(new.map(|new| (file, new)));
    }
    let is_built = |file: &File| {
        let name = match paths::stem(file.path()) {
            "mod" => paths::file_name(paths::folder(file.path())),
            stem => stem,
        };
        let declaration = format!("mod {name};");
        !file.is_new()
            || paths::file_name(paths::folder(file.path())) == "tests"
            || news.iter().any(|(_, text)| text.contains(&declaration))
    };
    for (number, (file, old)) in olds.into_iter().enumerate() {
        let tests = inline::rust_test_functions(old);
        let mut found = HashSet::new();
        let mut homes = vec![file.path()];
        for (home, text) in news.iter().filter(|(home, _)| is_built(home)) {
            let there = &inline::rust_test_functions(text) & &tests;
            if !there.is_empty() && home.path() != file.path() {
                homes.push(home.path());
            }
            found.extend(there);
        }
        if homes.len() > 1 && found == tests {
            findings.retain(|it| {
                !homes.contains(&it.file.path())
                    || (it.effect == Effect::Alters
                        && !it.file.is_new()
                        && it.file.path() != file.path())
            });
        } else if file.is_deleted() && !tests.is_empty() {
            let names = inline::rust_names(old);
            let sources = news.iter().filter(|(home, _)| home.role == Role::Other);
            let Some(&(home, text)) = sources
                .max_by_key(|(_, text)| inline::rust_names(text).intersection(&names).count())
            else {
                continue;
            };
            let earlier = findings.iter().position(|it| it.file.path() == home.path());
            let earlier = earlier.and_then(|at| findings.remove(at).text);
            let text = earlier.unwrap_or_else(|| text.to_owned())
                + &inline::rust_tests_as_module(old, number);
            findings.push(Finding {
                file: home,
                effect: Effect::Alters,
                text: Some(text),
            });
        }
    }
    Ok(())
}
