//! Chooses the provider and the forge for a project.

use std::fs;

use anyhow::{Context, Result, bail};

use super::circleci::Circleci;
use super::github::Github;
use super::gitlab::Gitlab;
use super::hosted::Hosted;
use super::http::Api;
use super::requests::Requests;
use super::site::{Service, Site};
use super::{Forge, Provider, ProviderName, Target};

/// The provider that the target names, or else the one that its files and remote point to. Never `Auto`.
pub fn detect(target: &Target) -> Result<ProviderName> {
    if target.provider != ProviderName::Auto {
        return Ok(target.provider);
    }
    let has = |path: &str| target.root.join(path).is_file();
    let mut workflows = fs::read_dir(target.root.join(".github/workflows")).into_iter().flatten().flatten();
    let is_yaml = |file: fs::DirEntry| file.path().extension().is_some_and(|end| end == "yml" || end == "yaml");
    let configured = [
        (ProviderName::Circleci, has(".circleci/config.yml") || has(".circleci/config.yaml")),
        (ProviderName::Github, workflows.any(is_yaml)),
        (ProviderName::Gitlab, has(".gitlab-ci.yml")),
    ];
    let configured: Vec<_> = configured.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)).collect();
    let home = match site_of_remote(target)?.map(|site| site.service) {
        Some(Service::Github) => Some(ProviderName::Github),
        Some(Service::Gitlab) => Some(ProviderName::Gitlab),
        _ => None,
    };
    match (home, configured.as_slice()) {
        // A forge also shows what CircleCI reports to it, so nothing is missed.
        (Some(home), _) if configured.contains(&home) => Ok(home),
        (_, [ProviderName::Circleci, ..]) => Ok(ProviderName::Circleci),
        (Some(only), _) | (None, &[only]) => Ok(only),
        _ => bail!(
            "cannot tell which CI this project uses; set provider under [ci] in ralph.toml, or pass --ci-provider: \
             circleci, github, gitlab, or local, which needs no account"
        ),
    }
}

/// A client for a hosted provider. It finds the token, and opens no connection yet.
pub fn connect(target: &Target) -> Result<Box<dyn Provider>> {
    let open = |service| client(Site::of_provider(service, target)?, target);
    Ok(match detect(target)? {
        ProviderName::Circleci => open(Service::Circleci).map(|(api, slug)| boxed(Circleci::new(api, &slug)))?,
        ProviderName::Github => {
            open(Service::Github).map(|(api, project)| boxed(Github::new(api, &project, &target.root)))?
        }
        ProviderName::Gitlab => open(Service::Gitlab).map(|(api, project)| boxed(Gitlab::new(api, &project)))?,
        other => bail!("{other} is not a hosted CI provider"),
    })
}

/// A client for the project's pull requests, or `None` where its remote has none.
pub fn forge(target: &Target) -> Result<Option<Box<dyn Forge>>> {
    let opened = match (detect(target)?, site_of_remote(target)?) {
        (ProviderName::Github, _) => client(Site::of_provider(Service::Github, target)?, target),
        (ProviderName::Gitlab, _) => client(Site::of_provider(Service::Gitlab, target)?, target),
        // The project in the settings is the CI provider's name for it.
        (_, Some(site)) => client(site, &Target { project: None, ..target.clone() }),
        (_, None) => return Ok(None),
    };
    let (api, project) = opened.context("cannot open pull requests (pass --no-pr to go without)")?;
    Ok(Some(match api.site().service {
        Service::Gitlab => Box::new(Requests(Gitlab::new(api, &project))),
        _ => Box::new(Requests(Github::new(api, &project, &target.root))),
    }))
}

fn boxed(adapter: impl super::hosted::Adapter + 'static) -> Box<dyn Provider> {
    Box::new(Hosted::new(adapter))
}

fn client(site: Site, target: &Target) -> Result<(Api, String)> {
    let project = site.project(target)?;
    Ok((Api::new(site)?, project))
}

/// The user's GitHub or GitLab, if the remote is on it.
fn site_of_remote(target: &Target) -> Result<Option<Site>> {
    let Some(remote) = target.remote() else { return Ok(None) };
    let sites = [Site::usual(Service::Github)?, Site::usual(Service::Gitlab)?];
    Ok(sites.into_iter().find(|site| remote.is_on(site.host())))
}
