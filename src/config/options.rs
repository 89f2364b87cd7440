//! The loop options, defined once for `ralph run` and for `/ralph`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::forge;
use crate::store::model::{
    ChangedTests, Check, ProviderName, PullRequestMode, Settings, TASK_LIMIT, Until,
};
use crate::sys::files::TextFile;
use crate::sys::span::Span;
use crate::sys::text;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Loop options", args_override_self = true)]
pub struct Options {
    /// What the agent puts between <promise> tags to say that it has finished [default: DONE]
    #[arg(long, value_name = "TEXT", value_parser = promise)]
    pub completion_promise: Option<String>,
    #[command(flatten)]
    pub limits: Limits,
    /// Read the task from a file
    #[arg(long, value_name = "FILE")]
    pub prompt_file: Option<PathBuf>,
    /// Take the task from this issue on GitHub or GitLab; the pull request closes it
    #[arg(long, value_name = "NUMBER|URL")]
    pub issue: Option<forge::IssueReference>,
    /// Work through this task list, one task at a time
    #[arg(long, value_name = "FILE")]
    pub tasks: Option<PathBuf>,
    /// Set a task of the list aside after this many turns on it [default: 5]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub max_attempts: Option<u32>,
    /// A command that must pass before the task counts as done; repeatable, and replaces those in ralph.toml
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    pub check: Vec<String>,
    /// Run checks, git hooks and local CI in a sandbox
    #[arg(long)]
    pub sandbox_checks: bool,
    #[command(flatten)]
    pub(crate) proof: ProofOptions,
    /// Commit what passes, with no push and no CI
    #[arg(long, conflicts_with_all = ["ci", "ci_provider", "until", "auto_merge"])]
    pub(crate) commit: bool,
    /// Commit and push what passes, and finish only when CI is green
    #[arg(long)]
    pub ci: bool,
    /// Commit and push nothing, whatever the settings say
    #[arg(long, conflicts_with_all = ["ci", "ci_provider", "until", "auto_merge"])]
    pub no_ci: bool,
    /// Which CI to ask; implies --ci [default: auto]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = forge::provider_parser())]
    pub ci_provider: Option<ProviderName>,
    #[command(flatten)]
    pub goal: Goal,
    /// Open no pull request
    #[arg(long, conflicts_with = "auto_merge")]
    pub no_pr: bool,
    /// Open the pull request on this git remote, from the fork that is pushed to
    #[arg(long, value_name = "REMOTE", conflicts_with = "no_pr")]
    pub upstream: Option<String>,
    /// Start although tracked files have uncommitted changes, and commit those too
    #[arg(long)]
    pub allow_dirty: bool,
    /// Let files that match into commits, even with a secret, over 50 MiB or untracked before; repeatable
    #[arg(long, value_name = "PATTERN")]
    pub allow_path: Vec<String>,
    /// Let checks and agents see this CI token variable; repeatable
    #[arg(long, value_name = "NAME")]
    pub pass_env: Vec<String>,
    /// Run this command at each notable event, with a sentence about it on stdin
    #[arg(long, value_name = "COMMAND")]
    pub on_event: Option<String>,
    /// Trust this project's settings as they are now, as `ralph trust` does
    #[arg(long)]
    pub trust: bool,
}

/// The options that `ralph verify` takes too.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct ProofOptions {
    /// What to do with work that passes only because tests changed: ask for a reason, refuse it, or not look [default: explain]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    changed_tests: Option<ChangedTests>,
    /// A check that runs on a claim, and whose command and output the agent is not shown; repeatable
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    hidden_check: Vec<String>,
    /// Have an independent agent accept the work
    #[arg(long)]
    review: bool,
    /// Hold no review, whatever the settings say
    #[arg(long, conflicts_with_all = ["review", "review_agent", "review_model", "review_cmd"])]
    no_review: bool,
    /// The agent CLI that reviews; implies --review [default: the builder's]
    #[arg(long, value_name = "NAME", value_parser = crate::agents::NameParser)]
    review_agent: Option<String>,
    /// The model that reviews; implies --review
    #[arg(long, value_name = "MODEL")]
    review_model: Option<String>,
    /// Review with this shell command: it reads the prompt on stdin and prints its reply; implies --review
    #[arg(long, value_name = "COMMAND", value_parser = command, conflicts_with_all = ["review_agent", "review_model"])]
    review_cmd: Option<String>,
    /// Give a task up after this many rejections [default: 3]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    review_rounds: Option<u32>,
}

