//! GitHub's pull requests.

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::Github;
use crate::forge::Proposal;
use crate::forge::http::{Fault, encode};
use crate::forge::requests::{Adapter, Stored};

/// The REST API cannot end a draft.
const MARK_READY: &str = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } } }";

#[derive(Deserialize)]
struct Pull {
    number: u64,
    node_id: Option<String>,
    html_url: Option<String>,
    draft: Option<bool>,
    body: Option<String>,
    #[serde(default)]
    head: Value,
}

impl From<Pull> for Stored {
    fn from(pull: Pull) -> Self {
        let [url, body] = [pull.html_url, pull.body].map(Option::unwrap_or_default);
        Self {
            number: pull.number,
            url,
            draft: pull.draft == Some(true),
            body,
        }
    }
}

impl Github {
    fn pull(&mut self, number: u64) -> Result<Pull, Fault> {
        self.api.get(&format!("{}/pulls/{number}", self.repo))
    }

    fn graphql_url(&self) -> String {
        let rest = self.api.site().base.as_str();
        format!("{}/graphql", rest.strip_suffix("/v3").unwrap_or(rest))
    }
}

impl Adapter for Github {
    fn check_access(&mut self) -> Result<(), Fault> {
        self.api
            .get::<Vec<Value>>(&format!("{}/pulls?per_page=1", self.repo))
            .map(drop)
    }

    fn find(&mut self, branch: &str) -> Result<Option<Stored>, Fault> {
        let path = format!(
            "{}/pulls?state=open&head={}",
            self.repo,
            encode(&format!("{}:{branch}", self.owner))
        );
        let pulls = self.api.list(&path, |page: Vec<Pull>| page)?;
        // A filter that GitHub cannot resolve is ignored, not refused.
        Ok(pulls
            .into_iter()
            .find(|pull| pull.head["ref"].as_str().is_none_or(|head| head == branch))
            .map(Into::into))
    }

    fn create(&mut self, proposal: &Proposal) -> Result<Stored, Fault> {
        let Proposal {
            branch,
            base,
            title,
            body,
            draft,
        } = *proposal;
        let fields =
            json!({"title": title, "head": branch, "base": base, "body": body, "draft": draft});
        match self
            .api
            .send::<Pull>(Method::POST, &format!("{}/pulls", self.repo), &fields)
        {
            // Some plans have no drafts.
            Err(fault)
                if draft
                    && fault.is(&[422])
                    && fault.error.to_string().contains("Draft pull requests") =>
            {
                self.create(&Proposal {
                    draft: false,
                    ..*proposal
                })
            }
            created => created.map(Into::into),
        }
    }

    fn read(&mut self, number: u64) -> Result<Stored, Fault> {
        self.pull(number).map(Into::into)
    }

    fn write_body(&mut self, number: u64, body: &str) -> Result<(), Fault> {
        self.api
            .send::<Value>(
                Method::PATCH,
                &format!("{}/pulls/{number}", self.repo),
                &json!({"body": body}),
            )
            .map(drop)
    }

    fn mark_ready(&mut self, number: u64) -> Result<(), Fault> {
        let pull = self.pull(number)?;
        if pull.draft != Some(true) {
            return Ok(());
        }
        let mutation = json!({"query": MARK_READY, "variables": {"id": pull.node_id}});
        let answer: Value = self
            .api
            .send(Method::POST, &self.graphql_url(), &mutation)?;
        if answer["data"]["markPullRequestReadyForReview"].is_object() {
            return Ok(());
        }
        // GraphQL reports its errors with status 200.
        let error = &answer["errors"][0];
        let reason = error["message"].as_str().unwrap_or("it gave no reason");
        let message = format!("GitHub did not mark pull request {number} ready: {reason}");
        Err(if error["type"] == "RATE_LIMITED" {
            Fault::transient(message)
        } else {
            Fault::human(message)
        })
    }
}
