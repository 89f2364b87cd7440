//! GitLab: pipelines of a branch and of its merge request, with the pipelines that they trigger.

mod merge_requests;
mod pipelines;

use std::process::Command;

use super::Service;
use super::hosted::Hosted;
use super::http::{Api, encode};
use super::requests::Requests;
use super::site::Site;
use super::token::Token;

pub static SERVICE: Service = Service {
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
    address: |set| set.map(|(_, value)| value),
    web_host: |host| host,
    project: Site::forge_project,
    project_form: ("GROUP/NAME", 1..=usize::MAX),
    token_variables: |_| &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"],
    saved_token,
    login: Some("glab auth login"),
    // Unlike PRIVATE-TOKEN, this also takes the OAuth token of `glab auth login`.
    token_header: ("authorization", "Bearer "),
    headers: &[],
    provider: |api, project, _| Box::new(Hosted::new(Gitlab::new(api, project))),
    forge: Some(|api, project, _| Box::new(Requests(Gitlab::new(api, project)))),
};

pub struct Gitlab {
    api: Api,
    /// The project's path in the API.
    project: String,
}

impl Gitlab {
    pub fn new(api: Api, project: &str) -> Self {
        Self {
            api,
            project: project_path(project),
        }
    }
}

fn project_path(name_or_id: &str) -> String {
    format!("/api/v4/projects/{}", encode(name_or_id))
}

fn saved_token(site: &Site) -> Option<Token> {
    let mut glab = Command::new("glab");
    glab.args(["config", "get", "token", "--host"]);
    glab.envs([
        ("GLAB_CHECK_UPDATE", "false"),
        ("GLAB_SEND_TELEMETRY", "false"),
    ]);
    Token::printed_by(glab, site, "`glab config get token`")
}
