//! Codex: entries in `hooks.json`, a skill, a custom prompt, and a contract in `developer_instructions`.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use crate::hosts::install::assets::MARK;
use crate::hosts::install::plan::Plan;
use crate::hosts::install::setup::{Context, Form, Installed, Setup, first_loop, hooks_in};
use crate::hosts::install::site::{Dialect, PATIENCE, Version};
use crate::hosts::install::{Finding, Site, assets, handlers, shown, toml};
use crate::sys::paths;

const HOOKS: &str = "hooks.json";
const CONFIG: &str = "config.toml";
/// Not in `~/.agents/skills`, where Gemini CLI and OpenCode would take it for a second `/ralph`.
const SKILL: &str = "skills/ralph";
const PROMPT: &str = "prompts/ralph.md";
const INSTRUCTIONS: &str = "developer_instructions";
const CONTRACT: &str = include_str!("../../../prompts/codex-contract.md");
const FIRST_WITHOUT_PROMPTS: Version = Version(0, 117, 0);
const FIRST_WITH_HOOKS_ON: Version = Version(0, 124, 0);

pub struct Codex;

impl Setup for Codex {
    fn folder(&self) -> Result<PathBuf> {
        home()
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &["CODEX_HOME"]
    }

    fn oldest_version(&self) -> Version {
        Version(0, 116, 0)
    }

    fn install(&self, site: &Site, _: Form, plan: &mut Plan) -> Result<()> {
        plan.write_bundle(SKILL, "codex/skill")?;
        plan.write(PROMPT, assets::get("codex/prompts/ralph.md")?)?;
        let hooks = handlers::bind(site, assets::get("codex/hooks.json")?)?;
        plan.edit_json(HOOKS, |file| handlers::merge(site, file, &hooks))?;
        plan.edit_toml(CONFIG, |config| {
            config.set_passage(INSTRUCTIONS, CONTRACT)?;
            match site.version {
                Some(version) if version < FIRST_WITH_HOOKS_ON => {
                    config.add_flag("features", "codex_hooks")
                }
                Some(_) => config.withdraw_flag("features", "codex_hooks"),
                None => Ok(()),
            }
        })
    }

    fn uninstall(&self, site: &Site, plan: &mut Plan) -> Result<()> {
        plan.remove_bundle(SKILL, "codex/skill")?;
        plan.remove(PROMPT)?;
        if plan.has_edited(HOOKS) {
            plan.edit_json(HOOKS, |file| handlers::remove(site, file))?;
        }
        if plan.has_edited(CONFIG) {
            plan.edit_toml(CONFIG, |config| {
                config.withdraw_flag("features", "codex_hooks")?;
                config.remove_passage(INSTRUCTIONS)
            })?;
        }
        Ok(())
    }

    fn installed(&self, site: &Site) -> Option<Installed> {
        let hooks = hooks_in(site, &site.path(HOOKS));
        (!hooks.is_empty() || site.holds(PROMPT, MARK)).then_some(Installed {
            form: Form::Standard,
            hooks,
            removal: None,
        })
    }

    fn obstacles(&self, site: &Site, _: Form) -> Result<Vec<Finding>> {
        let file = shown(&site.path(CONFIG));
        let config =
            toml::parse(&site.read(CONFIG)?).with_context(|| format!("cannot read {file}"))?;
        let is_off = |name: &&str| feature(&config, name) == Some(false);
        let switches = ["hooks", "codex_hooks"].into_iter().filter(is_off);
        let mut findings: Vec<_> = switches
            .map(|name| {
                Finding::error(
                    "hooks are turned off",
                    format!("set features.{name} to true in {file}"),
                )
            })
            .collect();
        findings.extend(site.check_dialect(
            HOOKS,
            Dialect {
                comments: false,
                bom: false,
            },
        )?);
        Ok(findings)
    }

