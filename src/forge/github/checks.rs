//! What GitHub says about a commit.

use std::cmp::Reverse;
use std::io;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Github;
use crate::forge;
use crate::forge::hosted::{Adapter, Entry, Evidence, Survey, human, keep_first};
use crate::forge::http::{Api, Fault, Tolerate, encode};
use crate::store::model::{Commit, Verdict};
use crate::sys::files::TextFile;

const NEVER_STARTED: &str =
    "The workflow failed before any job ran, which usually means that its file is not valid:";
const WORKFLOW_LIMIT: u64 = 1 << 20;

pub enum Source {
    Job { id: u64, step: Option<String> },
    CheckRun { id: u64 },
}

#[derive(Deserialize)]
struct State {
    status: Option<String>,
    conclusion: Option<String>,
}

#[derive(Deserialize)]
struct Runs {
    workflow_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: Option<String>,
    path: Option<String>,
    workflow_id: Option<u64>,
    check_suite_id: Option<u64>,
    run_attempt: Option<u64>,
    event: Option<String>,
    head_sha: String,
    head_branch: Option<String>,
    html_url: Option<String>,
    #[serde(flatten)]
    state: State,
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    html_url: Option<String>,
    steps: Option<Vec<Step>>,
    completed_at: Option<String>,
    #[serde(flatten)]
    state: State,
}

#[derive(Deserialize)]
struct Step {
    name: Option<String>,
    #[serde(flatten)]
    state: State,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    head_sha: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    app: Value,
    #[serde(default)]
    check_suite: Value,
    #[serde(default)]
    output: Value,
    #[serde(flatten)]
    state: State,
}

/// Its own `state` is of no use: it is `pending` for a commit with no statuses at all.
#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: Option<String>,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct Annotation {
    path: Option<String>,
    start_line: Option<u64>,
    annotation_level: Option<String>,
    message: Option<String>,
}

impl State {
    fn verdict(&self) -> Verdict {
        match (self.status.as_deref(), self.conclusion.as_deref()) {
            (Some("completed"), Some("success")) => Verdict::Green,
            (Some("completed"), Some("skipped" | "neutral")) => Verdict::Absent,
            (Some("completed"), Some("failure" | "timed_out" | "startup_failure")) => Verdict::Red,
            (Some("completed"), Some("cancelled")) => human("was cancelled"),
            (Some("waiting" | "action_required"), _) | (_, Some("action_required")) => {
                human("waits for approval")
            }
            (Some("completed"), Some(other)) => human(&format!("ended as {other}")),
            _ => Verdict::Pending,
        }
    }

    fn is_cancelled(&self) -> bool {
        self.conclusion.as_deref() == Some("cancelled")
    }
}

impl Run {
    fn title(&self) -> &str {
        self.name
            .as_deref()
            .or(self.path.as_deref())
            .unwrap_or("workflow")
    }

    fn workflow(&self) -> String {
        self.workflow_id
            .map_or_else(|| self.title().to_owned(), |id| id.to_string())
    }

    /// A concurrency group cancels the run for a push in favour of the one for its pull request.
    fn gave_way_to(&self, other: &Self) -> bool {
        let took_over = other.id > self.id && other.state.verdict() != Verdict::Absent;
        self.state.is_cancelled() && took_over && other.workflow() == self.workflow()
    }
}

/// The runs that count: the newest of each workflow and event, on this branch.
fn current<'a>(runs: &'a [Run], commit: &Commit) -> Vec<&'a Run> {
    let is_ours = |run: &&Run| {
        run.head_sha == commit.sha && run.head_branch.iter().all(|name| *name == commit.branch)
    };
    let mut ours: Vec<_> = runs.iter().filter(is_ours).collect();
    ours.sort_by_key(|run| Reverse(run.id));
    keep_first(&mut ours, |run| (run.workflow(), run.event.clone()));
    ours.iter()
        .rev()
        .copied()
        .filter(|run| !ours.iter().any(|other| run.gave_way_to(other)))
        .collect()
}

