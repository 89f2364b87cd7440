//! Reads from CircleCI's configuration which workflows a push starts.

use std::path::Path;

use serde_json::Value;

use crate::forge::ci::read_ci_file;
use crate::store::model::CiPlan;

/// The workflows that have no condition, and a job that no filter holds back. None is certain, since a project's
/// triggers can name another file.
pub fn plan_from_files(root: &Path) -> CiPlan {
    let mut files = ["config.yml", "config.yaml"].into_iter();
    let config = files
        .find_map(|name| read_ci_file(&root.join(".circleci").join(name)))
        .unwrap_or_default();
    let workflows = config["workflows"].as_object().into_iter().flatten();
    let likely = workflows.filter(|(_, workflow)| always_starts(workflow));
    CiPlan {
        likely: likely.map(|(name, _)| name.clone()).collect(),
        ..CiPlan::default()
    }
}

fn always_starts(workflow: &Value) -> bool {
    let has_condition = ["when", "unless", "triggers"]
        .iter()
        .any(|key| workflow.get(key).is_some());
    let is_free = |job: &Value| {
        let mut options = job.as_object().into_iter().flat_map(|job| job.values());
        options.all(|it| it.get("filters").is_none() && it.get("requires").is_none())
    };
    let mut jobs = workflow["jobs"].as_array().into_iter().flatten();
    !has_condition && jobs.any(is_free)
}
