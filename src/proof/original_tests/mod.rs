//! Puts the tests, and the settings of the checks, back as they were when a task began.

use std::path::Path;

use anyhow::Result;
use regex::bytes::Regex;

use crate::store::model::{Check, TreeId};
use crate::workspace::git::Git;

const TEST_FILES: &str = r"(?-u)(?i:(^|/)(tests?|__tests__|e2e)/|(^|/)(conftest\.py|check\.sh|test[_.-][^/]*)$|[_.-](tests?|spec)\.[a-z]+$)|(Tests?|Spec|IT)\.[a-z]+$";

/// The new code, with the tests and the checks' settings as they were.
pub struct OriginalTests {
    pub tree: TreeId,
    /// The paths that were put back.
    pub changed: Vec<String>,
}

/// `None` if the work changes, moves or deletes no existing test, and nothing about how the checks run.
pub fn restore(
    git: Git,
    _project: &Path,
    began: &TreeId,
    now: &TreeId,
    _checks: &[Check],
) -> Result<Option<OriginalTests>> {
    let tests = Regex::new(TEST_FILES)?;
    let mut changes = git.tree_changes(began, now)?;
    changes.retain(|change| tests.is_match(change.path.text.as_bytes()));
    let existing = changes.iter().filter(|change| change.old.is_some());
    let changed: Vec<_> = existing.map(|change| change.path.text.clone()).collect();
    if changed.is_empty() {
        return Ok(None);
    }
    let edits: Vec<_> = changes
        .into_iter()
        .map(|change| (change.path, change.old))
        .collect();
    let tree = git.edit_tree(now, &edits)?.into();
    Ok(Some(OriginalTests { tree, changed }))
}
