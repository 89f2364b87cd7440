//! What a loop was asked to do. It is copied into the loop at the start, so that an agent cannot change it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::{OwnAgent, ProviderName, Role, SandboxSettings, Sources};
use crate::sys::span::Span;
use crate::sys::{process, secrets};

/// The promise by which an agent asks for a person.
pub const NEEDS_HUMAN: &str = "needs-human";
/// The highest value of `reruns`, and the most rounds of them that CI is asked for on one commit.
pub const MAX_RERUNS: u32 = 10;
/// The longest task, in bytes: about a quarter of a million tokens.
pub const TASK_LIMIT: u64 = 1 << 20;

/// All that the flags and settings files say about a loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub promise: String,
    /// Further promises that count as a claim, each from one role. No prompt of ralph's names them.
    pub other_promises: Vec<(Role, String)>,
    /// The cap on agent turns. `None` is unlimited.
    pub max_iterations: Option<u32>,
    pub max_time: Option<Span>,
    pub max_cost: Option<f64>,
    /// The limit on tokens, in and out together.
    pub max_tokens: Option<u64>,
    pub max_stall: Option<u32>,
    pub tasks: Option<PathBuf>,
    /// The issue that the task was taken from.
    pub issue: Option<IssueSource>,
    pub max_attempts: u32,
    /// How many tasks of the list may be worked on at a time.
    pub parallel: u32,
    pub checks: Vec<Check>,
    /// The checks that run on a claim, and that the agent is not shown.
    pub hidden_checks: Vec<Check>,
    pub changed_tests: ChangedTests,
    pub review: ReviewSettings,
    pub protect: Vec<String>,
    /// Files that are no part of the work, by their path from the top of the work tree: a change to one is neither
    /// progress nor a reason to check again, and is never committed.
    pub unwatched: Vec<String>,
    pub pass_env: Vec<String>,
    pub approval: bool,
    /// The command that is told of events. It comes only from a flag or from the user's own file.
    pub on_event: Option<String>,
    /// Whether to keep RalphCI's `activity.md` and `metrics.json`.
    pub ralphci_logs: bool,
    /// The command that prepares a new worktree.
    pub setup: Option<String>,
    pub sandbox: SandboxSettings,
    /// The commands that a token was taken out of. Only these get it back.
    pub sealed: Vec<String>,
    pub git: GitSettings,
    pub ci: CiSettings,
    pub agent: AgentSettings,
    /// The project's own prompt templates, by file name.
    pub prompts: BTreeMap<String, String>,
    /// `None` for a loop that a release without `--reload` has started.
    pub sources: Option<Sources>,
    /// What the user should know about these settings. A new loop takes them over.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// A command that must pass before a claim stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub run: String,
    pub timeout: Span,
    /// Whether it is a fixer, which may rewrite files and runs before the other checks.
    pub fix: bool,
    /// The files that it is about. Empty for all.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Whether it may run beside its neighbours that say the same.
    #[serde(default)]
    pub parallel: bool,
    /// How often a failure is rerun. `None` reruns only a known flake, once.
    #[serde(default)]
    pub reruns: Option<u32>,
}

/// What becomes of work that passes only because tests were changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ChangedTests {
    // It stands with the builder's reason.
    #[default]
    Explain,
    Forbid,
    // The original tests are not run.
    Allow,
}

/// Whether an independent agent must accept the work, and which.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewSettings {
    pub enabled: bool,
    /// The reviewer's name in `agents`, if it is not the builder's.
    pub agent: Option<String>,
    pub model: Option<String>,
    /// A shell command that reviews, in place of an agent.
    pub command: Option<String>,
    /// How many rejections a task may have.
    pub rounds: u32,
}

impl Default for ReviewSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            agent: None,
            model: None,
            command: None,
            rounds: 3,
        }
    }
}

/// An issue on the project's forge, which the loop's pull request closes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IssueSource {
    pub number: u64,
    pub url: String,
}

