//! The tests and check scripts that the user has not committed. No tree holds them, and they are originals all the same.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::paths::Role;
use super::reach::Reach;
use super::work::Work;
use crate::store::model::{Baseline, Check, TreeId};
use crate::workspace::git::{Git, TreeEntry};

/// A larger file is not kept.
const MAX_SIZE: u64 = 2 << 20;

/// Stores them in git's objects before the first turn, and notes them in the baseline.
pub fn keep_untracked(
    git: Git,
    project: &Path,
    baseline: &mut Baseline,
    checks: &[Check],
) -> Result<()> {
    let Some(tree) = &baseline.tree else {
        return Ok(());
    };
    if baseline.left_out.is_empty() || checks.is_empty() {
        return Ok(());
    }
    let work = Work::new(git, tree, tree)?;
    let reach = Reach::of(&work, &super::folder_of(git, project), checks)?;
    let mut paths = Vec::new();
    let mut modes = Vec::new();
    for path in baseline.left_out.keys() {
        let Ok(metadata) = git.top.join(path).symlink_metadata() else {
            continue;
        };
        let is_original = Role::of(path).is_test() || reach.files.contains(path);
        let is_output = path.contains("__pycache__/")
            || path.contains("node_modules/")
            || path.contains("site-packages/");
        let is_private = crate::workspace::kinds::is_private(path);
        if is_original
            && !is_output
            && !is_private
            && metadata.is_file()
            && metadata.len() <= MAX_SIZE
            && !path.contains(['\n', '\r', '"'])
        {
            paths.push(path.as_str());
            modes.push(TreeEntry::mode_of(&metadata));
        }
    }
    let ids = git.write_files(&paths)?;
    let entries = modes
        .iter()
        .zip(ids)
        .map(|(mode, id)| format!("{mode} {id}"));
    let kept: BTreeMap<_, _> = paths
        .iter()
        .map(|&path| path.to_owned())
        .zip(entries)
        .collect();
    baseline.untracked_tests = kept;
    Ok(())
}

/// The two trees with those files in them: the first with all, and the second with those that are still as they were.
pub fn add_to_trees(
    git: Git,
    baseline: &Baseline,
    began: &TreeId,
    now: &TreeId,
) -> Result<(TreeId, TreeId)> {
    let mut all = Vec::new();
    for (path, entry) in &baseline.untracked_tests {
        let entry = entry
            .split_once(' ')
            .and_then(|(mode, id)| TreeEntry::parse(mode, id));
        all.push((path.as_bytes().into(), entry));
    }
    if all.is_empty() {
        return Ok((began.clone(), now.clone()));
    }
    let began = git.edit_tree(began, &all)?;
    all.retain(|(path, _)| baseline.is_untouched(&path.text));
    Ok((began.into(), git.edit_tree(now, &all)?.into()))
}
