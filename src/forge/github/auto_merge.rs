//! GitHub's auto-merge and merge queue, which only its GraphQL API can turn on.

use serde_json::{Value, json};

use super::client::Github;
use crate::forge::http::ApiError;
use crate::forge::pull_requests::AutoMergeAdapter;

const STATUS: &str = "query($owner: String!, $name: String!, $number: Int!) { \
    repository(owner: $owner, name: $name) { viewerDefaultMergeMethod pullRequest(number: $number) { \
    id state mergeStateStatus isMergeQueueEnabled isInMergeQueue autoMergeRequest { enabledAt } } } }";
const ENABLE: &str = "mutation($id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) { \
    enablePullRequestAutoMerge(input: {pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method}) \
    { clientMutationId } }";
const MERGE: &str = "mutation($id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) { \
    mergePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method}) \
    { clientMutationId } }";
const ENQUEUE: &str = "mutation($id: ID!, $head: GitObjectID!) { \
    enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }";
const DISABLE: &str = "mutation($id: ID!) { disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId } }";
const DEQUEUE: &str =
    "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }";

impl Github {
    fn merge_status(&mut self, number: u64) -> Result<Value, ApiError> {
        let data = self.graphql("say whether it can merge", STATUS, &self.naming(number))?;
        Ok(data["repository"].clone())
    }
}

impl AutoMergeAdapter for Github {
    fn start_auto_merge(&mut self, number: u64, head: &str) -> Result<bool, ApiError> {
        let repository = self.merge_status(number)?;
        let pull = &repository["pullRequest"];
        if pull["isInMergeQueue"] == true || pull["autoMergeRequest"].is_object() {
            return Ok(true);
        }
        // GitHub refuses auto-merge where no rule is left to wait for. Only then is it asked to merge, since an
        // administrator's token could go round the rules in any other state.
        let mutation = match pull["mergeStateStatus"].as_str() {
            Some("CLEAN" | "HAS_HOOKS") if pull["isMergeQueueEnabled"] == true => ENQUEUE,
            Some("CLEAN" | "HAS_HOOKS") => MERGE,
            Some("BLOCKED" | "BEHIND") => ENABLE,
            _ => return Ok(false),
        };
        let mut variables = json!({"id": pull["id"], "head": head});
        if mutation != ENQUEUE {
            variables["method"] = repository["viewerDefaultMergeMethod"].clone();
        }
        self.graphql("take the request for merging", mutation, &variables)?;
        Ok(true)
    }

    fn stop_auto_merge(&mut self, number: u64) -> Result<(), ApiError> {
        let repository = self.merge_status(number)?;
        let pull = &repository["pullRequest"];
        let mutation = if pull["state"] != "OPEN" {
            return Ok(());
        } else if pull["isInMergeQueue"] == true {
            DEQUEUE
        } else if pull["autoMergeRequest"].is_object() {
            DISABLE
        } else {
            return Ok(());
        };
        self.graphql("turn auto-merge off", mutation, &json!({"id": pull["id"]}))
            .map(drop)
    }
}
