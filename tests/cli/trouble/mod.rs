//! Trouble that no edit can cure costs no turn, and no state spins.

mod commits;
mod crowds;
mod pushes;
mod repeats;
mod state;
mod unruly;

use crate::sandbox::Sandbox;

const BRANCH: &str = "ralph/fix-the-parser";

/// A published project with a list of two tasks.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", "- [ ] Alpha\n- [ ] Beta\n");
    sandbox.publish();
    sandbox
}

/// The options of a committing loop, and then these.
fn with_ci<'a>(options: &[&'a str]) -> Vec<&'a str> {
    [
        &["--ci-provider=local", "--check=test ! -e broken"],
        options,
    ]
    .concat()
}

/// The subjects of the loop's commits on the remote, oldest first.
fn pushed(sandbox: &Sandbox) -> String {
    let range = format!("main..{BRANCH}");
    sandbox.remote(&["log", "--reverse", "--format=%s", &range])
}
