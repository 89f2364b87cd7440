//! What CircleCI says about a commit: pipelines, workflows, jobs and tests from API v2, and logs from v1.1.

use std::cmp::Reverse;
use std::io::{Read, Write};
use std::{fmt, io};

use jiff::Timestamp;
use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::forge::Run;
use crate::forge::hosted::{Adapter, Entry, Evidence, Survey, human, keep_first};
use crate::forge::http::{Api, Fault, encode, encode_path};
use crate::store::model::{Commit, Verdict};

/// The API has no filter for a commit, so it is sought among this many of the branch's newest pipelines.
const MAX_PIPELINES: usize = 100;
const MAX_TEST_RESULTS: usize = 5000;
/// How long after a failure CircleCI may take to start its own rerun.
const RERUN_SECONDS: i64 = 60;
const OUTAGES: [&str; 3] = ["error", "infrastructure_fail", "terminated-unknown"];

pub struct Circleci {
    api: Api,
    /// Encoded for a path.
    slug: String,
}

#[derive(Deserialize)]
struct Pipeline {
    id: String,
    number: Option<u64>,
    state: Option<String>,
    errors: Option<Vec<PipelineError>>,
    #[serde(default)]
    vcs: Value,
    /// Pipelines of the GitHub App name their commit here, and not in `vcs`.
    #[serde(default)]
    trigger_parameters: Value,
}

#[derive(Deserialize)]
struct PipelineError {
    r#type: Option<String>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct Workflow {
    id: String,
    name: String,
    status: Option<String>,
    tag: Option<String>,
    created_at: Option<Timestamp>,
    stopped_at: Option<Timestamp>,
    auto_rerun_number: Option<u32>,
    max_auto_reruns: Option<u32>,
}

#[derive(Deserialize)]
struct Job {
    name: String,
    status: Option<String>,
    job_number: Option<u64>,
    stopped_at: Option<String>,
}

#[derive(Deserialize)]
struct Build {
    steps: Option<Vec<Step>>,
}

#[derive(Deserialize)]
struct Step {
    name: Option<String>,
    actions: Option<Vec<Action>>,
}

/// A step on one of a job's parallel machines.
#[derive(Deserialize)]
struct Action {
    status: Option<String>,
    failed: Option<bool>,
    timedout: Option<bool>,
    background: Option<bool>,
    output_url: Option<String>,
}

#[derive(Deserialize)]
struct Test {
    name: Option<String>,
    classname: Option<String>,
    result: Option<String>,
}

impl Pipeline {
    fn is_for(&self, commit: &Commit) -> bool {
        let git = &self.trigger_parameters["git"];
        let sha = self.vcs["revision"]
            .as_str()
            .or(git["checkout_sha"].as_str());
        let branch = self.vcs["branch"].as_str().or(git["branch"].as_str());
        sha == Some(&commit.sha) && branch.is_none_or(|branch| branch == commit.branch)
    }

    /// A project can have several triggers, each with a configuration of its own.
    fn trigger(&self) -> String {
        self.trigger_parameters["circleci"]["trigger_id"].to_string()
    }

