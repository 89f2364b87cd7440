//! What GitLab expects of a commit: the pipelines that its CI file starts, and a merge request that can be merged.

use std::path::Path;

use serde_json::Value;

use super::client::Gitlab;
use crate::forge::ci::{Requirements, Trigger, read_ci_file};
use crate::forge::http::ApiError;
use crate::store::model::{CiPlan, Commit, Mergeability};

/// The name of any pipeline that the CI file started.
pub const PIPELINE: &str = "the pipeline";
/// The further name of one that ran for a merge request.
pub const REQUEST_PIPELINE: &str = "the merge request's pipeline";
/// The values of `merge_status` while GitLab looks for conflicts.
const CHECKING: [&str; 3] = ["unchecked", "checking", "cannot_be_merged_recheck"];

/// The project's CI file as JSON, so that its comments and layout are gone.
fn configuration(root: &Path) -> Option<String> {
    Some(read_ci_file(&root.join(".gitlab-ci.yml"))?.to_string())
}

/// Whether the CI file asks whether a merge request is a draft.
pub fn minds_drafts(root: &Path) -> bool {
    configuration(root).is_some_and(|text| {
        let reads_title = text.contains("CI_MERGE_REQUEST_TITLE") && text.contains("Draft");
        reads_title || text.contains("CI_MERGE_REQUEST_DRAFT")
    })
}

/// Rules can depend on variables that only GitLab knows, so a file that has any makes no pipeline certain.
pub fn plan_from_files(root: &Path, trigger: &Trigger) -> CiPlan {
    let mut plan = CiPlan::default();
    let Some(text) = configuration(root) else {
        return plan;
    };
    let has_rules = ["rules", "only", "except", "include"]
        .iter()
        .any(|key| text.contains(&format!("\"{key}\":")));
    if has_rules {
        plan.likely.push(PIPELINE.into());
    } else {
        plan.certain.push(PIPELINE.into());
    }
    if trigger.base.is_some() {
        plan.runs_when_ready = minds_drafts(root);
        if text.contains("merge_request_event") || text.contains("\"merge_requests\"") {
            plan.likely.push(REQUEST_PIPELINE.into());
        }
    }
    plan
}

impl Gitlab {
    pub(super) fn requirements_of(
        &mut self,
        number: u64,
        commit: &Commit,
    ) -> Result<Requirements, ApiError> {
        let path = format!("{}/merge_requests/{number}", self.project);
        let request: Value = self.api.get(&path)?;
        let is_behind = request["sha"]
            .as_str()
            .is_some_and(|sha| sha != &*commit.sha);
        let status = request["merge_status"].as_str().unwrap_or_default();
        let mergeability = if request["state"] != "opened" {
            Mergeability::Clean
        } else if is_behind || CHECKING.contains(&status) {
            Mergeability::Unknown
        } else if request["has_conflicts"] == true || request["detailed_merge_status"] == "conflict"
        {
            Mergeability::Conflict
        } else {
            Mergeability::Clean
        };
        Ok(Requirements {
            is_draft: request["draft"] == true,
            mergeability,
            checks: Vec::new(),
        })
    }
}
