//! Gemini CLI: an extension.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::hosts::install::assets::MARK;
use crate::hosts::install::plan::Plan;
use crate::hosts::install::setup::{Form, Installed, Setup, file_that_sets, hooks_in};
use crate::hosts::install::site::{Dialect, Version};
use crate::hosts::install::{Finding, Site, handlers, shown};
use crate::sys::paths;

const EXTENSION: &str = "extensions/ralph";
/// Left by `gemini extensions install` and `link`.
const INSTALL_RECORD: &str = "extensions/ralph/.gemini-extension-install.json";
const SETTINGS: &str = "settings.json";
const HOOKS_SWITCH: &str = "/hooksConfig/enabled";
const REMOVAL: &str = "gemini extensions uninstall ralph";

pub struct Gemini;

impl Setup for Gemini {
    fn folder(&self) -> Result<PathBuf> {
        Ok(paths::from_env("GEMINI_CLI_HOME")
            .map_or_else(paths::home, Ok)?
            .join(".gemini"))
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &["GEMINI_CLI_HOME"]
    }

    fn oldest_version(&self) -> Version {
        Version(0, 26, 0)
    }

    fn install(&self, site: &Site, _: Form, plan: &mut Plan) -> Result<()> {
        ensure!(
            self.installed(site).is_some()
                || !extension_folder(site)
                    .join("gemini-extension.json")
                    .exists(),
            "{} holds another extension named ralph, such as the official one; \
             to replace it, run `{REMOVAL}`, then `ralph install gemini`",
            shown(&site.path(EXTENSION))
        );
        plan.write_bundle(EXTENSION, "gemini")?;
        plan.edit_json(SETTINGS, |settings| {
            settings.add(HOOKS_SWITCH, &json!(true))
        })
    }

    fn uninstall(&self, _: &Site, plan: &mut Plan) -> Result<()> {
        plan.remove_bundle(EXTENSION, "gemini")?;
        if plan.has_edited(SETTINGS) {
            plan.edit_json(SETTINGS, |settings| {
                settings.withdraw(HOOKS_SWITCH, &json!(true))
            })?;
        }
        Ok(())
    }

    fn installed(&self, site: &Site) -> Option<Installed> {
        let folder = extension_folder(site);
        let hooks = hooks_in(site, &folder.join("hooks/hooks.json"));
        let is_ours =
            !hooks.is_empty() || site.holds(&format!("{EXTENSION}/commands/ralph.toml"), MARK);
        let removal = site
            .path(INSTALL_RECORD)
            .exists()
            .then(|| REMOVAL.to_owned());
        is_ours.then_some(Installed {
            form: Form::Standard,
            hooks,
            removal,
        })
    }

    fn obstacles(&self, site: &Site, _: Form) -> Result<Vec<Finding>> {
        let (settings, file) = (site.json(SETTINGS)?, shown(&site.path(SETTINGS)));
        let mut findings = Vec::from_iter(site.check_dialect(
            SETTINGS,
            Dialect {
                comments: true,
                bom: false,
            },
        )?);
        if let Some(file) = file_that_sets(site, &[".gemini/settings.json"], HOOKS_SWITCH, false) {
            findings.push(Finding::error(
                "hooks are turned off",
                format!("set hooksConfig.enabled to true in {file}"),
            ));
        }
        let hooks = site
            .json(&format!("{EXTENSION}/hooks/hooks.json"))
            .unwrap_or_default();
        let disabled = settings["hooksConfig"]["disabled"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let ours = handlers::ours(site, &hooks);
        let mut names = ours
            .iter()
            .filter_map(|handler| handler.value["name"].as_str());
        if let Some(name) = names.find(|&name| disabled.contains(&json!(name))) {
            let fix = format!("in Gemini CLI, type `/hooks enable {name}`");
            findings.push(Finding::error("ralph's hooks are turned off", fix));
        }
        if is_switched_off(site) {
            findings.push(Finding::error(
                "the extension is disabled here",
                "run `gemini extensions enable ralph`",
            ));
        }
        let is_restricted = settings["security"]["allowedExtensions"]
            .as_array()
            .is_some_and(|list| !list.is_empty());
        if is_restricted && !site.path(INSTALL_RECORD).exists() {
            findings.push(Finding::error(
                "security.allowedExtensions rejects an extension that Gemini CLI did not install",
                format!("remove it from {file}, or use `ralph run \"your task\" --agent gemini`"),
            ));
        }
        if site.path("commands/ralph.toml").exists() {
            let fix = format!("rename {}", shown(&site.path("commands/ralph.toml")));
            findings.push(Finding::warning(
                "a command of yours is also named ralph, so both get other names",
                fix,
            ));
        }
        Ok(findings)
    }
}

/// A linked extension stays where its source is.
fn extension_folder(site: &Site) -> PathBuf {
    let record = site.json(INSTALL_RECORD).unwrap_or_default();
    record["source"]
        .as_str()
        .filter(|_| record["type"] == "link")
        .map_or(site.path(EXTENSION), PathBuf::from)
}

/// `gemini extensions disable` adds a rule such as `!/home/al/*`. The last rule for a folder holds.
fn is_switched_off(site: &Site) -> bool {
    let rules = site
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
