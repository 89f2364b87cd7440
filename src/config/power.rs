//! What a settings file asks for beyond plain values, and the types of key that ask.
//!
//! A key reaches the settings only through [`SettingValue`], and `String`, `PathBuf` and `bool` do not implement it.
//! So each such key must say by its type what it is: a [`ShellCommand`], another power, or [`Harmless`].

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::options::Options;
use crate::store::model::{
    ChangedTests, ProviderName, PullRequestMode, Push, Settings, Strategy, Until,
};
use crate::sys::span::Span;
use crate::sys::text;

/// Something that a hook does for a repository's file only once the user trusts that file.
struct Power {
    kind: PowerKind,
    /// What the user is told, a line each.
    lines: Vec<String>,
    waiver: Option<Waiver>,
}

/// The kinds of power, in the order in which the user is told of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PowerKind {
    Command,
    Sandbox,
    Token,
    OutsideFile,
    Spending,
    Push,
}

/// A case in which a loop has no use for a power, which then needs no trust.
#[derive(Clone, Copy)]
pub enum Waiver {
    CheckFlag,
    TasksFlag,
    IterationsCapped,
    CiOff,
    ReviewOff,
}

impl Waiver {
    fn holds(self, options: &Options, settings: &Settings) -> bool {
        match self {
            Self::CheckFlag => !options.check.is_empty(),
            Self::TasksFlag => options.tasks.is_some(),
            Self::IterationsCapped => settings.max_iterations.is_some(),
            Self::CiOff => !settings.ci.enabled,
            Self::ReviewOff => !settings.review.enabled,
        }
    }
}

/// All that one file asks for. It is gathered while the file's keys are laid over the settings.
#[derive(Default)]
pub struct Demands {
    powers: Vec<Power>,
    /// Why only the user's own file may say this, if that is so.
    pub user_only: Option<&'static str>,
}

impl Demands {
    /// Records a power.
    pub fn add(&mut self, kind: PowerKind, lines: Vec<String>, waiver: Option<Waiver>) {
        let place = self.powers.partition_point(|power| power.kind <= kind);
        self.powers.insert(
            place,
            Power {
                kind,
                lines,
                waiver,
            },
        );
    }

    /// Whether a loop with these options and settings would use any of the powers.
    pub fn need_trust(&self, options: &Options, settings: &Settings) -> bool {
        self.powers.iter().any(|power| match power.waiver {
            Some(waiver) => !waiver.holds(options, settings),
            None => true,
        })
    }

    /// Whether the file lets more through the sandbox.
    pub fn loosen_sandbox(&self) -> bool {
        self.powers
            .iter()
            .any(|power| power.kind == PowerKind::Sandbox)
    }

    /// The powers in words, a line each.
    pub fn describe(&self) -> Vec<String> {
        let lines = self.powers.iter().flat_map(|power| &power.lines);
        lines
            .map(|line| line.replace("\\\"", "\"").replace("\\'", "'"))
            .collect()
    }
}

/// Where a key's value is read: what its paths start from, and where its powers are recorded.
pub struct KeyContext<'a> {
    pub project: &'a Path,
    pub demands: &'a mut Demands,
    pub waiver: Option<Waiver>,
}

impl KeyContext<'_> {
    /// Lays a key's value, if the file has one, over its setting.
    pub fn set<V: SettingValue, S: From<V::Setting>>(&mut self, setting: &mut S, key: &Option<V>) {
        if let Some(value) = key {
            *setting = S::from(value.admit(self));
        }
    }

    fn demand(&mut self, kind: PowerKind, lines: Vec<String>) {
        self.demands.add(kind, lines, self.waiver);
    }
}

/// The type of a key in a settings file.
pub trait SettingValue {
    /// What [`Settings`] holds for it.
    type Setting;

    /// Gives the value up, and records what it asks for.
    fn admit(&self, context: &mut KeyContext) -> Self::Setting;
}

macro_rules! harmless {
    ($($name:ty),*) => {$(
        impl SettingValue for $name {
            type Setting = Self;

            fn admit(&self, _: &mut KeyContext) -> Self {
                Clone::clone(self)
            }
        }
    )*};
}

harmless!(
    ChangedTests,
    u32,
    u64,
    f64,
    Span,
    ProviderName,
    PullRequestMode,
    Push,
    Strategy
);

impl<V: SettingValue> SettingValue for Vec<V> {
    type Setting = Vec<V::Setting>;

