//! The client that GitLab's pipelines and merge requests share.

use std::path::{Path, PathBuf};

use super::payloads::MergeRequest;
use crate::forge::http::{ApiClient, ApiError, encode};

/// A client for one project on GitLab.
pub struct Gitlab {
    pub api: ApiClient,
    /// The project's path in the API.
    pub project: String,
    /// The work tree, which has the CI file.
    pub root: PathBuf,
}

impl Gitlab {
    pub fn new(api: ApiClient, project: &str, root: &Path) -> Self {
        Self {
            api,
            project: project_path(project),
            root: root.into(),
        }
    }

    /// Finds the open merge request for a branch.
    pub fn open_request(&mut self, branch: &str) -> Result<Option<MergeRequest>, ApiError> {
        let path = format!(
            "{}/merge_requests?state=opened&source_branch={}",
            self.project,
            encode(branch)
        );
        let requests = self.api.list(&path, |page: Vec<MergeRequest>| page)?;
        // A fork may have a branch of the same name.
        Ok(requests
            .into_iter()
            .find(|request| request.source_project_id == request.target_project_id))
    }

    pub fn merge_request(&mut self, number: u64) -> Result<MergeRequest, ApiError> {
        self.api
            .get(&format!("{}/merge_requests/{number}", self.project))
    }
}

/// A project's path in the API.
pub fn project_path(name_or_id: &str) -> String {
    format!("/api/v4/projects/{}", encode(name_or_id))
}