    fn check_hooks(&self, site: &Site) -> Vec<Finding> {
        if site.is_older_than(FIRST_WITH_HOOKS_ON) {
            let is_on = site
                .read(CONFIG)
                .and_then(|text| toml::parse(&text))
                .is_ok_and(|config| feature(&config, "codex_hooks") == Some(true));
            let off = Finding::error(
                "this version runs hooks only with features.codex_hooks",
                "run `ralph install codex`",
            );
            return Vec::from_iter((!is_on).then_some(off));
        }
        if site.program.is_none() {
            return Vec::new();
        }
        let review = "start `codex` and choose \"Trust all and continue\", or type `/hooks` there";
        let listing = match list_hooks(site) {
            Ok(listing) => listing,
            Err(error) => {
                return vec![Finding::warning(
                    format!("trust is unknown: {error:#}"),
                    review,
                )];
            }
        };
        let list = |key: &str| listing[key].as_array().cloned().unwrap_or_default();
        let ours: Vec<_> = list("hooks")
            .into_iter()
            .filter(|hook| site.binary.owns(site.host, hook))
            .collect();
        let is_untrusted = |hook: &Value| {
            ["untrusted", "modified"]
                .iter()
                .any(|status| hook["trustStatus"] == *status)
        };
        if ours.is_empty() {
            let said = [list("errors"), list("warnings")].concat();
            let said = said
                .iter()
                .filter_map(|note| note.as_str().or(note["message"].as_str()));
            let message = std::iter::once("Codex does not load ralph's hooks")
                .chain(said)
                .collect::<Vec<_>>();
            vec![Finding::error(
                message.join(": "),
                "start `codex` and type `/hooks` to see why",
            )]
        } else if ours.iter().any(is_untrusted) {
            vec![Finding::error(
                "the hooks are untrusted, so they have never run as they are",
                review,
            )]
        } else if ours.iter().any(|hook| hook["enabled"] == false) {
            vec![Finding::error(
                "one of ralph's hooks is turned off",
                "start `codex` and turn it on under `/hooks`",
            )]
        } else {
            Vec::new()
        }
    }

    fn context(&self, site: &Site, _: Form) -> Context {
        if cfg!(windows) || site.is_older_than(FIRST_WITH_HOOKS_ON) {
            return Context::KeptBecause(
                "ralph can clear it only through Codex's background server".into(),
            );
        }
        Context::FreshIf("under Codex's background server; kept with `exec`, `--no-daemon` or `-c`")
    }

    fn next_steps(&self, site: &Site, _: Form) -> Vec<String> {
        let has_prompts = site.is_older_than(FIRST_WITHOUT_PROMPTS);
        let start = first_loop(
            site.host,
            if has_prompts {
                "/prompts:ralph"
            } else {
                "$ralph"
            },
        );
        if site.is_older_than(FIRST_WITH_HOOKS_ON) {
            return vec![start];
        }
        let trust = "trust the hooks, once: if Codex says \"Hooks need review\", choose \"Trust all and continue\"";
        vec![trust.into(), start]
    }
}

pub fn home() -> Result<PathBuf> {
    paths::from_env_or_home("CODEX_HOME", ".codex")
}

fn feature(config: &toml_edit::Table, name: &str) -> Option<bool> {
    config.get("features")?.get(name)?.as_bool()
}

/// Asks `codex app-server` for the hooks that it loads here. It answers only while its input stays open.
fn list_hooks(site: &Site) -> Result<Value> {
    let mut command = Command::new(site.program.as_ref().context("codex is not on PATH")?);
    command
        .arg("app-server")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut server = command.spawn().context("cannot start `codex app-server`")?;
    let (mut input, output) = server
        .stdin
        .take()
        .zip(server.stdout.take())
        .context("it has no pipes")?;
    let client = json!({"clientInfo": {"name": "ralph", "version": env!("CARGO_PKG_VERSION")}});
    let hello = json!({"id": 1, "method": "initialize", "params": client});
    let ask = json!({"id": 2, "method": "hooks/list", "params": {}});
    let sent = writeln!(
        input,
        "{hello}\n{}\n{ask}",
        json!({"method": "initialized"})
    );

    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let replies = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        replies
            .filter(|reply| reply["id"] == 2)
            .try_for_each(|reply| sender.send(reply))
    });
    let reply = sent
        .ok()
        .and_then(|()| receiver.recv_timeout(PATIENCE).ok());
    drop(input);
    // The channel closes when the server does. Only one that stays is ended.
    if receiver.recv_timeout(PATIENCE / 10) != Err(mpsc::RecvTimeoutError::Disconnected) {
        server.kill().ok();
    }
    server.wait()?;
    reply
        .and_then(|reply| reply.pointer("/result/data/0").cloned())
        .context("`codex app-server` did not list its hooks")
}
