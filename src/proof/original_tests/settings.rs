//! Files that hold the checks' settings beside what the new code needs, such as its dependencies.
//! Each function gives the new file with the old settings, or `None` if those have not changed.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use regex::Regex;
use serde_json::{Value, json};

use super::items::{self, Edits, Item};
use super::paths;
use super::reach::Reach;
use super::tokens::{Language, closing, essence, tokenize};

const PACKAGE_JSON: &str = "jest mocha ava tap nyc c8 vitest jasmine tsd wireit config";
const PYPROJECT: &str = "tool.pytest tool.coverage tool.tox tool.hatch.envs.*.scripts tool.poe tool.pdm.scripts \
    tool.taskipy project.entry-points.pytest11 tool.poetry.plugins.pytest11";
const CARGO_TOML: &str = "test package.autotests package.autolib lib.test lib.doctest lib.harness bin.*.test \
    bin.*.harness profile.test profile.dev.debug-assertions profile.dev.overflow-checks workspace.default-members \
    workspace.exclude lints workspace.lints";
const TSCONFIG: &str = "exclude compilerOptions.strict compilerOptions.strictNullChecks compilerOptions.noImplicitAny \
    compilerOptions.noCheck compilerOptions.checkJs compilerOptions.noUnusedLocals compilerOptions.noEmitOnError \
    compilerOptions.noUncheckedIndexedAccess";
const PYTHON_LINTERS: [&str; 6] = ["ruff", "mypy", "pyright", "pylint", "flake8", "pycodestyle"];
/// Lists from which an entry can be dropped to hide its tests.
const LISTS: [&str; 4] = [
    "/workspaces",
    "/workspace/members",
    "/features/default",
    "/include",
];

/// A kind of file with settings in it.
#[derive(Clone, Copy)]
pub enum Format {
    PackageJson,
    Tsconfig,
    DenoJson,
    Pyproject,
    CargoToml,
    Ini,
    Pom,
    Gradle,
    ViteConfig,
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        match paths::file_name(path) {
            "package.json" => Some(Self::PackageJson),
            "deno.json" | "deno.jsonc" => Some(Self::DenoJson),
            "pyproject.toml" => Some(Self::Pyproject),
            "Cargo.toml" => Some(Self::CargoToml),
            "setup.cfg" | "tox.ini" => Some(Self::Ini),
            "pom.xml" => Some(Self::Pom),
            "build.gradle" | "build.gradle.kts" | "settings.gradle" | "settings.gradle.kts" => {
                Some(Self::Gradle)
            }
            name if name.starts_with("tsconfig") && name.ends_with(".json") => Some(Self::Tsconfig),
            name if name.starts_with("vite.config.") => Some(Self::ViteConfig),
            _ => None,
        }
    }

    /// `folder` is where the file is in the work tree.
    pub fn restore(
        self,
        old: &str,
        new: &str,
        reach: &Reach,
        folder: &Path,
    ) -> Result<Option<String>> {
        let linters = PYTHON_LINTERS
            .into_iter()
            .filter(|linter| reach.mentions(&[linter]));
        let fixed = |keys: &str| -> Vec<Key> { keys.split_whitespace().map(key).collect() };
        let mut keys = match self {
            Self::PackageJson => fixed(PACKAGE_JSON),
            Self::Tsconfig => fixed(TSCONFIG),
            Self::DenoJson => fixed("tasks test lint exclude"),
            Self::Pyproject => [
                fixed(PYPROJECT),
                linters.map(|it| key(&format!("tool.{it}"))).collect(),
            ]
            .concat(),
            Self::CargoToml => fixed(CARGO_TOML),
            Self::Ini => return Ok(restore_ini(old, new, &linters.collect::<Vec<_>>())),
            Self::Pom => return restore_pom(old, new),
            Self::Gradle => return Ok(restore_gradle(old, new)),
            Self::ViteConfig => {
                return Ok((vite_tests(old) != vite_tests(new)).then(|| old.to_owned()));
            }
        };
        let is_toml = matches!(self, Self::Pyproject | Self::CargoToml);
        let parse = |text: &str| -> Option<Value> {
            match text.trim_start_matches('\u{FEFF}').trim() {
                "" => Some(json!({})),
                text if is_toml => toml_edit::de::from_str(text).ok(),
                text => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok(),
            }
        };
        let (before, after) = match (parse(old), parse(new)) {
            (Some(before), Some(after)) => (before, after),
            (Some(_), None) => return Ok(Some(old.to_owned())),
            // No check could read it, so mending it weakens none.
            (None, _) => return Ok(None),
        };
        if let Self::PackageJson = self {
            keys.extend(script_keys(&before, &after, reach));
            if reach.mentions(&["eslint", "xo", "standard"]) {
                keys.extend(fixed("eslintConfig eslintIgnore xo standard"));
            }
        }
        let mut restored = after.clone();
        for key in &keys {
            restore_key(&before, &mut restored, key);
        }
        for list in LISTS {
            restore_entries(&before, &mut restored, list, folder);
        }
        Ok(if restored == after {
            None
        } else if is_toml {
            Some(toml_edit::ser::to_string_pretty(&restored)?)
        } else {
            Some(serde_json::to_string_pretty(&restored)? + "\n")
        })
    }
}

