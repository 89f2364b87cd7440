//! The keys of a settings file, and the setting that each of them sets.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::agents::{self, AgentsLayer};
use super::power::{
    BotNames, CiReruns, CiUrl, Demands, EventCommand, Harmless, KeyContext, ListPath, PowerKind,
    PowerSwitch, SettingValue, ShellCommand, TerminalOnlyCommand, TokenNames, Waiver,
};
use super::sandbox::SandboxLayer;
use super::{options, syntax};
use crate::forge;
use crate::store::model::{
    ChangedTests, Check, MAX_RERUNS, ProviderName, PullRequestMode, Push, Settings, Strategy, Until,
};
use crate::sys::span::Span;
use crate::sys::text;

/// Declares a table of the file, with a line for each key: `key: Option<Type> => field.of.settings`.
///
/// The type decides whether the key needs trust, and `unless` names the [`Waiver`] under which it does not.
/// A key with no arrow is read in [`Layer::apply`].
macro_rules! table {
    ($(#[$about:meta])* $name:ident {
        $($(#[$rule:meta])* $key:ident: $kind:ty $(=> $($field:ident).+ $(unless $waiver:ident)?)?,)*
    }) => {
        $(#[$about])*
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$rule])* $key: $kind,)*
        }

        impl $name {
            fn set_keys(&self, settings: &mut Settings, project: &Path, demands: &mut Demands) {
                $($(
                    let waiver = None$(.or(Some(Waiver::$waiver)))?;
                    KeyContext { project, demands: &mut *demands, waiver }.set(&mut settings.$($field).+, &self.$key);
                )?)*
            }
        }
    };
}

table! {
    /// The keys of one settings file, which are laid over those of the files before it.
    Layer {
        #[serde(deserialize_with = "promise")]
        completion_promise: Option<Harmless<String>> => promise,
        #[serde(deserialize_with = "cap")]
        max_iterations: Option<u32> => max_iterations,
        unlimited: PowerSwitch,
        #[serde(deserialize_with = "span")]
        max_time: Option<Span> => max_time,
        #[serde(deserialize_with = "dollars")]
        max_cost: Option<f64> => max_cost,
        #[serde(deserialize_with = "tokens")]
        max_tokens: Option<u64> => max_tokens,
        #[serde(deserialize_with = "count")]
        max_stall: Option<u32> => max_stall,
        tasks: Option<ListPath> => tasks unless TasksFlag,
        #[serde(deserialize_with = "count")]
        max_attempts: Option<u32> => max_attempts,
        #[serde(deserialize_with = "count")]
        parallel: Option<u32> => parallel,
        protect: Option<Harmless<Vec<String>>> => protect,
        pass_env: Option<TokenNames> => pass_env,
        approval: Option<Harmless<bool>> => approval,
        on_event: Option<EventCommand> => on_event,
        setup: Option<TerminalOnlyCommand> => setup,
        agent: Option<Harmless<String>> => agent.name,
        model: Option<Harmless<String>> => agent.model,
        #[serde(deserialize_with = "span")]
        iteration_timeout: Option<Span> => agent.timeout,
        agents: AgentsLayer,
        doctor: DoctorLayer,
        sandbox: Option<SandboxLayer>,
        check: Option<Vec<CheckLayer>>,
        #[serde(deserialize_with = "word")]
        changed_tests: Option<ChangedTests> => changed_tests,
        review: Option<ReviewLayer>,
        git: Option<GitLayer>,
        ci: Option<CiLayer>,
    }
}

table! {
    /// The `[doctor]` table.
    DoctorLayer {
        agent: Option<Harmless<String>> => agent.doctor_name,
        model: Option<Harmless<String>> => agent.doctor_model,
    }
}

table! {
    /// The `[git]` table. To have one at all is to ask for the power to push.
    GitLayer {
        commit: Option<Harmless<bool>> => git.commit,
        #[serde(deserialize_with = "word")]
        push: Option<Push> => git.push,
        #[serde(deserialize_with = "word")]
        pr: Option<PullRequestMode> => git.pr,
        #[serde(deserialize_with = "word")]
        strategy: Option<Strategy> => git.strategy,
        base: Option<Harmless<String>> => git.base,
        branch: Option<Harmless<String>> => git.branch,
        upstream: Option<Harmless<String>> => git.upstream,
        #[serde(deserialize_with = "word")]
        until: Option<Until> => git.until unless CiOff,
        auto_merge: PowerSwitch,
        bots: Option<BotNames> => git.bots unless CiOff,
        allow_paths: Option<Harmless<Vec<String>>> => git.allow_paths,
    }
}

