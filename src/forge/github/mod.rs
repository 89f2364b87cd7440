//! GitHub. A commit's verdict has three sources: Actions runs, other apps' check runs, and commit statuses.

mod auto_merge;
mod checks;
mod client;
mod discussion;
mod graphql;
mod issues;
mod payloads;
mod pull_requests;
mod requirements;
mod runs;
mod workflows;

use std::fs;
use std::path::Path;
use std::process::Command;

use self::client::Github;
use super::ci::HostedProvider;
use super::http::ApiToken;
use super::instance::{AddressOrigin, Instance};
use super::pull_requests::HostedForge;
use super::token::token_from_cli;
use super::vendor::Vendor;

pub static VENDOR: Vendor = Vendor {
    name: "github",
    title: "GitHub",
    is_used_in: has_workflows,
    public_address: "https://api.github.com",
    address_variables: &["GH_HOST", "GITHUB_API_URL"],
    address_from_variable: |name, value| match name {
        "GH_HOST" => api_address(&value),
        _ => value,
    },
    saved_address: || None,
    web_host: |host| match host.strip_prefix("api.") {
        Some(rest) if is_cloud(rest) => rest,
        _ => host,
    },
    project_slug: None,
    project_form: "OWNER/NAME",
    project_parts: 2..=2,
    token_variables,
    saved_token,
    renewed_token: saved_token,
    token_advice: ", or run `gh auth login`",
    token_header: ("authorization", "Bearer "),
    headers: &[
        ("accept", "application/vnd.github+json"),
        ("x-github-api-version", "2022-11-28"),
    ],
    provider: |api, project| Box::new(HostedProvider::new(Github::new(api, project))),
    forge: Some(|api, project| Box::new(HostedForge::new(Github::new(api, project)))),
};

fn has_workflows(root: &Path) -> bool {
    let Ok(files) = fs::read_dir(root.join(".github/workflows")) else {
        return false;
    };
    files.flatten().any(|file| {
        file.path()
            .extension()
            .is_some_and(|end| end == "yml" || end == "yaml")
    })
}

/// Whether GitHub itself runs this host.
fn is_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

/// The address of the API for a value of `GH_HOST`.
fn api_address(host: &str) -> String {
    let host = host.trim_end_matches('/').to_lowercase();
    let host = host.strip_prefix("https://").unwrap_or(&host);
    if is_cloud(host) {
        format!("api.{host}")
    } else {
        format!("{host}/api/v3")
    }
}

fn token_variables(instance: &Instance) -> &'static [&'static str] {
    const ALL: &[&str] = &[
        "GH_ENTERPRISE_TOKEN",
        "GITHUB_ENTERPRISE_TOKEN",
        "GH_TOKEN",
        "GITHUB_TOKEN",
    ];
    let (enterprise, cloud) = ALL.split_at(2);
    match instance.named_by {
        _ if is_cloud(&instance.host) => cloud,
        // As for `gh`, the token for github.com is not meant for the server in GH_HOST.
        AddressOrigin::Variable("GH_HOST") => enterprise,
        _ => ALL,
    }
}

fn saved_token(instance: &Instance) -> Option<ApiToken> {
    let mut gh = Command::new("gh");
    gh.args(["auth", "token", "--hostname"])
        .env("GH_NO_UPDATE_NOTIFIER", "1");
    token_from_cli(gh, instance, "`gh auth token`")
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
            let instance = VENDOR
                .instance_at(&api_address(host), AddressOrigin::Default)
                .unwrap();
            assert_eq!(
                (instance.base.as_prefix(), instance.host.as_str()),
                (api, host)
            );
        }
    }
}
