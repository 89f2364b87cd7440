//! What GitLab says about a commit.

use std::cmp::Reverse;
use std::io;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Gitlab, project_path};
use crate::forge::Run;
use crate::forge::hosted::{Adapter, Entry, Evidence, Survey, human, keep_first};
use crate::forge::http::{Api, Fault, Tolerate, encode};
use crate::store::model::{Commit, Verdict};

/// How deep triggered pipelines are followed. Below that, the status that their trigger job shows is taken.
const MAX_DEPTH: usize = 4;
/// The reasons for a job's failure that a change of code can cure.
const FAULTS_OF_CODE: [&str; 6] = [
    "script_failure",
    "job_execution_timeout",
    "server_timeout_running",
    "missing_dependency_failure",
    "downstream_pipeline_creation_failed",
    "unknown_failure",
];
/// The reasons that lie with GitLab or its runners, and may be gone on a second try.
const OUTAGES: [&str; 7] = [
    "runner_system_failure",
    "runner_interrupted",
    "api_failure",
    "scheduler_failure",
    "stuck_or_timeout_failure",
    "no_updates_running",
    "unknown_failure",
];

pub struct Source {
    project: String,
    pipeline: u64,
    job: u64,
    name: String,
}

#[derive(Deserialize)]
pub struct Pipeline {
    id: u64,
    project_id: Option<u64>,
    sha: Option<String>,
    r#ref: Option<String>,
    status: Option<String>,
    source: Option<String>,
    web_url: Option<String>,
    /// Lists leave it out.
    yaml_errors: Option<String>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    status: Option<String>,
    allow_failure: Option<bool>,
    failure_reason: Option<String>,
    finished_at: Option<String>,
    web_url: Option<String>,
    downstream_pipeline: Option<Pipeline>,
}

fn verdict(status: Option<&str>) -> Verdict {
    match status {
        Some("success") => Verdict::Green,
        Some("failed") => Verdict::Red,
        Some("manual") => human("waits for approval: a manual job must be started"),
        Some("canceled") => human("was cancelled"),
        Some("skipped") => human("was skipped"),
        _ => Verdict::Pending,
    }
}

impl Pipeline {
    /// The number of the merge request that it ran for.
    fn request(&self) -> Option<u64> {
        self.r#ref
            .as_deref()?
            .strip_prefix("refs/merge-requests/")?
            .split('/')
            .next()?
            .parse()
            .ok()
    }

    /// A newer pipeline stands in for an older one of its kind. These sources run other jobs than a push does.
    fn kind(&self) -> (Option<u64>, Option<String>) {
        let is_apart = |source: &String| {
            ["merge_request_event", "external", "schedule"].contains(&source.as_str())
        };
        (self.request(), self.source.clone().filter(is_apart))
    }

    fn entry(&self, name: &str) -> Entry<Source> {
        Entry::new(
            name,
            verdict(self.status.as_deref()),
            self.web_url.as_deref(),
        )
    }
}

impl Job {
    fn verdict(&self) -> Verdict {
        let is_optional = self.allow_failure == Some(true);
        match (self.status.as_deref(), self.failure_reason.as_deref()) {
            (Some("skipped"), _) => Verdict::Absent,
            (Some("failed" | "canceled" | "manual"), _) if is_optional => Verdict::Absent,
            (Some("failed"), Some(reason)) if !FAULTS_OF_CODE.contains(&reason) => {
                human(&format!("failed for a reason outside the code: {reason}"))
            }
            (status, _) => verdict(status),
        }
    }
}

impl Gitlab {
    /// The pipelines that count for the commit.
    fn pipelines(&mut self, commit: &Commit) -> Result<Vec<Pipeline>, Fault> {
        let path = format!("{}/pipelines?sha={}", self.project, encode(&commit.sha));
        let mut ours = Vec::new();
        for pipeline in self.api.list(&path, |page: Vec<Pipeline>| page)? {
            let branch = match pipeline.request() {
                Some(number) => self
                    .merge_request(number)
                    .tolerate(&[403, 404])?
                    .and_then(|it| it.source_branch),
                None => pipeline.r#ref.clone(),
            };
            if pipeline.sha.as_ref() == Some(&commit.sha)
                && branch.is_none_or(|branch| branch == commit.branch)
            {
                ours.push(pipeline);
            }
        }
        ours.extend(self.merged_result(commit)?);
        ours.sort_by_key(|pipeline| Reverse(pipeline.id));
        keep_first(&mut ours, Pipeline::kind);
        Ok(ours)
    }

    /// The merge request's pipeline, if it ran on a trial merge of this commit. It is filed under that merge's SHA.
    fn merged_result(&mut self, commit: &Commit) -> Result<Option<Pipeline>, Fault> {
        // A project can have merge requests turned off.
        let Some(request) = self
            .open_request(&commit.branch)
            .tolerate(&[403, 404])?
            .flatten()
        else {
            return Ok(None);
        };
        let is_merge = |head: &Pipeline| {
            head.request().is_some() && head.r#ref.iter().all(|it| !it.ends_with("/head"))
        };
        let Some(head) = self
            .merge_request(request.iid)?
            .head_pipeline
            .filter(is_merge)
        else {
            return Ok(None);
        };
        let path = format!(
            "{}/repository/commits/{}",
            self.project,
            encode(head.sha.as_deref().unwrap_or_default())
        );
        let merge: Value = self.api.get(&path).tolerate(&[404])?.unwrap_or_default();
        let parents = merge["parent_ids"].as_array();
        Ok(parents
            .is_some_and(|parents| parents.iter().any(|parent| *parent == commit.sha))
            .then_some(head))
    }

