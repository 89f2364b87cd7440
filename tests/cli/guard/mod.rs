//! What never enters history, and whose file is whose.

mod checkouts;
mod hazards;
mod owners;
mod worktrees;

use crate::sandbox::Sandbox;

const BRANCH: &str = "ralph/fix-the-parser";
const CI: &[&str] = &["--ci-provider=local", "--check=true"];
/// In two parts, so that this file holds no token.
const KEY: &str = concat!("ghp_", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
/// Undoes the agent's commits, if its prompt says how.
const UNDO: &str = r"$(sed -n 's/.*`\(git reset [0-9a-f]*\)`.*/\1 -q/p' ../prompt-$N)";

fn project() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("OUT", &sandbox.root.display().to_string());
    sandbox.write("tracked", "0\n");
    sandbox.publish();
    sandbox
}

/// Every path that any commit on the remote has held.
fn ever_pushed(sandbox: &Sandbox) -> String {
    let log = sandbox.remote(&["log", "--all", "--format=", "--name-only"]);
    let paths: std::collections::BTreeSet<_> = log.lines().collect();
    Vec::from_iter(paths).join(" ")
}

fn flags(sandbox: &Sandbox) -> String {
    sandbox.status()["flags"].to_string()
}
