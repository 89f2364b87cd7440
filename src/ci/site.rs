//! Where each service's API is, and what it calls the project.
//!
//! An address comes only from the user's environment and own files. A repository and its remote can make ralph refuse
//! an address, but never pick one.

use std::env;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::Target;
use super::http::Url;
use super::remote::Remote;
use super::token::CircleciLogin;
use crate::files::TextFile;

/// Names the CI provider's API, whatever host the remote is on.
const OWN_VARIABLE: &str = "RALPH_CI_URL";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Circleci,
    Github,
    Gitlab,
}

impl Service {
    pub fn title(self) -> &'static str {
        match self {
            Self::Circleci => "CircleCI",
            Self::Github => "GitHub",
            Self::Gitlab => "GitLab",
        }
    }

    /// The vendor's own variables for a self-hosted instance, best first.
    fn address_variables(self) -> &'static [&'static str] {
        match self {
            Self::Circleci => &["CIRCLE_HOST", "CIRCLECI_CLI_HOST", "CIRCLECI_BASE_URL"],
            Self::Github => &["GH_HOST", "GITHUB_API_URL"],
            Self::Gitlab => &["GITLAB_HOST", "GITLAB_URI", "GITLAB_URL", "GL_HOST", "CI_SERVER_URL"],
        }
    }

    fn public_address(self) -> &'static str {
        match self {
            Self::Circleci => "https://circleci.com",
            Self::Github => "https://api.github.com",
            Self::Gitlab => "https://gitlab.com",
        }
    }
}

/// A variable's value. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// What named a site's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamedBy {
    Variable(&'static str),
    Settings,
    Default,
}

/// One instance of a service.
#[derive(Clone, Debug)]
pub struct Site {
    pub service: Service,
    pub base: Url,
    pub named_by: NamedBy,
}

impl Site {
    /// The site of the target's CI provider.
    pub fn of_provider(service: Service, target: &Target) -> Result<Self> {
        match (variable(OWN_VARIABLE), &target.base_url) {
            (Some(address), _) => Self::new(service, &address, NamedBy::Variable(OWN_VARIABLE)),
            (None, Some(address)) => Self::new(service, address, NamedBy::Settings),
            (None, None) => Self::usual(service),
        }
    }

    /// The site that the vendor's own CLI would use.
    pub fn usual(service: Service) -> Result<Self> {
        match service.address_variables().iter().find_map(|&name| Some((name, variable(name)?))) {
            Some((name @ "GH_HOST", host)) => Self::new(service, &github_api(&host), NamedBy::Variable(name)),
            Some((name, address)) => Self::new(service, &address, NamedBy::Variable(name)),
            None => {
                let saved = (service == Service::Circleci).then(CircleciLogin::saved).flatten();
                let address = saved.and_then(|login| login.host).filter(|host| !host.is_empty());
                Self::new(service, address.as_deref().unwrap_or(service.public_address()), NamedBy::Default)
            }
        }
    }

    pub fn new(service: Service, address: &str, named_by: NamedBy) -> Result<Self> {
        let scheme = if address.contains("://") { "" } else { "https://" };
        let address = address.trim_end_matches('/');
        let address = ["/api/v2", "/api/v4"].iter().find_map(|end| address.strip_suffix(end)).unwrap_or(address);
        let source = match named_by {
            NamedBy::Settings => "url under [ci] in your own settings",
            NamedBy::Variable(name) => name,
            NamedBy::Default => "the host in the vendor's CLI settings",
        };
        let base = Url::parse(&format!("{scheme}{address}")).with_context(|| {
            format!("{source} must be an address such as {}, with no user name or password", service.public_address())
        })?;
        Ok(Self { service, base, named_by })
    }

    /// The host as people and git remotes name it.
    pub fn host(&self) -> &str {
        let host = self.base.host();
        let has_api_host = host == "api.github.com" || host.ends_with(".ghe.com");
        host.strip_prefix("api.").filter(|_| has_api_host).unwrap_or(host)
    }

    /// The site's name for the target's project, such as `acme/app`.
    pub fn project(&self, target: &Target) -> Result<String> {
        let named = target.project.as_deref().map(|project| project.trim().trim_matches('/').to_owned());
        let (project, form, parts) = match self.service {
            Service::Circleci => (named.or_else(|| circleci_slug(target)), "gh/OWNER/NAME", 3..=3),
            Service::Github => (self.forge_project(named, target)?, "OWNER/NAME", 2..=2),
            Service::Gitlab => (self.forge_project(named, target)?, "GROUP/NAME", 1..=usize::MAX),
        };
        let (title, fix) = (self.service.title(), format!("set project = \"{form}\" under [ci] in ralph.toml"));
        let project = project.with_context(|| format!("the git remote does not name a {title} project; {fix}"))?;
        let is_name = |part: &str| !["", ".", ".."].contains(&part);
        let is_valid = parts.contains(&project.split('/').count()) && project.split('/').all(is_name);
        ensure!(is_valid, "{project:?} is not the name of a {title} project; {fix}");
        Ok(project)
    }