impl ProofOptions {
    fn apply(&self, settings: &mut Settings) {
        set(&mut settings.changed_tests, self.changed_tests);
        if !self.hidden_check.is_empty() {
            settings.hidden_checks = self
                .hidden_check
                .iter()
                .map(|line| Check::new(line))
                .collect();
        }
        let review = &mut settings.review;
        // A reviewer that is named here replaces the one in the settings, along with its model.
        if self.review_agent.is_some() || self.review_cmd.is_some() {
            review.agent.clone_from(&self.review_agent);
            review.command.clone_from(&self.review_cmd);
            review.model = None;
        }
        set(&mut review.model, self.review_model.clone());
        set(&mut review.rounds, self.review_rounds);
        let names_reviewer =
            self.review_agent.is_some() || self.review_model.is_some() || self.review_cmd.is_some();
        review.enabled = !self.no_review && (review.enabled || self.review || names_reviewer);
    }
}

/// The options that `ralph resume` takes too.
#[derive(Args, Clone, Debug, Default)]
pub struct Limits {
    /// Stop after this many agent turns [default: 100]
    #[arg(long, value_name = "N", value_parser = cap, allow_negative_numbers = true)]
    pub max_iterations: Option<u32>,
    /// Never stop for the number of turns
    #[arg(long, conflicts_with = "max_iterations")]
    pub unlimited: bool,
    /// Stop after this much time, such as 8h
    #[arg(long, value_name = "TIME")]
    pub max_time: Option<Span>,
    /// Start no turn once the agent has reported this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars, allow_negative_numbers = true)]
    pub max_cost: Option<f64>,
    /// Start no turn once the agent has reported this many tokens, in and out together, such as 20M
    #[arg(long, value_name = "N", value_parser = tokens, allow_negative_numbers = true)]
    pub max_tokens: Option<u64>,
    /// Stop after this many turns in a row that change no file
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub max_stall: Option<u32>,
}

/// How far the work is taken. `ralph resume` takes these too.
#[derive(Args, Clone, Debug, Default)]
pub struct Goal {
    /// With merged, look after the pull request until it is merged; implies --ci [default: green]
    #[arg(long, value_name = "GOAL", value_parser = until())]
    pub until: Option<Until>,
    /// Turn on the forge's own auto-merge once the work is proved; implies --until merged
    #[arg(long)]
    pub auto_merge: bool,
}

impl Goal {
    pub fn is_given(&self) -> bool {
        self.until.is_some() || self.auto_merge
    }

    /// Lays what was given over the settings.
    pub fn apply(&self, settings: &mut Settings) {
        if self.auto_merge {
            settings.git.auto_merge = true;
            settings.git.until = Until::Merged;
        } else {
            set(&mut settings.git.until, self.until);
        }
    }
}

fn until() -> impl TypedValueParser<Value = Until> {
    PossibleValuesParser::new(["green", "merged"]).map(|goal| match goal.as_str() {
        "merged" => Until::Merged,
        _ => Until::Green,
    })
}

impl Limits {
    /// Lays the limits that were given over the settings.
    pub fn apply(&self, settings: &mut Settings) {
        if self.unlimited || self.max_iterations.is_some() {
            settings.max_iterations = self.max_iterations;
        }
        set(&mut settings.max_time, self.max_time);
        set(&mut settings.max_cost, self.max_cost);
        set(&mut settings.max_tokens, self.max_tokens);
        set(&mut settings.max_stall, self.max_stall);
    }
}

impl Options {
    /// Lays the options over the settings from files. Paths are taken from `folder`.
    pub(super) fn apply(&self, settings: &mut Settings, folder: &Path) {
        self.limits.apply(settings);
        set(&mut settings.promise, self.completion_promise.clone());
        set(
            &mut settings.tasks,
            self.tasks.as_ref().map(|path| folder.join(path)),
        );
        set(&mut settings.max_attempts, self.max_attempts);
        if !self.check.is_empty() {
            settings.checks = self.check.iter().map(|line| Check::new(line)).collect();
        }
        self.proof.apply(settings);
        if self.no_ci || self.commit {
            settings.ci.enabled = false;
            settings.git.commit = self.commit;
        } else if self.ci || self.ci_provider.is_some() || self.goal.is_given() {
            settings.ci.enabled = true;
        }
        set(&mut settings.ci.provider, self.ci_provider.clone());
        set(&mut settings.git.upstream, self.upstream.clone());
        if self.no_pr {
            settings.git.pr = PullRequestMode::None;
            settings.git.until = Until::Green;
        }
        self.goal.apply(settings);
        set(&mut settings.on_event, self.on_event.clone());
        // An empty command turns the notices off.
        settings.on_event.take_if(|line| line.trim().is_empty());
        settings.sandbox.enabled |= self.sandbox_checks;
        settings.git.allow_dirty |= self.allow_dirty;
        settings.git.allow_paths.extend_from_slice(&self.allow_path);
        settings.pass_env.extend_from_slice(&self.pass_env);
    }

