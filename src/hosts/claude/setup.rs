//! Claude Code: a plugin in the skills folder, or the classic form, which is hooks in the settings and plain commands.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::hosts::install::assets::MARK;
use crate::hosts::install::finding::{SetupFinding, SetupSeverity};
use crate::hosts::install::local_cli::{CliVersion, JsonDialect, LocalCli};
use crate::hosts::install::plan::InstallPlan;
use crate::hosts::install::setup::{
    ContextMode, HostSetup, InstallForm, Installation, file_that_sets, first_loop, hooks_in,
};
use crate::hosts::install::{assets, display_path, handlers};
use crate::sys::paths;

const PLUGIN: &str = "skills/ralph";
const PLUGIN_ID: &str = "ralph@skills-dir";
const SETTINGS: &str = "settings.json";
const START_COMMAND: &str = "commands/ralph.md";
const OTHER_COMMANDS: &str = "commands/ralph";
/// The setting that caps Stop continuations. Claude Code overrides the ninth in a row, unless it is `0`.
const STOP_CAP: &str = "/env/CLAUDE_CODE_STOP_HOOK_BLOCK_CAP";
const FIRST_WITH_MODS: CliVersion = CliVersion(2, 1, 287);

pub struct ClaudeSetup;

impl HostSetup for ClaudeSetup {
    fn folder(&self) -> Result<PathBuf> {
        paths::from_env_or_home("CLAUDE_CONFIG_DIR", ".claude")
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CONFIG_DIR"]
    }

    fn oldest_version(&self) -> CliVersion {
        CliVersion(2, 1, 47)
    }

    fn has_classic_form(&self) -> bool {
        true
    }

    fn install(&self, cli: &LocalCli, form: InstallForm, plan: &mut InstallPlan) -> Result<()> {
        if form == InstallForm::Standard {
            remove_classic(cli, plan)?;
            return plan.write_bundle(PLUGIN, "claude");
        }
        plan.remove_bundle(PLUGIN, "claude")?;
        plan.remove_marked(OTHER_COMMANDS)?;
        plan.write(START_COMMAND, assets::get("claude/SKILL.md")?)?;
        for (name, text) in assets::under("claude/commands") {
            plan.write(&format!("{OTHER_COMMANDS}/{name}"), text)?;
        }
        let hooks = handlers::bind(cli, assets::get("claude/hooks/hooks.json")?)?;
        plan.edit_json(SETTINGS, |settings| {
            handlers::merge(cli, settings, &hooks)?;
            settings.add(STOP_CAP, &json!("0"))
        })
    }

    fn uninstall(&self, cli: &LocalCli, plan: &mut InstallPlan) -> Result<()> {
        remove_classic(cli, plan)?;
        plan.remove_bundle(PLUGIN, "claude")
    }

    fn installed(&self, cli: &LocalCli) -> Option<Installation> {
        let found = |form, hooks: &str, command: &str| {
            let hooks = hooks_in(cli, &cli.path(hooks));
            (!hooks.is_empty() || cli.holds(command, MARK)).then_some(Installation {
                form,
                hooks,
                removal: None,
            })
        };
        found(
            InstallForm::Standard,
            "skills/ralph/hooks/hooks.json",
            "skills/ralph/SKILL.md",
        )
        .or_else(|| found(InstallForm::Classic, SETTINGS, START_COMMAND))
        .or_else(|| {
            let (id, hooks) = from_marketplace(cli)?;
            Some(Installation {
                form: InstallForm::Standard,
                hooks,
                removal: Some(removal(&id)),
            })
        })
    }

