//! Notices another program called `ralph`. Several other loops install one.

use std::{env, fs};

use crate::hosts::install::finding::SetupFinding;
use crate::sys::terminal;

/// Warns if typing `ralph` would start something else. That program is never run, since it might start a loop.
pub fn warn() {
    if let Some(finding) = find() {
        terminal::print_error(&format!("PATH:\n{finding}"));
    }
}

fn find() -> Option<SetupFinding> {
    let first = which::which("ralph").ok()?;
    let own = env::current_exe().and_then(dunce::canonicalize).ok()?;
    let size = |path| fs::metadata(path).map(|file| file.len()).ok();
    let is_same = dunce::canonicalize(&first).is_ok_and(|target| target == own)
        || (size(&first) == size(&own) && fs::read(&first).ok() == fs::read(&own).ok());
    let folder = own.parent()?.display();
    (!is_same).then(|| {
        SetupFinding::warning(
            format!(
                "typing `ralph` starts {}, which is another program or another version of this one",
                first.display()
            ),
            format!("remove it, or put {folder} before it on PATH; installed hooks use the full path, and work either way"),
        )
    })
}
