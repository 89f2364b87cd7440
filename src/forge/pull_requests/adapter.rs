//! What a vendor implements to become a forge.

use super::forge::Proposal;
use crate::forge::http::ApiError;

/// A request as the forge holds it now.
pub struct ForgeRequest {
    pub number: u64,
    pub url: String,
    pub draft: bool,
    pub body: String,
}

/// A translator for one forge's API. `HostedForge` makes a `Forge` of it.
pub trait ForgeAdapter {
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
