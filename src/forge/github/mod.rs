//! GitHub. A commit's verdict has three sources: Actions runs, other apps' check runs, and commit statuses.

mod checks;
mod pulls;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Service;
use super::hosted::Hosted;
use super::http::{Api, encode_path};
use super::requests::Requests;
use super::site::{NamedBy, Site};
use super::token::Token;

pub static SERVICE: Service = Service {
    name: "github",
    title: "GitHub",
    is_used_in: has_workflows,
    public_address: "https://api.github.com",
    address_variables: &["GH_HOST", "GITHUB_API_URL"],
    address: |set| {
        set.map(|(name, value)| {
            if name == "GH_HOST" {
                api_of(&value)
            } else {
                value
            }
        })
    },
    web_host: |host| {
        host.strip_prefix("api.")
            .filter(|host| is_cloud(host))
            .unwrap_or(host)
    },
    project: Site::forge_project,
    project_form: ("OWNER/NAME", 2..=2),
    token_variables,
    saved_token,
    login: Some("gh auth login"),
    token_header: ("authorization", "Bearer "),
    headers: &[
        ("accept", "application/vnd.github+json"),
        ("x-github-api-version", "2022-11-28"),
    ],
    provider: |api, project, root| Box::new(Hosted::new(Github::new(api, project, root))),
    forge: Some(|api, project, root| Box::new(Requests(Github::new(api, project, root)))),
};

pub struct Github {
    api: Api,
    owner: String,
    /// The repository's path in the API.
    repo: String,
    /// The work tree, which has the workflows' files.
    root: PathBuf,
}

impl Github {
    pub fn new(api: Api, project: &str, root: &Path) -> Self {
        let owner = project.split('/').next().unwrap_or_default().to_owned();
        Self {
            api,
            owner,
            repo: format!("/repos/{}", encode_path(project)),
            root: root.into(),
        }
    }
}

fn has_workflows(root: &Path) -> bool {
    let mut files = fs::read_dir(root.join(".github/workflows"))
        .into_iter()
        .flatten()
        .flatten();
    files.any(|file| {
        file.path()
            .extension()
            .is_some_and(|end| end == "yml" || end == "yaml")
    })
}

fn is_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

fn api_of(host: &str) -> String {
    let host = host.trim_end_matches('/').to_lowercase();
    let host = host.strip_prefix("https://").unwrap_or(&host);
    if is_cloud(host) {
        format!("api.{host}")
    } else {
        format!("{host}/api/v3")
    }
}

fn token_variables(site: &Site) -> &'static [&'static str] {
    const ALL: &[&str] = &[
        "GH_ENTERPRISE_TOKEN",
        "GITHUB_ENTERPRISE_TOKEN",
        "GH_TOKEN",
        "GITHUB_TOKEN",
    ];
    let (enterprise, cloud) = ALL.split_at(2);
    match site.named_by {
        _ if is_cloud(site.host()) => cloud,
        // As for `gh`, the token for github.com is not meant for the server in GH_HOST.
        NamedBy::Variable("GH_HOST") => enterprise,
        _ => ALL,
    }
}

fn saved_token(site: &Site) -> Option<Token> {
    let mut gh = Command::new("gh");
    gh.args(["auth", "token", "--hostname"])
        .env("GH_NO_UPDATE_NOTIFIER", "1");
    Token::printed_by(gh, site, "`gh auth token`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_leads_to_its_api_and_back() {
        for (host, api) in [
            ("github.com", "https://api.github.com"),
            ("acme.ghe.com", "https://api.acme.ghe.com"),
            ("git.corp", "https://git.corp/api/v3"),
        ] {
            let site = Site::new(&SERVICE, &api_of(host), NamedBy::Default).unwrap();
            assert_eq!((site.base.as_str(), site.host()), (api, host));
        }
    }
}
