//! Makes a forge of a vendor's adapter, which keeps one request for a branch.

use std::collections::BTreeSet;

use super::adapter::{ForgeAdapter, ForgeRequest};
use super::body::{OPENED, with_our_part};
use super::discussion::{Discussion, marked};
use super::forge::{Forge, Proposal, RequestView};
use super::issue::{self, Issue};
use crate::forge::error::{CiError, clean_line};
use crate::forge::http::ApiError;
use crate::store::model::{Comment, PullRequest};
use crate::sys::secrets;

/// The limit on a title. GitLab takes 255 characters.
const MAX_TITLE_CHARS: usize = 200;

/// The `Forge` for any hosted vendor.
pub struct HostedForge<A> {
    adapter: A,
    discussion: Discussion,
}

impl<A: ForgeAdapter> HostedForge<A> {
    pub fn new(adapter: A) -> Self {
        Self {
            adapter,
            discussion: Discussion::default(),
        }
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

    fn check_ranks(&mut self) -> Result<(), CiError> {
        Ok(self.adapter.check_ranks()?)
    }

    fn ensure_request(&mut self, proposal: &Proposal) -> Result<PullRequest, CiError> {
        let request = match self.adapter.find(proposal.branch)? {
            Some(open) => open,
            None => self.create(proposal)?,
        };
        Ok(view_of(request).request)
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

    fn issue(&mut self, number: u64) -> Result<Issue, CiError> {
        Ok(issue::read_trusted(&mut self.adapter, number)?)
    }

    fn find_request(&mut self, branch: &str) -> Result<Option<RequestView>, CiError> {
        Ok(self.adapter.find(branch)?.map(view_of))
    }

    fn view(&mut self, request: &PullRequest) -> Result<RequestView, CiError> {
        let mut view = view_of(self.adapter.read(request.number)?);
        // A person may have deleted the mark.
        view.request.ours |= request.ours;
        Ok(view)
    }

    fn comments(
        &mut self,
        request: &PullRequest,
        bots: &[String],
        handled: &BTreeSet<String>,
    ) -> Result<Vec<Comment>, CiError> {
        self.discussion.refresh(&mut self.adapter, request.number)?;
        Ok(self.discussion.news(bots, handled))
    }

    fn answer(&mut self, request: &PullRequest, to: &Comment, body: &str) -> Result<(), CiError> {
        self.discussion.refresh(&mut self.adapter, request.number)?;
        let body = marked(body, to);
        if !self.discussion.has_answer(to, &body) {
            self.adapter
                .post(request.number, to.thread.as_deref(), &body)?;
        }
        Ok(())
    }

    fn start_auto_merge(&mut self, request: &PullRequest, head: &str) -> Result<bool, CiError> {
        Ok(self.adapter.start_auto_merge(request.number, head)?)
    }

    fn stop_auto_merge(&mut self, request: &PullRequest) -> Result<(), CiError> {
        Ok(self.adapter.stop_auto_merge(request.number)?)
    }
}

fn view_of(request: ForgeRequest) -> RequestView {
    RequestView {
        request: PullRequest {
            number: request.number,
            url: clean_line(&request.url),
            draft: request.draft,
            ours: request.body.contains(OPENED),
        },
        standing: request.standing,
        head: request.head,
        base: request.base,
        conflicts: request.conflicts,
        is_behind: request.is_behind,
    }
}