table! {
    /// The `[ci]` table. To have one at all is to ask for the power to push.
    CiLayer {
        enabled: Option<Harmless<bool>> => ci.enabled,
        #[serde(deserialize_with = "provider")]
        provider: Option<ProviderName> => ci.provider,
        project: Option<Harmless<String>> => ci.project,
        url: Option<CiUrl> => ci.url,
        #[serde(deserialize_with = "span")]
        poll: Option<Span> => ci.poll,
        #[serde(deserialize_with = "span")]
        grace: Option<Span> => ci.grace,
        #[serde(deserialize_with = "span")]
        timeout: Option<Span> => ci.timeout,
        setup: Option<ShellCommand> => ci.setup unless CiOff,
        commands: Option<Vec<ShellCommand>> => ci.commands unless CiOff,
        before_push: Option<Harmless<bool>> => ci.before_push,
        #[serde(deserialize_with = "ci_reruns")]
        reruns: Option<CiReruns> => ci.reruns unless CiOff,
    }
}

table! {
    /// The `[review]` table. To have one at all is to ask for the power to start an agent.
    ReviewLayer {
        enabled: Option<Harmless<bool>> => review.enabled,
        agent: Option<Harmless<String>> => review.agent,
        model: Option<Harmless<String>> => review.model,
        command: Option<ShellCommand> => review.command unless ReviewOff,
        #[serde(deserialize_with = "count")]
        rounds: Option<u32> => review.rounds,
    }
}

/// One `[[check]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[check]] table with a `run` key")]
struct CheckLayer {
    name: Option<String>,
    run: ShellCommand,
    #[serde(default, deserialize_with = "span")]
    timeout: Option<Span>,
    #[serde(default)]
    fix: bool,
    #[serde(default)]
    hidden: bool,
    #[serde(default)]
    paths: Vec<String>,
    #[serde(default)]
    parallel: bool,
    #[serde(default, deserialize_with = "reruns")]
    reruns: Option<u32>,
}

impl SettingValue for CheckLayer {
    type Setting = Check;

    fn admit(&self, context: &mut KeyContext) -> Check {
        let mut check = Check {
            fix: self.fix,
            paths: self.paths.clone(),
            parallel: self.parallel,
            reruns: self.reruns,
            ..Check::new(&self.run.admit(context))
        };
        if let Some(name) = &self.name {
            check.name = text::one_line(name, 60);
        }
        context.set(&mut check.timeout, &self.timeout);
        check
    }
}

impl Layer {
    /// Reads the text of a settings file, and refuses values that cannot work.
    pub fn parse(text: &str, project: &Path) -> Result<Self> {
        let layer: Self = syntax::parse(text)?;
        let mut settings = Settings::default();
        layer.apply(&mut settings, project);

        agents::require_sound(&settings.agent)?;
        let all_checks = || settings.checks.iter().chain(&settings.hidden_checks);
        let check_commands = all_checks().map(|check| &check.run);
        for line in check_commands.chain(&settings.ci.commands) {
            options::command(line)
                .map_err(|reason| anyhow!("{reason}; correct the check or remove it"))?;
        }
        if let Some(fixer) = settings.hidden_checks.iter().find(|check| check.fix) {
            bail!(
                "the fixer `{}` rewrites files, so it cannot be `hidden`",
                fixer.name
            );
        }
        for check in all_checks() {
            let name = &check.name;
            crate::workspace::stamps::matcher(&check.paths)
                .with_context(|| format!("the check `{name}`"))?;
            ensure!(
                !(check.fix && check.parallel),
                "the fixer `{name}` rewrites files, so it cannot be `parallel`"
            );
        }
        let is_unlimited = settings.max_iterations.is_none();
        ensure!(
            !is_unlimited || layer.max_iterations.is_none(),
            "set `unlimited` or `max_iterations`, not both"
        );
        Ok(layer)
    }

    pub fn agent_names(&self) -> impl Iterator<Item = &String> {
        self.agents.names()
    }

    /// Makes the tables `[ci]` and `[review]` turn those on, as they do in a project's file. In the user's, they only
    /// hold defaults.
    pub fn enable_tables_by_default(&mut self) {
        if let Some(review) = &mut self.review {
            review.enabled.get_or_insert(Harmless(true));
        }
        if let Some(ci) = &mut self.ci {
            ci.enabled.get_or_insert(Harmless(true));
        }
    }

