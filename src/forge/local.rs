//! CI without an account: the commands run on a clean checkout with a clean environment, as a hosted runner's would.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use super::{Attempt, CiError, Provider, Run};
use crate::proof::checks;
use crate::proof::checks::{CheckObserver, Checked, Failed, Selection};
use crate::store::model::{Check, CiJob, CiReport, Commit, JobFailure, Settings, Verdict};
use crate::sys::{process, text};
use crate::workspace::git::Git;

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
    last: Option<(Commit, CiReport, Vec<JobFailure>)>,
}

impl<'a> Local<'a> {
    /// `checkout` is a folder of ralph's own, which is emptied for each run.
    pub fn new(
        git: Git<'a>,
        project: &std::path::Path,
        checkout: PathBuf,
        settings: &'a Settings,
    ) -> Self {
        let subfolder = project
            .strip_prefix(git.top)
            .map(PathBuf::from)
            .unwrap_or_default();
        Self {
            git,
            subfolder,
            checkout,
            settings,
            last: None,
        }
    }

    fn results(&mut self, commit: &Commit) -> Result<(CiReport, Vec<JobFailure>), CiError> {
        if let Some((_, report, failures)) =
            self.last.as_ref().filter(|(known, ..)| known == commit)
        {
            return Ok((report.clone(), failures.clone()));
        }
        // A killed run may have left its checkout.
        let _ = fs::remove_dir_all(&self.checkout);
        let results = self.run(commit);
        let _ = fs::remove_dir_all(&self.checkout);
        let (report, failures) = results
            .map_err(|error| CiError::Human(format!("local CI could not run: {error:#}")))?;
        self.last = Some((commit.clone(), report.clone(), failures.clone()));
        Ok((report, failures))
    }

    fn run(&self, commit: &Commit) -> Result<(CiReport, Vec<JobFailure>)> {
        self.git.clone_commit(&commit.sha, &self.checkout)?;
        let (checks, folder) = (
            self.settings.ci_commands(),
            self.checkout.join(&self.subfolder),
        );
        let selection = Selection::full(&checks, &folder, Some(self.git))?;
        let mut pipeline = Pipeline {
            local: self,
            jobs: Vec::new(),
        };
        let failure = checks::run_all(&checks, &selection, &mut pipeline)?.map(
            |Failed {
                 check,
                 problem,
                 log,
             }| {
                let step = format!(
                    "`{}` {problem}, in a clean checkout",
                    text::one_line(&check.run, 200)
                );
                JobFailure {
                    job: check.name.clone(),
                    step: Some(step),
                    log,
                    ..JobFailure::default()
                }
            },
        );
        let verdict = Verdict::of_all(pipeline.jobs.iter().map(|job| job.verdict.clone()));
        Ok((
            CiReport {
                verdict,
                jobs: pipeline.jobs,
                url: None,
            },
            failure.into_iter().collect(),
        ))
    }

    fn environment(&self) -> impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)> {
        let passed = self.settings.pass_env.iter().map(String::as_str);
        let kept: Vec<_> = KEPT_VARIABLES.split_whitespace().chain(passed).collect();
        env::vars_os()
            .filter(move |(name, _)| kept.iter().any(|kept| name.eq_ignore_ascii_case(kept)))
    }
}

/// One run of the commands.
struct Pipeline<'a> {
    local: &'a Local<'a>,
    jobs: Vec<CiJob>,
}

impl CheckObserver for Pipeline<'_> {
    fn prepare(&self, command: &mut Command) {
        let local = self.local;
        // On Windows these hold the names for `{files}`.
        let own: Vec<_> = command
            .get_envs()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
            .collect();
        command
            .current_dir(local.checkout.join(&local.subfolder))
            .env_clear()
            .envs(local.environment())
            .envs(own);
        command.env("CI", "true").env(process::STAND_DOWN, "1");
        if let Some(mark) = local.git.mark {
            process::mark(command, mark);
        }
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

    /// Reruns are the engine's, as with every provider.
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
        self.results(commit).map(|(report, _)| report)
    }

    fn failures(&mut self, commit: &Commit) -> Result<Vec<JobFailure>, CiError> {
        self.results(commit).map(|(_, failures)| failures)
    }

    fn attempts(&self) -> Vec<Attempt> {
        let run = || {
            Some(Run {
                is_over: true,
                ..Run::default()
            })
        };
        let failures = self.last.iter().flat_map(|(_, _, failures)| failures);
        failures
            .map(|it| Attempt {
                job: it.job.clone(),
                id: String::new(),
                is_outage: false,
                run: run(),
            })
            .collect()
    }

    fn rerun(&mut self, _: &Run) -> Result<(), CiError> {
        self.last = None;
        Ok(())
    }
}
