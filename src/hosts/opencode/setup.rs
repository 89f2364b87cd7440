//! OpenCode: one plugin file, and no change to its settings.

use anyhow::{Result, anyhow};
use jsonc_parser::ParseOptions;

use crate::hosts::install::finding::SetupFinding;
use crate::hosts::install::local_cli::{CliVersion, LocalCli};
use crate::hosts::install::script::ScriptSetup;
use crate::sys::paths;

pub static SETUP: ScriptSetup = ScriptSetup {
    script: "plugins/ralph.js",
    folder: || Ok(paths::config_folder()?.join("opencode")),
    folder_variables: &[
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "XDG_STATE_HOME",
        "XDG_CACHE_HOME",
    ],
    oldest_version: CliVersion(1, 1, 26),
    obstacles,
};

/// OpenCode does not start with settings that it cannot parse. Unlike the others, it allows trailing commas.
fn obstacles(cli: &LocalCli) -> Result<Vec<SetupFinding>> {
    let syntax = ParseOptions {
        allow_missing_commas: false,
        ..ParseOptions::default()
    };
    for name in ["opencode.json", "opencode.jsonc"] {
        jsonc_parser::parse_to_ast(&cli.read(name)?, &Default::default(), &syntax).map_err(
            |error| {
                anyhow!(
                    "cannot read {}: line {}: {}",
                    cli.path(name).display(),
                    error.line_display(),
                    error.kind()
                )
            },
        )?;
    }
    Ok(Vec::new())
}
