//! Spells a sandbox as bubblewrap's arguments.

use std::path::Path;
use std::process::Command;

use super::mounts::{Mount, Mounts};

/// The `bwrap` command, to which the command to confine is still to be added.
pub fn command(program: &Path, mounts: &Mounts, has_network: bool) -> Command {
    let mut command = Command::new(program);
    // Root would keep the right to undo the mounts.
    command.args(["--unshare-all", "--cap-drop", "ALL"]);
    command.args(["--die-with-parent", "--new-session"]);
    if has_network {
        command.arg("--share-net");
    }
    command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    let mut hidden_folders = Vec::new();
    for (path, mount) in mounts.iter() {
        match mount {
            Mount::ReadOnly => command.arg("--ro-bind-try").arg(path),
            Mount::Writable => command.arg("--bind-try").arg(path),
            Mount::Link => match dunce::canonicalize(path) {
                Ok(target) => command.arg("--symlink").arg(target),
                Err(_) => continue,
            },
            Mount::Temporary => command.arg("--tmpfs"),
            Mount::Hidden if path.is_dir() => {
                hidden_folders.push(path);
                command.arg("--tmpfs")
            }
            Mount::Hidden => command.args(["--dev-bind", "/dev/null"]),
        };
        command.arg(path);
    }
    // Only now, as a worktree or a scratch copy is mounted inside ralph's hidden state.
    for folder in hidden_folders {
        command.arg("--remount-ro").arg(folder);
    }
    command.args(["--setenv", "TMPDIR", "/tmp", "--"]);
    command
}
