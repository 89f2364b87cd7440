//! GitLab: pipelines of a branch and of its merge request, with the pipelines that they trigger.

mod auto_merge;
mod client;
mod discussion;
mod merge_requests;
mod payloads;
mod pipelines;

use std::process::Command;

use self::client::Gitlab;
use super::ci::HostedProvider;
use super::http::ApiToken;
use super::instance::Instance;
use super::pull_requests::HostedForge;
use super::token::token_from_cli;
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
    login_command: Some("glab auth login"),
    // Unlike PRIVATE-TOKEN, this also takes the OAuth token of `glab auth login`.
    token_header: ("authorization", "Bearer "),
    headers: &[],
    provider: |api, project, _| Box::new(HostedProvider::new(Gitlab::new(api, project))),
    forge: Some(|api, project, _| Box::new(HostedForge::new(Gitlab::new(api, project)))),
};

fn saved_token(instance: &Instance) -> Option<ApiToken> {
    let mut glab = Command::new("glab");
    glab.args(["config", "get", "token", "--host"]);
    glab.envs([
        ("GLAB_CHECK_UPDATE", "false"),
        ("GLAB_SEND_TELEMETRY", "false"),
    ]);
    token_from_cli(glab, instance, "`glab config get token`")
}
