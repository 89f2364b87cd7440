//! GitHub's pull requests.

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::client::Github;
use crate::forge::http::{ApiError, encode};
use crate::forge::pull_requests::{ForgeAdapter, ForgeRequest, Proposal};
use crate::store::model::Standing;

/// The GraphQL mutation that ends a draft, which the REST API cannot do.
const MARK_READY: &str = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } } }";

/// A pull request as GitHub describes it.
#[derive(Deserialize)]
struct GithubPull {
    number: u64,
    node_id: Option<String>,
    html_url: Option<String>,
    draft: Option<bool>,
    body: Option<String>,
    #[serde(default)]
    head: Value,
    #[serde(default)]
    base: Value,
    state: Option<String>,
    /// Lists leave these two out.
    merged: Option<bool>,
    mergeable_state: Option<String>,
}

impl From<GithubPull> for ForgeRequest {
    fn from(pull: GithubPull) -> Self {
        let standing = match (pull.merged, pull.state.as_deref()) {
            (Some(true), _) => Standing::Merged,
            (_, Some("closed")) => Standing::Closed,
            _ => Standing::Open,
        };
        Self {
            standing,
            head: pull.head["sha"].as_str().unwrap_or_default().into(),
            base: pull.base["ref"].as_str().unwrap_or_default().into(),
            conflicts: pull.mergeable_state.as_deref() == Some("dirty"),
            is_behind: pull.mergeable_state.as_deref() == Some("behind"),
            number: pull.number,
            url: pull.html_url.unwrap_or_default(),
            draft: pull.draft == Some(true),
            body: pull.body.unwrap_or_default(),
        }
    }
}

impl Github {
    /// A branch as `OWNER:BRANCH`, in the repository that is pushed to.
    fn head(&self, branch: &str) -> String {
        let fork_owner = self.fork.as_deref().and_then(|fork| fork.split('/').next());
        format!("{}:{branch}", fork_owner.unwrap_or(&self.owner))
    }

    fn pull(&mut self, number: u64) -> Result<GithubPull, ApiError> {
        self.api.get(&format!("{}/pulls/{number}", self.repo))
    }
}

impl ForgeAdapter for Github {
    fn check_access(&mut self) -> Result<(), ApiError> {
        self.api
            .get::<Vec<Value>>(&format!("{}/pulls?per_page=1", self.repo))
            .map(drop)
    }

    fn find(&mut self, branch: &str) -> Result<Option<ForgeRequest>, ApiError> {
        let path = format!(
            "{}/pulls?state=open&head={}",
            self.repo,
            encode(&self.head(branch))
        );
        let pulls = self.api.list(&path, |page: Vec<GithubPull>| page)?;
        // A filter that GitHub cannot resolve is ignored, not refused.
        Ok(pulls
            .into_iter()
            .find(|pull| pull.head["ref"].as_str().is_none_or(|head| head == branch))
            .map(Into::into))
    }

    fn create(&mut self, proposal: &Proposal) -> Result<ForgeRequest, ApiError> {
        let Proposal {
            branch,
            base,
            title,
            body,
            draft,
        } = *proposal;
        let mut fields =
            json!({"title": title, "head": branch, "base": base, "body": body, "draft": draft});
        if let Some(fork) = &self.fork {
            fields["head"] = self.head(branch).into();
            // The owner alone does not tell a fork from an upstream in the same organisation.
            if fork.split('/').next() == Some(&self.owner) {
                fields["head_repo"] = fork.as_str().into();
            }
        }
        match self
            .api
            .send::<GithubPull>(Method::POST, &format!("{}/pulls", self.repo), &fields)
        {
            // Some plans have no drafts.
            Err(error)
                if draft
                    && error.has_status(&[422])
                    && error.error.to_string().contains("Draft pull requests") =>
            {
                self.create(&Proposal {
                    draft: false,
                    ..*proposal
                })
            }
            created => created.map(Into::into),
        }
    }

    fn read(&mut self, number: u64) -> Result<ForgeRequest, ApiError> {
        self.pull(number).map(Into::into)
    }

    fn write_body(&mut self, number: u64, body: &str) -> Result<(), ApiError> {
        self.api
            .send::<Value>(
                Method::PATCH,
                &format!("{}/pulls/{number}", self.repo),
                &json!({"body": body}),
            )
            .map(drop)
    }

    fn mark_ready(&mut self, number: u64) -> Result<(), ApiError> {
        let pull = self.pull(number)?;
        if pull.draft != Some(true) {
            return Ok(());
        }
        let purpose = format!("mark pull request {number} ready");
        self.graphql(&purpose, MARK_READY, &json!({"id": pull.node_id}))
            .map(drop)
    }
}