fn job_entries(run: &Run, jobs: &[Job]) -> Vec<Entry<Source>> {
    let has_failure = jobs.iter().any(|job| job.state.verdict() == Verdict::Red);
    let entry = |job: &Job| {
        let verdict = match run.state.verdict() {
            // Either a failed sibling stopped it, or its own time limit did.
            Verdict::Red | Verdict::Pending if job.state.is_cancelled() && has_failure => {
                Verdict::Absent
            }
            Verdict::Red if job.state.is_cancelled() => Verdict::Red,
            _ => job.state.verdict(),
        };
        let mut steps = job.steps.iter().flatten();
        let step =
            steps.find(|step| step.state.verdict() == Verdict::Red || step.state.is_cancelled());
        let entry = Entry::new(
            &format!("{} / {}", run.title(), job.name),
            verdict,
            job.html_url.as_deref(),
        );
        Entry {
            id: format!("job {}", job.id),
            ended: job.completed_at.clone(),
            ..entry
        }
        .with_source(Source::Job {
            id: job.id,
            step: step.and_then(|step| step.name.clone()),
        })
    };
    jobs.iter().map(entry).collect()
}

impl CheckRun {
    fn entry(&self) -> Entry<Source> {
        let words = ["title", "summary", "text"]
            .iter()
            .filter_map(|field| self.output[field].as_str());
        Entry::new(&self.name, self.state.verdict(), self.html_url.as_deref())
            .with_note(words.collect::<Vec<_>>().join("\n"))
            .with_source(Source::CheckRun { id: self.id })
    }
}

impl Status {
    fn entry(self) -> Entry<Source> {
        let verdict = match self.state.as_deref() {
            Some("success") => Verdict::Green,
            Some("failure" | "error") => Verdict::Red,
            _ => Verdict::Pending,
        };
        Entry::new(&self.context, verdict, self.target_url.as_deref())
            .with_note(self.description.unwrap_or_default())
    }
}

impl Github {
    fn run_entry(&mut self, run: &Run, jobs: &[Job]) -> Result<Entry<Source>, Fault> {
        let mut verdict = run.state.verdict();
        if run.state.status.as_deref() == Some("waiting") {
            let path = format!("{}/actions/runs/{}/pending_deployments", self.repo, run.id);
            let holds: Option<Vec<Value>> = self.api.get(&path).tolerate(&[403, 404])?;
            let is_timer = |hold: &Value| hold["reviewers"].as_array().is_some_and(Vec::is_empty);
            if holds.is_some_and(|holds| !holds.is_empty() && holds.iter().all(is_timer)) {
                verdict = Verdict::Pending;
            }
        }
        // The other jobs may take long, and cannot make up for one that has failed. A name with a slash is that of
        // a job in a workflow that this one calls.
        let has_failed =
            |job: &Job| job.state.verdict() == Verdict::Red && !job.name.contains(" / ");
        if verdict == Verdict::Pending && jobs.iter().any(has_failed) && !self.allows_failures(run)
        {
            verdict = Verdict::Red;
        }
        let file = run.path.as_deref().unwrap_or(run.title());
        let entry = Entry::new(run.title(), verdict, run.html_url.as_deref());
        if jobs.is_empty() {
            return Ok(entry.with_note(format!("{NEVER_STARTED} {file}")));
        }
        Ok(entry.with_run(forge::Run {
            id: format!("run {} {}", run.id, run.run_attempt.unwrap_or(1)),
            is_over: run.state.status.as_deref() == Some("completed"),
            path: format!("{}/actions/runs/{}/rerun-failed-jobs", self.repo, run.id),
            body: json!({}),
        }))
    }

    /// Whether some job of the workflow may have `continue-on-error`, which the API does not show.
    fn allows_failures(&self, run: &Run) -> bool {
        let name = run
            .path
            .as_deref()
            .and_then(|path| path.split('@').next()?.rsplit(['/', '\\']).next());
        let path = self
            .root
            .join(".github/workflows")
            .join(name.unwrap_or_default());
        let text = TextFile::read(&path, WORKFLOW_LIMIT)
            .unwrap_or_default()
            .text;
        let workflow = || serde_saphyr::from_str::<Value>(&text).ok();
        let is_strict = |job: &Value| {
            job.get("continue-on-error")
                .is_none_or(|value| *value == false)
        };
        let are_all_strict = || Some(workflow()?["jobs"].as_object()?.values().all(is_strict));
        text.contains("continue-on-error") && are_all_strict() != Some(true)
    }

