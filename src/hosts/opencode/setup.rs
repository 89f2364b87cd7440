//! OpenCode: one plugin file, and no change to its settings.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use jsonc_parser::ParseOptions;

use crate::hosts::install::assets::MARK;
use crate::hosts::install::finding::SetupFinding;
use crate::hosts::install::local_cli::{CliVersion, LocalCli};
use crate::hosts::install::plan::InstallPlan;
use crate::hosts::install::setup::{HostSetup, InstallForm, Installation};
use crate::hosts::install::{assets, binary};
use crate::sys::paths;

const PLUGIN: &str = "plugins/ralph.js";

pub struct OpencodeSetup;

impl HostSetup for OpencodeSetup {
    fn folder(&self) -> Result<PathBuf> {
        Ok(paths::config_folder()?.join("opencode"))
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &[
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "XDG_STATE_HOME",
            "XDG_CACHE_HOME",
        ]
    }

    fn oldest_version(&self) -> CliVersion {
        CliVersion(1, 1, 26)
    }

    fn install(&self, cli: &LocalCli, _: InstallForm, plan: &mut InstallPlan) -> Result<()> {
        plan.write(
            PLUGIN,
            &cli.binary.bind_script(assets::get("opencode/ralph.js")?),
        )
    }

    fn uninstall(&self, _: &LocalCli, plan: &mut InstallPlan) -> Result<()> {
        plan.remove(PLUGIN)
    }

    fn installed(&self, cli: &LocalCli) -> Option<Installation> {
        let script = cli
            .read(PLUGIN)
            .ok()
            .filter(|script| script.contains(MARK))?;
        let hooks = Vec::from_iter(binary::script_command(cli.host, &script));
        Some(Installation {
            form: InstallForm::Standard,
            hooks,
            removal: None,
        })
    }

    /// OpenCode does not start with settings that it cannot parse. Unlike the others, it allows trailing commas.
    fn obstacles(&self, cli: &LocalCli, _: InstallForm) -> Result<Vec<SetupFinding>> {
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
}
