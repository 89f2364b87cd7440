//! GitLab: pipelines of a branch and of its merge request, with the pipelines that they trigger.

mod merge_requests;
mod pipelines;

use super::http::{Api, encode};

pub struct Gitlab {
    api: Api,
    /// The project's path in the API.
    project: String,
}

impl Gitlab {
    pub fn new(api: Api, project: &str) -> Self {
        Self { api, project: project_path(project) }
    }
}

fn project_path(name_or_id: &str) -> String {
    format!("/api/v4/projects/{}", encode(name_or_id))
}