    fn note_annotations(&mut self, check_run: u64, evidence: &mut Evidence) {
        let path = format!(
            "{}/check-runs/{check_run}/annotations?per_page=100",
            self.repo
        );
        let annotations: Vec<Annotation> = self.api.get(&path).unwrap_or_default();
        for Annotation {
            path,
            start_line,
            annotation_level,
            message,
        } in annotations
        {
            let [path, level, message] =
                [path, annotation_level, message].map(Option::unwrap_or_default);
            evidence.note(&format!(
                "{path}:{}: {level}: {message}",
                start_line.unwrap_or(1)
            ));
        }
    }
}

impl Adapter for Github {
    type Source = Source;
    const OUTAGES: &[&str] = &[
        "lost communication with the server",
        "The runner has received a shutdown signal",
        "The job was not acquired by Runner",
    ];

    fn client(&self) -> &Api {
        &self.api
    }

    fn check_access(&mut self) -> Result<(), Fault> {
        let repository: Value = self.api.get(&self.repo)?;
        let head = encode(repository["default_branch"].as_str().unwrap_or("HEAD"));
        // A fine-grained token needs a right for each source. An empty repository has no commit to ask about.
        for source in [
            "actions/runs",
            &format!("commits/{head}/check-runs"),
            &format!("commits/{head}/status"),
        ] {
            self.api
                .get::<Value>(&format!("{}/{source}?per_page=1", self.repo))
                .tolerate(&[404, 409, 422])?;
        }
        Ok(())
    }

    fn survey(&mut self, commit: &Commit) -> Result<Survey<Source>, Fault> {
        let (repo, sha) = (self.repo.clone(), encode(&commit.sha));
        let mut survey = Survey::new();
        let runs = self.api.list(
            &format!("{repo}/actions/runs?head_sha={sha}"),
            |page: Runs| page.workflow_runs,
        )?;
        let checks = self.api.list(
            &format!("{repo}/commits/{sha}/check-runs"),
            |page: CheckRuns| page.check_runs,
        );
        // GitHub does not have the commit.
        let Some(mut checks) = checks.tolerate(&[422])? else {
            return Ok(survey);
        };

        // Each job is a check run too, but its run speaks for it. Of the check runs that Actions makes,
        // only those that a passing run added by itself, such as a test report, still count.
        let mut spoken_for: Vec<_> = runs.iter().filter_map(|run| run.check_suite_id).collect();
        for run in current(&runs, commit) {
            let jobs = self.api.list(
                &format!("{repo}/actions/runs/{}/jobs", run.id),
                |page: Jobs| page.jobs,
            )?;
            let is_job = |check: &CheckRun| {
                jobs.iter()
                    .any(|job| job.id == check.id || job.name == check.name)
            };
            checks.retain(|check| !(check.app["slug"] == "github-actions" && is_job(check)));
            if survey.add(self.run_entry(run, &jobs)?, job_entries(run, &jobs)) == Verdict::Green {
                spoken_for.retain(|&suite| Some(suite) != run.check_suite_id);
            }
        }
        checks.retain(|check| {
            check.check_suite["id"]
                .as_u64()
                .is_none_or(|suite| !spoken_for.contains(&suite))
        });
        checks.retain(|check| check.head_sha.iter().all(|sha| *sha == commit.sha));
        checks.sort_by_key(|check| check.id);

        let mut statuses = self
            .api
            .list(&format!("{repo}/commits/{sha}/status"), |page: Statuses| {
                page.statuses
            })?;
        statuses.sort_by(|a, b| a.context.cmp(&b.context));
        for entry in checks
            .iter()
            .map(CheckRun::entry)
            .chain(statuses.into_iter().map(Status::entry))
        {
            survey.add(entry, Vec::new());
        }
        Ok(survey)
    }

    fn explain(&mut self, source: &Source, evidence: &mut Evidence) -> Result<(), Fault> {
        match source {
            Source::CheckRun { id } => {
                self.note_annotations(*id, evidence);
                Ok(())
            }
            Source::Job { id, step } => {
                evidence.step.clone_from(step);
                let log = self
                    .api
                    .log(&format!("{}/actions/jobs/{id}/logs", self.repo));
                // A job that never got a runner has no log, and its annotations say why.
                let mut log = log.inspect_err(|_| self.note_annotations(*id, evidence))?;
                evidence.read_log(|digest| io::copy(&mut log, digest).map(drop))
            }
        }
    }
}
