//! What GitHub says about a commit.

use std::cmp::Reverse;
use std::io;

use serde_json::{Value, json};

use super::client::Github;
use super::payloads::{
    Annotation, CheckRun, CheckRunPage, CommitStatus, CommitStatusPage, WorkflowJob,
    WorkflowJobPage, WorkflowRun, WorkflowRunPage,
};
use crate::forge::ci::{CiAdapter, CiItem, CiRun, CiSurvey, JobEvidence, keep_first};
use crate::forge::http::{AllowStatuses, ApiClient, ApiError, encode};
use crate::store::model::{Commit, Verdict};
use crate::sys::files::TextFile;

const NEVER_STARTED: &str =
    "The workflow failed before any job ran, which usually means that its file is not valid:";
const MAX_WORKFLOW_BYTES: u64 = 1 << 20;

/// Where GitHub keeps the details of a failure.
pub enum GithubLog {
    Job { id: u64, step: Option<String> },
    CheckRun { id: u64 },
}

/// The runs that count: the newest of each workflow and event, on this branch.
fn current_runs<'a>(runs: &'a [WorkflowRun], commit: &Commit) -> Vec<&'a WorkflowRun> {
    let is_ours = |run: &&WorkflowRun| {
        run.head_sha == *commit.sha && run.head_branch.iter().all(|name| *name == commit.branch)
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

fn job_items(run: &WorkflowRun, jobs: &[WorkflowJob]) -> Vec<CiItem<GithubLog>> {
    let has_failure = jobs.iter().any(|job| job.state.verdict() == Verdict::Red);
    let item = |job: &WorkflowJob| {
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
        let item = CiItem::new(
            &format!("{} / {}", run.title(), job.name),
            verdict,
            job.html_url.as_deref(),
        );
        CiItem {
            id: format!("job {}", job.id),
            ended: job.completed_at.clone(),
            ..item
        }
        .with_log(GithubLog::Job {
            id: job.id,
            step: step.and_then(|step| step.name.clone()),
        })
    };
    jobs.iter().map(item).collect()
}

fn check_run_item(check: &CheckRun) -> CiItem<GithubLog> {
    let words = ["title", "summary", "text"]
        .iter()
        .filter_map(|field| check.output[field].as_str());
    CiItem::new(
        &check.name,
        check.state.verdict(),
        check.html_url.as_deref(),
    )
    .with_note(words.collect::<Vec<_>>().join("\n"))
    .with_log(GithubLog::CheckRun { id: check.id })
}

fn status_item(status: CommitStatus) -> CiItem<GithubLog> {
    let verdict = match status.state.as_deref() {
        Some("success") => Verdict::Green,
        Some("failure" | "error") => Verdict::Red,
        _ => Verdict::Pending,
    };
    CiItem::new(&status.context, verdict, status.target_url.as_deref())
        .with_note(status.description.unwrap_or_default())
}

impl Github {
    /// The item for a run as a whole, which is red as soon as one of its required jobs is.
    fn run_item(
        &mut self,
        run: &WorkflowRun,
        jobs: &[WorkflowJob],
    ) -> Result<CiItem<GithubLog>, ApiError> {
        let mut verdict = run.state.verdict();
        if run.state.status.as_deref() == Some("waiting") {
            let path = format!("{}/actions/runs/{}/pending_deployments", self.repo, run.id);
            let holds: Option<Vec<Value>> = self.api.get(&path).allow_statuses(&[403, 404])?;
            let is_timer = |hold: &Value| hold["reviewers"].as_array().is_some_and(Vec::is_empty);
            if holds.is_some_and(|holds| !holds.is_empty() && holds.iter().all(is_timer)) {
                verdict = Verdict::Pending;
            }
        }
        // The other jobs may take long, and cannot make up for one that has failed. A name with a slash is that of
        // a job in a workflow that this one calls.
        let has_failed =
            |job: &WorkflowJob| job.state.verdict() == Verdict::Red && !job.name.contains(" / ");
        if verdict == Verdict::Pending && jobs.iter().any(has_failed) && !self.allows_failures(run)
        {
            verdict = Verdict::Red;
        }
        let file = run.path.as_deref().unwrap_or(run.title());
        let item = CiItem::new(run.title(), verdict, run.html_url.as_deref());
        if jobs.is_empty() {
            return Ok(item.with_note(format!("{NEVER_STARTED} {file}")));
        }
        Ok(item.with_run(CiRun {
            id: format!("run {} {}", run.id, run.run_attempt.unwrap_or(1)),
            is_over: run.state.status.as_deref() == Some("completed"),
            path: format!("{}/actions/runs/{}/rerun-failed-jobs", self.repo, run.id),
            body: json!({}),
        }))
    }

    /// Whether some job of the workflow may have `continue-on-error`, which the API does not show.
    fn allows_failures(&self, run: &WorkflowRun) -> bool {
        let name = run
            .path
            .as_deref()
            .and_then(|path| path.split('@').next()?.rsplit(['/', '\\']).next());
        let path = self
            .root
            .join(".github/workflows")
            .join(name.unwrap_or_default());
        let text = TextFile::read(&path, MAX_WORKFLOW_BYTES)
            .unwrap_or_default()
            .text;
        if !text.contains("continue-on-error") {
            return false;
        }
        let workflow: Value = serde_saphyr::from_str(&text).unwrap_or_default();
        let Some(jobs) = workflow["jobs"].as_object() else {
            return true;
        };
        jobs.values().any(|job| {
            job.get("continue-on-error")
                .is_some_and(|value| *value != false)
        })
    }

    /// Adds a check run's annotations to the evidence, if they can be read.
    fn note_annotations(&mut self, check_run: u64, evidence: &mut JobEvidence) {
        let path = format!(
            "{}/check-runs/{check_run}/annotations?per_page=100",
            self.repo
        );
        let annotations: Vec<Annotation> = self.api.get(&path).unwrap_or_default();
        for annotation in annotations {
            evidence.note(&format!(
                "{}:{}: {}: {}",
                annotation.path.unwrap_or_default(),
                annotation.start_line.unwrap_or(1),
                annotation.annotation_level.unwrap_or_default(),
                annotation.message.unwrap_or_default(),
            ));
        }
    }
}

impl CiAdapter for Github {
    type LogLocation = GithubLog;
    const OUTAGE_MESSAGES: &[&str] = &[
        "lost communication with the server",
        "The runner has received a shutdown signal",
        "The job was not acquired by Runner",
    ];

    fn client(&self) -> &ApiClient {
        &self.api
    }

    fn check_access(&mut self) -> Result<(), ApiError> {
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
                .allow_statuses(&[404, 409, 422])?;
        }
        Ok(())
    }

    fn survey(&mut self, commit: &Commit) -> Result<CiSurvey<GithubLog>, ApiError> {
        let repo = self.repo.clone();
        let sha = encode(&commit.sha);
        let mut survey = CiSurvey::new();
        let runs = self.api.list(
            &format!("{repo}/actions/runs?head_sha={sha}"),
            |page: WorkflowRunPage| page.workflow_runs,
        )?;
        let checks = self.api.list(
            &format!("{repo}/commits/{sha}/check-runs"),
            |page: CheckRunPage| page.check_runs,
        );
        // GitHub does not have the commit.
        let Some(mut checks) = checks.allow_statuses(&[422])? else {
            return Ok(survey);
        };

        // Each job is a check run too, but its run speaks for it. Of the check runs that Actions makes,
        // only those that a passing run added by itself, such as a test report, still count.
        let mut spoken_for: Vec<_> = runs.iter().filter_map(|run| run.check_suite_id).collect();
        for run in current_runs(&runs, commit) {
            let jobs = self.api.list(
                &format!("{repo}/actions/runs/{}/jobs", run.id),
                |page: WorkflowJobPage| page.jobs,
            )?;
            let is_job = |check: &CheckRun| {
                jobs.iter()
                    .any(|job| job.id == check.id || job.name == check.name)
            };
            checks.retain(|check| !(check.app["slug"] == "github-actions" && is_job(check)));
            if survey.add(self.run_item(run, &jobs)?, job_items(run, &jobs)) == Verdict::Green {
                spoken_for.retain(|&suite| Some(suite) != run.check_suite_id);
            }
        }
        checks.retain(|check| {
            check.check_suite["id"]
                .as_u64()
                .is_none_or(|suite| !spoken_for.contains(&suite))
        });
        checks.retain(|check| check.head_sha.iter().all(|sha| *sha == *commit.sha));
        checks.sort_by_key(|check| check.id);

        let mut statuses = self.api.list(
            &format!("{repo}/commits/{sha}/status"),
            |page: CommitStatusPage| page.statuses,
        )?;
        statuses.sort_by(|a, b| a.context.cmp(&b.context));
        for item in checks
            .iter()
            .map(check_run_item)
            .chain(statuses.into_iter().map(status_item))
        {
            survey.add(item, Vec::new());
        }
        Ok(survey)
    }

    fn explain(
        &mut self,
        location: &GithubLog,
        evidence: &mut JobEvidence,
    ) -> Result<(), ApiError> {
        match location {
            GithubLog::CheckRun { id } => {
                self.note_annotations(*id, evidence);
                Ok(())
            }
            GithubLog::Job { id, step } => {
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
