//! `ralph ci status`: one look at what CI says about HEAD.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;

use crate::ci::local::Local;
use crate::ci::{self, Commit, Provider, ProviderName, Report, Verdict};
use crate::git::Git;
use crate::process::signals;
use crate::settings::{Consent, Options, Settings, project};
use crate::{engine, text, view};

#[derive(Args)]
pub struct CiStatus {
    /// The CI service to ask [default: from the settings, else from the repository]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    ci_provider: Option<ProviderName>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Answer {
    provider: ProviderName,
    #[serde(flatten)]
    commit: Commit,
    #[serde(flatten)]
    report: Report,
}

impl CiStatus {
    pub fn run(self) -> Result<ExitCode> {
        let answer = self.ask()?;
        let shown = if self.json { view::json(&serde_json::to_value(&answer)?) } else { answer.table() };
        say!("{}", text::printable(&shown))?;
        Ok(if answer.report.verdict == Verdict::Green { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn ask(&self) -> Result<Answer> {
        let root = project::current()?;
        let mut settings = Settings::resolve(&Options::default(), &root, Consent::Given)?;
        let git = Git::around(&root).context("this folder is not in a git repository")?;
        let commit = Commit {
            sha: git.head().context("this repository has no commit yet")?,
            branch: git.branch().context("HEAD is detached, and CI is read for a branch; switch to one")?,
        };
        settings.ci.provider = self.ci_provider.unwrap_or(settings.ci.provider);
        let target = engine::ci_target(&settings, git, git.remote_name(&commit.branch)?.as_deref());
        let provider = ci::detect(&target)?;
        let report = if provider == ProviderName::Local {
            signals::watch();
            let scratch = tempfile::tempdir().context("cannot make a folder for a clean checkout")?;
            let mut local = Local::new(git, &root, scratch.path().join("checkout"), &settings);
            local.check_access()?;
            local.report(&commit)?
        } else {
            ci::connect(&target)?.report(&commit)?
        };
        Ok(Answer { provider, commit, report })
    }
}

impl Answer {
    fn table(&self) -> String {
        let Self { provider, commit: Commit { sha, branch }, report } = self;
        let mut lines = vec![format!("CI ({provider}) for {} on {branch}: {}", text::short_sha(sha), report.verdict)];
        match &report.verdict {
            Verdict::Human(reason) => lines.push(reason.clone()),
            Verdict::Absent => lines.push("Nothing has run for this commit. Is it pushed?".into()),
            _ => {}
        }
        lines.extend(report.url.clone());
        let state =
            |verdict: &Verdict| if *verdict == Verdict::Absent { "ignored".into() } else { verdict.to_string() };
        let states = report.jobs.iter().map(|job| state(&job.verdict).len()).max().unwrap_or(0);
        let names = report.jobs.iter().map(|job| job.name.chars().count()).max().unwrap_or(0);
        for job in &report.jobs {
            let (state, url) = (state(&job.verdict), job.url.as_deref().unwrap_or_default());
            lines.push(format!("  {state:states$}  {:names$}  {url}", job.name).trim_end().into());
        }
        lines.join("\n")
    }
}
