//! What CircleCI says about a commit: pipelines, workflows, jobs and tests from API v2, and logs from v1.1.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::config;
use super::output::copy_messages;
use super::payloads::{
    CircleciJob, CircleciPipeline, CircleciTest, CircleciWorkflow, JobDetails, OUTAGE_STATUSES,
    status_verdict,
};
use crate::forge::ci::{
    CiAdapter, CiItem, CiRun, CiSurvey, JobEvidence, Trigger, keep_first, needs_human,
};
use crate::forge::http::{ApiClient, ApiError, encode, encode_path};
use crate::store::model::{CiPlan, Commit, Verdict};

/// How many of the branch's newest pipelines are searched for a commit, since the API has no filter for one.
const MAX_PIPELINES: usize = 100;
const MAX_TEST_RESULTS: usize = 5000;

/// A client for one project on CircleCI.
pub struct Circleci {
    api: ApiClient,
    /// The project's slug, encoded for a path.
    slug: String,
    /// The work tree, which has the configuration.
    root: PathBuf,
}

/// The item for a pipeline that could not start.
fn errored_item(pipeline: &CircleciPipeline, url: Option<&str>) -> CiItem<u64> {
    let errors = pipeline.errors.as_deref().unwrap_or_default();
    let messages = errors
        .iter()
        .filter_map(|error| error.message.as_deref())
        .collect::<Vec<_>>()
        .join("\n");
    if errors
        .iter()
        .any(|error| error.r#type.as_deref() == Some("config"))
    {
        CiItem::new("configuration", Verdict::Red, url).with_note(messages)
    } else {
        CiItem::new(
            "pipeline",
            needs_human(&format!("could not start: {messages}")),
            url,
        )
    }
}

impl Circleci {
    pub fn new(api: ApiClient, slug: &str, root: &Path) -> Self {
        Self {
            api,
            slug: encode_path(slug),
            root: root.into(),
        }
    }

    /// The commit's pipelines, newest first.
    fn pipelines(&mut self, commit: &Commit) -> Result<Vec<CircleciPipeline>, ApiError> {
        let path = format!(
            "/api/v2/project/{}/pipeline?branch={}",
            self.slug,
            encode(&commit.branch)
        );
        let is_past_it = |read: &[CircleciPipeline]| {
            read.iter().any(|pipeline| pipeline.is_for(commit))
                && read.last().is_some_and(|last| !last.is_for(commit))
        };
        let mut pipelines = self.api.list_by_token(&path, |read| {
            is_past_it(read) || read.len() >= MAX_PIPELINES
        })?;
        pipelines.retain(|pipeline| pipeline.is_for(commit));
        pipelines.sort_by_key(|pipeline| Reverse(pipeline.number));
        Ok(pipelines)
    }

    /// The address of a pipeline's page.
    fn web_page(&self, pipeline: &CircleciPipeline) -> Option<String> {
        let base = self.api.base();
        let app = if base.host() == "circleci.com" {
            "https://app.circleci.com"
        } else {
            base.as_prefix()
        };
        Some(format!(
            "{app}/pipelines/{}/{}",
            self.slug, pipeline.number?
        ))
    }

    fn add_workflow(
        &mut self,
        survey: &mut CiSurvey<u64>,
        pipeline: &CircleciPipeline,
        workflow: &CircleciWorkflow,
    ) -> Result<(), ApiError> {
        let id = encode(&workflow.id);
        let url = self
            .web_page(pipeline)
            .map(|page| format!("{page}/workflows/{id}"));
        let overall = workflow.verdict();
        let jobs: Vec<CircleciJob> = self
            .api
            .list_by_token(&format!("/api/v2/workflow/{id}/job"), |_| false)?;
        let jobs = jobs.into_iter().map(|job| {
            let name = format!("{} / {}", workflow.name, job.name);
            let status = job.status.as_deref().unwrap_or_default();
            let verdict = match status {
                // It waits on a job that failed or is on hold.
                "blocked" if overall != Verdict::Pending => Verdict::Absent,
                status => status_verdict(status),
            };
            let page = url
                .as_ref()
                .zip(job.job_number)
                .map(|(url, number)| format!("{url}/jobs/{number}"));
            CiItem {
                log: job.job_number,
                id: format!("{id} {:?}", job.job_number),
                is_outage: OUTAGE_STATUSES.contains(&status),
                ended: job.stopped_at,
                ..CiItem::job(&name, verdict, page.as_deref().or(url.as_deref()))
            }
        });
        let status = workflow.status.as_deref().unwrap_or_default();
        let mut whole = CiItem {
            is_outage: OUTAGE_STATUSES.contains(&status),
            ..CiItem::new(&workflow.name, overall.clone(), url.as_deref())
        };
        // A pipeline continues only once, so its setup cannot run again.
        if workflow.tag.as_deref() != Some("setup") {
            whole = whole.with_run(CiRun {
                id: id.to_string(),
                is_over: overall != Verdict::Pending && status != "failing",
                path: format!("/api/v2/workflow/{id}/rerun"),
                body: json!({"from_failed": status != "error"}),
            });
        }
        // An approval or a cancel cannot make up for a job that has failed.
        let jobs: Vec<_> = jobs.collect();
        if matches!(overall, Verdict::Human(_))
            && jobs.iter().any(|job| job.verdict == Verdict::Red)
        {
            whole.verdict = Verdict::Red;
        }
        survey.note_workflow(&workflow.name);
        survey.add(whole, jobs);
        Ok(())
    }

    /// The names of a job's failed tests, if it stores its test results.
    fn failed_tests(&mut self, job: u64) -> Vec<String> {
        let path = format!("/api/v2/project/{}/{job}/tests", self.slug);
        let tests = self
            .api
            .list_by_token(&path, |read: &[CircleciTest]| {
                read.len() >= MAX_TEST_RESULTS
            })
            .unwrap_or_default();
        let failed = tests
            .into_iter()
            .filter(|test| matches!(test.result.as_deref(), Some("failure" | "error")));
        failed
            .map(|test| {
                test.classname
                    .into_iter()
                    .chain(test.name)
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .collect()
    }
}

impl CiAdapter for Circleci {
    /// The job's number.
    type LogLocation = u64;

    fn client(&self) -> &ApiClient {
        &self.api
    }

    fn check_access(&mut self) -> Result<(), ApiError> {
        self.api.get::<Value>("/api/v2/me")?;
        self.api
            .list_by_token::<CircleciPipeline>(
                &format!("/api/v2/project/{}/pipeline", self.slug),
                |_| true,
            )
            .map(drop)
    }

    fn survey(&mut self, commit: &Commit) -> Result<CiSurvey<u64>, ApiError> {
        let pipelines = self.pipelines(commit)?;
        let mut survey = CiSurvey::new();
        let mut workflows = Vec::new();
        for (age, pipeline) in pipelines.iter().enumerate() {
            let url = self.web_page(pipeline);
            let is_newest = pipelines[..age]
                .iter()
                .all(|newer| newer.trigger() != pipeline.trigger());
            if pipeline.state.as_deref() == Some("errored") {
                if is_newest {
                    survey.add(errored_item(pipeline, url.as_deref()), Vec::new());
                }
                continue;
            }
            let path = format!("/api/v2/pipeline/{}/workflow", encode(&pipeline.id));
            let own: Vec<CircleciWorkflow> = self.api.list_by_token(&path, |_| false)?;
            let is_stuck = own
                .iter()
                .any(|workflow| matches!(workflow.verdict(), Verdict::Human(_)));
            if is_newest && !is_stuck && pipeline.state.as_deref() != Some("created") {
                survey.add(
                    CiItem::new("pipeline", Verdict::Pending, url.as_deref()),
                    Vec::new(),
                );
            }
            workflows.extend(own.into_iter().map(|workflow| (pipeline, workflow)));
        }
        // A rerun is a new workflow of the same name, and the old one stays listed. One that was not run replaces none.
        workflows.sort_by_key(|(_, workflow)| {
            (workflow.has_status("not_run"), Reverse(workflow.created_at))
        });
        // CircleCI cancels a workflow that a newer pipeline makes redundant.
        let mut names = HashSet::new();
        workflows.retain(|(_, workflow)| {
            names.insert(workflow.name.clone()) || !workflow.has_status("canceled")
        });
        keep_first(&mut workflows, |(pipeline, workflow)| {
            (pipeline.trigger(), workflow.name.clone())
        });
        workflows.sort_by(|a, b| a.1.name.cmp(&b.1.name));
        for (pipeline, workflow) in workflows {
            self.add_workflow(&mut survey, pipeline, &workflow)?;
        }
        Ok(survey)
    }

    fn plan(&mut self, _: &Trigger) -> Result<CiPlan, ApiError> {
        Ok(config::plan_from_files(&self.root))
    }

    fn explain(&mut self, job: &u64, evidence: &mut JobEvidence) -> Result<(), ApiError> {
        evidence.tests = self.failed_tests(*job);
        let build: JobDetails = self
            .api
            .get(&format!("/api/v1.1/project/{}/{job}", self.slug))?;
        let steps = build.steps.unwrap_or_default();
        let actions = steps.iter().flat_map(|step| {
            step.actions
                .iter()
                .flatten()
                .map(move |action| (step, action))
        });
        let failed = actions.filter(|(_, action)| action.has_failed());
        // A service in the background often fails only because the job did.
        let Some((step, action)) = failed.min_by_key(|(_, action)| action.background == Some(true))
        else {
            return Ok(());
        };
        evidence.step.clone_from(&step.name);
        let Some(address) = &action.output_url else {
            return Ok(());
        };
        let output = self.api.presigned(address)?;
        evidence.read_log(|log| copy_messages(output, log))
    }
}
