//! Describes a hosted CI service, and finds its address, its token and its name for a project.
//!
//! An address comes only from the user's environment and own files. A repository and its remote can make ralph refuse
//! an address, but never pick one.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::ci::Provider;
use super::environment::env_value;
use super::http::{ApiAccess, ApiClient, ApiToken};
use super::instance::{AddressOrigin, CI_URL_VARIABLE, Instance, parse_address};
use super::pull_requests::Forge;
use super::remote_url::RemoteUrl;
use super::target::{Project, Target};
use crate::sys::secrets;

/// What sets one hosted CI service apart, besides its API.
pub struct Vendor {
    /// The name in `--ci-provider` and in a stored loop.
    pub name: &'static str,
    /// The name in messages.
    pub title: &'static str,
    /// Whether a work tree has this vendor's configuration.
    pub is_used_in: fn(&Path) -> bool,

    /// The address of the API that the vendor itself hosts.
    pub public_address: &'static str,
    /// The vendor's own variables for a self-hosted instance, best first.
    pub address_variables: &'static [&'static str],
    /// Turns the value of one of those variables into the API's address.
    pub address_from_variable: fn(name: &str, value: String) -> String,
    /// The address that the vendor's CLI has saved.
    pub saved_address: fn() -> Option<String>,
    /// Turns the API's host into the one that people and git remotes name.
    pub web_host: fn(&str) -> &str,

    /// The project's name for a vendor that hosts no repositories. The others take it from the remote's path.
    pub project_slug: Option<fn(&Target) -> Option<String>>,
    /// How a project's name looks, for messages.
    pub project_form: &'static str,
    /// How many parts a project's name has between its slashes.
    pub project_parts: RangeInclusive<usize>,

    /// The variables that may hold the token, best first. Each must be among `secrets::TOKEN_VARIABLES`.
    pub token_variables: fn(&Instance) -> &'static [&'static str],
    /// The token that the vendor's CLI keeps.
    pub saved_token: fn(&Instance) -> Option<ApiToken>,
    /// The CLI's token once the one that it gave has been refused, since some expire.
    pub renewed_token: fn(&Instance) -> Option<ApiToken>,
    /// What follows "set VARIABLE" in the advice for a user who has no token.
    pub token_advice: &'static str,
    /// The header that carries the token, and what stands before the token there.
    pub token_header: (&'static str, &'static str),
    /// The other headers that every request to the API carries.
    pub headers: &'static [(&'static str, &'static str)],

    pub provider: Constructor<dyn Provider>,
    /// The client for pull requests, if the vendor also hosts repositories.
    pub forge: Option<Constructor<dyn Forge>>,
}

/// A function that makes a vendor's client for one project.
type Constructor<T> = fn(ApiClient, Project) -> Box<T>;

impl Vendor {
    /// The instance to ask when this vendor is the target's CI provider.
    pub fn ci_instance(&self, target: &Target) -> Result<Instance> {
        if let Some(address) = env_value(CI_URL_VARIABLE) {
            return self.instance_at(&address, AddressOrigin::Variable(CI_URL_VARIABLE));
        }
        match &target.base_url {
            Some(address) => self.instance_at(address, AddressOrigin::Settings),
            None => self.default_instance(),
        }
    }

    /// The instance that the vendor's own CLI would use.
    pub fn default_instance(&self) -> Result<Instance> {
        for &name in self.address_variables {
            if let Some(value) = env_value(name) {
                let address = (self.address_from_variable)(name, value);
                return self.instance_at(&address, AddressOrigin::Variable(name));
            }
        }
        let saved = (self.saved_address)();
        let address = saved.as_deref().unwrap_or(self.public_address);
        self.instance_at(address, AddressOrigin::Default)
    }

    /// The instance at an address that a person wrote.
    pub fn instance_at(&self, address: &str, named_by: AddressOrigin) -> Result<Instance> {
        let base = parse_address(address).with_context(|| {
            format!(
                "{} must be an address such as {}, with no user name or password",
                named_by.description(),
                self.public_address
            )
        })?;
        let host = (self.web_host)(base.host()).to_owned();
        Ok(Instance {
            base,
            host,
            named_by,
        })
    }

