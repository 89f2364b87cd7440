//! The user's git hooks, which no commit holds and so no diff shows.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::git::Git;
use super::{names, stamps};
use crate::store::model::Stamps;
use crate::sys::text;

/// The hooks in git's own folder, and the setting that would put others in their place.
pub fn stamps(git: Git) -> Result<Stamps> {
    let common = git.common_folder()?;
    let entries = fs::read_dir(common.join("hooks"))
        .into_iter()
        .flatten()
        .flatten();
    let mut found = Stamps::new();
    for entry in entries {
        let name = names::of(entry.file_name().as_ref());
        if !name.ends_with(".sample")
            && is_executable(&entry.path())
            && let Some(stamp) = stamps::stamp(&entry.path())
        {
            found.insert(name, stamp);
        }
    }
    // Reading the file saves a process in each turn.
    let settings = fs::read(common.join("config")).unwrap_or_default();
    let settings = String::from_utf8_lossy(&settings).to_lowercase();
    let lines = settings.lines().filter(|line| line.contains("hookspath"));
    found.insert(
        "core.hooksPath".into(),
        text::fingerprint(lines.collect::<String>()),
    );
    Ok(found)
}

/// What the user should know about hooks that would run in their own work tree, and will not in this one.
pub fn warning_for_worktree(
    home: Git,
    worktree: Git,
    commits_through_hooks: bool,
) -> Option<String> {
    let folder = home.text(&["rev-parse", "--git-path", "hooks"]).ok()?;
    let has_hook = |folder: &Path| {
        let hooks = ["pre-commit", "commit-msg", "pre-push"];
        hooks.iter().any(|hook| is_executable(&folder.join(hook)))
    };
    if !has_hook(&home.top.join(&folder)) {
        return None;
    }
    if !commits_through_hooks {
        return Some(
            "Your git hooks do not run for the commit that keeps a worktree's work.".into(),
        );
    }
    let own = worktree.text(&["rev-parse", "--git-path", "hooks"]).ok()?;
    (!has_hook(&worktree.top.join(own))).then(|| {
        format!(
            "Your git hooks do not run in the worktree, which lacks {folder} (core.hooksPath); make that folder in `setup`."
        )
    })
}

fn is_executable(file: &Path) -> bool {
    let Ok(facts) = fs::metadata(file) else {
        return false;
    };
    #[cfg(unix)]
    return std::os::unix::fs::PermissionsExt::mode(&facts.permissions()) & 0o100 != 0;
    #[cfg(not(unix))]
    facts.is_file()
}
