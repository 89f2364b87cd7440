//! The commands that a repository's CI runs on a change: GitHub Actions, GitLab CI and CircleCI.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::detected::{ProjectFiles, is_among, names_any};
use super::meaning::is_side_job;
use super::shell;
use crate::forge::read_ci_file;

/// The words in the names of the jobs and workflows that hold the everyday checks.
const MAIN_NAMES: &str = "ci test tests testing main build lint check checks unit linux";

/// GitHub actions that run a tool, with the command that does the same.
const ACTIONS: [(&str, &str); 4] = [
    ("golangci/golangci-lint-action@", "golangci-lint run"),
    ("pre-commit/action@", "pre-commit run"),
    ("astral-sh/ruff-action@", "ruff check"),
    ("psf/black@", "black --check ."),
];

/// One job of CI.
pub struct CiJob {
    pub file: String,
    name: String,
    pub lines: Vec<CiLine>,
}

/// One command line of a job.
pub struct CiLine {
    pub text: String,
    /// The folder that it runs in. `None` if only CI knows.
    pub folder: Option<PathBuf>,
    /// Whether it stands inside a condition or a loop of its script.
    pub is_nested: bool,
}

/// The jobs that judge a change, the main ones first.
pub fn jobs(top: &Path) -> Vec<CiJob> {
    let repository = ProjectFiles { root: top, top };
    let mut names = repository.names_in(".github/workflows", &[".yml", ".yaml"]);
    names.sort_by_key(|name| rank(name.split('.').next().unwrap_or(name)));
    type Reader = fn(&Value, &mut JobList);
    let workflows = names
        .iter()
        .filter(|name| !is_side_job(name))
        .map(|name| (format!(".github/workflows/{name}"), github as Reader));
    let others = [
        (".gitlab-ci.yml".into(), gitlab as Reader),
        (".circleci/config.yml".into(), circleci),
    ];
    let mut all = Vec::new();
    for (file, read) in workflows.chain(others) {
        let definition = read_ci_file(&top.join(&file)).unwrap_or_default();
        let jobs = Vec::new();
        let mut list = JobList { top, file, jobs };
        read(&definition, &mut list);
        list.jobs.retain(|job| !is_side_job(&job.name));
        list.jobs.sort_by_key(|job| rank(&job.name));
        all.append(&mut list.jobs);
    }
    all
}

/// `test` comes before `test-old-compilers`, and that before `compatibility`.
fn rank(name: &str) -> (bool, bool) {
    let is_main = is_among(&name.to_lowercase(), MAIN_NAMES);
    (!is_main, !names_any(name, MAIN_NAMES))
}

/// The jobs of one file, while it is read.
struct JobList<'a> {
    top: &'a Path,
    file: String,
    jobs: Vec<CiJob>,
}

impl JobList<'_> {
    /// Adds a job, from the folder and the script of each of its steps.
    fn add<'s>(&mut self, name: &str, steps: impl IntoIterator<Item = (&'s str, &'s str)>) {
        let mut lines = Vec::new();
        for (folder, script) in steps {
            let mut folder = enter(self.top, folder);
            let mut depth = 0;
            let script = shell::lines(&without_expressions(script));
            for text in script.iter().flat_map(|line| shell::steps(line)) {
                if let Some(target) = text.strip_prefix("cd ") {
                    folder = folder.and_then(|folder| enter(&folder, target));
                }
                depth += shell::nesting(text);
                lines.push(CiLine {
                    text: text.into(),
                    folder: folder.clone(),
                    is_nested: depth > 0,
                });
            }
        }
        self.jobs.push(CiJob {
            file: self.file.clone(),
            name: name.into(),
            lines,
        });
    }
}

/// The script with a plain variable in place of each `${{ … }}`, whose own words are not the shell's.
fn without_expressions(script: &str) -> String {
    let mut parts = script.split("${{");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        text + "$VALUE" + part.split_once("}}").map_or(part, |(_, rest)| rest)
    })
}

/// The folder that `cd` leads to, if it is a plain one that exists.
fn enter(from: &Path, folder: &str) -> Option<PathBuf> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    let is_relative = folder.chars().all(is_plain) && !folder.starts_with('/');
    dunce::canonicalize(from.join(folder))
        .ok()
        .filter(|_| is_relative)
}

fn entries(mapping: &Value) -> impl Iterator<Item = (&String, &Value)> {
    mapping.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn github(workflow: &Value, list: &mut JobList) {
    // YAML 1.1 reads the key `on` as a boolean.
    let events = workflow.get("on").unwrap_or(&workflow["true"]);
    let has = |event: &str| {
        events == event || events.get(event).is_some() || items(events).any(|it| it == event)
    };
    let is_for_tags = !events["push"]["tags"].is_null() && events["push"]["branches"].is_null();
    if !(has("pull_request") || has("workflow_call") || (has("push") && !is_for_tags)) {
        return;
    }
    let may_fail = |part: &Value| part["continue-on-error"] == true;
    for (name, job) in entries(&workflow["jobs"]) {
        if may_fail(job) || job["environment"].is_string() || job["environment"].is_object() {
            continue;
        }
        let defaults = [job, workflow].map(|it| &it["defaults"]["run"]["working-directory"]);
        let steps = items(&job["steps"]).filter(|step| !may_fail(step));
        let scripts = steps.filter_map(|step| {
            let action = step["uses"].as_str().unwrap_or_default();
            let known = ACTIONS.iter().find(|(name, _)| action.starts_with(name));
            let script = step["run"].as_str().or(known.map(|(_, line)| *line))?;
            let own = [
                &step["working-directory"],
                &step["with"]["working-directory"],
            ];
            let folder = own.into_iter().chain(defaults).find_map(Value::as_str);
            Some((folder.unwrap_or("."), script))
        });
        list.add(name, scripts);
    }
}

fn gitlab(pipeline: &Value, list: &mut JobList) {
    for (name, job) in entries(pipeline).filter(|(name, _)| !name.starts_with('.')) {
        let parents = items(&job["extends"]).chain([&job["extends"]]);
        let parents = parents.filter_map(|parent| pipeline.get(parent.as_str()?));
        let sources: Vec<_> = [job].into_iter().chain(parents).collect();
        let key = |key: &str| sources.iter().find_map(|source| source.get(key));
        let is_optional = key("allow_failure").is_some_and(|it| it == true)
            || key("when").is_some_and(|it| it == "manual")
            || key("environment").is_some();
        if let Some(script) = key("script").filter(|_| !is_optional) {
            // A job's lines share one shell, and with it the folder.
            let before = key("before_script").unwrap_or(&pipeline["before_script"]);
            list.add(name, [(".", &*(joined(before) + &joined(script)))]);
        }
    }
}

/// A script that is a string, or a list of such scripts.
fn joined(script: &Value) -> String {
    match script.as_str() {
        Some(text) => format!("{text}\n"),
        None => items(script).map(joined).collect(),
    }
}

fn circleci(config: &Value, list: &mut JobList) {
    for (name, job) in entries(&config["jobs"]) {
        let steps = items(&job["steps"]).flat_map(|step| {
            let command = step.as_str().and_then(|it| config["commands"].get(it));
            command.map_or(vec![step], |command| items(&command["steps"]).collect())
        });
        let scripts = steps.filter_map(|step| {
            let run = &step["run"];
            let folder = run["working_directory"].as_str().unwrap_or(".");
            Some((folder, run.as_str().or(run["command"].as_str())?))
        });
        list.add(name, scripts);
    }
}
