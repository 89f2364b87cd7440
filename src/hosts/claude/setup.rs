//! Claude Code: a plugin in the skills folder, or the classic form, which is hooks in the settings and plain commands.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::hosts::install::assets::MARK;
use crate::hosts::install::plan::Plan;
use crate::hosts::install::setup::{
    Context, Form, Installed, Setup, file_that_sets, first_loop, hooks_in,
};
use crate::hosts::install::site::{Dialect, Version};
use crate::hosts::install::{Finding, Severity, Site, assets, handlers, shown};
use crate::sys::paths;

const PLUGIN: &str = "skills/ralph";
const PLUGIN_ID: &str = "ralph@skills-dir";
const SETTINGS: &str = "settings.json";
const START_COMMAND: &str = "commands/ralph.md";
const OTHER_COMMANDS: &str = "commands/ralph";
/// Claude Code overrides the ninth Stop continuation in a row, unless this is `0`.
const STOP_CAP: &str = "/env/CLAUDE_CODE_STOP_HOOK_BLOCK_CAP";
const FIRST_WITH_MODS: Version = Version(2, 1, 287);

pub struct Claude;

impl Setup for Claude {
    fn folder(&self) -> Result<PathBuf> {
        paths::from_env_or_home("CLAUDE_CONFIG_DIR", ".claude")
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CONFIG_DIR"]
    }

    fn oldest_version(&self) -> Version {
        Version(2, 1, 47)
    }

    fn has_classic_form(&self) -> bool {
        true
    }

    fn install(&self, site: &Site, form: Form, plan: &mut Plan) -> Result<()> {
        if form == Form::Standard {
            remove_classic(site, plan)?;
            return plan.write_bundle(PLUGIN, "claude");
        }
        plan.remove_bundle(PLUGIN, "claude")?;
        plan.remove_marked(OTHER_COMMANDS)?;
        plan.write(START_COMMAND, assets::get("claude/SKILL.md")?)?;
        for (name, text) in assets::under("claude/commands") {
            plan.write(&format!("{OTHER_COMMANDS}/{name}"), text)?;
        }
        let hooks = handlers::bind(site, assets::get("claude/hooks/hooks.json")?)?;
        plan.edit_json(SETTINGS, |settings| {
            handlers::merge(site, settings, &hooks)?;
            settings.add(STOP_CAP, &json!("0"))
        })
    }

    fn uninstall(&self, site: &Site, plan: &mut Plan) -> Result<()> {
        remove_classic(site, plan)?;
        plan.remove_bundle(PLUGIN, "claude")
    }

    fn installed(&self, site: &Site) -> Option<Installed> {
        let found = |form, hooks: &str, command: &str| {
            let hooks = hooks_in(site, &site.path(hooks));
            (!hooks.is_empty() || site.holds(command, MARK)).then_some(Installed {
                form,
                hooks,
                removal: None,
            })
        };
        found(
            Form::Standard,
            "skills/ralph/hooks/hooks.json",
            "skills/ralph/SKILL.md",
        )
        .or_else(|| found(Form::Classic, SETTINGS, START_COMMAND))
        .or_else(|| {
            let (id, hooks) = from_marketplace(site)?;
            Some(Installed {
                form: Form::Standard,
                hooks,
                removal: Some(removal(&id)),
            })
        })
    }

