//! What GitHub expects of a commit: the workflows that it starts, and the checks that a base branch requires.

use serde::Deserialize;
use serde_json::Value;

use super::client::Github;
use super::workflows;
use crate::forge::ci::{Requirements, Trigger};
use crate::forge::http::{AllowStatuses, ApiError, encode};
use crate::store::model::{CiPlan, Commit, Mergeability};

/// The values of `mergeable_state` in which no required check is missing.
const UNBLOCKED_STATES: [&str; 3] = ["clean", "unstable", "has_hooks"];

#[derive(Deserialize)]
struct WorkflowPage {
    workflows: Vec<Value>,
}

impl Github {
    pub(super) fn plan_from_files(&mut self, trigger: &Trigger) -> Result<CiPlan, ApiError> {
        let mut plan = CiPlan::default();
        let files = workflows::read_all(&self.root);
        if files.is_empty() {
            return Ok(plan);
        }
        let path = format!("{}/actions/workflows", self.repo);
        let known = self.api.list(&path, |page: WorkflowPage| page.workflows);
        let known = known.allow_statuses(&[404])?.unwrap_or_default();
        for file in files {
            let is_disabled = known.iter().any(|workflow| {
                let state = workflow["state"].as_str().unwrap_or_default();
                workflow["path"] == *file.path && state.starts_with("disabled")
            });
            if !is_disabled {
                file.add_to(&mut plan, trigger, self.fork.is_none());
            }
        }
        Ok(plan)
    }

    pub(super) fn requirements_of(
        &mut self,
        number: u64,
        commit: &Commit,
    ) -> Result<Requirements, ApiError> {
        let pull: Value = self.api.get(&format!("{}/pulls/{number}", self.repo))?;
        let is_behind = pull["head"]["sha"]
            .as_str()
            .is_some_and(|sha| sha != &*commit.sha);
        let mergeability = match pull.get("mergeable") {
            _ if pull["state"] == "closed" => Mergeability::Clean,
            _ if is_behind => Mergeability::Unknown,
            Some(Value::Bool(false)) => Mergeability::Conflict,
            Some(Value::Null) => Mergeability::Unknown,
            _ => Mergeability::Clean,
        };
        // A token that cannot see an app's checks has to take GitHub's word that they have passed.
        let state = pull["mergeable_state"].as_str().unwrap_or_default();
        let is_vouched_for = self.hides_check_runs && UNBLOCKED_STATES.contains(&state);
        let checks = match pull["base"]["ref"].as_str() {
            Some(base) if !is_vouched_for => self.required_checks(base)?,
            _ => Vec::new(),
        };
        Ok(Requirements {
            is_draft: pull["draft"] == true,
            mergeability,
            checks,
        })
    }

    /// The checks that a branch's protection and its rulesets require. Neither answer needs an administrator.
    fn required_checks(&mut self, branch: &str) -> Result<Vec<String>, ApiError> {
        fn items(list: &Value) -> impl Iterator<Item = &Value> {
            list.as_array().into_iter().flatten()
        }
        let (repo, branch) = (self.repo.clone(), encode(branch));
        let protected = self.api.get::<Value>(&format!("{repo}/branches/{branch}"));
        self.hides_protection = protected.as_ref().is_err_and(|it| it.has_status(&[403]));
        let protected = protected.allow_statuses(&[403, 404])?.unwrap_or_default();
        // A plan that has no rulesets answers 403.
        let rules = self
            .api
            .list(
                &format!("{repo}/rules/branches/{branch}"),
                |page: Vec<Value>| page,
            )
            .allow_statuses(&[403, 404])?
            .unwrap_or_default();

        let classic = &protected["protection"]["required_status_checks"];
        let mut names = Vec::new();
        if classic["enforcement_level"] != "off" {
            names.extend(items(&classic["contexts"]));
        }
        for rule in &rules {
            let checks = items(&rule["parameters"]["required_status_checks"]);
            names.extend(checks.map(|check| &check["context"]));
        }
        let mut names: Vec<_> = names.into_iter().filter_map(Value::as_str).collect();
        names.sort_unstable();
        names.dedup();
        Ok(names.into_iter().map(Into::into).collect())
    }
}
