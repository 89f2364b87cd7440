//! GitHub's issues.

use serde::Deserialize;
use serde_json::Value;

use super::client::Github;
use crate::forge::http::{AllowStatuses, ApiError};
use crate::forge::pull_requests::{Issue, IssueAdapter, no_such_issue};

#[derive(Deserialize)]
struct GithubIssue {
    title: String,
    body: Option<String>,
    state: Option<String>,
    html_url: Option<String>,
    /// The API serves pull requests as issues too, and marks them with this.
    pull_request: Option<Value>,
}

impl IssueAdapter for Github {
    fn issue(&mut self, number: u64) -> Result<Issue, ApiError> {
        let issue: GithubIssue = self
            .api
            .get(&format!("{}/issues/{number}", self.repo))
            .allow_statuses(&[404, 410])?
            .ok_or_else(|| no_such_issue(number))?;
        if issue.pull_request.is_some() {
            return Err(ApiError::human(format!(
                "{number} is a pull request; to look after it, switch to its branch and use `ralph run --until merged`"
            )));
        }
        Ok(Issue {
            number,
            url: issue.html_url.unwrap_or_default(),
            title: issue.title,
            text: issue.body.unwrap_or_default(),
            is_closed: issue.state.as_deref() == Some("closed"),
            comments: self.conversation(number)?,
            left_out: 0,
        })
    }
}