    /// A file's checks replace those before it. Hidden ones do so only if the file has any, and `--check` leaves them.
    fn set_checks(&self, settings: &mut Settings, project: &Path, demands: &mut Demands) {
        let Some(checks) = &self.check else {
            return;
        };
        let mut admit = |is_hidden, waiver| -> Vec<_> {
            let mut context = KeyContext {
                project,
                demands: &mut *demands,
                waiver,
            };
            checks
                .iter()
                .filter(|check| check.hidden == is_hidden)
                .map(|check| check.admit(&mut context))
                .collect()
        };
        let shown = admit(false, Some(Waiver::CheckFlag));
        let hidden = admit(true, None);
        settings.checks = shown;
        if !hidden.is_empty() {
            settings.hidden_checks = hidden;
        }
    }

    /// Lays the keys over the settings, and returns what they ask for. Paths are taken from `project`.
    pub fn apply(&self, settings: &mut Settings, project: &Path) -> Demands {
        let mut demands = Demands::default();
        self.set_keys(settings, project, &mut demands);
        let line = "run with no cap on iterations";
        if self.unlimited.admit(
            &mut demands,
            PowerKind::Spending,
            line,
            Some(Waiver::IterationsCapped),
        ) {
            settings.max_iterations = None;
        }
        self.set_checks(settings, project, &mut demands);
        self.agents
            .apply(&mut settings.agent, project, &mut demands);
        self.doctor.set_keys(settings, project, &mut demands);
        if let Some(sandbox) = &self.sandbox {
            sandbox.apply(&mut settings.sandbox, project, &mut demands);
        }
        if let Some(review) = &self.review {
            review.set_keys(settings, project, &mut demands);
            let line = "start a reviewer, which may run any command";
            demands.add(
                PowerKind::Spending,
                vec![line.into()],
                Some(Waiver::ReviewOff),
            );
        }
        if let Some(git) = &self.git {
            git.set_keys(settings, project, &mut demands);
            let line = "have the pull request merged once it is proved";
            if git
                .auto_merge
                .admit(&mut demands, PowerKind::Push, line, Some(Waiver::CiOff))
            {
                settings.git.auto_merge = true;
                settings.git.until = Until::Merged;
            }
        }
        if let Some(ci) = &self.ci {
            ci.set_keys(settings, project, &mut demands);
        }
        if self.git.is_some() || self.ci.is_some() {
            let line = match self.git.as_ref().and_then(|git| git.strategy) {
                Some(Strategy::DirectToMain) => "commit and push, to the default branch too",
                Some(Strategy::FeatureBranch) | None => "commit and push",
            };
            demands.add(PowerKind::Push, vec![line.into()], Some(Waiver::CiOff));
        }
        demands
    }
}

/// Reads a value by the same rule as its flag.
fn like_flag<'de, D: Deserializer<'de>, T>(
    from: D,
    rule: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let value = serde_json::Value::deserialize(from)?;
    let text = match value {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    };
    rule(&text).map(Some).map_err(D::Error::custom)
}

fn promise<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Harmless<String>>, D::Error> {
    Ok(like_flag(from, options::promise)?.map(Harmless))
}

fn cap<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    like_flag(from, options::cap)
}

fn count<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    like_flag(from, options::count)
}

fn reruns<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    like_flag(from, |value| match value.trim().parse() {
        Ok(count) if count <= MAX_RERUNS => Ok(count),
        _ => Err(format!("give a whole number from 0 to {MAX_RERUNS}")),
    })
}

fn ci_reruns<'de, D: Deserializer<'de>>(from: D) -> Result<Option<CiReruns>, D::Error> {
    Ok(reruns(from)?.map(CiReruns))
}

fn span<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Span>, D::Error> {
    let text = String::deserialize(from)?;
    text.parse().map(Some).map_err(D::Error::custom)
}

fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    like_flag(from, options::dollars)
}

fn tokens<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    like_flag(from, options::tokens)
}

fn provider<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ProviderName>, D::Error> {
    like_flag(from, forge::provider_named)
}

/// Reads one of an enum's names, in any letter case.
fn word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    let word = String::deserialize(from)?
        .trim()
        .to_lowercase()
        .replace('_', "-");
    T::deserialize(serde::de::value::StringDeserializer::new(word)).map(Some)
}
