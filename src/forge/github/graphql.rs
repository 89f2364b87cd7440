//! GitHub's GraphQL API, for what its REST API cannot do.

use serde_json::{Value, json};
use ureq::http::Method;

use super::client::Github;
use crate::forge::http::ApiError;

impl Github {
    /// Runs a query or a mutation, and gives its data. `purpose` ends the sentence "GitHub did not".
    pub(super) fn graphql(
        &self,
        purpose: &str,
        query: &str,
        variables: &Value,
    ) -> Result<Value, ApiError> {
        let rest = self.api.base().as_prefix();
        let url = format!("{}/graphql", rest.strip_suffix("/v3").unwrap_or(rest));
        let request = json!({"query": query, "variables": variables});
        let answer: Value = self.api.send(Method::POST, &url, &request)?;
        // GraphQL reports its errors with status 200.
        let error = &answer["errors"][0];
        if error.is_null() && answer["data"].is_object() {
            return Ok(answer["data"].clone());
        }
        let reason = error["message"].as_str().unwrap_or("it gave no reason");
        let message = format!("GitHub did not {purpose}: {reason}");
        Err(if error["type"] == "RATE_LIMITED" {
            ApiError::transient(message)
        } else {
            ApiError::human(message)
        })
    }

    /// The variables that name one of the repository's pull requests.
    pub(super) fn naming(&self, number: u64) -> Value {
        let mut parts = self.repo.rsplit('/');
        let (name, owner) = (parts.next(), parts.next());
        json!({"owner": owner, "name": name, "number": number})
    }
}
