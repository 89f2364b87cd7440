//! Decides how git runs the repository's hooks, which are the agent's code: as they are, in the sandbox, or not at all.

use std::ffi::{OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Git, subcommand};
use crate::sys::paths;
use crate::workspace::sandbox::Sandbox;

/// The subcommands whose hooks run in the sandbox. Those of any other are not worth its start, and are left out.
const WITH_HOOKS: [&str; 8] = [
    "commit",
    "push",
    "merge",
    "switch",
    "checkout",
    "cherry-pick",
    "rebase",
    "revert",
];
/// The subcommands that run no hook, and may be asked where the hooks are.
const QUERIES: [&str; 2] = ["config", "rev-parse"];
/// The variable in which git passes on its `-c` options. A `-c` on the command line overrules it.
const OPTIONS_VARIABLE: &str = "GIT_CONFIG_PARAMETERS";

const OUTSIDE: &str = include_str!("hook_outside.sh");
const INSIDE: &str = include_str!("hook_inside.sh");

impl Git<'_> {
    /// Tells a git command which hooks to run. The folder that it gives must outlive the command.
    pub(super) fn route_hooks(&self, command: &mut Command) -> Result<Option<TempDir>> {
        let subcommand = subcommand(command);
        let sandbox = self
            .settings
            .map(|settings| Sandbox::new(&settings.sandbox, self.top));
        let is_unconfined = sandbox.as_ref().is_some_and(|sandbox| !sandbox.is_on());
        if is_unconfined || QUERIES.contains(&subcommand.as_str()) {
            return Ok(None);
        }
        let Some(sandbox) = sandbox else {
            set_options(command, &["core.hooksPath=/dev/null".into()]);
            return Ok(None);
        };
        let mut options = vec!["core.fsmonitor=false".to_owned()];
        if !WITH_HOOKS.contains(&subcommand.as_str()) {
            options.push("core.hooksPath=/dev/null".into());
            set_options(command, &options);
            return Ok(None);
        }

        // Not in the temporary folder, which an agent can write to from inside its own sandbox.
        let stand_ins = tempfile::Builder::new()
            .prefix("hooks-")
            .tempdir_in(paths::writable_state_folder()?)
            .context("cannot make a folder for the git hooks")?;
        options.push(format!("core.hooksPath={}", stand_ins.path().display()));
        for (name, hook) in self.hook_files()? {
            write_stand_in(&stand_ins.path().join(name), &sandbox, &[hook.as_os_str()])?;
        }
        for (number, (key, line)) in self.configured_hooks().into_iter().enumerate() {
            let path = stand_ins.path().join(number.to_string());
            let line = format!("{line} \"$@\"");
            write_stand_in(&path, &sandbox, &["sh", "-c", &line, "sh"].map(OsStr::new))?;
            options.push(format!("{key}={}", quoted(&path.to_string_lossy())));
        }
        set_options(command, &options);
        Ok(Some(stand_ins))
    }

    /// The name and path of each hook that git would run from its hooks folder.
    fn hook_files(&self) -> Result<Vec<(OsString, PathBuf)>> {
        let folder = self.text(&["rev-parse", "--git-path", "hooks"])?;
        let mut hooks = Vec::new();
        for entry in fs::read_dir(self.top.join(folder)).into_iter().flatten() {
            let entry = entry?;
            let path = entry.path();
            if path.extension().is_none() && (cfg!(windows) || which::which(&path).is_ok()) {
                hooks.push((entry.file_name(), path));
            }
        }
        Ok(hooks)
    }

    /// The key and command line of each hook that git's settings define.
    fn configured_hooks(&self) -> Vec<(String, String)> {
        // With no match, git exits 1.
        let entries = self
            .list(&["config", "-z", "--get-regexp", r"^hook\..*\.command$"])
            .unwrap_or_default();
        let pairs = entries.iter().filter_map(|entry| entry.split_once('\n'));
        pairs.map(|(key, line)| (key.into(), line.into())).collect()
    }
}

/// Writes the script that git runs in a hook's place, and which runs `hook` in the sandbox.
fn write_stand_in(path: &Path, sandbox: &Sandbox, hook: &[&OsStr]) -> Result<()> {
    let mut inside = Command::new("sh");
    let hook = shell_words(hook.iter().copied())?;
    let script = [b"hook() { ", &hook[..], b" \"$@\"; }\n", INSIDE.as_bytes()].concat();
    inside.arg("-c").arg(&*String::from_utf8_lossy(&script));
    let confined = sandbox.wrap(inside)?;
    let words = shell_words(
        [confined.get_program()]
            .into_iter()
            .chain(confined.get_args()),
    )?;
    let script = [
        b"#!/bin/sh\nconfined() { ",
        &words[..],
        b" sh \"$@\"; }\n",
        OUTSIDE.as_bytes(),
    ];

    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o700);
    let file = options.write(true).create_new(true).open(path);
    file.and_then(|mut file| file.write_all(&script.concat()))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn shell_words<'a>(words: impl Iterator<Item = &'a OsStr>) -> Result<Vec<u8>> {
    Ok(shlex::bytes::try_join(words.map(OsStr::as_encoded_bytes))?)
}

/// Adds `key=value` options to those that git has inherited.
fn set_options(command: &mut Command, options: &[String]) {
    let inherited = std::env::var(OPTIONS_VARIABLE).ok();
    let mut all: Vec<_> = inherited.into_iter().filter(|it| !it.is_empty()).collect();
    all.extend(options.iter().map(|option| quoted(option)));
    command.env(OPTIONS_VARIABLE, all.join(" "));
}

/// Single quotes, the only kind that git reads in [`OPTIONS_VARIABLE`].
fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