    fn trigger_jobs(&mut self, pipeline: &str) -> Result<Vec<Job>, Fault> {
        let mut list = |name| {
            self.api
                .list(&format!("{pipeline}/{name}"), |page: Vec<Job>| page)
                .tolerate(&[404])
        };
        // GitLab 19.2 renamed them.
        Ok(list("trigger_jobs")?
            .map_or_else(|| list("bridges"), |jobs| Ok(Some(jobs)))?
            .unwrap_or_default())
    }

    /// Adds a pipeline and those that it triggered, since a green parent can have a red child.
    /// `parents` names the trigger jobs that led here.
    fn add(
        &mut self,
        survey: &mut Survey<Source>,
        pipeline: &Pipeline,
        parents: &[&str],
    ) -> Result<Verdict, Fault> {
        let other_project = pipeline.project_id.filter(|_| !parents.is_empty());
        let project =
            other_project.map_or_else(|| self.project.clone(), |id| project_path(&id.to_string()));
        let path = format!("{project}/pipelines/{}", pipeline.id);
        let full_name = |name: &str| [parents, &[name]].concat().join(" / ");
        let mut whole = pipeline.entry(&full_name("pipeline"));

        // The token may not see into another project.
        let closed: &[u16] = if parents.is_empty() { &[] } else { &[403, 404] };
        let jobs = self
            .api
            .list(&format!("{path}/jobs"), |page: Vec<Job>| page)
            .tolerate(closed)?;
        let Some(jobs) = jobs.filter(|_| parents.len() < MAX_DEPTH) else {
            return Ok(survey.add(whole, Vec::new()));
        };
        let entry = |job: &Job| Entry {
            id: format!("job {}", job.id),
            ended: job.finished_at.clone(),
            is_outage: job
                .failure_reason
                .as_deref()
                .is_some_and(|reason| OUTAGES.contains(&reason)),
            ..Entry::new(&full_name(&job.name), job.verdict(), job.web_url.as_deref())
        };
        let source = |job: &Job| Source {
            project: project.clone(),
            pipeline: pipeline.id,
            job: job.id,
            name: job.name.clone(),
        };
        let mut entries: Vec<_> = jobs
            .iter()
            .map(|job| entry(job).with_source(source(job)))
            .collect();

        for trigger in self.trigger_jobs(&path)? {
            let mut entry =
                entry(&trigger).with_note(trigger.failure_reason.clone().unwrap_or_default());
            if let Some(child) = trigger
                .downstream_pipeline
                .as_ref()
                .filter(|_| trigger.allow_failure != Some(true))
            {
                let verdict = self.add(survey, child, &[parents, &[&trigger.name]].concat())?;
                if entry.verdict == Verdict::Red && matches!(verdict, Verdict::Human(_)) {
                    entry.verdict = human("triggered a pipeline that needs a person");
                }
            }
            entries.push(entry);
        }
        if whole.verdict == Verdict::Red && entries.is_empty() {
            let errors = self.api.get::<Pipeline>(&path)?.yaml_errors;
            whole = pipeline
                .entry(&full_name("configuration"))
                .with_note(errors.unwrap_or_default());
        } else if pipeline.source.as_deref() != Some("external") {
            let (id, is_over) = (
                format!("pipeline {}", pipeline.id),
                whole.verdict != Verdict::Pending,
            );
            whole = whole.with_run(Run {
                id,
                is_over,
                path: format!("{path}/retry"),
                body: json!({}),
            });
        }
        // The other jobs may take long, and cannot make up for one that has failed.
        if pipeline.status.as_deref() == Some("running")
            && entries.iter().any(|job| job.verdict == Verdict::Red)
        {
            whole.verdict = Verdict::Red;
        }
        Ok(survey.add(whole, entries))
    }

    /// Only jobs that keep a JUnit report have any. A suite is named for its job, less the number of a parallel one.
    fn failed_tests(&mut self, source: &Source) -> Vec<String> {
        fn items(list: &Value) -> impl Iterator<Item = &Value> {
            list.as_array().into_iter().flatten()
        }
        let path = format!(
            "{}/pipelines/{}/test_report",
            source.project, source.pipeline
        );
        let report: Value = self.api.get(&path).unwrap_or_default();
        let is_of_job = |suite: &&Value| {
            let rest = suite["name"]
                .as_str()
                .and_then(|name| source.name.strip_prefix(name));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ':']))
        };
        let cases = items(&report["test_suites"])
            .filter(is_of_job)
            .flat_map(|suite| items(&suite["test_cases"]));
        let name = |case: &Value| {
            ["classname", "name"]
                .map(|field| case[field].as_str().unwrap_or_default())
                .join(" ")
        };
        cases
            .filter(|case| case["status"] == "failed" || case["status"] == "error")
            .map(name)
            .collect()
    }
}

impl Adapter for Gitlab {
    type Source = Source;

    fn client(&self) -> &Api {
        &self.api
    }

    fn check_access(&mut self) -> Result<(), Fault> {
        self.api
            .get::<Vec<Value>>(&format!("{}/pipelines?per_page=1", self.project))
            .map(drop)
    }

    fn survey(&mut self, commit: &Commit) -> Result<Survey<Source>, Fault> {
        let mut survey = Survey::new();
        for pipeline in self.pipelines(commit)? {
            self.add(&mut survey, &pipeline, &[])?;
        }
        Ok(survey)
    }

    fn explain(&mut self, source: &Source, evidence: &mut Evidence) -> Result<(), Fault> {
        evidence.tests = self.failed_tests(source);
        let mut trace = self
            .api
            .log(&format!("{}/jobs/{}/trace", source.project, source.job))?;
        evidence.read_log(|digest| io::copy(&mut trace, digest).map(drop))
    }
}
