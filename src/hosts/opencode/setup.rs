//! OpenCode: one plugin file, and no change to its settings.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use jsonc_parser::ParseOptions;

use crate::hosts::install::assets::MARK;
use crate::hosts::install::plan::Plan;
use crate::hosts::install::setup::{Form, Installed, Setup};
use crate::hosts::install::site::Version;
use crate::hosts::install::{Finding, Site, assets, binary};
use crate::sys::paths;

const PLUGIN: &str = "plugins/ralph.js";

pub struct Opencode;

impl Setup for Opencode {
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

    fn oldest_version(&self) -> Version {
        Version(1, 1, 26)
    }

    fn install(&self, site: &Site, _: Form, plan: &mut Plan) -> Result<()> {
        plan.write(
            PLUGIN,
            &site.binary.bind_script(assets::get("opencode/ralph.js")?),
        )
    }

    fn uninstall(&self, _: &Site, plan: &mut Plan) -> Result<()> {
        plan.remove(PLUGIN)
    }

    fn installed(&self, site: &Site) -> Option<Installed> {
        let script = site
            .read(PLUGIN)
            .ok()
            .filter(|script| script.contains(MARK))?;
        let hooks = Vec::from_iter(binary::script_command(site.host, &script));
        Some(Installed {
            form: Form::Standard,
            hooks,
            removal: None,
        })
    }

    /// OpenCode does not start with settings that it cannot parse. Unlike the others, it allows trailing commas.
    fn obstacles(&self, site: &Site, _: Form) -> Result<Vec<Finding>> {
        let syntax = ParseOptions {
            allow_missing_commas: false,
            ..ParseOptions::default()
        };
        for name in ["opencode.json", "opencode.jsonc"] {
            jsonc_parser::parse_to_ast(&site.read(name)?, &Default::default(), &syntax).map_err(
                |error| {
                    anyhow!(
                        "cannot read {}: line {}: {}",
                        site.path(name).display(),
                        error.line_display(),
                        error.kind()
                    )
                },
            )?;
        }
        Ok(Vec::new())
    }
}