    fn admit(&self, context: &mut KeyContext) -> Self::Setting {
        self.iter().map(|value| value.admit(context)).collect()
    }
}

/// Text or a switch that runs nothing and hands nothing out.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Harmless<T>(pub T);

impl<T: Clone> SettingValue for Harmless<T> {
    type Setting = T;

    fn admit(&self, _: &mut KeyContext) -> T {
        self.0.clone()
    }
}

/// A command line that ralph runs.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct ShellCommand(String);

impl SettingValue for ShellCommand {
    type Setting = String;

    fn admit(&self, context: &mut KeyContext) -> String {
        let line = format!("run `{}`", self.0.escape_debug());
        context.demand(PowerKind::Command, vec![line]);
        self.0.clone()
    }
}

/// A command line that no hook ever runs. It needs no trust, since to start `ralph run` is to consent.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct TerminalOnlyCommand(String);

impl SettingValue for TerminalOnlyCommand {
    type Setting = String;

    fn admit(&self, _: &mut KeyContext) -> String {
        self.0.clone()
    }
}

/// The names of the token variables that checks and agents may see.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct TokenNames(Vec<String>);

impl SettingValue for TokenNames {
    type Setting = Vec<String>;

    fn admit(&self, context: &mut KeyContext) -> Vec<String> {
        let lines = self
            .0
            .iter()
            .map(|name| format!("pass {name} to checks and agents"));
        context.demand(PowerKind::Token, lines.collect());
        self.0.clone()
    }
}

/// The path of a task list. One outside the project is a power, since ralph shows it to the model and ticks it.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct ListPath(PathBuf);

impl SettingValue for ListPath {
    type Setting = PathBuf;

    fn admit(&self, context: &mut KeyContext) -> PathBuf {
        let path = context.project.join(&self.0);
        if let Ok(target) = dunce::canonicalize(&path)
            && !target.starts_with(context.project)
        {
            let line = format!("read and tick {}", target.display());
            context.demand(PowerKind::OutsideFile, vec![line]);
        }
        path
    }
}

/// How often a failed CI job is rerun, at the user's cost.
pub struct CiReruns(pub u32);

impl SettingValue for CiReruns {
    type Setting = u32;

    fn admit(&self, context: &mut KeyContext) -> u32 {
        if self.0 > 0 {
            let line = format!("rerun a failed CI job {}", text::count(self.0, "time"));
            context.demand(PowerKind::Spending, vec![line]);
        }
        self.0
    }
}

impl SettingValue for Until {
    type Setting = Self;

    fn admit(&self, context: &mut KeyContext) -> Self {
        if *self == Self::Merged {
            let line = "act on the pull request's comments, and answer them".into();
            context.demand(PowerKind::Push, vec![line]);
        }
        *self
    }
}

/// The accounts whose comments the agent acts on, whatever their access.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct BotNames(Vec<String>);

impl SettingValue for BotNames {
    type Setting = Vec<String>;

    fn admit(&self, context: &mut KeyContext) -> Vec<String> {
        let line = |name: &String| format!("act on comments by {}", name.escape_debug());
        context.demand(PowerKind::Push, self.0.iter().map(line).collect());
        self.0.clone()
    }
}

/// A switch that hands out a power when it is on.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct PowerSwitch(bool);

impl PowerSwitch {
    /// Whether it is on. If so, its power is recorded with these words.
    pub fn admit(
        &self,
        demands: &mut Demands,
        kind: PowerKind,
        line: &str,
        waiver: Option<Waiver>,
    ) -> bool {
        if self.0 {
            demands.add(kind, vec![line.to_owned()], waiver);
        }
        self.0
    }
}

/// The command that is told of events, which only the user may set.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct EventCommand(String);

impl SettingValue for EventCommand {
    type Setting = String;

    fn admit(&self, context: &mut KeyContext) -> String {
        context.demands.user_only.get_or_insert(
            "a repository may not set `on_event`; pass --on-event, or move it to your own settings",
        );
        self.0.clone()
    }
}

/// The address that gets the CI token, which only the user may set.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct CiUrl(String);

impl SettingValue for CiUrl {
    type Setting = String;

    fn admit(&self, context: &mut KeyContext) -> String {
        context.demands.user_only.get_or_insert(
            "a repository may not choose where your token goes; set RALPH_CI_URL, or move `url` to your own settings",
        );
        self.0.clone()
    }
}
