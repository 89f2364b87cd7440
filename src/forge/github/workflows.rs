//! Reads from the workflows' files which of them a push starts.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::Value;

use crate::forge::ci::{Trigger, read_ci_file};
use crate::store::model::CiPlan;

const FOLDER: &str = ".github/workflows";

/// A workflow, as its file defines it.
pub struct Workflow {
    /// The file's path in the repository, by which the API names the workflow too.
    pub path: String,
    definition: Value,
}

/// Whether an event starts a workflow, from the least sure to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Start {
    No,
    /// Only if the changed files pass a filter, and those of this push do not.
    NotForTheseFiles,
    Likely,
    Certain,
}

/// The repository's workflows. One that cannot be parsed is left out: GitHub reports that as a failed run.
pub fn read_all(root: &Path) -> Vec<Workflow> {
    let files = fs::read_dir(root.join(FOLDER)).into_iter().flatten();
    let names = files.filter_map(|file| file.ok()?.file_name().into_string().ok());
    let mut workflows: Vec<_> = names
        .filter(|name| name.ends_with(".yml") || name.ends_with(".yaml"))
        .filter_map(|name| {
            let path = format!("{FOLDER}/{name}");
            let definition = read_ci_file(&root.join(&path))?;
            Some(Workflow { path, definition })
        })
        .collect();
    workflows.sort_by(|a, b| a.path.cmp(&b.path));
    workflows
}

/// The further name of a workflow's run for a pull request, which starts later than the one for the push.
pub fn for_request(path: &str) -> String {
    format!("{path} on pull_request")
}

impl Workflow {
    /// Adds what this workflow does for the push. `sees_push` is false where the push went to a fork.
    pub fn add_to(&self, plan: &mut CiPlan, trigger: &Trigger, sees_push: bool) {
        let push = match self.event("push") {
            Some(filters) if sees_push => on_push(filters, trigger),
            _ => Start::No,
        };
        let request = match (self.event("pull_request"), trigger.base) {
            (Some(filters), Some(base)) => self.on_request(filters, base, trigger, plan),
            _ => Start::No,
        };
        match push.max(request) {
            Start::Certain => plan.certain.push(self.path.clone()),
            Start::Likely => plan.likely.push(self.path.clone()),
            // A pull request's filter looks at all of its files, not only at those of the latest push.
            Start::NotForTheseFiles if request == Start::No => {
                plan.ruled_out.push(self.path.clone());
            }
            Start::NotForTheseFiles | Start::No => {}
        }
        if push >= Start::Likely && request >= Start::Likely {
            plan.likely.push(for_request(&self.path));
        }
    }

    /// The filters for an event, if the workflow listens to it.
    fn event(&self, name: &str) -> Option<&Value> {
        // YAML 1.1 reads the key `on` as true.
        let events = self.definition.get("on").or(self.definition.get("true"))?;
        match events {
            Value::Object(events) => events.get(name),
            _ => strings(events).contains(&name).then_some(&Value::Null),
        }
    }

    /// Whether a push to the pull request starts the workflow. Also notes what the workflow does about drafts.
    fn on_request(
        &self,
        filters: &Value,
        base: &str,
        trigger: &Trigger,
        plan: &mut CiPlan,
    ) -> Start {
        if !passes(filters, "branches", base) {
            return Start::No;
        }
        let start = for_files(filters, trigger);
        let types = strings(&filters["types"]);
        if !types.is_empty() && !types.contains(&"synchronize") {
            plan.runs_when_ready |= start >= Start::Likely && types.contains(&"ready_for_review");
            return Start::No;
        }
        if start == Start::Certain {
            plan.unless_draft.extend(self.jobs_that_skip_drafts());
        }
        // The first push is the one that the request is opened with.
        if types.is_empty() || types.contains(&"opened") {
            start
        } else {
            start.min(Start::Likely)
        }
    }

    /// The keys of the jobs whose only condition is that the request is no draft.
    fn jobs_that_skip_drafts(&self) -> Vec<String> {
        let jobs = self.definition["jobs"].as_object().into_iter().flatten();
        let mut keys = Vec::new();
        for (id, job) in jobs {
            let name = job["name"].as_str().unwrap_or(id);
            // A job that needs another is skipped with it, and a name may be worked out as the job starts.
            let is_plain = job.get("needs").is_none() && !name.contains("${{");
            if is_plain && job["if"].as_str().is_some_and(skips_only_drafts) {
                keys.push(format!("{} / {name}", self.path));
            }
        }
        keys
    }
}

/// Whether a condition holds for every pull request that is no draft.
fn skips_only_drafts(condition: &str) -> bool {
    const FORMS: [&str; 3] = [
        "!github.event.pull_request.draft",
        "github.event.pull_request.draft==false",
        "github.event.pull_request.draft!=true",
    ];
    let bare = condition.replace(|c: char| c.is_whitespace() || "${}".contains(c), "");
    bare.split("||")
        .any(|choice| FORMS.contains(&choice) && !bare.contains("&&"))
}

fn on_push(filters: &Value, trigger: &Trigger) -> Start {
    let is_for_tags = has_filter(filters, "tags") && !has_filter(filters, "branches");
    if is_for_tags || !passes(filters, "branches", trigger.branch) {
        return Start::No;
    }
    for_files(filters, trigger)
}

