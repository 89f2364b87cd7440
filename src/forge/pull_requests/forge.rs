//! The interface through which the engine keeps a pull request.

use crate::forge::error::CiError;
use crate::store::model::PullRequest;

/// A pull request or merge request that is yet to be opened.
#[derive(Clone, Copy, Debug)]
pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

/// A host of pull requests, as the engine sees it.
pub trait Forge {
    /// Proves that the token works and can see the project.
    fn check_access(&mut self) -> Result<(), CiError>;
    /// Finds the branch's open request and leaves it as it is, or else opens one.
    fn ensure_request(&mut self, proposal: &Proposal) -> Result<PullRequest, CiError>;
    /// Replaces ralph's part of the body. What people wrote around it stays.
    fn update_body(&mut self, request: &PullRequest, body: &str) -> Result<(), CiError>;
    /// Ends the draft. It does nothing to a request that is ready already.
    fn mark_ready(&mut self, request: &PullRequest) -> Result<(), CiError>;
}