    /// The instance's name for the target's project, such as `acme/app`.
    pub fn project(&self, instance: &Instance, target: &Target) -> Result<String> {
        let derived = match (self.project_slug, &target.remote) {
            (Some(slug), _) => slug(target),
            (None, Some(remote)) => {
                self.check_remote(instance, remote, target.project.is_some())?;
                Some(path_on(instance, remote).to_owned())
            }
            (None, None) => None,
        };
        let title = self.title;
        let fix = format!(
            "set project = \"{}\" under [ci] in ralph.toml",
            self.project_form
        );
        let project = match &target.project {
            Some(named) => named.trim().trim_matches('/').to_owned(),
            None => derived.with_context(|| {
                format!("the git remote does not name a {title} project; {fix}")
            })?,
        };
        let parts: Vec<_> = project.split('/').collect();
        let are_names = parts.iter().all(|part| !["", ".", ".."].contains(part));
        ensure!(
            are_names && self.project_parts.contains(&parts.len()),
            "{project:?} is not the name of a {title} project; {fix}"
        );
        Ok(project)
    }

    /// The instance's name for the fork that is pushed to, if there is one and the vendor hosts repositories.
    pub fn fork(&self, instance: &Instance, target: &Target) -> Result<Option<String>> {
        let (Some(fork), Some(upstream), None) = (&target.fork, &target.remote, self.project_slug)
        else {
            return Ok(None);
        };
        ensure!(
            fork.is_on(&upstream.host) || upstream.is_on(&fork.host),
            "the fork is on {} and its upstream on {}, but a pull request cannot leave its host",
            fork.host,
            upstream.host
        );
        Ok(Some(path_on(instance, fork).to_owned()))
    }

    /// Refuses a remote on another host than the instance, unless the user has said that they belong together.
    fn check_remote(
        &self,
        instance: &Instance,
        remote: &RemoteUrl,
        is_project_named: bool,
    ) -> Result<()> {
        let is_alias = remote.is_ssh && is_project_named;
        let is_chosen = instance.named_by == AddressOrigin::Variable(CI_URL_VARIABLE);
        if is_alias || is_chosen || remote.is_on(&instance.host) {
            return Ok(());
        }
        let variable = match instance.named_by {
            AddressOrigin::Settings => CI_URL_VARIABLE,
            _ => self.address_variables[0],
        };
        let alias = if remote.is_ssh {
            "; if it is an SSH alias, set project under [ci] in ralph.toml"
        } else {
            ""
        };
        bail!(
            "the git remote is on {}, but your {} is {}; if the remote's host is yours, name it in {variable}{alias}",
            remote.host,
            self.title,
            instance.host,
        )
    }

    /// A client for the instance's API. It finds the token, and opens no connection yet.
    pub fn client(&self, instance: Instance) -> Result<ApiClient> {
        let token = self.token(&instance)?;
        let is_from_cli = !(self.token_variables)(&instance).contains(&token.source);
        let (base, renewed_token) = (instance.base.clone(), self.renewed_token);
        let renew = move || {
            if !is_from_cli {
                return None;
            }
            let token = renewed_token(&instance)?;
            secrets::remember(&token.secret);
            Some(token.secret).filter(|secret| is_well_formed(secret))
        };
        Ok(ApiClient::new(ApiAccess {
            title: self.title,
            token,
            renew: Box::new(renew),
            base,
            token_header: self.token_header,
            headers: self.headers,
        }))
    }

    /// Finds the token for an instance: in the vendor's variables, or else in the vendor's CLI.
    fn token(&self, instance: &Instance) -> Result<ApiToken> {
        let names = (self.token_variables)(instance);
        let from_variable = names.iter().find_map(|&source| {
            let secret = env_value(source)?;
            Some(ApiToken { secret, source })
        });
        let token = match from_variable.or_else(|| (self.saved_token)(instance)) {
            Some(token) if !token.secret.is_empty() => token,
            _ => bail!(
                "found no {} token for {}; set {}{}",
                self.title,
                instance.host,
                names[0],
                self.token_advice
            ),
        };
        secrets::remember(&token.secret);
        ensure!(
            is_well_formed(&token.secret),
            "the token from {} holds a space or an unusual character; copy it again",
            token.source
        );
        Ok(token)
    }
}

fn is_well_formed(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())
}

/// The project's path in a remote. A GitLab under a sub-path has that in its HTTP remotes too, and it is left out.
pub fn path_on<'a>(instance: &Instance, remote: &'a RemoteUrl) -> &'a str {
    if remote.is_ssh {
        return &remote.path;
    }
    let sub_path = format!("{}/", instance.base.path().trim_matches('/'));
    remote.path.strip_prefix(&sub_path).unwrap_or(&remote.path)
}