    fn errored(&self, url: Option<&str>) -> Entry<u64> {
        let errors = self.errors.as_deref().unwrap_or_default();
        let messages = errors
            .iter()
            .filter_map(|error| error.message.as_deref())
            .collect::<Vec<_>>()
            .join("\n");
        if errors
            .iter()
            .any(|error| error.r#type.as_deref() == Some("config"))
        {
            Entry::new("configuration", Verdict::Red, url).with_note(messages)
        } else {
            Entry::new(
                "pipeline",
                human(&format!("could not start: {messages}")),
                url,
            )
        }
    }
}

impl Workflow {
    fn verdict(&self) -> Verdict {
        let has_reruns_left =
            self.auto_rerun_number.unwrap_or(0) < self.max_auto_reruns.unwrap_or(0);
        let is_recent = self
            .stopped_at
            .is_none_or(|end| Timestamp::now().as_second() - end.as_second() < RERUN_SECONDS);
        match self.status.as_deref().unwrap_or_default() {
            // It only prepares the workflows that count.
            "success" if self.tag.as_deref() == Some("setup") => Verdict::Absent,
            "failed" | "failing" if has_reruns_left && is_recent => Verdict::Pending,
            "not_run" => human("was not run"),
            status => verdict(status),
        }
    }
}

fn verdict(status: &str) -> Verdict {
    match status {
        "success" => Verdict::Green,
        "failed" | "failing" | "timedout" => Verdict::Red,
        "retried" | "not_run" => Verdict::Absent,
        "on_hold" => human("waits for approval"),
        "canceled" => human("was cancelled"),
        "unauthorized" => human("was not authorized to run"),
        _ if OUTAGES.contains(&status) => human("hit a fault in CircleCI itself; rerun it"),
        _ => Verdict::Pending,
    }
}

impl Circleci {
    pub fn new(api: Api, slug: &str) -> Self {
        Self {
            api,
            slug: encode_path(slug),
        }
    }