    fn forge_project(&self, named: Option<String>, target: &Target) -> Result<Option<String>> {
        let Some(remote) = target.remote() else { return Ok(named) };
        let is_alias = remote.is_ssh && named.is_some();
        if self.named_by != NamedBy::Variable(OWN_VARIABLE) && !remote.is_on(self.host()) && !is_alias {
            let alias =
                if remote.is_ssh { "; if it is an SSH alias, set project under [ci] in ralph.toml" } else { "" };
            bail!(
                "the git remote is on {}, but your {} is {}; if the remote's host is yours, name it in {}{alias}",
                remote.host,
                self.service.title(),
                self.host(),
                if self.named_by == NamedBy::Settings { OWN_VARIABLE } else { self.service.address_variables()[0] },
            );
        }
        // A GitLab under a sub-path has that in its HTTP remotes too.
        let sub_path = format!("{}/", self.base.path().trim_matches('/'));
        let path = remote.path.strip_prefix(&sub_path).filter(|_| !remote.is_ssh).unwrap_or(&remote.path);
        Ok(named.or_else(|| Some(path.to_owned())))
    }
}

fn github_api(host: &str) -> String {
    let host = host.trim_end_matches('/').to_lowercase();
    let host = host.strip_prefix("https://").unwrap_or(&host);
    if host == "github.com" || host.ends_with(".ghe.com") { format!("api.{host}") } else { format!("{host}/api/v3") }
}

/// The slug that `circleci project link` saved, or else the one that follows from the remote.
fn circleci_slug(target: &Target) -> Option<String> {
    #[derive(Deserialize)]
    struct Info {
        project: Project,
    }
    #[derive(Deserialize)]
    struct Project {
        slug: String,
    }
    let linked = TextFile::read(&target.root.join(".circleci/info.yml"), 1 << 20).ok();
    let linked = linked.and_then(|file| serde_saphyr::from_str::<Info>(&file.text).ok());
    let derive = |remote: Remote| match remote {
        _ if remote.is_on("gitlab.com") => None,
        _ if remote.is_on("bitbucket.org") => Some(format!("bb/{}", remote.path)),
        _ => Some(format!("gh/{}", remote.path)),
    };
    linked.map(|info| info.project.slug).or_else(|| derive(target.remote()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(service: Service, address: &str, remote: &str, named: Option<&str>) -> Result<String> {
        let target = Target { remote_url: Some(remote.into()), project: named.map(Into::into), ..Target::default() };
        Site::new(service, address, NamedBy::Default)?.project(&target)
    }

    #[test]
    fn a_github_host_leads_to_its_api_and_back() {
        for (host, api) in [
            ("github.com", "https://api.github.com"),
            ("acme.ghe.com", "https://api.acme.ghe.com"),
            ("git.corp", "https://git.corp/api/v3"),
        ] {
            let site = Site::new(Service::Github, &github_api(host), NamedBy::Default).unwrap();
            assert_eq!((site.base.as_str(), site.host()), (api, host));
        }
    }

    #[test]
    fn the_project_follows_from_the_remote() {
        for (service, address, remote, wanted) in [
            (Service::Github, "api.github.com", "git@github.com:acme/my.app.git", "acme/my.app"),
            (Service::Gitlab, "https://corp/git/api/v4/", "https://corp/git/a/b/c.git", "a/b/c"),
            (Service::Gitlab, "https://corp/git", "git@corp:git/c.git", "git/c"),
            (Service::Circleci, "circleci.com", "ssh://git@github.com/acme/app", "gh/acme/app"),
            (Service::Circleci, "circleci.com", "https://bitbucket.org/acme/app", "bb/acme/app"),
        ] {
            assert_eq!(project(service, address, remote, None).unwrap(), wanted);
        }
    }

    #[test]
    fn a_remote_elsewhere_is_refused_unless_it_can_be_an_alias() {
        let on_gitlab = |remote, named| project(Service::Gitlab, "gitlab.com", remote, named);
        assert!(on_gitlab("git@work:acme/app", None).is_err());
        assert!(on_gitlab("https://git.corp/acme/app", Some("acme/app")).is_err());
        assert_eq!(on_gitlab("git@work:acme/app", Some("42")).unwrap(), "42");
    }

    #[test]
    fn a_project_cannot_lead_to_another_path() {
        for name in ["acme", "../user", "acme/app/hooks", "acme//"] {
            assert!(project(Service::Github, "api.github.com", "/srv/app", Some(name)).is_err(), "{name}");
        }
    }
}
