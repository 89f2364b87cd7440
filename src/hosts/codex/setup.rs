//! Codex: entries in `hooks.json`, a skill, a custom prompt, and a contract in `developer_instructions`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::client::{ChildServer, CodexClient};
use crate::hosts::install::assets::MARK;
use crate::hosts::install::finding::SetupFinding;
use crate::hosts::install::local_cli::{CliVersion, JsonDialect, LocalCli};
use crate::hosts::install::plan::InstallPlan;
use crate::hosts::install::setup::{
    ContextMode, HostSetup, InstallForm, Installation, first_loop, hooks_in,
};
use crate::hosts::install::{assets, display_path, handlers, toml};
use crate::sys::paths;

const HOOKS: &str = "hooks.json";
const CONFIG: &str = "config.toml";
/// The skill's folder. In `~/.agents/skills`, Gemini CLI and OpenCode would take it for a second `/ralph`.
const SKILL: &str = "skills/ralph";
const PROMPT: &str = "prompts/ralph.md";
const INSTRUCTIONS: &str = "developer_instructions";
const CONTRACT: &str = include_str!("../../../prompts/codex-contract.md");
const FIRST_WITHOUT_PROMPTS: CliVersion = CliVersion(0, 117, 0);
const FIRST_WITH_HOOKS_ON: CliVersion = CliVersion(0, 124, 0);

pub struct CodexSetup;

impl HostSetup for CodexSetup {
    fn folder(&self) -> Result<PathBuf> {
        home()
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &["CODEX_HOME"]
    }

    fn oldest_version(&self) -> CliVersion {
        CliVersion(0, 116, 0)
    }

    fn install(&self, cli: &LocalCli, _: InstallForm, plan: &mut InstallPlan) -> Result<()> {
        plan.write_bundle(SKILL, "codex/skill")?;
        plan.write(PROMPT, assets::get("codex/prompts/ralph.md")?)?;
        let mut hooks = handlers::bind(cli, assets::get("codex/hooks.json")?)?;
        keep_trusted_stop_entry(cli, &mut hooks);
        plan.edit_json(HOOKS, |file| handlers::merge(cli, file, &hooks))?;
        plan.edit_toml(CONFIG, |config| {
            config.set_passage(INSTRUCTIONS, CONTRACT)?;
            match cli.version {
                Some(version) if version < FIRST_WITH_HOOKS_ON => {
                    config.add_flag("features", "codex_hooks")
                }
                Some(_) => config.withdraw_flag("features", "codex_hooks"),
                None => Ok(()),
            }
        })
    }

    fn uninstall(&self, cli: &LocalCli, plan: &mut InstallPlan) -> Result<()> {
        plan.remove_bundle(SKILL, "codex/skill")?;
        plan.remove(PROMPT)?;
        if plan.has_edited(HOOKS) {
            plan.edit_json(HOOKS, |file| handlers::remove(cli, file))?;
        }
        if plan.has_edited(CONFIG) {
            plan.edit_toml(CONFIG, |config| {
                config.withdraw_flag("features", "codex_hooks")?;
                config.remove_passage(INSTRUCTIONS)
            })?;
        }
        Ok(())
    }

    fn installed(&self, cli: &LocalCli) -> Option<Installation> {
        let hooks = hooks_in(cli, &cli.path(HOOKS));
        (!hooks.is_empty() || cli.holds(PROMPT, MARK)).then_some(Installation {
            form: InstallForm::Standard,
            hooks,
            removal: None,
        })
    }

    fn obstacles(&self, cli: &LocalCli, _: InstallForm) -> Result<Vec<SetupFinding>> {
        let file = display_path(&cli.path(CONFIG));
        let config =
            toml::parse(&cli.read(CONFIG)?).with_context(|| format!("cannot read {file}"))?;
        let mut findings = Vec::new();
        for name in ["hooks", "codex_hooks"] {
            if feature(&config, name) == Some(false) {
                findings.push(SetupFinding::error(
                    "hooks are turned off",
                    format!("set features.{name} to true in {file}"),
                ));
            }
        }
        findings.extend(cli.check_dialect(
            HOOKS,
            JsonDialect {
                comments: false,
                bom: false,
            },
        )?);
        Ok(findings)
    }

