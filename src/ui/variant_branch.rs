//! What one variant left on its branch.

use serde_json::{Value, json};

use crate::store::model::{DiffStat, Loop, Place, Worktree};
use crate::sys::text;

/// The size of a change, such as `+3 -1 in 2 files`.
pub fn size(diff: DiffStat) -> String {
    match diff.files {
        0 => "none".into(),
        files => format!(
            "+{} -{} in {}",
            diff.added,
            diff.removed,
            text::count(files, "file")
        ),
    }
}

/// Where the work is once the loop has ended.
pub fn whereabouts(worktree: &Worktree) -> Option<String> {
    let diff = size(worktree.diff.filter(|diff| diff.files > 0)?);
    let branch = &worktree.branch;
    Some(format!(
        "Its work ({diff}) is on a branch; to take it: git merge {branch}"
    ))
}

pub fn json(state: &Loop) -> Option<Value> {
    let run = state.run.as_ref()?;
    Some(json!({
        "run": run.id,
        "number": run.number,
        "of": run.of,
        "won": run.place == Some(Place::Won),
        "diff": state.worktree.as_ref().and_then(|worktree| worktree.diff),
    }))
}
