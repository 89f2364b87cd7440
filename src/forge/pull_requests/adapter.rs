//! What a vendor implements to become a forge.

use super::forge::Proposal;
use super::issue::IssueAdapter;
use crate::forge::http::ApiError;
use crate::store::model::Standing;

/// A request as the forge holds it now.
pub struct ForgeRequest {
    pub number: u64,
    pub url: String,
    pub draft: bool,
    pub body: String,
    pub standing: Standing,
    /// The commit at the tip of its branch.
    pub head: String,
    pub base: String,
    pub conflicts: bool,
    /// Whether a rule keeps it from being merged until it has the tip of its base.
    pub is_behind: bool,
}

/// A translator for one forge's API. `HostedForge` makes a `Forge` of it.
pub trait ForgeAdapter: IssueAdapter + AutoMergeAdapter {
    /// Proves that the token can see the project's requests.
    fn check_access(&mut self) -> Result<(), ApiError>;
    /// Finds the open request for a branch.
    fn find(&mut self, branch: &str) -> Result<Option<ForgeRequest>, ApiError>;
    fn create(&mut self, proposal: &Proposal) -> Result<ForgeRequest, ApiError>;
    fn read(&mut self, number: u64) -> Result<ForgeRequest, ApiError>;
    fn write_body(&mut self, number: u64, body: &str) -> Result<(), ApiError>;
    /// Ends the draft, if the request is one.
    fn mark_ready(&mut self, number: u64) -> Result<(), ApiError>;
}

/// A translator for one forge's auto-merge or merge queue.
pub trait AutoMergeAdapter {
    /// Has the forge merge this commit once all its rules allow. False if it cannot take that on yet.
    fn start_auto_merge(&mut self, number: u64, head: &str) -> Result<bool, ApiError>;
    /// It does nothing where auto-merge is off.
    fn stop_auto_merge(&mut self, number: u64) -> Result<(), ApiError>;
}
