//! Asks a vendor's CLI for the token that it keeps.

use std::process::Command;
use std::time::Duration;

use super::http::ApiToken;
use super::instance::Instance;
use crate::sys::paths;
use crate::sys::process::Job;

/// How long the CLI may take. A keyring may ask the user before it answers.
const CLI_TIMEOUT: Duration = Duration::from_secs(20);

/// Runs `cli` with the instance's host as its last argument, and takes what it prints for the token.
pub fn token_from_cli(
    mut cli: Command,
    instance: &Instance,
    source: &'static str,
) -> Option<ApiToken> {
    let host = match instance.base.port() {
        Some(port) => format!("{}:{port}", instance.host),
        None => instance.host.clone(),
    };
    // It runs away from the repository, whose own settings for the CLI have no say.
    cli.arg(host).current_dir(paths::home().ok()?);
    let ran = Job::new(cli, CLI_TIMEOUT).capture().ok()?;
    if !ran.exit.is_success() {
        return None;
    }
    Some(ApiToken {
        secret: ran.stdout.trim().to_owned(),
        source,
    })
}
