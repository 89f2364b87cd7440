//! The user's own git. Nothing here forces, stashes or discards.

mod changes;
mod checkout;
mod error;
mod graft;
mod history;
mod hooks;
mod index;
mod inner;
mod locks;
mod merge;
mod remote;
mod signing;
mod squash;
mod stage;
mod stash;
mod status;
mod trees;
mod worktree;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
pub use changes::FileChange;
pub use error::{GitError, Refusal};
pub use history::{Blob, CommitFacts};
pub use index::{Indexed, copy_index};
pub use merge::TrialMerge;
pub use remote::{PushFailure, Remote};
pub use status::{Change, ChangeState, Status};
pub use trees::{TreeChange, TreeEntry, TreePath};

use crate::store::model::Settings;
use crate::sys::process::{Job, Stream};
use crate::sys::{paths, process, secrets};
use crate::workspace::names::{self, path_from};

/// How long a git command may take. A commit or a push runs the project's git hooks.
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

/// Runs git in one work tree.
#[derive(Clone, Copy)]
pub struct Git<'a> {
    pub top: &'a Path,
    /// The loop that git works for, by whose mark a resume finds processes that a crash left behind.
    pub mark: Option<&'a str>,
    pub stop: &'a dyn Fn() -> bool,
    /// Files whose changes are neither listed nor staged.
    unwatched: &'a [String],
    /// What git hooks may see and reach. With none, git runs no hook.
    settings: Option<&'a Settings>,
    time_limit: Duration,
    /// What has changed, if that is known already.
    seen: Option<&'a Status>,
}

impl<'a> Git<'a> {
    /// The work tree that holds `folder`. One that ignores the folder would never see a change in it, so it is none.
    /// Nor is a repository of dotfiles in the home folder, unless it tracks something there.
    pub fn around(folder: &'a Path) -> Option<Self> {
        let git = folder
            .ancestors()
            .find(|top| top.join(".git").exists())
            .map(Self::at)?;
        if git.top == folder {
            return Some(git);
        }
        let inside = git.in_folder(folder);
        let home = paths::home()
            .ok()
            .and_then(|home| dunce::canonicalize(home).ok());
        let is_outside = if home.is_some_and(|home| home.starts_with(git.top)) {
            inside
                .text(&["ls-files"])
                .is_ok_and(|files| files.is_empty())
        } else {
            git.ignores(folder)
        };
        (!is_outside).then_some(git)
    }

    /// Whether a path is untracked, and a rule ignores it.
    pub fn ignores(&self, path: &Path) -> bool {
        self.text(&["check-ignore", "--quiet", "--", &path.to_string_lossy()])
            .is_ok()
    }

    /// The work tree whose top folder this is.
    pub fn at(top: &'a Path) -> Self {
        Self {
            top,
            mark: None,
            stop: &|| false,
            unwatched: &[],
            settings: None,
            time_limit: TIME_LIMIT,
            seen: None,
        }
    }

    /// Ties git's processes to a loop: they bear its mark, and end when `stop` is true.
    pub fn for_loop(self, id: &'a str, stop: &'a dyn Fn() -> bool) -> Self {
        Self {
            mark: Some(id),
            stop,
            ..self
        }
    }

    /// Leaves these files out of what is listed and staged.
    pub fn overlooking(self, unwatched: &'a [String]) -> Self {
        Self { unwatched, ..self }
    }

    /// Lets git run the repository's hooks, with the tokens and in the sandbox that the settings give them.
    pub fn with_hooks(self, settings: &'a Settings) -> Self {
        Self {
            settings: Some(settings),
            ..self
        }
    }

