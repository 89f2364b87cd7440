//! GitLab's issues.

use serde::Deserialize;

use super::client::Gitlab;
use crate::forge::http::{AllowStatuses, ApiError};
use crate::forge::pull_requests::{Issue, IssueAdapter, no_such_issue};

#[derive(Deserialize)]
struct GitlabIssue {
    title: String,
    description: Option<String>,
    state: Option<String>,
    web_url: Option<String>,
}

impl IssueAdapter for Gitlab {
    fn issue(&mut self, number: u64) -> Result<Issue, ApiError> {
        let path = format!("{}/issues/{number}", self.project);
        let issue: GitlabIssue = self
            .api
            .get(&path)
            .allow_statuses(&[404])?
            .ok_or_else(|| no_such_issue(number))?;
        Ok(Issue {
            number,
            url: issue.web_url.unwrap_or_default(),
            title: issue.title,
            text: issue.description.unwrap_or_default(),
            is_closed: issue.state.as_deref() == Some("closed"),
            comments: self.remarks_on(&path)?,
            left_out: 0,
        })
    }
}
