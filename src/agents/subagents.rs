//! Asks a CLI, after a turn, what its subagents have used.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::launch::Launch;
use super::transcript::Transcript;
use crate::sys::process::Job;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Runs a CLI's report in the folder and the environment of its turn.
pub struct Reporter<'a> {
    launch: &'a Launch,
    folder: Option<PathBuf>,
    variables: Vec<(OsString, Option<OsString>)>,
}

impl<'a> Reporter<'a> {
    pub fn new(launch: &'a Launch, turn: &Command) -> Self {
        let variables = turn.get_envs();
        Self {
            launch,
            folder: turn.get_current_dir().map(Into::into),
            variables: variables
                .map(|(name, value)| (name.into(), value.map(Into::into)))
                .collect(),
        }
    }

    /// Adds the usage of each subagent that the events have left out. False if some of it stays unknown.
    pub fn add_usage(&self, transcript: &mut Transcript, stop: &dyn Fn() -> bool) -> bool {
        let Some(report) = self.launch.format.and_then(|format| format.subagent_report) else {
            return true;
        };
        let mut is_complete = true;
        for id in std::mem::take(&mut transcript.subagents) {
            let printed = self.ask(report.args, &id, stop).unwrap_or_default();
            is_complete &= (report.read)(transcript, &printed);
        }
        is_complete
    }

    fn ask(&self, args: &[&str], id: &str, stop: &dyn Fn() -> bool) -> Option<Value> {
        let mut command = Command::new(self.launch.program()?);
        command.args(args).arg(id);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let ran = Job::new(command, TIME_LIMIT).stop_when(stop).capture();
        serde_json::from_str(&ran.ok()?.stdout).ok()
    }
}
