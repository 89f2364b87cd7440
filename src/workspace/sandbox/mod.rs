//! Confines the agent's code when ralph runs it. Checks, git hooks, `setup` and local CI all go through [`Sandbox::wrap`].

mod bubblewrap;
mod mounts;
mod places;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::store::model::SandboxSettings;
use crate::sys::process::{self, Job};
use crate::sys::{paths, text};

/// What stands for the work tree in the words of a wrapper.
const FOLDER_PLACEHOLDER: &str = "{folder}";

/// The sandbox for commands that run in one folder. Where the settings ask for none, it changes nothing.
pub struct Sandbox<'a> {
    settings: &'a SandboxSettings,
    folder: PathBuf,
    /// The folder that `folder` is a copy of, which stays readable.
    original: Option<PathBuf>,
}

impl<'a> Sandbox<'a> {
    /// `folder` is the project, or its place in a worktree or a scratch copy.
    pub fn new(settings: &'a SandboxSettings, folder: &Path) -> Self {
        Self {
            settings,
            folder: folder.to_owned(),
            original: None,
        }
    }

    /// Keeps the project that the folder was copied from readable, as the copy may borrow its files.
    pub fn copied_from(self, original: &Path) -> Self {
        Self {
            original: Some(original.to_owned()),
            ..self
        }
    }

    pub fn is_on(&self) -> bool {
        self.settings.enabled
    }

    /// The command, confined. Give it its folder and environment afterwards: an `env_clear` is not carried over.
    pub fn wrap(&self, command: Command) -> Result<Command> {
        if !self.is_on() {
            return Ok(command);
        }
        let mut wrapped = self.launcher()?;
        wrapped.arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => wrapped.env(name, value),
                None => wrapped.env_remove(name),
            };
        }
        wrapped.current_dir(command.get_current_dir().unwrap_or(&self.folder));
        Ok(wrapped)
    }

    /// Fails unless a command runs in the sandbox and its exit code comes back. A broken sandbox must not judge a check.
    pub fn require_working(&self) -> Result<()> {
        const CODE: i32 = 42;
        if !self.is_on() {
            return Ok(());
        }
        let probe = self.wrap(process::shell(&format!("exit {CODE}")))?;
        let ran = Job::new(probe, Duration::from_secs(60)).capture()?;
        let fix = if self.settings.wrapper.is_empty() {
            "let bubblewrap make user namespaces, or set `wrapper` under [sandbox]"
        } else {
            "`wrapper` under [sandbox] must run its further arguments, and exit as they do"
        };
        let problem = format!("the sandbox cannot start: its test {}", ran.exit);
        ensure!(
            ran.exit.code() == Some(CODE),
            "{}; {fix}",
            text::with_detail(problem, &text::one_line(&ran.stderr, 300))
        );
        Ok(())
    }

    /// The program that confines, with all its arguments but the command.
    fn launcher(&self) -> Result<Command> {
        let tree = work_tree(&self.folder)?;
        if let Some((program, arguments)) = self.settings.wrapper.split_first() {
            let mut command = Command::new(find_outside(&tree, program).with_context(|| {
                format!("cannot find the sandbox's wrapper `{program}` outside the project; install it, or give its full path")
            })?);
            let folder = tree.to_string_lossy();
            command.args(
                arguments
                    .iter()
                    .map(|word| word.replace(FOLDER_PLACEHOLDER, &folder)),
            );
            return Ok(command);
        }
        ensure!(
            cfg!(target_os = "linux"),
            "ralph's own sandbox is for Linux only; set `wrapper` under [sandbox]"
        );
        let program = find_outside(&tree, "bwrap").context(
            "the sandbox needs `bwrap`; install bubblewrap, or set `wrapper` under [sandbox]",
        )?;
        let original = self.original.as_deref().map(work_tree).transpose()?;
        let mounts = mounts::Mounts::plan(self.settings, &tree, &self.folder, original.as_deref())?;
        Ok(bubblewrap::command(
            &program,
            &mounts,
            self.settings.network,
        ))
    }
}

/// The top of the git work tree that holds a folder, or else the folder. It is never the home folder.
fn work_tree(folder: &Path) -> Result<PathBuf> {
    let folder =
        dunce::canonicalize(folder).with_context(|| format!("cannot open {}", folder.display()))?;
    let home = paths::home()?;
    let home = dunce::canonicalize(&home).unwrap_or(home);
    ensure!(
        !home.starts_with(&folder),
        "the sandbox would leave all of your home folder writable; run ralph in a project's own folder"
    );
    let top = folder
        .ancestors()
        .take_while(|candidate| !home.starts_with(candidate))
        .find(|candidate| candidate.join(".git").exists());
    Ok(top.unwrap_or(&folder).to_owned())
}

/// Finds a program, but never in the work tree: `PATH` may lead there, and the agent could have put its own in it.
fn find_outside(tree: &Path, program: &str) -> Option<PathBuf> {
    let is_outside =
        |path: &Path| dunce::canonicalize(path).is_ok_and(|path| !path.starts_with(tree));
    which::which_all(program).ok()?.find(|path| {
        path.is_absolute() && is_outside(path) && path.parent().is_some_and(is_outside)
    })
}
