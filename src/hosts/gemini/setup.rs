//! Gemini CLI: an extension.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::hosts::install::assets::MARK;
use crate::hosts::install::finding::SetupFinding;
use crate::hosts::install::local_cli::{CliVersion, JsonDialect, LocalCli};
use crate::hosts::install::plan::InstallPlan;
use crate::hosts::install::setup::{
    HostSetup, InstallForm, Installation, file_that_sets, hooks_in,
};
use crate::hosts::install::{display_path, handlers};
use crate::sys::paths;

const EXTENSION: &str = "extensions/ralph";
/// The file that `gemini extensions install` and `link` leave.
const INSTALL_RECORD: &str = "extensions/ralph/.gemini-extension-install.json";
const SETTINGS: &str = "settings.json";
const HOOKS_SWITCH: &str = "/hooksConfig/enabled";
const REMOVAL: &str = "gemini extensions uninstall ralph";

pub struct GeminiSetup;

impl HostSetup for GeminiSetup {
    fn folder(&self) -> Result<PathBuf> {
        Ok(paths::from_env("GEMINI_CLI_HOME")
            .map_or_else(paths::home, Ok)?
            .join(".gemini"))
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &["GEMINI_CLI_HOME"]
    }

    fn oldest_version(&self) -> CliVersion {
        CliVersion(0, 26, 0)
    }

    fn install(&self, cli: &LocalCli, _: InstallForm, plan: &mut InstallPlan) -> Result<()> {
        ensure!(
            self.installed(cli).is_some()
                || !extension_folder(cli).join("gemini-extension.json").exists(),
            "{} holds another extension named ralph, such as the official one; \
             to replace it, run `{REMOVAL}`, then `ralph install gemini`",
            display_path(&cli.path(EXTENSION))
        );
        plan.write_bundle(EXTENSION, "gemini")?;
        plan.edit_json(SETTINGS, |settings| {
            settings.add(HOOKS_SWITCH, &json!(true))
        })
    }

    fn uninstall(&self, _: &LocalCli, plan: &mut InstallPlan) -> Result<()> {
        plan.remove_bundle(EXTENSION, "gemini")?;
        if plan.has_edited(SETTINGS) {
            plan.edit_json(SETTINGS, |settings| {
                settings.withdraw(HOOKS_SWITCH, &json!(true))
            })?;
        }
        Ok(())
    }

    fn installed(&self, cli: &LocalCli) -> Option<Installation> {
        let folder = extension_folder(cli);
        let hooks = hooks_in(cli, &folder.join("hooks/hooks.json"));
        let is_ours =
            !hooks.is_empty() || cli.holds(&format!("{EXTENSION}/commands/ralph.toml"), MARK);
        let removal = cli
            .path(INSTALL_RECORD)
            .exists()
            .then(|| REMOVAL.to_owned());
        is_ours.then_some(Installation {
            form: InstallForm::Standard,
            hooks,
            removal,
        })
    }

    fn obstacles(&self, cli: &LocalCli, _: InstallForm) -> Result<Vec<SetupFinding>> {
        let settings = cli.json(SETTINGS)?;
        let file = display_path(&cli.path(SETTINGS));
        let mut findings = Vec::from_iter(cli.check_dialect(
            SETTINGS,
            JsonDialect {
                comments: true,
                bom: false,
            },
        )?);
        if let Some(file) = file_that_sets(cli, &[".gemini/settings.json"], HOOKS_SWITCH, false) {
            findings.push(SetupFinding::error(
                "hooks are turned off",
                format!("set hooksConfig.enabled to true in {file}"),
            ));
        }
        let hooks = cli
            .json(&format!("{EXTENSION}/hooks/hooks.json"))
            .unwrap_or_default();
        let disabled = settings["hooksConfig"]["disabled"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let ours = handlers::ours(cli, &hooks);
        let mut names = ours
            .iter()
            .filter_map(|handler| handler.value["name"].as_str());
        if let Some(name) = names.find(|&name| disabled.contains(&json!(name))) {
            let fix = format!("in Gemini CLI, type `/hooks enable {name}`");
            findings.push(SetupFinding::error("ralph's hooks are turned off", fix));
        }
        if is_switched_off(cli) {
            findings.push(SetupFinding::error(
                "the extension is disabled here",
                "run `gemini extensions enable ralph`",
            ));
        }
        let is_restricted = settings["security"]["allowedExtensions"]
            .as_array()
            .is_some_and(|list| !list.is_empty());
        if is_restricted && !cli.path(INSTALL_RECORD).exists() {
            findings.push(SetupFinding::error(
                "security.allowedExtensions rejects an extension that Gemini CLI did not install",
                format!("remove it from {file}, or use `ralph run \"your task\" --agent gemini`"),
            ));
        }
        if cli.path("commands/ralph.toml").exists() {
            let fix = format!("rename {}", display_path(&cli.path("commands/ralph.toml")));
            findings.push(SetupFinding::warning(
                "a command of yours is also named ralph, so both get other names",
                fix,
            ));
        }
        Ok(findings)
    }
}

/// The extension's folder. A linked one stays where its source is.
fn extension_folder(cli: &LocalCli) -> PathBuf {
    let record = cli.json(INSTALL_RECORD).unwrap_or_default();
    match record["source"].as_str() {
        Some(source) if record["type"] == "link" => PathBuf::from(source),
        _ => cli.path(EXTENSION),
    }
}

/// Whether the extension is disabled in the current folder. `gemini extensions disable` adds a rule such as
/// `!/home/al/*`, and the last rule for a folder holds.
fn is_switched_off(cli: &LocalCli) -> bool {
    let rules = cli
        .json("extensions/extension-enablement.json")
        .unwrap_or_default();
    let here = std::env::current_dir()
        .unwrap_or_default()
        .to_string_lossy()
        .replace('\\', "/");
    let here = format!("/{}/", here.trim_matches('/'));
    let applies = |rule: &&str| match rule.trim_start_matches('!') {
        rule if rule.ends_with('*') => here.starts_with(rule.trim_end_matches('*')),
        rule => here == rule,
    };
    let rules = rules["ralph"]["overrides"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|rule| rule.as_str());
    rules
        .rev()
        .find(applies)
        .is_some_and(|rule| rule.starts_with('!'))
}