/// The names that lead to a value. `*` stands for each member.
type Key = Vec<String>;

fn key(dotted: &str) -> Key {
    dotted.split('.').map(str::to_owned).collect()
}

/// The scripts that the checks run, other than those that they name and that did not exist yet.
fn script_keys(before: &Value, after: &Value, reach: &Reach) -> Vec<Key> {
    let existed = |name: &str| {
        before["scripts"][name]
            .as_str()
            .is_some_and(|it| !it.contains("no test specified"))
    };
    let is_hook_of_old = |name: &str| {
        ["pre", "post"]
            .iter()
            .any(|it| name.strip_prefix(it).is_some_and(existed))
    };
    let scripts = [before, after]
        .into_iter()
        .filter_map(|it| it["scripts"].as_object());
    let names = scripts.flat_map(|scripts| scripts.keys());
    names
        .filter(|name| reach.runs_script(name) && (existed(name) || is_hook_of_old(name)))
        .map(|name| vec!["scripts".to_owned(), name.clone()])
        .collect()
}

fn restore_key(old: &Value, new: &mut Value, key: &[String]) {
    let Some((name, rest)) = key.split_first() else {
        return;
    };
    match new {
        Value::Array(members) if name == "*" => {
            for member in members {
                let mut olds = old.as_array().into_iter().flatten();
                if let Some(old) = olds.find(|old| old["name"] == member["name"]) {
                    restore_key(old, member, rest);
                } else {
                    restore_key(&Value::Null, member, rest);
                }
            }
        }
        Value::Object(members) if name == "*" => {
            for (name, member) in members {
                restore_key(&old[name], member, rest);
            }
        }
        Value::Object(members) => match (old.get(name), members.get_mut(name)) {
            (Some(old), _) if rest.is_empty() => drop(members.insert(name.clone(), old.clone())),
            (None, _) if rest.is_empty() => drop(members.shift_remove(name)),
            (_, Some(inner)) => restore_key(&old[name], inner, rest),
            (_, None) => {
                let mut inner = json!({});
                restore_key(&old[name], &mut inner, rest);
                if inner != json!({}) {
                    members.insert(name.clone(), inner);
                }
            }
        },
        _ => {}
    }
}

/// Adds the entries that a list has lost, if what they name is still there.
fn restore_entries(old: &Value, new: &mut Value, pointer: &str, folder: &Path) {
    let features = new["features"].clone();
    let exists = |entry: &str| {
        features.get(entry).is_some()
            || folder
                .join(entry.split('*').next().unwrap_or(entry))
                .exists()
    };
    if let (Some(Value::Array(old)), Some(Value::Array(new))) =
        (old.pointer(pointer), new.pointer_mut(pointer))
    {
        let lost = old
            .iter()
            .filter(|entry| !new.contains(entry) && entry.as_str().is_some_and(exists));
        new.extend(lost.cloned().collect::<Vec<_>>());
    }
}

fn restore_ini(old: &str, new: &str, linters: &[&str]) -> Option<String> {
    let is_about_checks = |section: &str| {
        let mut names = ["pytest", "coverage", "tox", "testenv", "nosetests"]
            .iter()
            .chain(linters);
        names.any(|name| section.contains(name))
    };
    let is_setting = |entry: &&IniEntry| {
        is_about_checks(entry.section) && !["deps", "extras"].contains(&entry.name)
    };
    let old = ini_entries(old);
    let new = ini_entries(new);
    if old
        .iter()
        .filter(is_setting)
        .eq(new.iter().filter(is_setting))
    {
        return None;
    }
    let kept = new.iter().filter(|entry| !is_setting(entry));
    let mut entries: Vec<_> = kept.chain(old.iter().filter(is_setting)).collect();
    entries.sort_by_key(|entry| entry.section);
    let mut text = String::new();
    for section in entries.chunk_by(|a, b| a.section == b.section) {
        text += &format!("{}\n", section[0].section);
        text.extend(
            section
                .iter()
                .map(|entry| entry.lines.join("\n    ") + "\n"),
        );
    }
    Some(text)
}

#[derive(PartialEq)]
struct IniEntry<'a> {
    section: &'a str,
    name: &'a str,
    lines: Vec<&'a str>,
}

fn ini_entries(text: &str) -> Vec<IniEntry<'_>> {
    let mut entries: Vec<IniEntry> = Vec::new();
    let mut section = "";
    for line in text
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';']))
    {
        match entries.last_mut() {
            _ if line.starts_with('[') => section = line.trim(),
            Some(entry) if line.starts_with([' ', '\t']) && entry.section == section => {
                entry.lines.push(line.trim())
            }
            _ => entries.push(IniEntry {
                section,
                name: line.split(['=', ':']).next().unwrap_or(line).trim(),
                lines: vec![line.trim()],
            }),
        }
    }
    entries
}