fn for_files(filters: &Value, trigger: &Trigger) -> Start {
    if !has_filter(filters, "paths") {
        return Start::Certain;
    }
    let filter = Filter::of(filters, "paths");
    if trigger.changed.iter().any(|file| filter.passes(file)) {
        Start::Likely
    } else {
        Start::NotForTheseFiles
    }
}

fn has_filter(filters: &Value, kind: &str) -> bool {
    filters.get(kind).is_some() || filters.get(format!("{kind}-ignore")).is_some()
}

fn passes(filters: &Value, kind: &str, name: &str) -> bool {
    Filter::of(filters, kind).passes(name)
}

/// A filter such as `paths` or `paths-ignore`. The last pattern that matches a name decides.
struct Filter {
    /// Each pattern, and whether it lets a name pass.
    patterns: Vec<(Regex, bool)>,
    passes_others: bool,
}

impl Filter {
    fn of(filters: &Value, kind: &str) -> Self {
        let (list, is_wanted) = match filters.get(kind) {
            Some(wanted) => (wanted, true),
            None => (&filters[format!("{kind}-ignore")], false),
        };
        let compile = |pattern: &str| match pattern.strip_prefix('!') {
            Some(negated) => Some((regex_of(negated)?, !is_wanted)),
            None => Some((regex_of(pattern)?, is_wanted)),
        };
        Self {
            patterns: strings(list).into_iter().filter_map(compile).collect(),
            passes_others: !is_wanted,
        }
    }

    fn passes(&self, name: &str) -> bool {
        let last = self
            .patterns
            .iter()
            .rfind(|(regex, _)| regex.is_match(name));
        last.map_or(self.passes_others, |(_, passes)| *passes)
    }
}

/// Translates one of GitHub's patterns. They are no globs: `?` and `+` repeat the character before them.
fn regex_of(pattern: &str) -> Option<Regex> {
    let mut regex = String::from("^");
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '*' if characters.next_if_eq(&'*').is_none() => regex.push_str("[^/]*"),
            '*' if characters.next_if_eq(&'/').is_some() => regex.push_str("(?:.*/)?"),
            '*' => regex.push_str(".*"),
            '?' | '+' | '[' | ']' | '-' => regex.push(character),
            '\\' => regex.push_str(&regex::escape(&characters.next()?.to_string())),
            _ => regex.push_str(&regex::escape(&character.to_string())),
        }
    }
    Regex::new(&format!("{regex}$")).ok()
}

/// The texts in a value that is one text, or a list of them.
fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(values) => values.iter().filter_map(Value::as_str).collect(),
        _ => value.as_str().into_iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The plan for a push of `src/a.rs` to `ralph/x`, which has a pull request to `main`.
    fn plan(yaml: &str) -> CiPlan {
        let workflow = Workflow {
            path: "w".into(),
            definition: serde_saphyr::from_str(yaml).unwrap(),
        };
        let trigger = Trigger {
            branch: "ralph/x",
            base: Some("main"),
            changed: &["src/a.rs".into()],
        };
        let mut plan = CiPlan::default();
        workflow.add_to(&mut plan, &trigger, true);
        plan
    }

    #[test]
    fn events_and_filters_say_whether_a_workflow_starts() {
        for (on, wanted) in [
            ("push", "certain"),
            ("[pull_request, schedule]", "certain"),
            ("{push: null}", "certain"),
            ("workflow_dispatch", "no"),
            ("{push: {branches: [main]}}", "no"),
            ("{push: {branches: ['*']}}", "no"),
            ("{push: {branches: ['**']}}", "certain"),
            ("{push: {branches: ['**', '!ralph/**']}}", "no"),
            ("{push: {branches-ignore: [main]}}", "certain"),
            ("{push: {tags: ['v*']}}", "no"),
            ("{pull_request: {branches: main}}", "certain"),
            ("{pull_request: {branches: ['release/[0-9]+']}}", "no"),
            ("{pull_request: {types: [labeled]}}", "no"),
            ("{pull_request: {types: [synchronize]}}", "likely"),
            ("{push: {paths: ['**/*.rsx?']}}", "likely"),
            ("{push: {paths: ['*.rs']}}", "ruled out"),
            ("{push: {paths-ignore: ['src/**']}}", "ruled out"),
            ("{pull_request: {paths: ['docs/**']}}", "no"),
        ] {
            let plan = plan(&format!("on: {on}"));
            let lists = [
                ("certain", plan.certain),
                ("likely", plan.likely),
                ("ruled out", plan.ruled_out),
            ];
            let found = lists.iter().find(|(_, list)| !list.is_empty());
            assert_eq!(found.map_or("no", |(name, _)| name), wanted, "{on}");
        }
    }

    #[test]
    fn a_job_is_expected_after_a_draft_only_if_nothing_else_can_skip_it() {
        for (condition, is_expected) in [
            ("${{ !github.event.pull_request.draft }}", true),
            (
                "github.event_name == 'push' || github.event.pull_request.draft == false",
                true,
            ),
            (
                "github.actor == 'bot' && !github.event.pull_request.draft",
                false,
            ),
            ("github.event.pull_request.draft", false),
        ] {
            let plan = plan(&format!(
                "on: pull_request\njobs:\n  test:\n    if: \"{condition}\""
            ));
            assert_eq!(
                plan.unless_draft == ["w / test"],
                is_expected,
                "{condition}"
            );
        }
        assert!(plan("on: {pull_request: {types: [ready_for_review]}}").runs_when_ready);
    }
}
