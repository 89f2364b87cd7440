//! CI without an account: the commands run on a clean checkout with a clean environment, as a hosted runner's would.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::ci::{Attempt, CiRun, Provider};
use super::error::CiError;
use crate::proof::checks;
use crate::proof::checks::{CheckObserver, Checked, Selection};
use crate::store::model::{Check, CiJob, CiReport, Commit, JobFailure, Settings, Verdict};
use crate::sys::python::ImportRedirect;
use crate::sys::{process, text};
use crate::workspace::clean_checkout::CleanCheckout;
use crate::workspace::git::Git;
use crate::workspace::sandbox::Sandbox;

/// The variables that programs need to start at all, and to find their toolchains and the network.
const KEPT_VARIABLES: &str = "PATH HOME USER LOGNAME LANG LC_ALL TMPDIR CARGO_HOME RUSTUP_HOME GOROOT GOPATH JAVA_HOME \
    PYENV_ROOT NVM_DIR VOLTA_HOME SSL_CERT_FILE SSL_CERT_DIR HTTP_PROXY HTTPS_PROXY NO_PROXY \
    SYSTEMROOT SYSTEMDRIVE COMSPEC PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES";

/// The CI provider that runs on this machine.
pub struct Local<'a> {
    git: Git<'a>,
    /// The project's folder, from the top of the repository.
    subfolder: PathBuf,
    checkout: CleanCheckout,
    settings: &'a Settings,
    last: Option<LocalResult>,
}

/// What one run of the commands found.
#[derive(Clone)]
struct LocalResult {
    commit: Commit,
    report: CiReport,
    failures: Vec<JobFailure>,
}

impl<'a> Local<'a> {
    /// Makes the provider. `checkout` is a folder of ralph's own, which the caller removes after its last run.
    pub fn new(git: Git<'a>, project: &Path, checkout: PathBuf, settings: &'a Settings) -> Self {
        let subfolder = project
            .strip_prefix(git.top)
            .map(PathBuf::from)
            .unwrap_or_default();
        Self {
            git,
            subfolder,
            checkout: CleanCheckout::new(checkout),
            settings,
            last: None,
        }
    }

    /// The result for a commit. The commands run only if the last result is for another.
    fn result(&mut self, commit: &Commit) -> Result<LocalResult, CiError> {
        if let Some(last) = &self.last
            && last.commit == *commit
        {
            return Ok(last.clone());
        }
        let result = self.run(commit);
        // A cancel removes the checkout too, but the commands may have been writing to it then.
        if result.is_err() || (self.git.stop)() {
            let _ = self.checkout.remove();
        }
        let result =
            result.map_err(|error| CiError::Human(format!("local CI could not run: {error:#}")))?;
        self.last = Some(result.clone());
        Ok(result)
    }

    fn run(&self, commit: &Commit) -> Result<LocalResult> {
        self.checkout.switch_to(self.git, &commit.sha)?;
        let python = ImportRedirect::new(self.git.work_trees()?, &self.checkout.top());
        python.install()?;
        let checks = self.settings.ci_commands();
        let folder = self.checkout.top().join(&self.subfolder);
        let selection = Selection::full(&checks, &folder, Some(self.git))?;
        let mut observer = LocalObserver {
            local: self,
            python,
            jobs: Vec::new(),
        };
        let mut failures = Vec::new();
        if let Some(failed) = checks::run_all(&checks, &selection, &mut observer)? {
            let command = text::one_line(&failed.check.run, 200);
            failures.push(JobFailure {
                job: failed.check.name.clone(),
                step: Some(format!(
                    "`{command}` {}, in a clean checkout",
                    failed.problem
                )),
                log: failed.log,
                ..JobFailure::default()
            });
        }
        let report = CiReport {
            verdict: Verdict::of_all(observer.jobs.iter().map(|job| job.verdict.clone())),
            jobs: observer.jobs,
            url: None,
        };
        Ok(LocalResult {
            commit: commit.clone(),
            report,
            failures,
        })
    }

    /// The variables that the commands may see.
    fn environment(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let passed = self.settings.pass_env.iter().map(String::as_str);
        let kept: Vec<_> = KEPT_VARIABLES.split_whitespace().chain(passed).collect();
        env::vars_os()
            .filter(move |(name, _)| kept.iter().any(|kept| name.eq_ignore_ascii_case(kept)))
    }
}

/// Gives each command its clean surroundings, and records it as a job.
struct LocalObserver<'a> {
    local: &'a Local<'a>,
    python: ImportRedirect,
    jobs: Vec<CiJob>,
}

impl CheckObserver for LocalObserver<'_> {
    fn sandbox(&self) -> Sandbox<'_> {
        let local = self.local;
        Sandbox::new(
            &local.settings.sandbox,
            &local.checkout.top().join(&local.subfolder),
        )
        .copied_from(local.git.top)
    }

    fn prepare(&self, command: &mut Command) {
        let local = self.local;
        // On Windows these hold the names for `{files}`.
        let own: Vec<_> = command
            .get_envs()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
            .collect();
        command
            .current_dir(local.checkout.top().join(&local.subfolder))
            .env_clear()
            .env("PYTHONPATH", "")
            .envs(local.environment())
            .envs(own);
        self.python.apply(command);
        command.env("CI", "true").env(process::STAND_DOWN, "1");
        if let Some(mark) = local.git.mark {
            process::mark(command, mark);
        }
    }

    fn line(&self, check: &Check) -> String {
        self.local.settings.as_typed(&check.run)
    }

    fn is_stopped(&self) -> bool {
        (self.local.git.stop)()
    }

    fn skipped(&mut self, check: &Check) -> Result<()> {
        self.jobs.push(CiJob {
            name: check.name.clone(),
            verdict: Verdict::Absent,
            url: None,
        });
        Ok(())
    }

    /// Records the job, and never asks for a rerun: those are the engine's, as with every provider.
    fn ended(&mut self, check: &Check, checked: &Checked, _: u32) -> Result<bool> {
        let verdict = if checked.exit.is_success() {
            Verdict::Green
        } else {
            Verdict::Red
        };
        self.jobs.push(CiJob {
            name: check.name.clone(),
            verdict,
            url: None,
        });
        Ok(false)
    }
}

impl Provider for Local<'_> {
    fn check_access(&mut self) -> Result<(), CiError> {
        if self.settings.ci_commands().is_empty() {
            return Err(CiError::Human(
                "local CI has nothing to run; add a check, or `commands` under [ci]".into(),
            ));
        }
        Ok(())
    }

    fn report(&mut self, commit: &Commit) -> Result<CiReport, CiError> {
        Ok(self.result(commit)?.report)
    }

    fn failures(&mut self, commit: &Commit) -> Result<Vec<JobFailure>, CiError> {
        Ok(self.result(commit)?.failures)
    }

    fn attempts(&self) -> Vec<Attempt> {
        let run = || {
            Some(CiRun {
                is_over: true,
                ..CiRun::default()
            })
        };
        let failures = self.last.iter().flat_map(|last| &last.failures);
        failures
            .map(|failure| Attempt {
                job: failure.job.clone(),
                id: String::new(),
                is_outage: false,
                run: run(),
            })
            .collect()
    }

    fn rerun(&mut self, _: &CiRun) -> Result<(), CiError> {
        self.last = None;
        Ok(())
    }
}