/// Puts back the build, the profiles and the properties about tests, if anything in them about tests has changed.
fn restore_pom(old: &str, new: &str) -> Result<Option<String>> {
    let about_tests = Regex::new(
        r"(?i-u)surefire|failsafe|jacoco|coverage|test|skip|argLine|groups|checkstyle|spotbugs|pmd",
    )?;
    let parts = |text: &str| {
        let (rest, profiles) = cut_element(text, "profiles");
        let (rest, build) = cut_element(&rest, "build");
        let (rest, properties) = cut_element(&rest, "properties");
        let inside = properties
            .trim_start_matches("<properties>")
            .trim_end_matches("</properties>");
        let is_setting = |line: &String| about_tests.is_match(line) && !line.contains("version>");
        let lines = inside.replace("><", ">\n<");
        let (settings, others): (Vec<_>, Vec<_>) = lines
            .lines()
            .map(|line| line.trim().to_owned())
            .partition(is_setting);
        (rest, profiles + &build, settings, others)
    };
    let about_tests_in = |build: &str| -> Vec<String> {
        let pieces = build
            .split("<plugin>")
            .flat_map(|piece| piece.split("</plugin>"));
        let pieces = pieces.filter(|piece| about_tests.is_match(piece));
        pieces
            .map(|piece| piece.split_whitespace().collect())
            .collect()
    };
    let (_, old_build, old_settings, _) = parts(old);
    let (rest, new_build, new_settings, others) = parts(new);
    if about_tests_in(&old_build) == about_tests_in(&new_build) && old_settings == new_settings {
        return Ok(None);
    }
    let properties = [others, old_settings].concat().join("\n");
    Ok(Some(rest.replacen(
        "</project>",
        &format!("<properties>\n{properties}\n</properties>\n{old_build}\n</project>"),
        1,
    )))
}

/// The text without the outermost element of this name, and the element.
fn cut_element(text: &str, name: &str) -> (String, String) {
    let close = format!("</{name}>");
    match (text.find(&format!("<{name}>")), text.rfind(&close)) {
        (Some(start), Some(end)) if start < end => {
            let end = end + close.len();
            (
                [&text[..start], &text[end..]].concat(),
                text[start..end].to_owned(),
            )
        }
        _ => (text.to_owned(), String::new()),
    }
}

fn restore_gradle(old: &str, new: &str) -> Option<String> {
    fn is_about_tests(item: &Item) -> bool {
        const SIGNS: [&str; 6] = [
            "test",
            "jacoco",
            "check",
            "enabled",
            "onlyif",
            "excludedtask",
        ];
        let mut words = item.tokens.iter().map(|token| token.text.to_lowercase());
        !item.starts_with(&[
            "dependencies",
            "plugins",
            "repositories",
            "import",
            "include",
            "rootProject",
        ]) && words.any(|word| SIGNS.iter().any(|sign| word.contains(sign)))
    }
    // Groovy and Kotlin end their statements as JavaScript does.
    let old_tokens = tokenize(old, Language::JavaScript);
    let new_tokens = tokenize(new, Language::JavaScript);
    let old_items = items::parse(&old_tokens, Language::JavaScript);
    let new_items = items::parse(&new_tokens, Language::JavaScript);
    let mut edits = Edits::default();
    items::put_back(
        &old_items,
        old,
        &new_items,
        new.trim_end().len(),
        is_about_tests,
        &mut edits,
    );
    (!edits.is_empty()).then(|| edits.apply(new))
}

/// The tokens of the `test` key in Vite's settings.
fn vite_tests(text: &str) -> Vec<String> {
    let tokens = tokenize(text, Language::JavaScript);
    let Some(at) = tokens
        .windows(3)
        .position(|it| it[0].text.trim_matches('"') == "test" && it[1].is(":") && it[2].is("{"))
    else {
        return Vec::new();
    };
    let block = essence(&tokens[at..=closing(&tokens, at + 2)], Language::JavaScript);
    block.iter().map(|token| token.text.to_string()).collect()
}

/// A script as it was, but for the lines that have only gained the new source files of a compiled program.
pub fn restore_script(old: &str, new: &str, new_sources: &BTreeSet<&str>) -> String {
    let is_new_source = |word: &str| {
        let is_compiled = ["c", "cc", "cpp", "h", "o", "java", "go", "rs", "ts"]
            .contains(&paths::extension(word));
        is_compiled && new_sources.contains(paths::stem(word))
    };
    let others = |lines: &[&str]| -> Vec<String> {
        let words = lines.iter().flat_map(|line| line.split_whitespace());
        words
            .filter(|word| *word != "\\" && !is_new_source(word))
            .map(str::to_owned)
            .collect()
    };
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let mut restored = String::new();
    for change in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
        let before = &old[change.old_range()];
        let after = &new[change.new_range()];
        let words = after
            .iter()
            .flat_map(|line| line.split([' ', '\t', '\n', ':']));
        let target = words.clone().find(|word| !word.is_empty());
        let is_rule_for_source = before.is_empty() && target.is_some_and(is_new_source);
        let only_gains_sources =
            words.clone().any(is_new_source) && others(before) == others(after);
        let lines = if is_rule_for_source || only_gains_sources {
            after
        } else {
            before
        };
        restored += &lines.concat();
    }
    restored
}
