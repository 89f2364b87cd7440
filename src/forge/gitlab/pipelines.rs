//! What GitLab says about a commit.

use std::cmp::Reverse;
use std::io;

use serde_json::{Value, json};

use super::client::{Gitlab, project_path};
use super::payloads::{GitlabJob, GitlabPipeline};
use super::requirements::{self, PIPELINE, REQUEST_PIPELINE};
use crate::forge::ci::{
    CiAdapter, CiItem, CiRun, CiSurvey, JobEvidence, Requirements, Trigger, keep_first, needs_human,
};
use crate::forge::http::{AllowStatuses, ApiClient, ApiError, encode};
use crate::store::model::{CiPlan, Commit, Verdict};

/// How deep triggered pipelines are followed. Below that, the status that their trigger job shows is taken.
const MAX_DEPTH: usize = 4;
/// Where GitLab keeps a job's log and test report.
pub struct GitlabLog {
    project: String,
    pipeline: u64,
    job: u64,
    name: String,
}

fn pipeline_item(pipeline: &GitlabPipeline, name: &str) -> CiItem<GitlabLog> {
    CiItem::new(name, pipeline.verdict(), pipeline.web_url.as_deref())
}

fn job_item(job: &GitlabJob, name: &str) -> CiItem<GitlabLog> {
    CiItem {
        id: format!("job {}", job.id),
        ended: job.finished_at.clone(),
        is_outage: job.is_outage(),
        ..CiItem::job(name, job.verdict(), job.web_url.as_deref())
    }
}

/// Why GitLab would not run a pipeline that failed with no jobs, unless its configuration is at fault.
fn refusal(pipeline: &Value) -> Option<&str> {
    // The REST API may name no reason, but it always has the errors of a configuration.
    match (
        pipeline["failure_reason"].as_str(),
        pipeline.get("yaml_errors"),
    ) {
        (Some("config_error"), _) => None,
        (Some(reason), _) => Some(reason),
        (None, Some(Value::Null)) => Some("its page says why; the account may need to be verified"),
        (None, _) => None,
    }
}

impl Gitlab {
    /// The pipelines that count for the commit.
    fn pipelines(&mut self, commit: &Commit) -> Result<Vec<GitlabPipeline>, ApiError> {
        // A fork's pipelines run in the fork, unless a member of the upstream starts one.
        let mut listed = Vec::new();
        for project in self.fork.iter().chain([&self.project]) {
            let path = format!("{project}/pipelines?sha={}", encode(&commit.sha));
            listed.extend(self.api.list(&path, |page: Vec<GitlabPipeline>| page)?);
        }
        let mut ours = Vec::new();
        for pipeline in listed {
            let branch = match pipeline.merge_request() {
                Some(number) => self
                    .merge_request(number)
                    .allow_statuses(&[403, 404])?
                    .and_then(|found| found.source_branch),
                None => pipeline.r#ref.clone(),
            };
            if pipeline.sha.as_deref() == Some(&*commit.sha)
                && !pipeline.is_dangling()
                && branch.is_none_or(|branch| branch == commit.branch)
            {
                ours.push(pipeline);
            }
        }
        ours.extend(self.merged_result(commit)?);
        // A skipped pipeline replaces none.
        ours.sort_by_key(|pipeline| (pipeline.is_skipped(), Reverse(pipeline.id)));
        keep_first(&mut ours, GitlabPipeline::kind);
        Ok(ours)
    }

    /// The merge request's pipeline, if it ran on a trial merge of this commit. It is filed under that merge's SHA.
    fn merged_result(&mut self, commit: &Commit) -> Result<Option<GitlabPipeline>, ApiError> {
        // A project can have merge requests turned off.
        let Some(merge_request) = self
            .open_request(&commit.branch)
            .allow_statuses(&[403, 404])?
            .flatten()
        else {
            return Ok(None);
        };
        let is_merge = |head: &GitlabPipeline| {
            head.merge_request().is_some()
                && head.r#ref.iter().all(|found| !found.ends_with("/head"))
        };
        let Some(head) = self
            .merge_request(merge_request.iid)?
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
        let merge: Value = self
            .api
            .get(&path)
            .allow_statuses(&[404])?
            .unwrap_or_default();
        let parents = merge["parent_ids"].as_array();
        Ok(parents
            .is_some_and(|parents| parents.iter().any(|parent| *parent == *commit.sha))
            .then_some(head))
    }

    /// The jobs of a pipeline that start other pipelines.
    fn trigger_jobs(&mut self, pipeline: &str) -> Result<Vec<GitlabJob>, ApiError> {
        let mut list = |name| {
            self.api
                .list(&format!("{pipeline}/{name}"), |page: Vec<GitlabJob>| page)
                .allow_statuses(&[404])
        };
        // GitLab 19.2 renamed them.
        match list("trigger_jobs")? {
            Some(jobs) => Ok(jobs),
            None => Ok(list("bridges")?.unwrap_or_default()),
        }
    }

