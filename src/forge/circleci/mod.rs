//! CircleCI. It hosts no repositories, so pull requests are the remote's business.

mod config;
mod output;
mod payloads;
mod pipelines;

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::pipelines::Circleci;
use super::ci::HostedProvider;
use super::http::ApiToken;
use super::instance::{Instance, parse_address};
use super::target::Target;
use super::vendor::Vendor;
use crate::sys::files::TextFile;
use crate::sys::paths;

pub static VENDOR: Vendor = Vendor {
    name: "circleci",
    title: "CircleCI",
    is_used_in: |root| {
        ["config.yml", "config.yaml"]
            .iter()
            .any(|name| root.join(".circleci").join(name).is_file())
    },
    public_address: "https://circleci.com",
    address_variables: &["CIRCLE_HOST", "CIRCLECI_CLI_HOST", "CIRCLECI_BASE_URL"],
    address_from_variable: |_, value| value,
    saved_address: || CircleciLogin::saved()?.host().map(Into::into),
    web_host: |host| host,
    project_slug: Some(slug),
    project_form: "gh/OWNER/NAME",
    project_parts: 3..=3,
    token_variables: |_| {
        &[
            "CIRCLE_TOKEN",
            "CIRCLE_CLI_TOKEN",
            "CIRCLECI_CLI_TOKEN",
            "CIRCLECI_TOKEN",
        ]
    },
    saved_token: |instance| CircleciLogin::saved()?.token_for(instance),
    renewed_token: |_| None,
    token_advice: " to a personal API token. Ralph cannot read one that the circleci CLI keeps in the keyring",
    token_header: ("circle-token", ""),
    headers: &[("accept", "application/json")],
    provider: |api, project| {
        Box::new(HostedProvider::new(Circleci::new(
            api,
            &project.name,
            &project.root,
        )))
    },
    forge: None,
};

/// The slug that `circleci project link` saved, or else the one that follows from the remote.
fn slug(target: &Target) -> Option<String> {
    #[derive(Deserialize)]
    struct LinkFile {
        project: LinkedProject,
    }
    #[derive(Deserialize)]
    struct LinkedProject {
        slug: String,
    }
    if let Some(link) = read_yaml::<LinkFile>(&target.root.join(".circleci/info.yml")) {
        return Some(link.project.slug);
    }
    // CircleCI builds a fork's branch in the fork's own project.
    let remote = target.fork.as_ref().or(target.remote.as_ref())?;
    if remote.is_on("gitlab.com") {
        None
    } else if remote.is_on("bitbucket.org") {
        Some(format!("bb/{}", remote.path))
    } else {
        Some(format!("gh/{}", remote.path))
    }
}

/// Reads one of the `circleci` CLI's files, if it is there and valid.
fn read_yaml<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = TextFile::read(path, 1 << 20).ok()?;
    serde_saphyr::from_str(&file.text).ok()
}

/// What the `circleci` CLI has saved.
#[derive(Deserialize)]
struct CircleciLogin {
    host: Option<String>,
    token: Option<String>,
}

impl CircleciLogin {
    fn saved() -> Option<Self> {
        let files = [
            paths::config_folder().ok()?.join("circleci/config.yml"),
            paths::home().ok()?.join(".circleci/cli.yml"),
        ];
        files.iter().find_map(|file| read_yaml(file))
    }

    fn host(&self) -> Option<&str> {
        self.host.as_deref().filter(|host| !host.is_empty())
    }

    /// The saved token, if it was saved with this instance.
    fn token_for(self, instance: &Instance) -> Option<ApiToken> {
        let saved = parse_address(self.host().unwrap_or(VENDOR.public_address))?;
        if !saved.has_origin_of(&instance.base) {
            return None;
        }
        let secret = self.token?.trim().to_owned();
        Some(ApiToken {
            secret,
            source: "the circleci CLI's settings",
        })
    }
}
