//! Chooses the CI provider and the forge for a project, and makes their clients.

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::ci::Provider;
use super::http::ApiClient;
use super::instance::Instance;
use super::issue_reference::IssueReference;
use super::pull_requests::{Forge, Issue};
use super::target::{Project, Target};
use super::vendor::{Vendor, path_on};
use super::{circleci, github, gitlab};
use crate::store::model::ProviderName;

/// Every hosted CI service. A new one is added here.
static VENDORS: &[&Vendor] = &[&circleci::VENDOR, &github::VENDOR, &gitlab::VENDOR];

/// The values that `--ci-provider` takes.
pub fn names() -> Vec<&'static str> {
    let mut names = vec!["auto"];
    names.extend(vendor_names());
    names.push("local");
    names
}

fn vendor_names() -> Vec<&'static str> {
    VENDORS.iter().map(|vendor| vendor.name).collect()
}

/// Reads a provider's name from a flag or a settings file.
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

/// The parser for `--ci-provider`.
pub fn provider_parser() -> impl TypedValueParser<Value = ProviderName> {
    PossibleValuesParser::new(names()).try_map(|name| provider_named(&name))
}

/// The provider that the target names, or else the one that its files and remote point to. It is never `Auto`.
pub fn detect(target: &Target) -> Result<ProviderName> {
    if target.provider != ProviderName::Auto {
        return Ok(target.provider.clone());
    }
    let mut configured = VENDORS.to_vec();
    configured.retain(|vendor| (vendor.is_used_in)(&target.root));
    let host = forge_of_remote(target)?.map(|(vendor, _)| vendor);
    let Some(vendor) = likeliest_vendor(host, &configured) else {
        bail!(
            "cannot tell which CI this project uses; set provider under [ci] in ralph.toml, or pass --ci-provider: \
             {}, or local, which needs no account",
            vendor_names().join(", ")
        );
    };
    Ok(ProviderName::Hosted(vendor.name.into()))
}

/// Chooses among the forge that hosts the repository and the vendors whose configuration it has.
fn likeliest_vendor<'a>(host: Option<&'a Vendor>, configured: &[&'a Vendor]) -> Option<&'a Vendor> {
    // A forge also shows what other services report to it, so nothing is missed.
    if let Some(host) = host
        && configured.iter().any(|vendor| vendor.name == host.name)
    {
        return Some(host);
    }
    if let Some(ci_only) = configured.iter().find(|vendor| vendor.forge.is_none()) {
        return Some(ci_only);
    }
    match (host, configured) {
        (Some(host), _) => Some(host),
        (None, [only]) => Some(only),
        (None, _) => None,
    }
}

/// A client for a hosted provider. It finds the token, and opens no connection yet.
pub fn connect(target: &Target) -> Result<Box<dyn Provider>> {
    let vendor = ci_vendor(target)?
        .with_context(|| format!("{} is not a hosted CI provider", target.provider))?;
    let (api, project) = open_project(vendor, vendor.ci_instance(target)?, target)?;
    Ok((vendor.provider)(api, project))
}

/// A client for the checks on the remote's own forge, for a project whose CI is another service.
pub fn connect_to_forge(target: &Target) -> Result<Option<Box<dyn Provider>>> {
    let Some((vendor, instance, target)) = host(target)? else {
        return Ok(None);
    };
    let (api, project) = open_project(vendor, instance, &target)?;
    Ok(Some((vendor.provider)(api, project)))
}

/// A client for the project's pull requests, or `None` where its remote has none.
pub fn forge(target: &Target) -> Result<Option<Box<dyn Forge>>> {
    let Some((vendor, instance, target)) = host(target)? else {
        return Ok(None);
    };
    let (api, project) = open_project(vendor, instance, &target)
        .context("cannot open pull requests (pass --no-pr to go without)")?;
    Ok(vendor.forge.map(|new| new(api, project)))
}

/// Reads one of the project's issues, from the forge that has its pull requests.
pub fn issue(target: &Target, reference: &IssueReference) -> Result<Issue> {
    const NO_FORGE: &str = "the git remote is not on your GitHub or GitLab";
    let (vendor, instance, target) = host(target)?.context(NO_FORGE)?;
    if let Some(named) = &reference.project {
        let name = vendor.project(&instance, &target)?;
        let is_same = path_on(&instance, named).eq_ignore_ascii_case(&name)
            || target
                .remote
                .iter()
                .any(|remote| remote.has_path(&named.path));
        ensure!(
            is_same && named.is_on(&instance.host),
            "its address is not of this project, {name} on {}; in a fork, pass --upstream",
            instance.host
        );
    }
    let (api, project) = open_project(vendor, instance, &target)?;
    let new = vendor.forge.context(NO_FORGE)?;
    Ok(new(api, project).issue(reference.number)?)
}

/// The forge that hosts the project, and the target as that forge is to read it.
fn host(target: &Target) -> Result<Option<(&'static Vendor, Instance, Target)>> {
    let mut target = target.clone();
    let (vendor, instance) = match (ci_vendor(&target)?, forge_of_remote(&target)?) {
        (Some(vendor), _) if vendor.forge.is_some() => (vendor, vendor.ci_instance(&target)?),
        (_, Some(forge)) => {
            // The project in the settings is the CI provider's name for it, and means nothing to this forge.
            target.project = None;
            forge
        }
        (_, None) => return Ok(None),
    };
    Ok(Some((vendor, instance, target)))
}

/// The vendor that runs the target's CI, or `None` for local CI.
fn ci_vendor(target: &Target) -> Result<Option<&'static Vendor>> {
    let name = detect(target)?.to_string();
    Ok(VENDORS.iter().copied().find(|vendor| vendor.name == name))
}