    /// The commit's pipelines, newest first.
    fn pipelines(&mut self, commit: &Commit) -> Result<Vec<Pipeline>, Fault> {
        let path = format!(
            "/api/v2/project/{}/pipeline?branch={}",
            self.slug,
            encode(&commit.branch)
        );
        let is_past_it = |read: &[Pipeline]| {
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

    fn page_of(&self, pipeline: &Pipeline) -> Option<String> {
        let site = self.api.site();
        let app = if site.host() == "circleci.com" {
            "https://app.circleci.com"
        } else {
            site.base.as_str()
        };
        Some(format!(
            "{app}/pipelines/{}/{}",
            self.slug, pipeline.number?
        ))
    }

    fn add_workflow(
        &mut self,
        survey: &mut Survey<u64>,
        pipeline: &Pipeline,
        workflow: &Workflow,
    ) -> Result<(), Fault> {
        let id = encode(&workflow.id);
        let url = self
            .page_of(pipeline)
            .map(|page| format!("{page}/workflows/{id}"));
        let overall = workflow.verdict();
        let jobs: Vec<Job> = self
            .api
            .list_by_token(&format!("/api/v2/workflow/{id}/job"), |_| false)?;
        let jobs = jobs.into_iter().map(|job| {
            let name = format!("{} / {}", workflow.name, job.name);
            let status = job.status.as_deref().unwrap_or_default();
            let verdict = match status {
                // It waits on a job that failed or is on hold.
                "blocked" if overall != Verdict::Pending => Verdict::Absent,
                status => verdict(status),
            };
            let page = url
                .as_ref()
                .zip(job.job_number)
                .map(|(url, number)| format!("{url}/jobs/{number}"));
            Entry {
                source: job.job_number,
                id: format!("{id} {:?}", job.job_number),
                is_outage: OUTAGES.contains(&status),
                ended: job.stopped_at,
                ..Entry::new(&name, verdict, page.as_deref().or(url.as_deref()))
            }
        });
        let status = workflow.status.as_deref().unwrap_or_default();
        let mut whole = Entry {
            is_outage: OUTAGES.contains(&status),
            ..Entry::new(&workflow.name, overall.clone(), url.as_deref())
        };
        // A pipeline continues only once, so its setup cannot run again.
        if workflow.tag.as_deref() != Some("setup") {
            whole = whole.with_run(Run {
                id: id.to_string(),
                is_over: overall != Verdict::Pending && status != "failing",
                path: format!("/api/v2/workflow/{id}/rerun"),
                body: json!({"from_failed": status != "error"}),
            });
        }
        survey.add(whole, jobs.collect());
        Ok(())
    }

    /// Only jobs that store their test results have any.
    fn failed_tests(&mut self, job: u64) -> Vec<String> {
        let path = format!("/api/v2/project/{}/{job}/tests", self.slug);
        let tests = self
            .api
            .list_by_token(&path, |read: &[Test]| read.len() >= MAX_TEST_RESULTS)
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

impl Adapter for Circleci {
    /// The job's number.
    type Source = u64;

    fn client(&self) -> &Api {
        &self.api
    }

    fn check_access(&mut self) -> Result<(), Fault> {
        self.api.get::<Value>("/api/v2/me")?;
        self.api
            .list_by_token::<Pipeline>(&format!("/api/v2/project/{}/pipeline", self.slug), |_| true)
            .map(drop)
    }

    fn survey(&mut self, commit: &Commit) -> Result<Survey<u64>, Fault> {
        let pipelines = self.pipelines(commit)?;
        let mut survey = Survey::new();
        let mut workflows = Vec::new();
        for (age, pipeline) in pipelines.iter().enumerate() {
            let url = self.page_of(pipeline);
            let is_newest = pipelines[..age]
                .iter()
                .all(|newer| newer.trigger() != pipeline.trigger());
            if pipeline.state.as_deref() == Some("errored") {
                if is_newest {
                    survey.add(pipeline.errored(url.as_deref()), Vec::new());
                }
                continue;
            }
            let path = format!("/api/v2/pipeline/{}/workflow", encode(&pipeline.id));
            let own: Vec<Workflow> = self.api.list_by_token(&path, |_| false)?;
            let is_stuck = own
                .iter()
                .any(|workflow| matches!(workflow.verdict(), Verdict::Human(_)));
            if is_newest && !is_stuck && pipeline.state.as_deref() != Some("created") {
                survey.add(
                    Entry::new("pipeline", Verdict::Pending, url.as_deref()),
                    Vec::new(),
                );
            }
            workflows.extend(own.into_iter().map(|workflow| (pipeline, workflow)));
        }
        // A rerun is a new workflow of the same name, and the old one stays listed.
        workflows.sort_by_key(|(_, workflow)| Reverse(workflow.created_at));
        keep_first(&mut workflows, |(pipeline, workflow)| {
            (pipeline.trigger(), workflow.name.clone())
        });
        workflows.sort_by(|a, b| a.1.name.cmp(&b.1.name));
        for (pipeline, workflow) in workflows {
            self.add_workflow(&mut survey, pipeline, &workflow)?;
        }
        Ok(survey)
    }

    fn explain(&mut self, job: &u64, evidence: &mut Evidence) -> Result<(), Fault> {
        evidence.tests = self.failed_tests(*job);
        let build: Build = self
            .api
            .get(&format!("/api/v1.1/project/{}/{job}", self.slug))?;
        let steps = build.steps.unwrap_or_default();
        let actions = steps.iter().flat_map(|step| {
            step.actions
                .iter()
                .flatten()
                .map(move |action| (step, action))
        });
        let failed = actions.filter(|(_, action)| {
            let status = action.status.as_deref().unwrap_or_default();
            action.failed == Some(true)
                || action.timedout == Some(true)
                || verdict(status) == Verdict::Red
        });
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

/// Joins the messages of a step's output, a JSON array, without holding them all at once.
fn copy_messages(output: impl Read, log: &mut dyn Write) -> io::Result<()> {
    #[derive(Deserialize)]
    struct Chunk {
        message: Option<String>,
    }
    struct Joiner<'a>(&'a mut dyn Write);

    impl<'de> Visitor<'de> for Joiner<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list of messages")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut chunks: A) -> Result<(), A::Error> {
            while let Some(Chunk { message }) = chunks.next_element()? {
                self.0
                    .write_all(message.unwrap_or_default().as_bytes())
                    .map_err(A::Error::custom)?;
            }
            Ok(())
        }
    }
    Ok(serde_json::Deserializer::from_reader(output).deserialize_seq(Joiner(log))?)
}
