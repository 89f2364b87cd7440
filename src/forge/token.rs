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
    cli.arg(cli_host(instance));
    Some(ApiToken {
        secret: run_cli(cli)?.trim().to_owned(),
        source,
    })
}

/// The name by which a vendor's CLI knows an instance.
pub fn cli_host(instance: &Instance) -> String {
    match instance.base.port() {
        Some(port) => format!("{}:{port}", instance.host),
        None => instance.host.clone(),
    }
}

/// Runs a vendor's CLI, and gives what it prints if it succeeds.
pub fn run_cli(mut cli: Command) -> Option<String> {
    // It runs away from the repository, whose own settings for the CLI have no say.
    cli.current_dir(paths::home().ok()?);
    let ran = Job::new(cli, CLI_TIMEOUT).capture().ok()?;
    ran.exit.is_success().then_some(ran.stdout)
}
