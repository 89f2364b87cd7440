//! `ralph verify`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::NEEDS_A_PERSON;
use crate::config::options::{self, ProofOptions};
use crate::config::{self, Consent, Options, PROJECT_FILE, project};
use crate::store::model::{AgentChoice, CommitId, Driver, Outcome, Program, Settings};
use crate::sys::process::signals;
use crate::sys::span::Span;
use crate::sys::text;
use crate::workspace::git::Git;
use crate::{agents, engine, ui};

/// Where the base is looked for, in order.
const USUAL_BASES: [&str; 5] = [
    "origin/HEAD",
    "origin/main",
    "origin/master",
    "main",
    "master",
];

#[derive(Args)]
pub struct VerifyCommand {
    /// What the change was meant to do, for the reviewer [default: the branch's commit messages]
    task: Vec<String>,
    /// Read the task from a file
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
    /// The branch or commit that the work is compared with [default: the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// A command that must pass; repeatable, and replaces those in ralph.toml
    #[arg(long, value_name = "COMMAND", value_parser = options::command)]
    check: Vec<String>,
    /// Run the checks in a sandbox
    #[arg(long)]
    sandbox_checks: bool,
    /// How long the review may take [default: 60m]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
    #[command(flatten)]
    proof: ProofOptions,
}

impl VerifyCommand {
    pub fn run(self) -> Result<ExitCode> {
        signals::watch();
        let project = project::current()?;
        let git = Git::around(&project).context("`ralph verify` needs a git repository")?;
        let (base_name, base) = find_base(git, self.base.as_deref())?;
        let options = Options {
            prompt_file: self.prompt_file,
            check: self.check,
            proof: self.proof,
            sandbox_checks: self.sandbox_checks,
            ..Options::default()
        };
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let folder = dunce::canonicalize(scratch.path())?;
        let settings = proof_settings(
            &options,
            git,
            &project,
            &base_name,
            &folder.join("settings"),
        )?;
        let mut task = options.task(&self.task.join(" "), &env::current_dir()?)?;
        if task.trim().is_empty() {
            task = task_from_commits(git, &base)?;
        }
        let driver = Driver::Terminal(reviewer_defaults(&settings, self.timeout)?);
        let state = engine::new_loop(driver, None, project.clone(), task, settings)?;
        let record = engine::verify(state, &base, &folder)?;

        let outcome = record.ending().map(|ending| ending.outcome);
        if self.json {
            say!("{}", ui::json(&ui::verify::json(&record, &base)))?;
        } else {
            // The exit code is the answer, so a reader that stops early must not change it.
            let _ = say!("{}", ui::verify::text(&record, &base_name, &base));
        }
        Ok(match outcome {
            Some(Outcome::Done) => ExitCode::SUCCESS,
            Some(Outcome::Limit) => ExitCode::FAILURE,
            _ => ExitCode::from(NEEDS_A_PERSON),
        })
    }
}

/// The base's name, and the commit at which the current branch left it.
fn find_base(git: Git, asked: Option<&str>) -> Result<(String, CommitId)> {
    ensure!(
        git.head().is_some(),
        "the repository has no commit yet; make one first"
    );
    let exists = |name: &&str| {
        !name.starts_with('-') && git.resolve(&format!("{name}^{{commit}}")).is_some()
    };
    let name = match asked {
        Some(name) => Some(name)
            .filter(exists)
            .with_context(|| format!("git knows no `{name}`; fetch it, or name another --base"))?,
        None => USUAL_BASES
            .into_iter()
            .find(exists)
            .context("cannot tell the default branch; name it with --base")?,
    };
    let fork = git.text(&["merge-base", name, "HEAD"]).ok().with_context(|| {
        format!("HEAD and {name} have no commit in common; in a shallow clone, run `git fetch --unshallow`")
    })?;
    Ok((name.to_owned(), fork.into()))
}

/// The settings of the proof. The work must not choose how it is judged, so the file at the base's tip goes first.
fn proof_settings(
    options: &Options,
    git: Git,
    project: &Path,
    base: &str,
    folder: &Path,
) -> Result<Settings> {
    let at_base = |name: &str| {
        git.in_folder(project)
            .text(&["cat-file", "blob", &format!("{base}:./{name}")])
            .ok()
    };
    let current = fs::read_to_string(project.join(PROJECT_FILE)).unwrap_or_default();
    let mut settings = match at_base(PROJECT_FILE) {
        // An unchanged file is read in its place, where its relative paths and the user's trust in it hold.
        Some(file) if file.trim_end() != current.trim_end() => {
            fs::create_dir(folder)?;
            fs::write(folder.join(PROJECT_FILE), file)?;
            config::resolve(options, folder, Consent::Given)
                .with_context(|| format!("in the base's {PROJECT_FILE}"))?
        }
        _ => config::resolve(options, project, Consent::Given)?,
    };
    settings.prompts = at_base(".ralph/prompts/review.md")
        .map(|prompt| ("review.md".into(), prompt))
        .into_iter()
        .collect();
    ensure!(
        !settings.checks.is_empty()
            || !settings.hidden_checks.is_empty()
            || settings.review.enabled,
        "there is nothing to verify with; pass --check or --review, or run `ralph init`"
    );
    // Only the proof runs: nothing is listed, committed, approved or announced.
    settings.tasks = None;
    settings.ci.enabled = false;
    settings.git.commit = false;
    settings.approval = false;
    settings.on_event = None;
    settings.ralphci_logs = false;
    settings.max_time = None;
    settings.max_cost = None;
    settings.max_tokens = None;
    Ok(settings)
}

/// With no builder, a review that names no reviewer falls to the agent that a loop would use.
fn reviewer_defaults(settings: &Settings, timeout: Option<Span>) -> Result<AgentChoice> {
    let mut choice = AgentChoice::default();
    choice.timeout = timeout.or(settings.agent.timeout).unwrap_or(choice.timeout);
    if settings.review.enabled
        && settings.review.agent.is_none()
        && settings.review.command.is_none()
    {
        let agent = match &settings.agent.name {
            Some(name) => agents::program(name, &settings.agent)?,
            None => {
                let installed = agents::installed()
                    .context("name a reviewer with --review-agent or --review-cmd")?;
                Program::cli(installed.name)
            }
        };
        choice.builder = agent.with_model(settings.agent.model.clone());
    }
    Ok(choice)
}

fn task_from_commits(git: Git, base: &CommitId) -> Result<String> {
    let messages = git.text(&[
        "log",
        "--reverse",
        "--no-merges",
        "--no-show-signature",
        "--format=%B",
        &format!("{base}..HEAD"),
    ])?;
    Ok(match messages.trim() {
        "" => "No task was given. Judge the change by what it evidently sets out to do.".into(),
        messages => format!(
            "Do what these commit messages say:\n\n{}",
            text::clip(messages, 20_000)
        ),
    })
}
