//! The client that GitLab's pipelines and merge requests share.

use std::path::PathBuf;

use serde::Deserialize;

use super::payloads::MergeRequest;
use crate::forge::http::{ApiClient, ApiError, encode};
use crate::forge::target::Project;

/// A client for one project on GitLab.
pub struct Gitlab {
    pub api: ApiClient,
    /// The project's path in the API.
    pub project: String,
    /// The path of the fork that is pushed to, if there is one.
    pub fork: Option<String>,
    /// The work tree, which has the CI file.
    pub root: PathBuf,
}

impl Gitlab {
    pub fn new(api: ApiClient, project: Project) -> Self {
        Self {
            api,
            project: project_path(&project.name),
            fork: project.fork.as_deref().map(project_path),
            root: project.root,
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
        let fork = match self.fork.clone() {
            Some(fork) => Some(self.id_of(&fork)?),
            None => None,
        };
        // Anyone's fork may have a branch of the same name.
        Ok(requests
            .into_iter()
            .find(|request| request.source_project_id == fork.or(request.target_project_id)))
    }

    /// The id of the project at this path.
    pub fn id_of(&mut self, project: &str) -> Result<u64, ApiError> {
        #[derive(Deserialize)]
        struct Identity {
            id: u64,
        }
        Ok(self.api.get::<Identity>(project)?.id)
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