    /// Adds a pipeline and those that it triggered, since a green parent can have a red child.
    /// `parents` names the trigger jobs that led here.
    fn add_pipeline(
        &mut self,
        survey: &mut CiSurvey<GitlabLog>,
        pipeline: &GitlabPipeline,
        parents: &[&str],
    ) -> Result<Verdict, ApiError> {
        let project = match pipeline.project_id {
            Some(id) if !parents.is_empty() || self.fork.is_some() => project_path(&id.to_string()),
            _ => self.project.clone(),
        };
        let path = format!("{project}/pipelines/{}", pipeline.id);
        let full_name = |name: &str| [parents, &[name]].concat().join(" / ");
        let mut whole = pipeline_item(pipeline, &full_name("pipeline"));

        // The token may not see into another project.
        let closed: &[u16] = if parents.is_empty() { &[] } else { &[403, 404] };
        let jobs = self
            .api
            .list(&format!("{path}/jobs"), |page: Vec<GitlabJob>| page)
            .allow_statuses(closed)?;
        let jobs = match jobs {
            Some(jobs) if parents.len() < MAX_DEPTH => jobs,
            _ => return Ok(survey.add(whole, Vec::new())),
        };
        let mut items = Vec::new();
        for job in &jobs {
            items.push(job_item(job, &full_name(&job.name)).with_log(GitlabLog {
                project: project.clone(),
                pipeline: pipeline.id,
                job: job.id,
                name: job.name.clone(),
            }));
        }
        for trigger in self.trigger_jobs(&path)? {
            let reason = trigger.failure_reason.clone().unwrap_or_default();
            let mut item = job_item(&trigger, &full_name(&trigger.name)).with_note(reason);
            if let Some(child) = &trigger.downstream_pipeline
                && trigger.allow_failure != Some(true)
            {
                let verdict =
                    self.add_pipeline(survey, child, &[parents, &[&trigger.name]].concat())?;
                if item.verdict == Verdict::Red && matches!(verdict, Verdict::Human(_)) {
                    item.verdict = needs_human("triggered a pipeline that needs a person");
                }
            }
            items.push(item);
        }
        if whole.verdict == Verdict::Red && items.is_empty() {
            let details: Value = self.api.get(&path)?;
            match refusal(&details) {
                Some(reason) => whole.verdict = needs_human(&format!("could not start: {reason}")),
                None => {
                    let errors = details["yaml_errors"].as_str().unwrap_or_default();
                    whole = pipeline_item(pipeline, &full_name("configuration")).with_note(errors);
                }
            }
        } else if !pipeline.is_external() {
            let is_over = whole.verdict != Verdict::Pending;
            whole = whole.with_run(CiRun {
                id: format!("pipeline {}", pipeline.id),
                is_over,
                path: format!("{path}/retry"),
                body: json!({}),
            });
        }
        // The other jobs may take long, and cannot make up for one that has failed.
        let has_failure = items.iter().any(|job| job.verdict == Verdict::Red);
        if has_failure && whole.verdict != Verdict::Green && !pipeline.is_skipped() {
            whole.verdict = Verdict::Red;
        }
        // GitLab calls a pipeline skipped when it has nothing but optional manual jobs.
        let is_all_optional = jobs
            .iter()
            .any(|job| job.status.as_deref() == Some("manual"))
            && items.iter().all(|job| job.verdict == Verdict::Absent);
        if pipeline.is_skipped() && is_all_optional {
            whole.verdict = Verdict::Green;
        }
        Ok(survey.add(whole, items))
    }

    /// The names of a job's failed tests, if it keeps a JUnit report.
    /// A suite is named for its job, less the number of a parallel one.
    fn failed_tests(&mut self, location: &GitlabLog) -> Vec<String> {
        fn items(list: &Value) -> impl Iterator<Item = &Value> {
            list.as_array().into_iter().flatten()
        }
        let path = format!(
            "{}/pipelines/{}/test_report",
            location.project, location.pipeline
        );
        let report: Value = self.api.get(&path).unwrap_or_default();
        let is_of_job = |suite: &&Value| {
            let rest = suite["name"]
                .as_str()
                .and_then(|name| location.name.strip_prefix(name));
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

impl CiAdapter for Gitlab {
    type LogLocation = GitlabLog;

    fn client(&self) -> &ApiClient {
        &self.api
    }

    fn check_access(&mut self) -> Result<(), ApiError> {
        self.api
            .get::<Vec<Value>>(&format!("{}/pipelines?per_page=1", self.project))
            .map(drop)
    }

    fn survey(&mut self, commit: &Commit) -> Result<CiSurvey<GitlabLog>, ApiError> {
        let mut survey = CiSurvey::new();
        for pipeline in self.pipelines(commit)? {
            if !pipeline.is_external() {
                survey.note_workflow(PIPELINE);
            }
            if pipeline.merge_request().is_some() {
                survey.note_workflow(REQUEST_PIPELINE);
            }
            self.add_pipeline(&mut survey, &pipeline, &[])?;
        }
        Ok(survey)
    }

    fn plan(&mut self, trigger: &Trigger) -> Result<CiPlan, ApiError> {
        Ok(requirements::plan_from_files(&self.root, trigger))
    }

    fn requirements(
        &mut self,
        number: u64,
        commit: &Commit,
    ) -> Result<Option<Requirements>, ApiError> {
        self.requirements_of(number, commit).map(Some)
    }

    fn explain(
        &mut self,
        location: &GitlabLog,
        evidence: &mut JobEvidence,
    ) -> Result<(), ApiError> {
        evidence.tests = self.failed_tests(location);
        let mut trace = self
            .api
            .log(&format!("{}/jobs/{}/trace", location.project, location.job))?;
        evidence.read_log(|digest| io::copy(&mut trace, digest).map(drop))
    }
}
