//! Where each service's API is, and what it calls the project.
//!
//! An address comes only from the user's environment and own files. A repository and its remote can make ralph refuse
//! an address, but never pick one.

use std::env;

use anyhow::{Context, Result, bail, ensure};

use super::http::Url;
use super::{Service, Target};

/// Names the CI provider's API, whatever host the remote is on.
const OWN_VARIABLE: &str = "RALPH_CI_URL";

/// A variable's value. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

/// What named a site's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamedBy {
    Variable(&'static str),
    Settings,
    Default,
}

/// One instance of a service.
pub struct Site {
    pub service: &'static Service,
    pub base: Url,
    pub named_by: NamedBy,
}

impl Site {
    /// The site of the target's CI provider.
    pub fn of_provider(service: &'static Service, target: &Target) -> Result<Self> {
        match (variable(OWN_VARIABLE), &target.base_url) {
            (Some(address), _) => Self::new(service, &address, NamedBy::Variable(OWN_VARIABLE)),
            (None, Some(address)) => Self::new(service, address, NamedBy::Settings),
            (None, None) => Self::usual(service),
        }
    }

    /// The site that the vendor's own CLI would use.
    pub fn usual(service: &'static Service) -> Result<Self> {
        let set = service
            .address_variables
            .iter()
            .find_map(|&name| Some((name, variable(name)?)));
        let named_by = set
            .as_ref()
            .map_or(NamedBy::Default, |&(name, _)| NamedBy::Variable(name));
        Self::new(
            service,
            (service.address)(set)
                .as_deref()
                .unwrap_or(service.public_address),
            named_by,
        )
    }

    pub fn new(service: &'static Service, address: &str, named_by: NamedBy) -> Result<Self> {
        let scheme = if address.contains("://") {
            ""
        } else {
            "https://"
        };
        let address = address.trim_end_matches('/');
        let address = ["/api/v2", "/api/v4"]
            .iter()
            .find_map(|end| address.strip_suffix(end))
            .unwrap_or(address);
        let source = match named_by {
            NamedBy::Settings => "url under [ci] in your own settings",
            NamedBy::Variable(name) => name,
            NamedBy::Default => "the host in the vendor's CLI settings",
        };
        let base = Url::parse(&format!("{scheme}{address}")).with_context(|| {
            format!(
                "{source} must be an address such as {}, with no user name or password",
                service.public_address
            )
        })?;
        Ok(Self {
            service,
            base,
            named_by,
        })
    }

    /// The host as people and git remotes name it.
    pub fn host(&self) -> &str {
        (self.service.web_host)(self.base.host())
    }

    /// The site's name for the target's project, such as `acme/app`.
    pub fn project(&self, target: &Target) -> Result<String> {
        let named = target
            .project
            .as_deref()
            .map(|project| project.trim().trim_matches('/').to_owned());
        let (project, (form, parts)) = (
            (self.service.project)(self, named, target)?,
            &self.service.project_form,
        );
        let (title, fix) = (
            self.service.title,
            format!("set project = \"{form}\" under [ci] in ralph.toml"),
        );
        let project = project
            .with_context(|| format!("the git remote does not name a {title} project; {fix}"))?;
        let is_name = |part: &str| !["", ".", ".."].contains(&part);
        let is_valid =
            parts.contains(&project.split('/').count()) && project.split('/').all(is_name);
        ensure!(
            is_valid,
            "{project:?} is not the name of a {title} project; {fix}"
        );
        Ok(project)
    }

    /// For a service that hosts the repository too.
    pub fn forge_project(&self, named: Option<String>, target: &Target) -> Result<Option<String>> {
        let Some(remote) = target.remote() else {
            return Ok(named);
        };
        let is_alias = remote.is_ssh && named.is_some();
        if self.named_by != NamedBy::Variable(OWN_VARIABLE)
            && !remote.is_on(self.host())
            && !is_alias
        {
            let alias = if remote.is_ssh {
                "; if it is an SSH alias, set project under [ci] in ralph.toml"
            } else {
                ""
            };
            bail!(
                "the git remote is on {}, but your {} is {}; if the remote's host is yours, name it in {}{alias}",
                remote.host,
                self.service.title,
                self.host(),
                if self.named_by == NamedBy::Settings {
                    OWN_VARIABLE
                } else {
                    self.service.address_variables[0]
                },
            );
        }
        // A GitLab under a sub-path has that in its HTTP remotes too.
        let sub_path = format!("{}/", self.base.path().trim_matches('/'));
        let path = remote
            .path
            .strip_prefix(&sub_path)
            .filter(|_| !remote.is_ssh)
            .unwrap_or(&remote.path);
        Ok(named.or_else(|| Some(path.to_owned())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::{SERVICES, circleci, github, gitlab};

    fn project(
        service: &'static Service,
        address: &str,
        remote: &str,
        named: Option<&str>,
    ) -> Result<String> {
        let target = Target {
            remote_url: Some(remote.into()),
            project: named.map(Into::into),
            ..Target::default()
        };
        Site::new(service, address, NamedBy::Default)?.project(&target)
    }

    #[test]
    fn every_token_variable_is_kept_from_agents_and_logs() {
        for service in SERVICES {
            let site = Site::new(service, "ci.example", NamedBy::Default).unwrap();
            for name in (service.token_variables)(&site) {
                assert!(
                    crate::sys::secrets::TOKEN_VARIABLES.contains(name),
                    "add {name} to secrets::TOKEN_VARIABLES"
                );
            }
        }
    }

    #[test]
    fn the_project_follows_from_the_remote() {
        for (service, address, remote, wanted) in [
            (
                &github::SERVICE,
                "api.github.com",
                "git@github.com:acme/my.app.git",
                "acme/my.app",
            ),
            (
                &gitlab::SERVICE,
                "https://corp/git/api/v4/",
                "https://corp/git/a/b/c.git",
                "a/b/c",
            ),
            (
                &gitlab::SERVICE,
                "https://corp/git",
                "git@corp:git/c.git",
                "git/c",
            ),
            (
                &circleci::SERVICE,
                "circleci.com",
                "ssh://git@github.com/acme/app",
                "gh/acme/app",
            ),
            (
                &circleci::SERVICE,
                "circleci.com",
                "https://bitbucket.org/acme/app",
                "bb/acme/app",
            ),
        ] {
            assert_eq!(project(service, address, remote, None).unwrap(), wanted);
        }
    }

    #[test]
    fn a_remote_elsewhere_is_refused_unless_it_can_be_an_alias() {
        let on_gitlab = |remote, named| project(&gitlab::SERVICE, "gitlab.com", remote, named);
        assert!(on_gitlab("git@work:acme/app", None).is_err());
        assert!(on_gitlab("https://git.corp/acme/app", Some("acme/app")).is_err());
        assert_eq!(on_gitlab("git@work:acme/app", Some("42")).unwrap(), "42");
    }

    #[test]
    fn a_project_cannot_lead_to_another_path() {
        for name in ["acme", "../user", "acme/app/hooks", "acme//"] {
            assert!(
                project(&github::SERVICE, "api.github.com", "/srv/app", Some(name)).is_err(),
                "{name}"
            );
        }
    }
}