    fn obstacles(&self, cli: &LocalCli, form: InstallForm) -> Result<Vec<SetupFinding>> {
        let unread = cli.check_dialect(
            SETTINGS,
            JsonDialect {
                comments: false,
                bom: true,
            },
        );
        let unread =
            unread.unwrap_or_else(|error| Some(SetupFinding::unreadable(cli.host, &error)));
        // The plugin works without the settings.
        let severity = if form == InstallForm::Classic {
            SetupSeverity::Error
        } else {
            SetupSeverity::Warning
        };
        let mut findings = Vec::from_iter(unread.map(|finding| SetupFinding {
            severity,
            ..finding
        }));

        let local = [".claude/settings.local.json", ".claude/settings.json"];
        if let Some(file) = file_that_sets(cli, &local, "/disableAllHooks", true) {
            findings.push(SetupFinding::error(
                "hooks are turned off",
                format!("remove disableAllHooks from {file}"),
            ));
        }
        let settings = cli.json(SETTINGS).unwrap_or_default();
        findings.extend(plugin_obstacles(cli, form, &settings));
        let is_lifted = |cap: &Value| *cap == "0" || *cap == 0;
        if form == InstallForm::Classic
            && let Some(cap) = settings.pointer(STOP_CAP)
            && !is_lifted(cap)
        {
            findings.push(SetupFinding::warning(
                format!("your cap of {cap} Stop continuations ends a loop after that many turns with no tool call"),
                format!("set env.CLAUDE_CODE_STOP_HOOK_BLOCK_CAP to \"0\" in {}", display_path(&cli.path(SETTINGS))),
            ));
        }
        if form == InstallForm::Standard && cli.is_older_than(FIRST_WITH_MODS) {
            findings.push(SetupFinding::warning(
                format!(
                    "before {FIRST_WITH_MODS} the context is kept, and the plugin may not load"
                ),
                "run `claude update`, or `ralph install claude --classic`",
            ));
        }
        Ok(findings)
    }

    fn context(&self, cli: &LocalCli, form: InstallForm) -> ContextMode {
        match form {
            InstallForm::Classic => ContextMode::KeptBecause("only the plugin can clear it".into()),
            _ if cli.is_older_than(FIRST_WITH_MODS) => {
                ContextMode::KeptBecause(format!("clearing needs {FIRST_WITH_MODS} or later"))
            }
            InstallForm::Standard => {
                ContextMode::FreshIf("in the terminal UI, unless an admin forbids mods")
            }
        }
    }

    fn next_steps(&self, cli: &LocalCli, form: InstallForm) -> Vec<String> {
        let caveat = if form == InstallForm::Classic {
            " (the classic form keeps the context between iterations)"
        } else {
            ""
        };
        vec![first_loop(cli.host, "/ralph") + caveat]
    }
}

/// What is wrong with the plugins that are on: ralph's is off, is there twice, or has a rival.
fn plugin_obstacles(cli: &LocalCli, form: InstallForm, settings: &Value) -> Vec<SetupFinding> {
    let from_marketplace = from_marketplace(cli).map(|(id, _)| id);
    let is_direct = ClaudeSetup
        .installed(cli)
        .is_none_or(|installed| installed.removal.is_none());
    let own_id = match &from_marketplace {
        Some(id) if !is_direct => id,
        _ => PLUGIN_ID,
    };
    let is_official = |id: &str| {
        ["ralph-loop@", "ralph-wiggum@"]
            .iter()
            .any(|name| id.starts_with(name))
    };
    let judge = |(id, enabled): (&String, &Value)| {
        let remove = format!("run `{}`", removal(id));
        match (id == own_id, enabled.as_bool()?) {
            (true, false) if form == InstallForm::Standard => Some(SetupFinding::error(
                "the plugin is disabled",
                format!("run `claude plugin enable {id}`"),
            )),
            (false, true) if from_marketplace.as_ref() == Some(id) => Some(SetupFinding::error(
                format!("ralph is also installed as {id}, so its hooks run twice"),
                remove,
            )),
            (false, true) if is_official(id) => Some(SetupFinding::warning(
                format!("the official Ralph plugin, {id}, is on as well"),
                remove,
            )),
            _ => None,
        }
    };
    settings["enabledPlugins"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(judge)
        .collect()
}

fn remove_classic(cli: &LocalCli, plan: &mut InstallPlan) -> Result<()> {
    plan.remove(START_COMMAND)?;
    plan.remove_marked(OTHER_COMMANDS)?;
    if plan.has_edited(SETTINGS) {
        plan.edit_json(SETTINGS, |settings| {
            settings.withdraw(STOP_CAP, &json!("0"))?;
            handlers::remove(cli, settings)
        })?;
    }
    Ok(())
}

/// The id and hooks of ralph's plugin, if `claude plugin install` put it in.
fn from_marketplace(cli: &LocalCli) -> Option<(String, Vec<Command>)> {
    let record = cli.json("plugins/installed_plugins.json").ok()?;
    record["plugins"]
        .as_object()?
        .iter()
        .filter(|(id, _)| id.starts_with("ralph@"))
        .find_map(|(id, copies)| {
            let folder = Path::new(copies[0]["installPath"].as_str()?);
            let hooks = hooks_in(cli, &folder.join("hooks/hooks.json"));
            (!hooks.is_empty()).then(|| (id.clone(), hooks))
        })
}

fn removal(id: &str) -> String {
    format!("claude plugin uninstall {id}")
}
