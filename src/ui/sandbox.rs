//! What confines the agent's code, and what is left open.

use std::path::PathBuf;

use crate::store::model::{Driver, Loop, SandboxSettings};

/// The line on the sandbox at a loop's start, if there is anything to say.
pub fn at_start(state: &Loop) -> Option<String> {
    let is_agent_confined = matches!(&state.driver, Driver::Terminal(agent) if agent.sandbox);
    if is_agent_confined && !state.settings.sandbox.enabled {
        return Some(
            "--sandbox confines only the agent. Checks, git hooks and local CI run its code with your rights; \
             --sandbox-checks confines those."
                .into(),
        );
    }
    describe(&state.settings.sandbox)
}

/// What a sandbox that is on lets through.
pub fn describe(sandbox: &SandboxSettings) -> Option<String> {
    if !sandbox.enabled {
        return None;
    }
    let start = "Sandbox: checks, git hooks and local CI run";
    if !sandbox.wrapper.is_empty() {
        return Some(format!("{start} through `{}`.", sandbox.wrapper.join(" ")));
    }
    let network = if sandbox.network { "the" } else { "no" };
    let mut line = format!("{start} in bubblewrap, with {network} network.");
    for (verb, paths) in [("write to", &sandbox.writable), ("read", &sandbox.readable)] {
        if !paths.is_empty() {
            line += &format!(" They may also {verb} {}.", all(paths));
        }
    }
    Some(line)
}

fn all(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    names.join(", ")
}