/// A client for the instance's API, and the instance's name for the project.
fn open_project(
    vendor: &Vendor,
    instance: Instance,
    target: &Target,
) -> Result<(ApiClient, Project)> {
    let project = Project {
        name: vendor.project(&instance, target)?,
        fork: vendor.fork(&instance, target)?,
        root: target.root.clone(),
    };
    Ok((vendor.client(instance)?, project))
}

/// The user's own forge, if the remote is on it.
fn forge_of_remote(target: &Target) -> Result<Option<(&'static Vendor, Instance)>> {
    let Some(remote) = &target.remote else {
        return Ok(None);
    };
    let mut forges = Vec::new();
    for &vendor in VENDORS.iter().filter(|vendor| vendor.forge.is_some()) {
        forges.push((vendor, vendor.default_instance()?));
    }
    Ok(forges
        .into_iter()
        .find(|(_, instance)| remote.is_on(&instance.host)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::instance::AddressOrigin;
    use crate::forge::remote_url::RemoteUrl;

    fn project(
        vendor: &'static Vendor,
        address: &str,
        remote: &str,
        named: Option<&str>,
    ) -> Result<String> {
        let target = Target {
            remote: RemoteUrl::parse(remote),
            project: named.map(Into::into),
            ..Target::default()
        };
        vendor.project(
            &vendor.instance_at(address, AddressOrigin::Default)?,
            &target,
        )
    }

    #[test]
    fn every_token_variable_is_kept_from_agents_and_logs() {
        for vendor in VENDORS {
            let instance = vendor
                .instance_at("ci.example", AddressOrigin::Default)
                .unwrap();
            for name in (vendor.token_variables)(&instance) {
                assert!(
                    crate::sys::secrets::TOKEN_VARIABLES.contains(name),
                    "add {name} to secrets::TOKEN_VARIABLES"
                );
            }
        }
    }

    #[test]
    fn the_project_follows_from_the_remote() {
        for (vendor, address, remote, wanted) in [
            (
                &github::VENDOR,
                "api.github.com",
                "git@github.com:acme/my.app.git",
                "acme/my.app",
            ),
            (
                &gitlab::VENDOR,
                "https://corp/git/api/v4/",
                "https://corp/git/a/b/c.git",
                "a/b/c",
            ),
            (
                &gitlab::VENDOR,
                "https://corp/git",
                "git@corp:git/c.git",
                "git/c",
            ),
            (
                &circleci::VENDOR,
                "circleci.com",
                "ssh://git@github.com/acme/app",
                "gh/acme/app",
            ),
            (
                &circleci::VENDOR,
                "circleci.com",
                "https://bitbucket.org/acme/app",
                "bb/acme/app",
            ),
        ] {
            assert_eq!(project(vendor, address, remote, None).unwrap(), wanted);
        }
    }

    #[test]
    fn a_remote_elsewhere_is_refused_unless_it_can_be_an_alias() {
        let on_gitlab = |remote, named| project(&gitlab::VENDOR, "gitlab.com", remote, named);
        assert!(on_gitlab("git@work:acme/app", None).is_err());
        assert!(on_gitlab("https://git.corp/acme/app", Some("acme/app")).is_err());
        assert_eq!(on_gitlab("git@work:acme/app", Some("42")).unwrap(), "42");
    }

    #[test]
    fn a_project_cannot_lead_to_another_path() {
        for name in ["acme", "../user", "acme/app/hooks", "acme//"] {
            assert!(
                project(&github::VENDOR, "api.github.com", "/srv/app", Some(name)).is_err(),
                "{name}"
            );
        }
    }
}