    fn obstacles(&self, site: &Site, form: Form) -> Result<Vec<Finding>> {
        let unread = site.check_dialect(
            SETTINGS,
            Dialect {
                comments: false,
                bom: true,
            },
        );
        let unread = unread.unwrap_or_else(|error| Some(Finding::of(site, &error)));
        // The plugin works without the settings.
        let severity = if form == Form::Classic {
            Severity::Error
        } else {
            Severity::Warning
        };
        let mut findings = Vec::from_iter(unread.map(|finding| Finding {
            severity,
            ..finding
        }));

        let local = [".claude/settings.local.json", ".claude/settings.json"];
        if let Some(file) = file_that_sets(site, &local, "/disableAllHooks", true) {
            findings.push(Finding::error(
                "hooks are turned off",
                format!("remove disableAllHooks from {file}"),
            ));
        }
        let settings = site.json(SETTINGS).unwrap_or_default();
        findings.extend(plugin_obstacles(site, form, &settings));
        let is_lifted = |cap: &Value| *cap == "0" || *cap == 0;
        if let Some(cap) = settings
            .pointer(STOP_CAP)
            .filter(|cap| form == Form::Classic && !is_lifted(cap))
        {
            findings.push(Finding::warning(
                format!("your cap of {cap} Stop continuations ends a loop after that many turns with no tool call"),
                format!("set env.CLAUDE_CODE_STOP_HOOK_BLOCK_CAP to \"0\" in {}", shown(&site.path(SETTINGS))),
            ));
        }
        if form == Form::Standard && site.is_older_than(FIRST_WITH_MODS) {
            findings.push(Finding::warning(
                format!(
                    "before {FIRST_WITH_MODS} the context is kept, and the plugin may not load"
                ),
                "run `claude update`, or `ralph install claude --classic`",
            ));
        }
        Ok(findings)
    }

    fn context(&self, site: &Site, form: Form) -> Context {
        match form {
            Form::Classic => Context::KeptBecause("only the plugin can clear it".into()),
            _ if site.is_older_than(FIRST_WITH_MODS) => {
                Context::KeptBecause(format!("clearing needs {FIRST_WITH_MODS} or later"))
            }
            Form::Standard => Context::FreshIf("in the terminal UI, unless an admin forbids mods"),
        }
    }

    fn next_steps(&self, site: &Site, form: Form) -> Vec<String> {
        let caveat = if form == Form::Classic {
            " (the classic form keeps the context between iterations)"
        } else {
            ""
        };
        vec![first_loop(site.host, "/ralph") + caveat]
    }
}

fn plugin_obstacles(site: &Site, form: Form, settings: &Value) -> Vec<Finding> {
    let from_marketplace = from_marketplace(site).map(|(id, _)| id);
    let is_direct = Claude
        .installed(site)
        .is_none_or(|installed| installed.removal.is_none());
    let own_id = from_marketplace
        .as_deref()
        .filter(|_| !is_direct)
        .unwrap_or(PLUGIN_ID);
    let is_official = |id: &str| {
        ["ralph-loop@", "ralph-wiggum@"]
            .iter()
            .any(|name| id.starts_with(name))
    };
    let judge = |(id, enabled): (&String, &Value)| {
        let remove = format!("run `{}`", removal(id));
        match (id == own_id, enabled.as_bool()?) {
            (true, false) if form == Form::Standard => Some(Finding::error(
                "the plugin is disabled",
                format!("run `claude plugin enable {id}`"),
            )),
            (false, true) if from_marketplace.as_ref() == Some(id) => Some(Finding::error(
                format!("ralph is also installed as {id}, so its hooks run twice"),
                remove,
            )),
            (false, true) if is_official(id) => Some(Finding::warning(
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

fn remove_classic(site: &Site, plan: &mut Plan) -> Result<()> {
    plan.remove(START_COMMAND)?;
    plan.remove_marked(OTHER_COMMANDS)?;
    if plan.has_edited(SETTINGS) {
        plan.edit_json(SETTINGS, |settings| {
            settings.withdraw(STOP_CAP, &json!("0"))?;
            handlers::remove(site, settings)
        })?;
    }
    Ok(())
}

/// The id and hooks of ralph's plugin, if `claude plugin install` put it in.
fn from_marketplace(site: &Site) -> Option<(String, Vec<Command>)> {
    let record = site.json("plugins/installed_plugins.json").ok()?;
    record["plugins"]
        .as_object()?
        .iter()
        .filter(|(id, _)| id.starts_with("ralph@"))
        .find_map(|(id, copies)| {
            let folder = Path::new(copies[0]["installPath"].as_str()?);
            let hooks = hooks_in(site, &folder.join("hooks/hooks.json"));
            (!hooks.is_empty()).then(|| (id.clone(), hooks))
        })
}

fn removal(id: &str) -> String {
    format!("claude plugin uninstall {id}")
}
