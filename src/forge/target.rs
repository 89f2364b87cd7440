//! Says which repository to ask about.

use std::path::{Path, PathBuf};

use super::remote_url::RemoteUrl;
use crate::store::model::{ProviderName, Settings};
use crate::workspace::git::Git;

/// The repository that a CI provider or forge is asked about, and the settings that say where.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub provider: ProviderName,
    /// The provider's name for the project, where the remote does not give it.
    pub(super) project: Option<String>,
    /// The top of the work tree, which holds the CI's configuration files.
    pub(super) root: PathBuf,
    /// The remote that is pushed to, unless it is on this machine's disk.
    pub(super) remote: Option<RemoteUrl>,
    /// The address of a self-hosted API. It decides where a token goes, so it must come from the user's own settings.
    pub(super) base_url: Option<String>,
}

impl Target {
    /// The target for a repository, given the name of the remote that is pushed to.
    pub fn of(settings: &Settings, git: Git, remote: Option<&str>) -> Self {
        Self {
            provider: settings.ci.provider.clone(),
            project: settings.ci.project.clone(),
            base_url: settings.ci.url.clone(),
            ..Self::for_repository(git, remote)
        }
    }

    /// The target for a project that has no settings yet, and perhaps no repository.
    pub fn without_settings(project: &Path) -> Self {
        let Some(git) = Git::around(project) else {
            return Self {
                root: project.to_owned(),
                ..Self::default()
            };
        };
        let branch = git.branch().unwrap_or_default();
        let remote = git.remote_name(&branch).unwrap_or_default();
        Self::for_repository(git, remote.as_deref())
    }

    fn for_repository(git: Git, remote: Option<&str>) -> Self {
        let url = remote.and_then(|remote| git.push_url(remote));
        Self {
            root: git.top.to_owned(),
            remote: url.as_deref().and_then(RemoteUrl::parse),
            ..Self::default()
        }
    }
}