    fn check_hooks(&self, cli: &LocalCli) -> Vec<SetupFinding> {
        if cli.is_older_than(FIRST_WITH_HOOKS_ON) {
            let is_on = cli
                .read(CONFIG)
                .and_then(|text| toml::parse(&text))
                .is_ok_and(|config| feature(&config, "codex_hooks") == Some(true));
            let off = SetupFinding::error(
                "this version runs hooks only with features.codex_hooks",
                "run `ralph install codex`",
            );
            return if is_on { Vec::new() } else { vec![off] };
        }
        let Some(codex) = &cli.program else {
            return Vec::new();
        };
        let review = "start `codex` and choose \"Trust all and continue\", or type `/hooks` there";
        let listing = match list_hooks(codex) {
            Ok(listing) => listing,
            Err(error) => {
                return vec![SetupFinding::warning(
                    format!("trust is unknown: {error:#}"),
                    review,
                )];
            }
        };
        let list = |key: &str| listing[key].as_array().cloned().unwrap_or_default();
        let ours: Vec<_> = list("hooks")
            .into_iter()
            .filter(|hook| cli.binary.owns(cli.host, hook))
            .collect();
        let is_untrusted = |hook: &Value| {
            ["untrusted", "modified"]
                .iter()
                .any(|status| hook["trustStatus"] == *status)
        };
        if ours.is_empty() {
            let notes = [list("errors"), list("warnings")].concat();
            let mut message = vec!["Codex does not load ralph's hooks"];
            message.extend(
                notes
                    .iter()
                    .filter_map(|note| note.as_str().or(note["message"].as_str())),
            );
            vec![SetupFinding::error(
                message.join(": "),
                "start `codex` and type `/hooks` to see why",
            )]
        } else if ours.iter().any(is_untrusted) {
            vec![SetupFinding::error(
                "the hooks are untrusted, so they have never run as they are",
                review,
            )]
        } else if ours.iter().any(|hook| hook["enabled"] == false) {
            vec![SetupFinding::error(
                "one of ralph's hooks is turned off",
                "start `codex` and turn it on under `/hooks`",
            )]
        } else {
            Vec::new()
        }
    }

    fn context(&self, cli: &LocalCli, _: InstallForm) -> ContextMode {
        if cfg!(windows) || cli.is_older_than(FIRST_WITH_HOOKS_ON) {
            return ContextMode::KeptBecause(
                "ralph can clear it only through Codex's background server".into(),
            );
        }
        ContextMode::FreshIf(
            "under Codex's background server; kept with `exec`, `--no-daemon` or `-c`",
        )
    }

    fn next_steps(&self, cli: &LocalCli, _: InstallForm) -> Vec<String> {
        let has_prompts = cli.is_older_than(FIRST_WITHOUT_PROMPTS);
        let start = first_loop(
            cli.host,
            if has_prompts {
                "/prompts:ralph"
            } else {
                "$ralph"
            },
        );
        if cli.is_older_than(FIRST_WITH_HOOKS_ON) {
            return vec![start];
        }
        let trust = "trust the hooks, once: if Codex says \"Hooks need review\", choose \"Trust all and continue\"";
        vec![trust.into(), start]
    }
}

/// Leaves the Stop entry without its status message where an earlier ralph has installed it so. Any change would cost
/// it Codex's trust, and `codex exec` skips an untrusted hook without a word.
fn keep_trusted_stop_entry(cli: &LocalCli, wanted: &mut Value) {
    let Some(entry) = wanted.pointer_mut("/hooks/Stop/0/hooks/0") else {
        return;
    };
    let mut earlier = entry.clone();
    if let Some(fields) = earlier.as_object_mut() {
        fields.shift_remove("statusMessage");
    }
    let file = cli.json(HOOKS).unwrap_or_default();
    let present = handlers::ours(cli, &file);
    if present
        .iter()
        .any(|handler| handler.event == "Stop" && *handler.value == earlier)
    {
        *entry = earlier;
    }
}

/// Codex's own folder.
pub fn home() -> Result<PathBuf> {
    paths::from_env_or_home("CODEX_HOME", ".codex")
}

/// The value of a switch under `[features]`.
fn feature(config: &toml_edit::Table, name: &str) -> Option<bool> {
    config.get("features")?.get(name)?.as_bool()
}

/// Asks `codex app-server` for the hooks that it loads here.
fn list_hooks(codex: &Path) -> Result<Value> {
    let server = ChildServer::start(codex)?;
    let listing =
        CodexClient::initialize(server).and_then(|mut client| client.call("hooks/list", json!({})));
    let here = listing
        .ok()
        .and_then(|listing| listing.pointer("/data/0").cloned());
    here.context("`codex app-server` did not list its hooks")
}
