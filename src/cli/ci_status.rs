//! `ralph ci status`: one look at what CI says about HEAD.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;

use crate::config::{Consent, Options, project};
use crate::forge::Provider;
use crate::forge::local::Local;
use crate::store::model::{CiJob, CiReport, Commit, ProviderName, Verdict};
use crate::sys::process::signals;
use crate::sys::text;
use crate::workspace::git::Git;
use crate::{config, forge, ui};

/// The arguments of `ralph ci status`.
#[derive(Args)]
pub struct CiStatusCommand {
    /// The CI service to ask [default: from the settings, else from the repository]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = forge::provider_parser())]
    ci_provider: Option<ProviderName>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

/// What CI says about HEAD, in the shape that `--json` prints.
#[derive(Serialize)]
struct HeadStatus {
    provider: ProviderName,
    #[serde(flatten)]
    commit: Commit,
    #[serde(flatten)]
    report: CiReport,
    /// What the token cannot see, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<String>,
}

impl CiStatusCommand {
    pub fn run(self) -> Result<ExitCode> {
        let status = self.ask()?;
        let shown = if self.json {
            ui::json(&serde_json::to_value(&status)?)
        } else {
            status.table()
        };
        say!("{}", text::printable(&shown))?;
        Ok(if status.report.verdict == Verdict::Green {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    fn ask(&self) -> Result<HeadStatus> {
        let root = project::current()?;
        let mut settings = config::resolve(&Options::default(), &root, Consent::Given)?;
        let git = Git::around(&root).context("this folder is not in a git repository")?;
        let commit = Commit {
            sha: git
                .head()
                .context("this repository has no commit yet")?
                .into(),
            branch: git
                .branch()
                .context("HEAD is detached, and CI is read for a branch; switch to one")?,
        };
        settings.ci.provider = self.ci_provider.clone().unwrap_or(settings.ci.provider);
        let remote = git.remote_to_push(&commit.branch, settings.upstream())?;
        let target = forge::Target::of(&settings, git, remote.as_deref());
        let provider = forge::detect(&target)?;
        let mut unread = Vec::new();
        let report = if provider == ProviderName::Local {
            signals::watch();
            let scratch =
                tempfile::tempdir().context("cannot make a folder for a clean checkout")?;
            let mut local = Local::new(git, &root, scratch.path().join("checkout"), &settings);
            local.check_access()?;
            local.report(&commit)?
        } else {
            let mut hosted = forge::connect(&target)?;
            let report = hosted.report(&commit)?;
            unread = hosted.blind_spots();
            report
        };
        Ok(HeadStatus {
            provider,
            commit,
            report,
            unread,
        })
    }
}

impl HeadStatus {
    fn table(&self) -> String {
        let Self {
            provider,
            commit: Commit { sha, branch },
            report,
            unread,
        } = self;
        let mut lines = vec![format!(
            "CI ({provider}) for {} on {branch}: {}",
            text::short_sha(sha),
            report.verdict
        )];
        match &report.verdict {
            Verdict::Human(reason) => lines.push(reason.clone()),
            Verdict::Absent => lines.push("Nothing has run for this commit. Is it pushed?".into()),
            _ => {}
        }
        lines.extend(report.url.clone());
        let state = |verdict: &Verdict| {
            if *verdict == Verdict::Absent {
                "ignored".into()
            } else {
                verdict.to_string()
            }
        };
        let row = |job: &CiJob| {
            [
                String::new(),
                state(&job.verdict),
                job.name.clone(),
                job.url.clone().unwrap_or_default(),
            ]
        };
        let rows: Vec<_> = report.jobs.iter().map(row).collect();
        if !rows.is_empty() {
            lines.push(text::columns(&rows, 0..0));
        }
        lines.extend_from_slice(unread);
        lines.join("\n")
    }
}
