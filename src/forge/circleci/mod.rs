//! CircleCI. It hosts no repositories, so pull requests are the remote's business.

mod pipelines;

use pipelines::Circleci;
use serde::Deserialize;

use super::hosted::Hosted;
use super::remote::Remote;
use super::site::{NamedBy, Site};
use super::token::Token;
use super::{Service, Target};
use crate::sys::files::TextFile;
use crate::sys::paths;

pub static SERVICE: Service = Service {
    name: "circleci",
    title: "CircleCI",
    is_used_in: |root| {
        ["config.yml", "config.yaml"]
            .iter()
            .any(|name| root.join(".circleci").join(name).is_file())
    },
    public_address: "https://circleci.com",
    address_variables: &["CIRCLE_HOST", "CIRCLECI_CLI_HOST", "CIRCLECI_BASE_URL"],
    address: |set| {
        set.map(|(_, value)| value)
            .or_else(|| Login::saved()?.host().map(Into::into))
    },
    web_host: |host| host,
    project: |_, named, target| Ok(named.or_else(|| slug(target))),
    project_form: ("gh/OWNER/NAME", 3..=3),
    token_variables: |_| {
        &[
            "CIRCLE_TOKEN",
            "CIRCLE_CLI_TOKEN",
            "CIRCLECI_CLI_TOKEN",
            "CIRCLECI_TOKEN",
        ]
    },
    saved_token: |site| Login::saved()?.token_for(site),
    login: None,
    token_header: ("circle-token", ""),
    headers: &[("accept", "application/json")],
    provider: |api, slug, _| Box::new(Hosted::new(Circleci::new(api, slug))),
    forge: None,
};

/// The slug that `circleci project link` saved, or else the one that follows from the remote.
fn slug(target: &Target) -> Option<String> {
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
    linked
        .map(|info| info.project.slug)
        .or_else(|| derive(target.remote()?))
}

/// What the `circleci` CLI has saved.
#[derive(Deserialize)]
struct Login {
    host: Option<String>,
    token: Option<String>,
}

impl Login {
    fn saved() -> Option<Self> {
        let files = [
            paths::config_folder().ok()?.join("circleci/config.yml"),
            paths::home().ok()?.join(".circleci/cli.yml"),
        ];
        files
            .iter()
            .find_map(|file| serde_saphyr::from_str(&TextFile::read(file, 1 << 20).ok()?.text).ok())
    }

    fn host(&self) -> Option<&str> {
        self.host.as_deref().filter(|host| !host.is_empty())
    }

    /// A saved token is only for the host that it was saved with.
    fn token_for(self, site: &Site) -> Option<Token> {
        let saved = Site::new(
            &SERVICE,
            self.host().unwrap_or(SERVICE.public_address),
            NamedBy::Default,
        )
        .ok()?;
        let secret = self
            .token
            .filter(|_| saved.base.has_origin_of(&site.base))?
            .trim()
            .to_owned();
        Some(Token {
            secret,
            source: "the circleci CLI's settings",
        })
    }
}
