//! The scripts of a `package.json`, run by the package manager that the project uses.

use super::detected::{Candidate, ProjectFiles, is_among};
use super::meaning::Meaning;
use super::{shell, tools};
use crate::sys::npm;
use crate::workspace::stamps;

pub const MANAGERS: &str = "npm pnpm yarn bun";
const MANIFEST: &str = "package.json";
const LOCK_FILES: &[&str] = &[
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
    "package-lock.json",
];

/// The usual names of scripts, best first.
const USUAL: &str = "format:fix format:write format fmt prettier format:check fmt:check check:format \
    lint lint:check check:lint eslint \
    typecheck type-check types types:check check-types check:types test:types tsc \
    test:run test test:ci test:unit";

pub fn candidates(project: &ProjectFiles) -> Vec<Candidate> {
    let (package, manager) = (project.json(MANIFEST), manager(project));
    let call = |name: &str| match name {
        // Bun's own `test` command would ignore the script.
        "test" if manager != "bun" => format!("{manager} test"),
        _ => format!("{manager} run {name}"),
    };
    let mut lines: Vec<_> = USUAL
        .split_whitespace()
        .filter(|name| npm::script(&package, name).is_some())
        .map(|name| run_once(&call(name), project))
        .collect();
    lines.extend(workspace_tests(project));
    if manager == "bun" && project.has(&[MANIFEST]) {
        lines.push("bun test".into());
    }
    let candidate = |line| Candidate::new(line, MANIFEST);
    lines.into_iter().map(candidate).collect()
}

/// The command that installs the project's packages. A workspace is installed from its top.
pub fn install(project: &ProjectFiles) -> Option<Candidate> {
    project.first(&[MANIFEST])?;
    let manager = manager(project);
    let mut folders = project.upwards().enumerate();
    let locked =
        folders.find_map(|(depth, folder)| Some((depth, folder.first_not_ignored(LOCK_FILES)?)));
    let Some((depth, lock_file)) = locked else {
        let no_lock = if manager == "npm" {
            " --no-package-lock"
        } else {
            ""
        };
        return Some(Candidate::new(
            format!("{manager} install{no_lock}"),
            MANIFEST,
        ));
    };
    let command = match manager {
        "npm" => "npm ci".into(),
        "yarn" if is_modern_yarn(project) => "yarn install --immutable".into(),
        _ => format!("{manager} install --frozen-lockfile"),
    };
    Some(match depth {
        0 => Candidate::new(command, lock_file),
        _ => {
            let up = vec![".."; depth].join("/");
            Candidate::new(format!("cd {up} && {command}"), format!("{up}/{lock_file}"))
        }
    })
}

/// The name and the command of each script that a name or a pattern selects: `test`, `test:*` or pnpm's `/^test:/`.
pub fn scripts(pattern: &str, project: &ProjectFiles) -> Vec<(String, String)> {
    let package = project.json(MANIFEST);
    let prefix = pattern.trim_matches(['/', '^', '.', '*']);
    let is_selected = |name: &&String| {
        *name == pattern || (prefix != pattern && !prefix.is_empty() && name.starts_with(prefix))
    };
    let names = package["scripts"].as_object().into_iter().flatten();
    names
        .map(|(name, _)| name)
        .filter(is_selected)
        .filter_map(|name| Some((name.clone(), npm::script(&package, name)?.into())))
        .collect()
}

/// Whether an argument makes a package manager run a script of other packages.
pub fn selects_workspaces(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or(argument);
    is_among(name, "--workspaces -ws workspaces -r --recursive --filter")
}

/// The line with the flag that makes it end, if it runs a test tool that would watch for changes.
pub fn run_once(line: &str, project: &ProjectFiles) -> String {
    let [words] = &shell::commands(line)[..] else {
        return line.into();
    };
    let name = words.iter().skip(1).find(|word| *word != "run");
    let script = name.and_then(|name| scripts(name, project).pop());
    // Further arguments reach only the last command of a script.
    let last = script.and_then(|(_, body)| shell::commands(&body).pop());
    let flag = tools::run_once_flag(last.as_ref().unwrap_or(words));
    match flag.filter(|_| Meaning::of(line, project).watches) {
        Some(flag) if words[0] == "npm" && !line.contains(" -- ") => format!("{line} -- {flag}"),
        Some(flag) => format!("{line} {flag}"),
        None => line.into(),
    }
}

fn manager(project: &ProjectFiles) -> &'static str {
    let mut folders = project.upwards();
    let named = folders.find_map(|folder| npm::manager(&folder.json(MANIFEST), [folder.root]));
    named.unwrap_or("npm")
}

fn is_modern_yarn(project: &ProjectFiles) -> bool {
    project.upwards().any(|folder| folder.has(&[".yarnrc.yml"]))
}

/// The command that runs the tests of each package of a workspace, if any has tests.
fn workspace_tests(project: &ProjectFiles) -> Option<String> {
    if project.json(MANIFEST)["workspaces"].is_null() && !project.has(&["pnpm-workspace.yaml"]) {
        return None;
    }
    let paths = stamps::walk(project.root).ok()?;
    let mut manifests = paths.iter().filter(|path| path.ends_with("/package.json"));
    manifests.find(|path| npm::script(&project.json(path), "test").is_some())?;
    let line = match manager(project) {
        "pnpm" => "pnpm --recursive test",
        "bun" => "bun run --workspaces --if-present test",
        "yarn" if is_modern_yarn(project) => "yarn workspaces foreach --all run test",
        // Yarn 1 fails at a package that has no tests.
        _ => "npm test --workspaces --if-present",
    };
    Some(line.into())
}
