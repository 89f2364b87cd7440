//! Cargo goes by the times of files, so two trees that share a build folder would run each other's code.

use std::env;
use std::path::Path;
use std::process::Command;

/// Has Cargo build inside the work tree at `top`, for a command in `project`. A folder that the command has been
/// given already stays.
pub fn build_inside(command: &mut Command, top: &Path, project: &Path) {
    let is_workspace =
        |folder: &&Path| folder.starts_with(top) && folder.join("Cargo.lock").exists();
    let workspace = project.ancestors().filter(is_workspace).last();
    for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        let is_given = command.get_envs().any(|(given, _)| given == name);
        if !is_given && (workspace.is_some() || env::var_os(name).is_some()) {
            command.env(name, workspace.unwrap_or(project).join("target"));
        }
    }
}