    /// Gives each command less time than usual.
    fn within(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Runs git in another folder, from which it then writes paths.
    pub fn in_folder(self, folder: &'a Path) -> Self {
        Self {
            top: folder,
            seen: None,
            ..self
        }
    }

    /// The commit that is checked out, or `None` before the first.
    pub fn head(&self) -> Option<String> {
        let in_file = self.loose_branch().map(|(_, tip)| tip);
        in_file.or_else(|| self.resolve("HEAD"))
    }

    /// The id that a revision names, if any.
    pub fn resolve(&self, revision: &str) -> Option<String> {
        self.text(&["rev-parse", "--quiet", "--verify", revision])
            .ok()
    }

    /// The last commit of a local branch, if there is such a branch.
    pub fn tip(&self, branch: &str) -> Option<String> {
        self.resolve(&format!("refs/heads/{branch}"))
    }

    /// The current branch, or `None` on a detached HEAD.
    pub fn branch(&self) -> Option<String> {
        if let Some((name, _)) = self.loose_branch() {
            return Some(name);
        }
        let reference = self.text(&["symbolic-ref", "--quiet", "HEAD"]).ok()?;
        reference.strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// The current branch and its last commit, where two plain files tell them. That saves a process.
    fn loose_branch(&self) -> Option<(String, String)> {
        let head = std::fs::read_to_string(self.folder().ok()?.join("HEAD")).ok()?;
        let name = head.strip_prefix("ref: refs/heads/")?.strip_suffix('\n')?;
        let file = self.common_folder().ok()?.join("refs/heads").join(name);
        let tip = std::fs::read_to_string(file).ok()?.trim_end().to_owned();
        let is_id = [40, 64].contains(&tip.len()) && tip.bytes().all(|it| it.is_ascii_hexdigit());
        is_id.then(|| (name.to_owned(), tip))
    }

    /// Whether an object has a file of its own, as one has that was written since the last `git gc`.
    pub fn has_loose_object(&self, id: &str) -> bool {
        let (Ok(common), Some((folder, name))) = (self.common_folder(), id.split_at_checked(2))
        else {
            return false;
        };
        common.join("objects").join(folder).join(name).exists()
    }

    /// A merge or the like that has been started and not finished.
    pub fn unfinished_operation(&self) -> Result<Option<&'static str>> {
        const MARKS: [(&str, &str); 5] = [
            ("MERGE_HEAD", "merge"),
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        let folder = self.folder()?;
        // In a reftable, two of these are no files.
        let has_reftable = folder.join("reftable").exists();
        let is_in_reftable = |mark| {
            has_reftable
                && ["CHERRY_PICK_HEAD", "REVERT_HEAD"].contains(&mark)
                && self.resolve(mark).is_some()
        };
        Ok(MARKS
            .iter()
            .find(|(mark, _)| folder.join(mark).exists() || is_in_reftable(*mark))
            .map(|&(_, operation)| operation))
    }

    /// Tracked files that differ from HEAD, staged or not.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let entries = self.list(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=no",
        ])?;
        let paths = entries
            .iter()
            .filter_map(|entry| Some(entry.get(3..)?.to_owned()));
        Ok(paths
            .filter(|path| !self.unwatched.contains(path))
            .collect())
    }

    /// Fails unless git has a name and an address to commit with.
    pub fn check_identity(&self) -> Result<()> {
        let identity = self
            .text(&["var", "GIT_COMMITTER_IDENT"])
            .and(self.text(&["var", "GIT_AUTHOR_IDENT"]));
        identity.map(drop).map_err(|_| {
            anyhow!("git does not know who you are; set user.name and user.email in git")
        })
    }

    /// Makes a branch at HEAD, and switches to it.
    pub fn create_branch(&self, name: &str) -> Result<()> {
        self.text(&["switch", "--quiet", "--no-track", "--create", name])
            .map(drop)
    }

    /// What a command prints, without its final newline.
    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        let output = self.run(self.command(arguments), None)?;
        let text = String::from_utf8_lossy(&output);
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }

    /// What a command prints under `-z`, with names as [`names::text`] writes them.
    pub fn list(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let output = self.run(self.command(arguments), None)?;
        let records = output.strip_suffix(b"\0").unwrap_or(&output);
        if records.is_empty() {
            return Ok(Vec::new());
        }
        Ok(records.split(|&byte| byte == 0).map(names::text).collect())
    }

    /// Like [`Self::list`], for names that must reach another program unchanged, UTF-8 or not.
    pub fn paths(&self, arguments: &[&str]) -> Result<Vec<PathBuf>> {
        let output = self.run(self.command(arguments), None)?;
        Ok(output
            .split(|&byte| byte == 0)
            .filter(|name| !name.is_empty())
            .map(path_from)
            .collect())
    }

    /// Where git writes. A linked work tree has a folder of its own, and shares another with the main one.
    pub fn folders(&self) -> Vec<PathBuf> {
        let own = self.folder().and_then(|own| Ok(dunce::canonicalize(own)?));
        let mut folders: Vec<_> = own.into_iter().chain(self.common_folder()).collect();
        folders.dedup();
        folders
    }

    /// The git folder that all worktrees of this repository share.
    pub fn common_folder(&self) -> Result<PathBuf> {
        let own = self.folder()?;
        let common = own.join(
            std::fs::read_to_string(own.join("commondir"))
                .unwrap_or_default()
                .trim(),
        );
        Ok(dunce::canonicalize(&common).unwrap_or(common))
    }

    /// This work tree's own git folder.
    fn folder(&self) -> Result<PathBuf> {
        let usual = self.top.join(".git");
        // In a worktree or submodule it is a file that names the folder. Reading that saves a process for each look.
        let pointer = std::fs::read_to_string(&usual).unwrap_or_default();
        let folder = pointer
            .strip_prefix("gitdir: ")
            .map_or(usual, |path| self.top.join(path.trim_end()));
        if folder.is_dir() {
            Ok(folder)
        } else {
            Ok(self.text(&["rev-parse", "--absolute-git-dir"])?.into())
        }
    }

    /// A git command that gets no CI token. Nearly any can run a hook, and so the agent's code.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command_with_tokens(arguments);
        let passed = self.settings.map_or(&[][..], |settings| &settings.pass_env);
        secrets::withhold(&mut command, passed);
        command
    }

    /// A git command that keeps the CI tokens: for a remote, where a credential helper may need one.
    fn command_with_tokens(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(self.top);
        // Nobody is there to answer a prompt, and ralph reads some of git's messages.
        command.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GCM_INTERACTIVE", "never"),
            ("LANGUAGE", "en"),
        ]);
        command.env("GIT_OPTIONAL_LOCKS", "0");
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(inherited);
        }
        if let Some(mark) = self.mark {
            process::mark(&mut command, mark);
        }
        command
    }

    /// Runs a git command, and gives its standard output.
    fn run(&self, mut command: Command, input: Option<Vec<u8>>) -> Result<Vec<u8>, GitError> {
        const MAX_KEPT: usize = 256 << 20;
        let subcommand = subcommand(&command);
        if subcommand == "diff-tree" {
            // It would read the whole index, and has no use for it.
            command.env("GIT_INDEX_FILE", self.folder()?.join("ralph-no-index"));
        }
        let _hooks = self.route_hooks(&mut command)?;
        let mut job = Job::new(command, self.time_limit).stop_when(self.stop);
        if let Some(input) = input {
            job = job.input(input);
        }
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let exit = job.stream(&mut |stream, bytes| {
            let kept = match stream {
                Stream::Out => &mut stdout,
                Stream::Err => &mut stderr,
            };
            if kept.len() < MAX_KEPT {
                kept.extend_from_slice(bytes);
            }
        });
        let exit = exit.context("ralph needs git on PATH for this")?;
        if exit.is_success() {
            return Ok(stdout);
        }
        let output = [stdout, stderr].concat();
        Err(GitError::Refused(Refusal {
            exit,
            output: secrets::redact(&String::from_utf8_lossy(&output)).into_owned(),
            subcommand,
        }))
    }
}

/// The `push` of `git -c a=b push origin`.
fn subcommand(command: &Command) -> String {
    let mut words = command.get_args().map(|word| word.to_string_lossy());
    let subcommand = words.find(|word| !word.contains('=') && word != "-c");
    subcommand.unwrap_or_default().into_owned()
}
