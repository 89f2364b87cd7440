//! Makes a forge of a vendor's adapter, which keeps one request for a branch.

use super::adapter::{ForgeAdapter, ForgeRequest};
use super::body::{OPENED, with_our_part};
use super::forge::{Forge, Proposal};
use crate::forge::error::{CiError, clean_line};
use crate::forge::http::ApiError;
use crate::store::model::PullRequest;
use crate::sys::secrets;

/// The limit on a title. GitLab takes 255 characters.
const MAX_TITLE_CHARS: usize = 200;

/// The `Forge` for any hosted vendor.
pub struct HostedForge<A> {
    adapter: A,
}

impl<A: ForgeAdapter> HostedForge<A> {
    pub fn new(adapter: A) -> Self {
        Self { adapter }
    }

    fn create(&mut self, proposal: &Proposal) -> Result<ForgeRequest, ApiError> {
        let title = secrets::line(proposal.title, MAX_TITLE_CHARS);
        let body = with_our_part(OPENED, proposal.body);
        match self.adapter.create(&Proposal {
            title: &title,
            body: &body,
            ..*proposal
        }) {
            // Someone else may have opened one this very moment.
            Err(error) if error.has_status(&[409, 422]) => {
                self.adapter.find(proposal.branch)?.ok_or(error)
            }
            created => created.map(|request| ForgeRequest { body, ..request }),
        }
    }
}

impl<A: ForgeAdapter> Forge for HostedForge<A> {
    fn check_access(&mut self) -> Result<(), CiError> {
        Ok(self.adapter.check_access()?)
    }

    fn ensure_request(&mut self, proposal: &Proposal) -> Result<PullRequest, CiError> {
        let ForgeRequest {
            number,
            url,
            draft,
            body,
        } = match self.adapter.find(proposal.branch)? {
            Some(open) => open,
            None => self.create(proposal)?,
        };
        Ok(PullRequest {
            number,
            url: clean_line(&url),
            draft,
            ours: body.contains(OPENED),
        })
    }

    fn update_body(&mut self, request: &PullRequest, body: &str) -> Result<(), CiError> {
        let old = self.adapter.read(request.number)?.body;
        let new = with_our_part(&old, body);
        if new != old {
            self.adapter.write_body(request.number, &new)?;
        }
        Ok(())
    }

    fn mark_ready(&mut self, request: &PullRequest) -> Result<(), CiError> {
        Ok(self.adapter.mark_ready(request.number)?)
    }
}
