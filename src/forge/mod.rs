//! Asks a CI service about one exact commit, and keeps one pull request for a branch.
//!
//! Every call here is one look with a time limit. Waiting, retrying and caching are the engine's.

mod choice;
mod circleci;
mod github;
mod gitlab;
mod hosted;
mod http;
pub mod local;
mod matrix;
mod remote;

mod requests;
mod service;
mod site;
mod token;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub use choice::{connect, detect, forge, names, provider_named, provider_parser};
pub use hosted::MAX_LOG_TRIES;
use remote::Remote;
use service::Service;

use crate::store::model::{CiReport, Commit, JobFailure, ProviderName, PullRequest, Settings};
use crate::workspace::git::Git;

static SERVICES: &[&Service] = &[&circleci::SERVICE, &github::SERVICE, &gitlab::SERVICE];

/// Which project to ask about, and where.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub provider: ProviderName,
    /// The provider's name for the project, where the remote does not give it.
    pub project: Option<String>,
    pub root: PathBuf,
    pub remote_url: Option<String>,
    /// A self-hosted API. It decides where a token goes, so it must come from the user's own settings.
    pub base_url: Option<String>,
}

impl Target {
    pub fn of(settings: &Settings, git: Git, remote: Option<&str>) -> Self {
        Self {
            provider: settings.ci.provider.clone(),
            project: settings.ci.project.clone(),
            root: git.top.to_owned(),
            remote_url: remote.and_then(|remote| git.remote_url(remote)),
            base_url: settings.ci.url.clone(),
        }
    }

    fn remote(&self) -> Option<Remote> {
        Remote::parse(self.remote_url.as_deref()?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CiError {
    /// Asking again later may work.
    Transient {
        message: String,
        retry_after: Option<Duration>,
    },
    /// A person must act; the message says how.
    Human(String),
}

impl fmt::Display for CiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Transient { message, .. } | Self::Human(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for CiError {}

/// One failed try at a job.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub job: String,
    /// Another after a rerun. Empty where the service has none.
    pub id: String,
    /// Whether the service says that the fault is its own.
    pub is_outage: bool,
    /// `None` if it cannot be rerun.
    pub run: Option<Run>,
}

/// A workflow or pipeline, whose failed jobs can be rerun once it is over.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub is_over: bool,
    /// The request that reruns it.
    path: String,
    body: serde_json::Value,
}

pub trait Provider {
    /// Proves that the token works and can see the project.
    fn check_access(&mut self) -> Result<(), CiError>;
    fn report(&mut self, commit: &Commit) -> Result<CiReport, CiError>;
    /// Why the commit is red: one entry for each cause, the earliest first.
    fn failures(&mut self, commit: &Commit) -> Result<Vec<JobFailure>, CiError>;
    /// What failed in the latest report.
    fn attempts(&self) -> Vec<Attempt>;
    /// Starts the failed jobs of a run again. Reports may show the old failure for a while yet.
    fn rerun(&mut self, run: &Run) -> Result<(), CiError>;
}

/// A pull request or merge request that is yet to be opened.
#[derive(Clone, Copy, Debug)]
pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

pub trait Forge {
    /// Proves that the token works and can see the project.
    fn check_access(&mut self) -> Result<(), CiError>;
    /// The branch's open request, left as it is, or else a new one.
    fn ensure_request(&mut self, proposal: &Proposal) -> Result<PullRequest, CiError>;
    /// Replaces ralph's part of the body. What people wrote around it stays.
    fn update_body(&mut self, request: &PullRequest, body: &str) -> Result<(), CiError>;
    /// Does nothing to a request that is ready already.
    fn mark_ready(&mut self, request: &PullRequest) -> Result<(), CiError>;
}
