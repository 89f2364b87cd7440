//! What GitHub says about a commit.

use std::io;

use serde_json::{Value, json};

use super::client::Github;
use super::payloads::{
    CheckRun, CheckRunPage, CommitStatus, CommitStatusPage, WorkflowJob, WorkflowRun,
    WorkflowRunPage,
};
use super::runs::CurrentRun;
use super::workflows;
use crate::forge::ci::{CiAdapter, CiItem, CiRun, CiSurvey, JobEvidence, Requirements, Trigger};
use crate::forge::error::clean_line;
use crate::forge::http::{AllowStatuses, ApiClient, ApiError, encode};
use crate::store::model::{CiPlan, Commit, Verdict};
use crate::sys::files::TextFile;

const NEVER_STARTED: &str =
    "The workflow failed before any job ran, which usually means that its file is not valid:";
/// How GitHub refuses a fine-grained token, which has no permission for check runs that its owner could add.
const FINE_GRAINED_REFUSAL: &str = "not accessible by personal access token";
const MAX_WORKFLOW_BYTES: u64 = 1 << 20;

/// Where GitHub keeps the details of a failure.
pub enum GithubLog {
    Job { id: u64, step: Option<String> },
    CheckRun { id: u64 },
}

/// The items for a run's jobs. `allows_failures` says whether some of them may be allowed to fail.
fn job_items(
    run: &WorkflowRun,
    jobs: &[WorkflowJob],
    allows_failures: bool,
) -> Vec<CiItem<GithubLog>> {
    let failures = jobs
        .iter()
        .filter(|job| job.state.verdict() == Verdict::Red)
        .count();
    let has_failure = failures > 0;
    // The API does not say which failure sank the run, so none of them is held against later commits.
    let is_blame_unclear = allows_failures && (failures > 1 || run.state.verdict() != Verdict::Red);
    let item = |job: &WorkflowJob| {
        let verdict = match run.state.verdict() {
            // Either a failed sibling stopped it, or its own time limit did.
            _ if job.state.is_cancelled() && has_failure => Verdict::Absent,
            Verdict::Red if job.state.is_cancelled() => Verdict::Red,
            _ => job.state.verdict(),
        };
        let mut steps = job.steps.iter().flatten();
        let step =
            steps.find(|step| step.state.verdict() == Verdict::Red || step.state.is_cancelled());
        let is_blamed = verdict == Verdict::Red && run.state.verdict() != Verdict::Green;
        let key = clean_line(&format!("{} / {}", run.file(), job.name));
        let item = CiItem::new(
            &format!("{} / {}", run.title(), job.name),
            verdict,
            job.html_url.as_deref(),
        );
        CiItem {
            id: format!("job {}", job.id),
            ended: job.completed_at.clone(),
            key: (!(is_blamed && is_blame_unclear)).then_some(key),
            check: job.name.clone(),
            is_skipped: job.state.is_skipped(),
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
    CiItem::job(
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
    CiItem::job(&status.context, verdict, status.target_url.as_deref())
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
        let is_open = matches!(verdict, Verdict::Pending | Verdict::Human(_));
        if is_open && jobs.iter().any(has_failed) && !self.allows_failures(run) {
            verdict = Verdict::Red;
        }
        let file = run.path.as_deref().unwrap_or(run.title());
        let item = CiItem::new(run.title(), verdict, run.html_url.as_deref());
        if jobs.is_empty() && run.state.is_skipped() {
            return Ok(CiItem {
                key: Some(clean_line(run.file())),
                is_skipped: true,
                ..item
            });
        }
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

    /// Turns a fine-grained token's refusal of the check runs into an answer with none, and remembers it.
    fn unless_hidden<T: Default>(
        &mut self,
        check_runs: Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        self.hides_check_runs = check_runs.as_ref().is_err_and(|error| {
            error.has_status(&[403]) && error.error.to_string().contains(FINE_GRAINED_REFUSAL)
        });
        if self.hides_check_runs {
            return Ok(T::default());
        }
        check_runs
    }

    /// Adds a check run's annotations to the evidence, if they can be read.
    fn note_annotations(&mut self, check_run: u64, evidence: &mut JobEvidence) {
        for annotation in self.annotations(check_run) {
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
            let mut answer = self
                .api
                .get::<Value>(&format!("{}/{source}?per_page=1", self.repo));
            if source.ends_with("check-runs") {
                answer = self.unless_hidden(answer);
            }
            answer.allow_statuses(&[404, 409, 422])?;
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
        let Some(mut checks) = self.unless_hidden(checks).allow_statuses(&[422])? else {
            return Ok(survey);
        };

        // Each job is a check run too, but its run speaks for it. Of the check runs that Actions makes,
        // only those that a passing run added by itself, such as a test report, still count.
        let mut spoken_for: Vec<_> = runs.iter().filter_map(|run| run.check_suite_id).collect();
        for CurrentRun { run, jobs } in self.current_runs(&runs, commit)? {
            survey.note_workflow(run.file());
            if run.event.as_deref() == Some("pull_request") {
                survey.note_workflow(&workflows::for_request(run.file()));
            }
            let is_job = |check: &CheckRun| {
                jobs.iter()
                    .any(|job| job.id == check.id || job.name == check.name)
            };
            checks.retain(|check| !(check.app["slug"] == "github-actions" && is_job(check)));
            let items = job_items(run, &jobs, self.allows_failures(run));
            if survey.add(self.run_item(run, &jobs)?, items) == Verdict::Green {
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
            survey.note_workflow(&item.name);
            survey.add(item, Vec::new());
        }
        Ok(survey)
    }

    fn plan(&mut self, trigger: &Trigger) -> Result<CiPlan, ApiError> {
        self.plan_from_files(trigger)
    }

    fn requirements(
        &mut self,
        number: u64,
        commit: &Commit,
    ) -> Result<Option<Requirements>, ApiError> {
        self.requirements_of(number, commit).map(Some)
    }

    fn blind_spots(&self) -> Vec<String> {
        let mut spots = Vec::new();
        if self.hides_check_runs {
            spots.push(
                "A fine-grained token cannot read check runs, so ralph sees Actions and commit statuses, and no \
                 other app's checks. A classic token, or that of `gh auth login`, sees them all."
                    .into(),
            );
        }
        if self.hides_protection {
            spots.push(
                "The token cannot read which checks the base branch requires; give it read on contents.".into(),
            );
        }
        spots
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
