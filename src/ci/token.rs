//! Finds the token for a site: in the vendor's variables, else in the vendor's CLI.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::site::{NamedBy, Service, Site, variable};
use crate::files::TextFile;
use crate::process::Job;
use crate::{paths, secrets};

/// A keyring may ask the user before it answers.
const CLI_LIMIT: Duration = Duration::from_secs(20);

pub struct Token {
    pub secret: String,
    /// Where it came from, so that a refusal can say what to renew.
    pub source: &'static str,
}

impl Token {
    pub fn find(site: &Site) -> Result<Self> {
        let names = variables(site);
        let from_variable = names.iter().find_map(|&source| Some(Self { secret: variable(source)?, source }));
        let token = from_variable.or_else(|| Self::from_cli(site)).with_context(|| {
            let login = match site.service {
                Service::Circleci => "",
                Service::Github => ", or run `gh auth login`",
                Service::Gitlab => ", or run `glab auth login`",
            };
            format!("found no {} token for {}; set {}{login}", site.service.title(), site.host(), names[0])
        })?;
        secrets::remember(&token.secret);
        let is_one_word = token.secret.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(is_one_word, "the token from {} holds a space or an unusual character; copy it again", token.source);
        Ok(token)
    }

    fn from_cli(site: &Site) -> Option<Self> {
        let host = site.base.port().map_or_else(|| site.host().to_owned(), |port| format!("{}:{port}", site.host()));
        let (secret, source) = match site.service {
            Service::Circleci => (CircleciLogin::saved()?.token_for(site)?, "the circleci CLI's settings"),
            Service::Github => (ask("gh", &["auth", "token", "--hostname", &host])?, "`gh auth token`"),
            Service::Gitlab => (ask("glab", &["config", "get", "token", "--host", &host])?, "`glab config get token`"),
        };
        Some(Self { secret: secret.trim().to_owned(), source }).filter(|token| !token.secret.is_empty())
    }
}

fn variables(site: &Site) -> &'static [&'static str] {
    const GITHUB: &[&str] = &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
    let (enterprise, cloud) = GITHUB.split_at(2);
    match site.service {
        Service::Circleci => &["CIRCLE_TOKEN", "CIRCLE_CLI_TOKEN", "CIRCLECI_CLI_TOKEN", "CIRCLECI_TOKEN"],
        Service::Gitlab => &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"],
        Service::Github if site.host() == "github.com" || site.host().ends_with(".ghe.com") => cloud,
        // As for `gh`, the token for github.com is not meant for the server in GH_HOST.
        Service::Github if site.named_by == NamedBy::Variable("GH_HOST") => enterprise,
        Service::Github => GITHUB,
    }
}

fn ask(program: &str, args: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    // Away from the repository, whose own settings for the CLI have no say.
    command.args(args).current_dir(paths::home().ok()?);
    command.envs([("GH_NO_UPDATE_NOTIFIER", "1"), ("GLAB_CHECK_UPDATE", "false"), ("GLAB_SEND_TELEMETRY", "false")]);
    Job::new(command, CLI_LIMIT).capture().ok().filter(|ran| ran.exit.is_success()).map(|ran| ran.stdout)
}

/// What the `circleci` CLI has saved.
#[derive(Deserialize)]
pub struct CircleciLogin {
    pub host: Option<String>,
    token: Option<String>,
}

impl CircleciLogin {
    pub fn saved() -> Option<Self> {
        let home = paths::home().ok()?;
        let settings = paths::from_env("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        let files = [settings.join("circleci/config.yml"), home.join(".circleci/cli.yml")];
        files.iter().find_map(|file| serde_saphyr::from_str(&TextFile::read(file, 1 << 20).ok()?.text).ok())
    }

    /// A saved token is only for the host that it was saved with.
    fn token_for(self, site: &Site) -> Option<String> {
        let host = self.host.filter(|host| !host.is_empty());
        let saved = Site::new(Service::Circleci, host.as_deref().unwrap_or("circleci.com"), NamedBy::Default).ok()?;
        self.token.filter(|_| saved.base.has_origin_of(&site.base))
    }
}
