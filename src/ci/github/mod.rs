//! GitHub. A commit's verdict has three sources: Actions runs, other apps' check runs, and commit statuses.

mod checks;
mod pulls;

use std::path::{Path, PathBuf};

use super::http::{Api, encode_path};

pub struct Github {
    api: Api,
    owner: String,
    /// The repository's path in the API.
    repo: String,
    /// The work tree, which has the workflows' files.
    root: PathBuf,
}

impl Github {
    pub fn new(api: Api, project: &str, root: &Path) -> Self {
        let owner = project.split('/').next().unwrap_or_default().to_owned();
        Self { api, owner, repo: format!("/repos/{}", encode_path(project)), root: root.into() }
    }
}
