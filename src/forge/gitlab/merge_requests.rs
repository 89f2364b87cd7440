//! GitLab's merge requests. A draft is one whose title starts with a mark.

use serde_json::{Value, json};
use ureq::http::Method;

use super::client::Gitlab;
use super::payloads::MergeRequest;
use super::requirements::minds_drafts;
use crate::forge::http::{AllowStatuses, ApiError};
use crate::forge::pull_requests::{ForgeAdapter, ForgeRequest, Proposal};
use crate::store::model::Standing;

/// The title that would end the draft, if the request is one.
fn ready_title(request: &MergeRequest) -> Option<&str> {
    let mut title = without_mark(request.title.as_deref()?)?;
    while let Some(rest) = without_mark(title) {
        title = rest;
    }
    Some(title)
}

/// The rest of a title that starts with a draft's mark.
fn without_mark(title: &str) -> Option<&str> {
    ["draft:", "[draft]", "(draft)"].iter().find_map(|mark| {
        let (start, rest) = title.split_at_checked(mark.len())?;
        start.eq_ignore_ascii_case(mark).then(|| rest.trim_start())
    })
}

impl From<MergeRequest> for ForgeRequest {
    fn from(request: MergeRequest) -> Self {
        let standing = match request.state.as_deref() {
            Some("merged") => Standing::Merged,
            Some("closed") => Standing::Closed,
            _ => Standing::Open,
        };
        Self {
            standing,
            head: request.sha.clone().unwrap_or_default(),
            base: request.target_branch.clone().unwrap_or_default(),
            conflicts: request.has_conflicts == Some(true),
            is_behind: request.detailed_merge_status.as_deref() == Some("need_rebase"),
            number: request.iid,
            draft: ready_title(&request).is_some(),
            url: request.web_url.unwrap_or_default(),
            body: request.description.unwrap_or_default(),
        }
    }
}

impl Gitlab {
    fn edit(&self, number: u64, fields: &Value) -> Result<(), ApiError> {
        self.api
            .send::<Value>(
                Method::PUT,
                &format!("{}/merge_requests/{number}", self.project),
                fields,
            )
            .map(drop)
    }
}

impl ForgeAdapter for Gitlab {
    fn check_access(&mut self) -> Result<(), ApiError> {
        self.api
            .get::<Vec<Value>>(&format!("{}/merge_requests?per_page=1", self.project))
            .map(drop)
    }

    fn find(&mut self, branch: &str) -> Result<Option<ForgeRequest>, ApiError> {
        Ok(self.open_request(branch)?.map(Into::into))
    }

    fn create(&mut self, proposal: &Proposal) -> Result<ForgeRequest, ApiError> {
        let Proposal {
            branch,
            base,
            title,
            body,
            draft,
        } = *proposal;
        let title = format!("{}{title}", if draft { "Draft: " } else { "" });
        let mut fields = json!({"source_branch": branch, "target_branch": base, "title": title, "description": body});
        // A merge request is opened from its source project.
        if self.fork.is_some() {
            fields["target_project_id"] = self.id_of(&self.project.clone())?.into();
        }
        let source = self.fork.as_ref().unwrap_or(&self.project);
        self.api
            .send::<MergeRequest>(Method::POST, &format!("{source}/merge_requests"), &fields)
            .map(Into::into)
    }

    fn read(&mut self, number: u64) -> Result<ForgeRequest, ApiError> {
        self.merge_request(number).map(Into::into)
    }

    fn write_body(&mut self, number: u64, body: &str) -> Result<(), ApiError> {
        self.edit(number, &json!({"description": body}))
    }

    fn mark_ready(&mut self, number: u64) -> Result<(), ApiError> {
        if let Some(title) = ready_title(&self.merge_request(number)?) {
            self.edit(number, &json!({"title": title}))?;
        }
        // GitLab starts no pipeline when a draft ends. If it refuses this one, the loop says that none has run.
        if minds_drafts(&self.root) {
            let path = format!("{}/merge_requests/{number}/pipelines", self.project);
            self.api
                .post(&path, &json!({}))
                .allow_statuses(&[400, 403, 404, 405])?;
        }
        Ok(())
    }
}
