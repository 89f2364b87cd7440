//! The interface through which the engine keeps a pull request.

use std::collections::BTreeSet;

use super::issue::Issue;
use crate::forge::error::CiError;
use crate::store::model::{Comment, PullRequest, Standing};

/// A pull request or merge request that is yet to be opened.
#[derive(Clone, Copy, Debug)]
pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

/// A request as others have left it.
pub struct RequestView {
    pub request: PullRequest,
    pub standing: Standing,
    /// The commit at the tip of its branch.
    pub head: String,
    pub base: String,
    pub conflicts: bool,
    /// Whether a rule keeps it from being merged until it has the tip of its base.
    pub is_behind: bool,
}

/// A host of pull requests, as the engine sees it.
pub trait Forge {
    /// Proves that the token works and can see the project.
    fn check_access(&mut self) -> Result<(), CiError>;
    /// Proves that the token may ask who has write access.
    fn check_ranks(&mut self) -> Result<(), CiError>;
    /// Finds the branch's open request and leaves it as it is, or else opens one.
    fn ensure_request(&mut self, proposal: &Proposal) -> Result<PullRequest, CiError>;
    /// Replaces ralph's part of the body. What people wrote around it stays.
    fn update_body(&mut self, request: &PullRequest, body: &str) -> Result<(), CiError>;
    /// Ends the draft. It does nothing to a request that is ready already.
    fn mark_ready(&mut self, request: &PullRequest) -> Result<(), CiError>;
    /// Reads an issue, with the comments of people who have write access.
    fn issue(&mut self, number: u64) -> Result<Issue, CiError>;
    /// Finds the branch's open request.
    fn find_request(&mut self, branch: &str) -> Result<Option<RequestView>, CiError>;
    fn view(&mut self, request: &PullRequest) -> Result<RequestView, CiError>;
    /// What people with write access and these bots have said, and is neither answered nor among the `handled` ids.
    fn comments(
        &mut self,
        request: &PullRequest,
        bots: &[String],
        handled: &BTreeSet<String>,
    ) -> Result<Vec<Comment>, CiError>;
    /// Posts an answer, unless it is there already.
    fn answer(&mut self, request: &PullRequest, to: &Comment, body: &str) -> Result<(), CiError>;
    /// Has the forge merge this commit once all its rules allow. False if it cannot take that on yet.
    fn start_auto_merge(&mut self, request: &PullRequest, head: &str) -> Result<bool, CiError>;
    fn stop_auto_merge(&mut self, request: &PullRequest) -> Result<(), CiError>;
}
