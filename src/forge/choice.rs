//! Chooses the provider and the forge for a project.

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::http::Api;
use super::site::Site;
use super::{Forge, Provider, SERVICES, Service, Target};
use crate::store::model::ProviderName;

pub fn names() -> Vec<&'static str> {
    ["auto"]
        .into_iter()
        .chain(SERVICES.iter().map(|service| service.name))
        .chain(["local"])
        .collect()
}

pub fn provider_named(name: &str) -> Result<ProviderName, String> {
    match name.trim().to_lowercase().as_str() {
        "auto" => Ok(ProviderName::Auto),
        "local" => Ok(ProviderName::Local),
        hosted if names().contains(&hosted) => Ok(ProviderName::Hosted(hosted.into())),
        _ => Err(format!(
            "unknown CI provider {name:?}; use one of {}",
            names().join(", ")
        )),
    }
}

pub fn provider_parser() -> impl TypedValueParser<Value = ProviderName> {
    PossibleValuesParser::new(names()).try_map(|name| provider_named(&name))
}

/// The provider that the target names, or else the one that its files and remote point to. Never `Auto`.
pub fn detect(target: &Target) -> Result<ProviderName> {
    if target.provider != ProviderName::Auto {
        return Ok(target.provider.clone());
    }
    let used: Vec<_> = SERVICES
        .iter()
        .copied()
        .filter(|service| (service.is_used_in)(&target.root))
        .collect();
    let home = site_of_remote(target)?.map(|site| site.service);
    let service = match (
        home,
        used.iter().find(|service| service.forge.is_none()),
        used.as_slice(),
    ) {
        // A forge also shows what other services report to it, so nothing is missed.
        (Some(home), ..) if used.iter().any(|service| service.name == home.name) => home,
        (_, Some(&service), _) | (Some(service), ..) | (_, _, &[service]) => service,
        _ => bail!(
            "cannot tell which CI this project uses; set provider under [ci] in ralph.toml, or pass --ci-provider: \
             {}, or local, which needs no account",
            SERVICES
                .iter()
                .map(|service| service.name)
                .collect::<Vec<_>>()
                .join(", ")
        ),
    };
    Ok(ProviderName::Hosted(service.name.into()))
}

/// A client for a hosted provider. It finds the token, and opens no connection yet.
pub fn connect(target: &Target) -> Result<Box<dyn Provider>> {
    let service = hosted(target)?
        .with_context(|| format!("{} is not a hosted CI provider", target.provider))?;
    let (api, project) = client(Site::of_provider(service, target)?, target)?;
    Ok((service.provider)(api, &project, &target.root))
}

/// A client for the project's pull requests, or `None` where its remote has none.
pub fn forge(target: &Target) -> Result<Option<Box<dyn Forge>>> {
    let opened = match (
        hosted(target)?.filter(|service| service.forge.is_some()),
        site_of_remote(target)?,
    ) {
        (Some(service), _) => client(Site::of_provider(service, target)?, target),
        // The project in the settings is the CI provider's name for it.
        (None, Some(site)) => client(
            site,
            &Target {
                project: None,
                ..target.clone()
            },
        ),
        (None, None) => return Ok(None),
    };
    let (api, project) =
        opened.context("cannot open pull requests (pass --no-pr to go without)")?;
    Ok(api
        .site()
        .service
        .forge
        .map(|open| open(api, &project, &target.root)))
}

fn hosted(target: &Target) -> Result<Option<&'static Service>> {
    let name = detect(target)?.to_string();
    Ok(SERVICES
        .iter()
        .copied()
        .find(|service| service.name == name))
}

fn client(site: Site, target: &Target) -> Result<(Api, String)> {
    let project = site.project(target)?;
    Ok((Api::new(site)?, project))
}

/// The user's own forge, if the remote is on it.
fn site_of_remote(target: &Target) -> Result<Option<Site>> {
    let Some(remote) = target.remote() else {
        return Ok(None);
    };
    let forges = SERVICES.iter().filter(|service| service.forge.is_some());
    let sites = forges
        .map(|service| Site::usual(service))
        .collect::<Result<Vec<_>>>()?;
    Ok(sites.into_iter().find(|site| remote.is_on(site.host())))
}