/// How the work is committed, pushed and proposed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GitSettings {
    /// Whether what passes is committed even without CI. Ask [`Settings::commits`].
    pub commit: bool,
    pub push: Push,
    pub pr: PullRequestMode,
    pub strategy: Strategy,
    /// The branch that pull requests go to, if not the remote's default one.
    pub base: Option<String>,
    /// The remote that pull requests go to, where the one that is pushed to is a fork of it.
    pub upstream: Option<String>,
    /// The name for the loop's branch, where it makes one.
    pub branch: Option<String>,
    pub allow_dirty: bool,
    pub until: Until,
    /// Whether the forge is told to merge a proved commit by itself.
    pub auto_merge: bool,
    /// The accounts whose comments count, besides those of people with write access.
    pub bots: Vec<String>,
    /// Patterns of files that may be committed whatever they hold, and whoever they belong to.
    pub allow_paths: Vec<String>,
}

/// How far a committing loop takes its work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Until {
    #[default]
    Green,
    Merged,
}

/// When commits are pushed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Push {
    #[default]
    Task,
    End,
    Never,
}

/// Which kind of pull request is opened, if any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PullRequestMode {
    #[default]
    Draft,
    Ready,
    None,
}

/// Which branch the work is committed to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    #[default]
    FeatureBranch,
    DirectToMain,
}

/// Which CI is asked, and how long it is waited for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct CiSettings {
    /// Turns on commit, push and CI.
    pub enabled: bool,
    pub provider: ProviderName,
    pub project: Option<String>,
    /// The CI service's address. It comes only from the user's own file, since it decides where a token goes.
    pub url: Option<String>,
    pub poll: Span,
    pub grace: Span,
    pub timeout: Span,
    /// What the `local` provider runs first, to install what its clean checkout lacks.
    pub setup: Option<String>,
    /// What the `local` provider runs, if not the checks.
    pub commands: Vec<String>,
    /// Whether the `local` provider also runs before each push.
    pub before_push: bool,
    /// How often a failed job is rerun. `None` reruns only a known flake or a fault of the service, once.
    pub reruns: Option<u32>,
}

/// The defaults for `ralph run`'s agent options.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSettings {
    pub name: Option<String>,
    pub model: Option<String>,
    pub timeout: Option<Span>,
    pub doctor_name: Option<String>,
    pub doctor_model: Option<String>,
    /// The agents that the settings files define, by [`super::Program::key`].
    pub own: BTreeMap<String, OwnAgent>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            promise: "DONE".into(),
            other_promises: Vec::new(),
            max_iterations: Some(100),
            max_time: None,
            max_cost: None,
            max_tokens: None,
            max_stall: None,
            tasks: None,
            issue: None,
            max_attempts: 5,
            parallel: 1,
            checks: Vec::new(),
            hidden_checks: Vec::new(),
            changed_tests: ChangedTests::default(),
            review: ReviewSettings::default(),
            protect: Vec::new(),
            unwatched: Vec::new(),
            pass_env: Vec::new(),
            approval: false,
            on_event: None,
            ralphci_logs: false,
            setup: None,
            sandbox: SandboxSettings::default(),
            sealed: Vec::new(),
            git: GitSettings::default(),
            ci: CiSettings::default(),
            agent: AgentSettings::default(),
            prompts: BTreeMap::new(),
            sources: None,
            warnings: Vec::new(),
        }
    }
}

impl Default for CiSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            provider: ProviderName::Auto,
            project: None,
            url: None,
            poll: Span::seconds(10),
            grace: Span::minutes(2),
            timeout: Span::minutes(30),
            setup: None,
            commands: Vec::new(),
            before_push: false,
            reruns: None,
        }
    }
}

