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
    /// The repository that has the pull requests, unless it is on this machine's disk.
    pub(super) remote: Option<RemoteUrl>,
    /// The repository that is pushed to, if that is another.
    pub(super) fork: Option<RemoteUrl>,
    /// The address of a self-hosted API. It decides where a token goes, so it must come from the user's own settings.
    pub(super) base_url: Option<String>,
}

/// A target as one instance names it.
pub struct Project {
    /// Such as `acme/app`.
    pub name: String,
    /// The name of the fork that is pushed to, if there is one.
    pub fork: Option<String>,
    /// The top of the work tree.
    pub root: PathBuf,
}

impl Target {
    /// The target for a repository, given the name of the remote that is pushed to.
    pub fn of(settings: &Settings, git: Git, remote: Option<&str>) -> Self {
        let mut target = Self {
            provider: settings.ci.provider.clone(),
            project: settings.ci.project.clone(),
            base_url: settings.ci.url.clone(),
            ..Self::for_repository(git, remote)
        };
        let upstream = settings.upstream().and_then(|name| git.remote_url(name));
        if let Some(upstream) = upstream.as_deref().and_then(RemoteUrl::parse) {
            let is_other = |pushed: &RemoteUrl| {
                pushed.host != upstream.host || !pushed.has_path(&upstream.path)
            };
            target.fork = target.remote.take().filter(is_other);
            target.remote = Some(upstream);
        }
        target
    }

    /// Whether the pushes go to another repository than the pull requests.
    pub fn is_from_fork(&self) -> bool {
        self.fork.is_some()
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
