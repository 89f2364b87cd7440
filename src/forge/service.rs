//! What sets one hosted CI service apart, besides its API.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;

use super::http::Api;
use super::site::Site;
use super::token::Token;
use super::{Forge, Provider, Target};

pub struct Service {
    /// As `--ci-provider` and a stored loop have it.
    pub name: &'static str,
    pub title: &'static str,
    /// Whether a work tree has this service's configuration.
    pub is_used_in: fn(&Path) -> bool,

    pub public_address: &'static str,
    /// The vendor's own variables for a self-hosted instance, best first.
    pub address_variables: &'static [&'static str],
    /// The API's address, from the first of those that is set, with its name, or else from the vendor's CLI.
    pub address: fn(variable: Option<(&str, String)>) -> Option<String>,
    /// The host as people and git remotes name it, from that of the API.
    pub web_host: fn(&str) -> &str,

    /// The project's name, from the one in the settings or else from the repository.
    pub project: fn(&Site, Option<String>, &Target) -> Result<Option<String>>,
    /// How such a name looks, and how many parts it has.
    pub project_form: (&'static str, RangeInclusive<usize>),

    /// Best first. Each must be among `secrets::TOKEN_VARIABLES`.
    pub token_variables: fn(&Site) -> &'static [&'static str],
    /// The token that the vendor's CLI keeps, and the command that gives it one.
    pub saved_token: fn(&Site) -> Option<Token>,
    pub login: Option<&'static str>,
    /// The header that carries the token, and what stands before it there.
    pub token_header: (&'static str, &'static str),
    pub headers: &'static [(&'static str, &'static str)],

    pub provider: Client<dyn Provider>,
    /// `None` unless it also hosts repositories and their pull requests.
    pub forge: Option<Client<dyn Forge>>,
}

type Client<T> = fn(Api, project: &str, work_tree: &Path) -> Box<T>;
