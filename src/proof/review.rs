//! Who reviews a loop's work, and the change that they are shown.

use std::path::Path;

use anyhow::{Result, bail};

use crate::agents;
use crate::agents::launch::{Access, Launch};
use crate::store::model::{AgentChoice, Driver, Loop, Program, TreeId};
use crate::sys::span::Span;
use crate::sys::{process, secrets, text};
use crate::workspace::git::Git;

/// A longer diff is cut, and the reviewer reads the rest with git.
const MAX_DIFF_CHARACTERS: usize = 60_000;
const MAX_SUMMARY_CHARACTERS: usize = 6000;

/// The reviewer, ready to start in `folder`. It may run the work, so it has the rights that a builder has.
pub fn launch(state: &Loop, folder: &Path) -> Result<Launch> {
    let program = program(state)?;
    if let Program::Shell { command, .. } = &program
        && let Some(missing) = process::missing_program(command, folder)
    {
        bail!(
            "cannot find `{missing}`, which the reviewer's command runs; install it, or give its path"
        );
    }
    let is_sandboxed = matches!((&state.driver, &program), (Driver::Terminal(agents), Program::Cli { .. }) if agents.sandbox);
    Launch::new(
        &program,
        if is_sandboxed {
            Access::Sandboxed
        } else {
            Access::Working
        },
        folder,
    )
}

/// The reviewer that the settings name, or else the builder's own program. Inside a CLI, that is the CLI itself.
fn program(state: &Loop) -> Result<Program> {
    let review = &state.settings.review;
    if let Some(command) = &review.command {
        return Ok(Program::Shell {
            command: state.settings.as_typed(command),
            format: None,
            name: None,
        });
    }
    let builder = match &state.driver {
        Driver::Terminal(agents) => agents.builder.clone(),
        Driver::Conversation { host, .. } => Program::cli(&host.name),
    };
    let reviewer = match &review.agent {
        Some(name) if !builder.is_named(name) => agents::program(name, &state.settings.agent)?,
        _ => builder,
    };
    match reviewer {
        Program::Unknown => {
            bail!("the builder's command holds a secret, so it cannot review; add --review-cmd")
        }
        Program::Shell { .. } if review.model.is_some() => {
            bail!(
                "a command chooses its own model, so --review-model needs --review-agent with a built-in agent"
            )
        }
        reviewer => Ok(reviewer.with_model(review.model.clone())),
    }
}

/// How long one review may take: as long as one turn.
pub fn timeout(state: &Loop) -> Span {
    match &state.driver {
        Driver::Terminal(agents) => agents.timeout,
        Driver::Conversation { .. } => state
            .settings
            .agent
            .timeout
            .unwrap_or(AgentChoice::default().timeout),
    }
}

/// The difference between two trees, as a reviewer is shown it.
#[derive(Default, serde::Serialize)]
pub struct ShownDiff {
    /// The changed files, with the size of each change.
    pub summary: String,
    pub patch: String,
    pub is_cut: bool,
    /// The command that prints all of it.
    pub command: String,
}

impl ShownDiff {
    pub fn new(git: Git, from: &TreeId, to: &TreeId) -> Result<Self> {
        let diff = |options: &[&str]| {
            git.text(
                &[
                    &["-c", "core.quotePath=false", "diff-tree", "-r", "-M"],
                    options,
                    &[from, to],
                ]
                .concat(),
            )
        };
        let summary = diff(&["--stat=200"])?;
        let patch = secrets::shown(&diff(&["--patch", "--irreversible-delete"])?);
        Ok(Self {
            summary: text::clip(&secrets::shown(&summary), MAX_SUMMARY_CHARACTERS).into_owned(),
            is_cut: patch.chars().count() > MAX_DIFF_CHARACTERS,
            patch: text::clip(&patch, MAX_DIFF_CHARACTERS).into_owned(),
            command: format!("git diff --text {from} {to}"),
        })
    }
}
