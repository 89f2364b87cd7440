//! The client that GitHub's checks and pull requests share.

use std::path::PathBuf;

use crate::forge::http::{ApiClient, encode_path};
use crate::forge::target::Project;

/// A client for one repository on GitHub.
pub struct Github {
    pub api: ApiClient,
    pub owner: String,
    /// The repository's path in the API.
    pub repo: String,
    /// The full name of the fork that is pushed to, if there is one.
    pub fork: Option<String>,
    /// The work tree, which has the workflows' files.
    pub root: PathBuf,
    /// Whether the token has been refused the check runs, as a fine-grained one is on a private repository.
    pub hides_check_runs: bool,
    /// Whether the token has been refused the base branch's protection.
    pub hides_protection: bool,
}

impl Github {
    pub fn new(api: ApiClient, project: Project) -> Self {
        let owner = project
            .name
            .split('/')
            .next()
            .unwrap_or_default()
            .to_owned();
        Self {
            api,
            owner,
            repo: format!("/repos/{}", encode_path(&project.name)),
            fork: project.fork,
            root: project.root,
            hides_check_runs: false,
            hides_protection: false,
        }
    }
}
