//! CI without an account: the commands run on a clean checkout with a clean environment, as a hosted runner's would.

use std::env;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{CiError, Commit, Failure, Job, Provider, Report, Verdict};
use crate::git::Git;
use crate::process::{self, Exit};
use crate::settings::Settings;
use crate::{gate, text};

/// What programs need to start at all, and to find their toolchains and the network.
const KEPT_VARIABLES: &str = "PATH HOME USER LOGNAME LANG LC_ALL TMPDIR CARGO_HOME RUSTUP_HOME GOROOT GOPATH JAVA_HOME \
    PYENV_ROOT NVM_DIR VOLTA_HOME SSL_CERT_FILE SSL_CERT_DIR HTTP_PROXY HTTPS_PROXY NO_PROXY \
    SYSTEMROOT SYSTEMDRIVE COMSPEC PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES";

pub struct Local<'a> {
    git: Git<'a>,
    /// The project's folder, from the top of the repository.
    subfolder: PathBuf,
    checkout: PathBuf,
    settings: &'a Settings,
    last: Option<(Commit, Report, Vec<Failure>)>,
}

impl<'a> Local<'a> {
    /// `checkout` is a folder of ralph's own, which is emptied for each run.
    pub fn new(git: Git<'a>, project: &std::path::Path, checkout: PathBuf, settings: &'a Settings) -> Self {
        let subfolder = project.strip_prefix(git.top).map(PathBuf::from).unwrap_or_default();
        Self { git, subfolder, checkout, settings, last: None }
    }

    fn results(&mut self, commit: &Commit) -> Result<(Report, Vec<Failure>), CiError> {
        if let Some((_, report, failures)) = self.last.as_ref().filter(|(known, ..)| known == commit) {
            return Ok((report.clone(), failures.clone()));
        }
        // A killed run may have left its checkout.
        let _ = fs::remove_dir_all(&self.checkout);
        let results = self.run(commit);
        let _ = fs::remove_dir_all(&self.checkout);
        let (report, failures) =
            results.map_err(|error| CiError::Human(format!("local CI could not run: {error:#}")))?;
        self.last = Some((commit.clone(), report.clone(), failures.clone()));
        Ok((report, failures))
    }

    fn run(&self, commit: &Commit) -> Result<(Report, Vec<Failure>)> {
        self.git.clone_commit(&commit.sha, &self.checkout)?;
        let (mut jobs, mut failures) = (Vec::new(), Vec::new());
        for check in self.settings.ci_commands() {
            let mut command = process::shell(&check.run);
            command.current_dir(self.checkout.join(&self.subfolder)).env_clear().envs(self.environment());
            command.env("CI", "true").env(crate::hosts::STAND_DOWN, "1");
            if let Some(mark) = self.git.mark {
                process::mark(&mut command, mark);
            }
            let checked = gate::run(&check, command, self.git.stop)?;
            ensure!(checked.exit != Exit::Stopped, "it was stopped");
            let problem = checked.problem(&check);
            let verdict = if problem.is_some() { Verdict::Red } else { Verdict::Green };
            jobs.push(Job { name: check.name.clone(), verdict, url: None });
            if let Some(problem) = problem {
                let step = format!("`{}` {problem}, in a clean checkout", text::one_line(&check.run, 200));
                failures.push(Failure { job: check.name, step: Some(step), log: checked.log, ..Failure::default() });
                break;
            }
        }
        let verdict = Verdict::of_all(jobs.iter().map(|job| job.verdict.clone()));
        Ok((Report { verdict, jobs, url: None }, failures))
    }

    fn environment(&self) -> impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)> {
        let passed = self.settings.pass_env.iter().map(String::as_str);
        let kept: Vec<_> = KEPT_VARIABLES.split_whitespace().chain(passed).collect();
        env::vars_os().filter(move |(name, _)| kept.iter().any(|kept| name.eq_ignore_ascii_case(kept)))
    }
}

impl Provider for Local<'_> {
    fn check_access(&mut self) -> Result<(), CiError> {
        if self.settings.ci_commands().is_empty() {
            return Err(CiError::Human("local CI has nothing to run; add a check, or `commands` under [ci]".into()));
        }
        Ok(())
    }

    fn report(&mut self, commit: &Commit) -> Result<Report, CiError> {
        self.results(commit).map(|(report, _)| report)
    }

    fn failures(&mut self, commit: &Commit) -> Result<Vec<Failure>, CiError> {
        self.results(commit).map(|(_, failures)| failures)
    }
}
