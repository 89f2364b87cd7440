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
mod report;
mod requests;
mod site;
mod token;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::anyhow;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use choice::{connect, detect, forge};
pub use hosted::MOST_LOG_TRIES;
pub use matrix::family;
use remote::Remote;
pub use report::{Attempt, Commit, Failure, Job, Report, Run, Verdict};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum ProviderName {
    #[default]
    Auto,
    Circleci,
    Github,
    Gitlab,
    Local,
}

impl FromStr for ProviderName {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        ValueEnum::from_str(name.trim(), true)
            .map_err(|_| anyhow!("unknown CI provider {name:?}; use auto, circleci, github, gitlab or local"))
    }
}

impl TryFrom<String> for ProviderName {
    type Error = anyhow::Error;

    fn try_from(name: String) -> anyhow::Result<Self> {
        name.parse()
    }
}

/// The name as settings and flags spell it.
impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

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
    fn remote(&self) -> Option<Remote> {
        Remote::parse(self.remote_url.as_deref()?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CiError {
    /// Asking again later may work.
    Transient { message: String, retry_after: Option<Duration> },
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

pub trait Provider {
    /// Proves that the token works and can see the project.
    fn check_access(&mut self) -> Result<(), CiError>;
    fn report(&mut self, commit: &Commit) -> Result<Report, CiError>;
    /// Why the commit is red: one entry for each cause, the earliest first.
    fn failures(&mut self, commit: &Commit) -> Result<Vec<Failure>, CiError>;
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

/// An open pull request or merge request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub number: u64,
    pub url: String,
    pub draft: bool,
    /// Whether ralph opened it, in this loop or an earlier one. A person's draft is theirs to mark ready.
    pub ours: bool,
}

pub trait Forge {
    /// Proves that the token works and can see the project.
    fn check_access(&mut self) -> Result<(), CiError>;
    /// The branch's open request, left as it is, or else a new one.
    fn ensure_request(&mut self, proposal: &Proposal) -> Result<Request, CiError>;
    /// Replaces ralph's part of the body. What people wrote around it stays.
    fn update_body(&mut self, request: &Request, body: &str) -> Result<(), CiError>;
    /// Does nothing to a request that is ready already.
    fn mark_ready(&mut self, request: &Request) -> Result<(), CiError>;
}
