//! Keeps a loop's agent, and the code that it has written, from acting as the user.

use std::env;

use anyhow::{Result, bail};

use crate::store::Record;
use crate::sys::process;
use crate::{hosts, store};

/// Fails if a loop of this state folder has started this process, through its agent, a check or a git hook.
pub fn require_user() -> Result<()> {
    if let Some(record) = marking_loop().or_else(hosting_loop) {
        bail!(
            "this command is for the user, and it was run from inside loop {}. An agent that needs a person says so in \
             its reply. A person can run it in another terminal, and a test of ralph can set RALPH_HOME to a folder of \
             its own",
            record.id
        );
    }
    Ok(())
}

/// The loop whose mark this process bears. Ralph marks all that it starts for a loop, other than `on_event`.
fn marking_loop() -> Option<Record> {
    process::own_marks()
        .iter()
        .find_map(|mark| store::find(mark).ok())
}

/// The loop in whose CLI the model has run this process. Ralph does not start that CLI, so it cannot mark it.
fn hosting_loop() -> Option<Record> {
    let is_set = |variable| env::var_os(variable).is_some();
    // The user's `on_event` command descends from the CLI too.
    if is_set("RALPH_EVENT") {
        return None;
    }
    let adapters = hosts::ALL
        .iter()
        .filter(|adapter| is_set(adapter.shell_variable));
    let hosts: Vec<_> = adapters.map(|adapter| adapter.host).collect();
    if hosts.is_empty() {
        return None;
    }
    store::in_conversations().into_iter().find(|record| {
        record
            .driver
            .host()
            .is_some_and(|host| hosts.contains(&host))
            && record.is_live()
            && record.attachment.owner.is_some_and(|cli| cli.is_ancestor())
    })
}
