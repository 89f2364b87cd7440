//! Makes Python import a copy of a project, where an editable install (`pip install -e`) names the project itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const COPY_VARIABLE: &str = "RALPH_COPY";

/// Sends Python's imports from some folders to the same places in another.
pub struct ImportRedirect {
    originals: Vec<PathBuf>,
    copy: PathBuf,
    /// Holds the module that does it. It is in the copy's git folder, where no check looks, and a sandbox can read.
    module_folder: PathBuf,
}

impl ImportRedirect {
    /// `copy` is the top of a git work tree.
    pub fn new(originals: Vec<PathBuf>, copy: &Path) -> Self {
        // In a linked worktree, `.git` is a file that names the folder.
        let pointer = fs::read_to_string(copy.join(".git")).unwrap_or_default();
        let git_folder = pointer
            .trim_end()
            .strip_prefix("gitdir: ")
            .unwrap_or(".git");
        Self {
            originals,
            copy: copy.to_owned(),
            module_folder: copy.join(git_folder).join("ralph-python"),
        }
    }

    /// Writes the module.
    pub fn install(&self) -> io::Result<()> {
        fs::create_dir_all(&self.module_folder)?;
        fs::write(
            self.module_folder.join("sitecustomize.py"),
            include_str!("sitecustomize.py"),
        )
    }

    /// Has every Python that a command starts load the module. Of two redirects for one command, the first holds.
    pub fn apply(&self, command: &mut Command) {
        if command.get_envs().any(|(name, _)| name == COPY_VARIABLE) {
            return;
        }
        let own_path = match command.get_envs().find(|&(name, _)| name == "PYTHONPATH") {
            Some((_, value)) => value.map(OsString::from),
            None => env::var_os("PYTHONPATH"),
        };
        let mut path = vec![self.module_folder.clone()];
        if let Some(own_path) = own_path.filter(|path| !path.is_empty()) {
            path.extend(env::split_paths(&own_path));
        }
        if let (Ok(path), Ok(originals)) = (env::join_paths(path), env::join_paths(&self.originals))
        {
            command.env("PYTHONPATH", path);
            command.env(COPY_VARIABLE, &self.copy);
            command.env("RALPH_COPY_OF", originals);
        }
    }
}
