//! Finds the token for a site: in the vendor's variables, else in the vendor's CLI.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::site::{Site, variable};
use crate::sys::process::Job;
use crate::sys::{paths, secrets};

/// A keyring may ask the user before it answers.
const CLI_LIMIT: Duration = Duration::from_secs(20);

pub struct Token {
    pub secret: String,
    /// Where it came from, so that a refusal can say what to renew.
    pub source: &'static str,
}

impl Token {
    pub fn find(site: &Site) -> Result<Self> {
        let (service, names) = (site.service, (site.service.token_variables)(site));
        let from_variable = names.iter().find_map(|&source| {
            Some(Self {
                secret: variable(source)?,
                source,
            })
        });
        let saved = || (service.saved_token)(site).filter(|token| !token.secret.is_empty());
        let token = from_variable.or_else(saved).with_context(|| {
            let login = service
                .login
                .map_or(String::new(), |command| format!(", or run `{command}`"));
            format!(
                "found no {} token for {}; set {}{login}",
                service.title,
                site.host(),
                names[0]
            )
        })?;
        secrets::remember(&token.secret);
        let is_one_word = token.secret.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            is_one_word,
            "the token from {} holds a space or an unusual character; copy it again",
            token.source
        );
        Ok(token)
    }

    /// Asks the vendor's CLI, with the site's host as its last argument.
    pub fn printed_by(mut cli: Command, site: &Site, source: &'static str) -> Option<Self> {
        let host = site.base.port().map_or_else(
            || site.host().to_owned(),
            |port| format!("{}:{port}", site.host()),
        );
        // Away from the repository, whose own settings for the CLI have no say.
        cli.arg(host).current_dir(paths::home().ok()?);
        let ran = Job::new(cli, CLI_LIMIT)
            .capture()
            .ok()
            .filter(|ran| ran.exit.is_success())?;
        Some(Self {
            secret: ran.stdout.trim().to_owned(),
            source,
        })
    }
}