impl Check {
    /// Numbers the checks that would share a name, since results are kept by name.
    pub fn tell_apart(checks: &mut [Self]) {
        let mut taken = std::collections::HashSet::new();
        for check in checks {
            let shared = check.name.clone();
            let mut number = 1;
            while !taken.insert(check.name.clone()) {
                number += 1;
                check.name = format!("{shared} ({number})");
            }
        }
    }

    pub fn new(line: &str) -> Self {
        Self {
            name: secrets::line(line, 60),
            run: line.to_owned(),
            timeout: Span::minutes(10),
            fix: false,
            paths: Vec::new(),
            parallel: false,
            reruns: None,
        }
    }
}

impl Settings {
    /// The exact text that claims the task.
    pub fn tag(&self) -> String {
        format!("<promise>{}</promise>", self.promise)
    }

    /// Every promise that is a claim from this role.
    pub fn promises(&self, role: Role) -> Vec<&str> {
        let others = self
            .other_promises
            .iter()
            .filter(|(own, _)| *own == role)
            .map(|(_, promise)| promise);
        std::iter::once(&self.promise)
            .chain(others)
            .map(String::as_str)
            .collect()
    }

    /// Whether the loop looks at the project's files. The plain loop never does.
    pub fn watches_files(&self) -> bool {
        self.is_gated() || self.tasks.is_some() || self.max_stall.is_some()
    }

    /// The remote that pull requests go to, if there are any and they come from a fork.
    pub fn upstream(&self) -> Option<&str> {
        match self.git.pr {
            PullRequestMode::None => None,
            PullRequestMode::Draft | PullRequestMode::Ready => self.git.upstream.as_deref(),
        }
    }

    /// Whether the proof would say the same of any files under the other settings.
    pub fn proves_like(&self, other: &Self) -> bool {
        let proof = |it: &Self| {
            serde_json::json!([
                it.checks,
                it.hidden_checks,
                it.changed_tests,
                it.review,
                it.sandbox,
                it.pass_env
            ])
        };
        proof(self) == proof(other)
    }

    /// Whether a claim has anything to pass.
    pub fn is_gated(&self) -> bool {
        !self.checks.is_empty()
            || !self.hidden_checks.is_empty()
            || self.review.enabled
            || !self.protect.is_empty()
            || self.commits()
    }

    /// Whether the loop commits what passes. Only with CI does it push too.
    pub fn commits(&self) -> bool {
        self.ci.enabled || self.git.commit
    }

    /// Whether the loop reads and writes the project's failure memory, as it does with checks or CI.
    pub fn remembers(&self) -> bool {
        !self.checks.is_empty() || self.ci.enabled
    }

    /// What the `local` provider runs.
    pub fn ci_commands(&self) -> Vec<Check> {
        let command = |line: &String| Check {
            timeout: self.ci.timeout,
            ..Check::new(line)
        };
        let mut commands: Vec<_> = self.ci.commands.iter().map(command).collect();
        if commands.is_empty() {
            commands.extend(self.checks.iter().filter(|check| !check.fix).cloned());
        }
        // An install alone would be green whatever the code does.
        if let Some(setup) = self.ci.setup.as_ref().filter(|_| !commands.is_empty()) {
            commands.insert(0, command(setup));
        }
        Check::tell_apart(&mut commands);
        commands
    }

    /// One of these settings' commands as the user typed it, to be run and never stored or shown.
    pub fn as_typed(&self, line: &str) -> String {
        if self.sealed.iter().any(|sealed| sealed == line) {
            secrets::unseal(line)
        } else {
            line.to_owned()
        }
    }

    /// Readies a command that ralph runs for the user: in `folder`, with no CI token and none of ralph's hooks.
    pub fn confine(&self, command: &mut Command, folder: &Path) {
        // OpenCode works in $PWD, wherever it is started.
        command
            .current_dir(folder)
            .env("PWD", folder)
            .env(process::STAND_DOWN, "1");
        secrets::withhold(command, &self.pass_env);
    }
}