    /// The task: the prompt file, then what was typed. It may be empty.
    pub fn task(&self, typed: &str, folder: &Path) -> Result<String> {
        let mut task = typed.to_owned();
        if let Some(path) = &self.prompt_file {
            let file = TextFile::read(&folder.join(path), TASK_LIMIT)?
                .text
                .replace("\r\n", "\n");
            ensure!(
                !file.trim().is_empty(),
                "{} is empty; write the task in it",
                path.display()
            );
            task = if typed.trim().is_empty() {
                file
            } else {
                format!("{}\n\n{typed}", file.trim_end())
            };
        }
        let limit = text::size(TASK_LIMIT);
        ensure!(
            task.len() as u64 <= TASK_LIMIT,
            "the task is over {limit}; put it in a file, and refer to that"
        );
        Ok(task)
    }
}

/// Lays a flag's value, if it was given, over its setting.
fn set<T, S: From<T>>(setting: &mut S, flag: Option<T>) {
    if let Some(value) = flag {
        *setting = value.into();
    }
}

/// Parses a cap on iterations.
pub fn cap(value: &str) -> Result<u32, String> {
    match value.trim().parse() {
        Ok(0) => Err("a cap of 0 would run nothing; for no cap, use --unlimited".into()),
        Ok(cap) => Ok(cap),
        Err(_) => Err("give a whole number of 1 or more, or use --unlimited".into()),
    }
}

/// Parses a promise, with or without its tags.
pub fn promise(value: &str) -> Result<String, String> {
    let value = value.trim();
    let bare = value
        .strip_prefix("<promise>")
        .and_then(|rest| rest.strip_suffix("</promise>"))
        .unwrap_or(value);
    let promise = bare.split_whitespace().collect::<Vec<_>>().join(" ");
    if promise.is_empty() {
        Err("the promise is empty; give a word such as DONE".into())
    } else if promise.len() > 200
        || promise.contains(char::is_control)
        || promise.to_lowercase().contains("promise>")
    {
        Err("give a word or a short phrase with no tags, such as DONE".into())
    } else if promise.eq_ignore_ascii_case(crate::store::model::NEEDS_HUMAN) {
        Err("that is how the agent asks for help; choose another word".into())
    } else {
        Ok(promise)
    }
}

/// Parses a whole number of 1 or more.
pub fn count(value: &str) -> Result<u32, String> {
    match value.trim().parse() {
        Ok(count) if count > 0 => Ok(count),
        _ => Err("give a whole number of 1 or more".into()),
    }
}

/// Parses an amount of US dollars.
pub fn dollars(value: &str) -> Result<f64, String> {
    match value.trim().trim_start_matches('$').parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount > 0.0 => Ok(amount),
        _ => Err("give an amount such as 5 or 0.50".into()),
    }
}

/// Parses a number of tokens, which may end in `k` for thousands or `M` for millions.
pub fn tokens(value: &str) -> Result<u64, String> {
    let value = value.trim().replace('_', "").to_lowercase();
    let (number, unit) = match (value.strip_suffix('k'), value.strip_suffix('m')) {
        (Some(thousands), _) => (thousands, 1e3),
        (_, Some(millions)) => (millions, 1e6),
        // `500.000` is half a million to some people.
        _ if value.contains('.') => ("", 1.0),
        _ => (value.as_str(), 1.0),
    };
    match number.trim().parse::<f64>().map(|number| number * unit) {
        Ok(count) if (1.0..=1e15).contains(&count) => Ok(count.round() as u64),
        _ => Err("give a number of tokens such as 500000, 500k or 1.5M".into()),
    }
}

/// Parses a command line that ralph is to run.
pub fn command(value: &str) -> Result<String, String> {
    if value.trim().is_empty() {
        Err("an empty command would always pass".into())
    } else if crate::proof::checks::has_quoted_files(value) {
        Err("{files} must stand outside quotes, since ralph quotes each name itself".into())
    } else {
        Ok(value.to_owned())
    }
}
