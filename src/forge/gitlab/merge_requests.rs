//! GitLab's merge requests. A draft is one whose title starts with a mark.

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::Gitlab;
use super::pipelines::Pipeline;
use crate::forge::Proposal;
use crate::forge::http::{Fault, encode};
use crate::forge::requests::{Adapter, Stored};

#[derive(Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    pub source_branch: Option<String>,
    /// Lists leave it out.
    pub head_pipeline: Option<Pipeline>,
    title: Option<String>,
    description: Option<String>,
    web_url: Option<String>,
    source_project_id: Option<u64>,
    target_project_id: Option<u64>,
}

impl MergeRequest {
    /// The title that would end the draft, if this is one.
    fn ready_title(&self) -> Option<&str> {
        std::iter::successors(without_mark(self.title.as_deref()?), |title| {
            without_mark(title)
        })
        .last()
    }
}

fn without_mark(title: &str) -> Option<&str> {
    ["draft:", "[draft]", "(draft)"].iter().find_map(|mark| {
        let (start, rest) = title.split_at_checked(mark.len())?;
        start.eq_ignore_ascii_case(mark).then(|| rest.trim_start())
    })
}

impl From<MergeRequest> for Stored {
    fn from(request: MergeRequest) -> Self {
        let draft = request.ready_title().is_some();
        let [url, body] = [request.web_url, request.description].map(Option::unwrap_or_default);
        Self {
            number: request.iid,
            url,
            draft,
            body,
        }
    }
}

impl Gitlab {
    pub(super) fn open_request(&mut self, branch: &str) -> Result<Option<MergeRequest>, Fault> {
        let path = format!(
            "{}/merge_requests?state=opened&source_branch={}",
            self.project,
            encode(branch)
        );
        let requests = self.api.list(&path, |page: Vec<MergeRequest>| page)?;
        // A fork may have a branch of the same name.
        Ok(requests
            .into_iter()
            .find(|request| request.source_project_id == request.target_project_id))
    }

    pub(super) fn merge_request(&mut self, number: u64) -> Result<MergeRequest, Fault> {
        self.api
            .get(&format!("{}/merge_requests/{number}", self.project))
    }

    fn edit(&self, number: u64, fields: &Value) -> Result<(), Fault> {
        self.api
            .send::<Value>(
                Method::PUT,
                &format!("{}/merge_requests/{number}", self.project),
                fields,
            )
            .map(drop)
    }
}

impl Adapter for Gitlab {
    fn check_access(&mut self) -> Result<(), Fault> {
        self.api
            .get::<Vec<Value>>(&format!("{}/merge_requests?per_page=1", self.project))
            .map(drop)
    }

    fn find(&mut self, branch: &str) -> Result<Option<Stored>, Fault> {
        Ok(self.open_request(branch)?.map(Into::into))
    }

    fn create(&mut self, proposal: &Proposal) -> Result<Stored, Fault> {
        let Proposal {
            branch,
            base,
            title,
            body,
            draft,
        } = *proposal;
        let title = format!("{}{title}", if draft { "Draft: " } else { "" });
        let fields = json!({"source_branch": branch, "target_branch": base, "title": title, "description": body});
        self.api
            .send::<MergeRequest>(
                Method::POST,
                &format!("{}/merge_requests", self.project),
                &fields,
            )
            .map(Into::into)
    }

    fn read(&mut self, number: u64) -> Result<Stored, Fault> {
        self.merge_request(number).map(Into::into)
    }

    fn write_body(&mut self, number: u64, body: &str) -> Result<(), Fault> {
        self.edit(number, &json!({"description": body}))
    }

    fn mark_ready(&mut self, number: u64) -> Result<(), Fault> {
        self.merge_request(number)?
            .ready_title()
            .map_or(Ok(()), |title| self.edit(number, &json!({"title": title})))
    }
}
