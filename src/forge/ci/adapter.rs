//! What a hosted vendor implements to become a CI provider.

use std::collections::HashSet;
use std::hash::Hash;
use std::io;
use std::io::Write;
use std::path::Path;

use serde_json::Value;

use super::results::Trigger;
use super::survey::CiSurvey;
use crate::forge::http::{ApiClient, ApiError};
use crate::proof::digest;
use crate::proof::digest::Digest;
use crate::store::model::{CiPlan, Commit, Mergeability};
use crate::sys::files::TextFile;

const MAX_CI_FILE_BYTES: u64 = 1 << 20;

/// A translator for one vendor's CI API. `HostedProvider` makes a `Provider` of it.
pub trait CiAdapter {
    /// Where the details of a job's failure are kept.
    type LogLocation;
    /// What a log says when the service is at fault, where no field tells.
    const OUTAGE_MESSAGES: &[&str] = &[];

    fn client(&self) -> &ApiClient;
    /// Proves that the token works and can see the project.
    fn check_access(&mut self) -> Result<(), ApiError>;
    /// Lists the runs and jobs that count for a commit.
    fn survey(&mut self, commit: &Commit) -> Result<CiSurvey<Self::LogLocation>, ApiError>;
    /// Gathers the log, the step and the tests of one failed job.
    fn explain(
        &mut self,
        log: &Self::LogLocation,
        evidence: &mut JobEvidence,
    ) -> Result<(), ApiError>;
    /// Reads from the repository's CI files what a push starts.
    fn plan(&mut self, trigger: &Trigger) -> Result<CiPlan, ApiError>;
    /// Reads what the pull request with this number needs, if the vendor has pull requests.
    fn requirements(
        &mut self,
        _number: u64,
        _commit: &Commit,
    ) -> Result<Option<Requirements>, ApiError> {
        Ok(None)
    }
    /// What the token has turned out not to see, a sentence each.
    fn blind_spots(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What a forge asks of a pull request.
pub struct Requirements {
    pub is_draft: bool,
    pub mergeability: Mergeability,
    /// The names of the checks that its base requires.
    pub checks: Vec<String>,
}

/// What an adapter finds out about one failed job.
pub struct JobEvidence {
    /// The name of the step that failed.
    pub step: Option<String>,
    /// The names of the tests that failed.
    pub tests: Vec<String>,
    pub(super) log: Digest,
}

impl JobEvidence {
    pub(super) fn new() -> Self {
        Self {
            step: None,
            tests: Vec::new(),
            log: Digest::new(digest::BUDGET),
        }
    }

    /// Adds a line to the log, unless it is blank.
    pub fn note(&mut self, text: &str) {
        if !text.trim().is_empty() {
            // A digest takes every write.
            let _ = writeln!(self.log, "{text}");
        }
    }

    /// Streams a log into the digest, by way of `copy`.
    pub fn read_log(
        &mut self,
        copy: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), ApiError> {
        let copied = copy(&mut self.log).and_then(|()| writeln!(self.log));
        copied.map_err(|error| ApiError::transient(format!("the log broke off: {error}")))
    }
}

/// Keeps the first of the items that have the same key.
pub fn keep_first<T, K: Eq + Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(key(item)));
}

/// Reads a YAML file that configures CI, if it is there and valid.
pub fn read_ci_file(path: &Path) -> Option<Value> {
    let file = TextFile::read(path, MAX_CI_FILE_BYTES).ok()?;
    serde_saphyr::from_str(&file.text)
        .ok()
        .filter(Value::is_object)
}
