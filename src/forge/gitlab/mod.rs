//! GitLab: pipelines of a branch and of its merge request, with the pipelines that they trigger.

mod auto_merge;
mod client;
mod discussion;
mod issues;
mod merge_requests;
mod payloads;
mod pipelines;
mod requirements;

use std::process::Command;

use self::client::Gitlab;
use super::ci::HostedProvider;
use super::http::ApiToken;
use super::instance::Instance;
use super::pull_requests::HostedForge;
use super::token::{cli_host, run_cli, token_from_cli};
use super::vendor::Vendor;

pub static VENDOR: Vendor = Vendor {
    name: "gitlab",
    title: "GitLab",
    is_used_in: |root| root.join(".gitlab-ci.yml").is_file(),
    public_address: "https://gitlab.com",
    address_variables: &[
        "GITLAB_HOST",
        "GITLAB_URI",
        "GITLAB_URL",
        "GL_HOST",
        "CI_SERVER_URL",
    ],
    address_from_variable: |_, value| value,
    saved_address: || None,
    web_host: |host| host,
    project_slug: None,
    project_form: "GROUP/NAME",
    project_parts: 1..=usize::MAX,
    token_variables: |_| &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"],
    saved_token,
    renewed_token,
    token_advice: ", or run `glab auth login`",
    // Unlike PRIVATE-TOKEN, this also takes the OAuth token of `glab auth login`.
    token_header: ("authorization", "Bearer "),
    headers: &[],
    provider: |api, project| Box::new(HostedProvider::new(Gitlab::new(api, project))),
    forge: Some(|api, project| Box::new(HostedForge::new(Gitlab::new(api, project)))),
};

fn glab(arguments: &[&str]) -> Command {
    let mut glab = Command::new("glab");
    glab.args(arguments).envs([
        ("GLAB_CHECK_UPDATE", "false"),
        ("GLAB_SEND_TELEMETRY", "false"),
    ]);
    glab
}

fn saved_token(instance: &Instance) -> Option<ApiToken> {
    let ask = glab(&["config", "get", "token", "--host"]);
    token_from_cli(ask, instance, "`glab config get token`")
}

/// An OAuth token lasts for two hours. `glab` renews it for a request of its own, and not when it is only asked for it.
fn renewed_token(instance: &Instance) -> Option<ApiToken> {
    let mut request = glab(&["api", "user"]);
    // Unlike `--hostname`, the variable takes a port.
    request.env("GITLAB_HOST", cli_host(instance));
    run_cli(request)?;
    saved_token(instance)
}
