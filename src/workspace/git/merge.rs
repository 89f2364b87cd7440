//! Takes in other people's commits. Ralph only ever merges, so no history is rewritten.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Git, GitError};
use crate::sys::text;
use crate::workspace::names;

/// What a merge of two commits would come to.
pub enum TrialMerge {
    /// It would give this tree.
    Clean(String),
    Conflicts,
    /// Git cannot tell: it is older than 2.38, or the clone lacks their common history.
    Unknown,
}

/// A file's mode and blob.
type Version = (String, String);

impl Git<'_> {
    /// Gets a commit from a remote, by the name of a reference there, unless it is here already.
    pub fn fetch(&self, remote: &str, reference: &str, sha: &str) -> Result<()> {
        let is_here = || self.resolve(&format!("{sha}^{{commit}}"));
        if is_here().is_some() {
            return Ok(());
        }
        // Git has the tokens here, so it runs no hook.
        let fetch = self.command_with_tokens(&[
            "-c",
            "core.hooksPath=/dev/null",
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            remote,
            reference,
        ]);
        self.run(fetch, None)?;
        is_here().with_context(|| format!("{reference} changed while it was fetched"))?;
        Ok(())
    }

    /// Whether `commit` is `tip` or in its history.
    pub fn contains(&self, tip: &str, commit: &str) -> bool {
        self.text(&["merge-base", "--is-ancestor", commit, tip])
            .is_ok()
    }

    /// Merges two commits in memory.
    pub fn try_merge(&self, ours: &str, theirs: &str) -> TrialMerge {
        let command = self.command(&["merge-tree", "--write-tree", "--name-only", ours, theirs]);
        match self.run(command, None) {
            Ok(tree) => TrialMerge::Clean(String::from_utf8_lossy(&tree).trim().to_owned()),
            Err(GitError::Refused(refusal)) if refusal.output.contains("CONFLICT (") => {
                TrialMerge::Conflicts
            }
            Err(_) => TrialMerge::Unknown,
        }
    }

    /// The commit that an unfinished merge is bringing in.
    pub fn merge_head(&self) -> Option<String> {
        let text = fs::read_to_string(self.folder().ok()?.join("MERGE_HEAD")).ok()?;
        Some(text.trim().to_owned())
    }

    /// Whether the work tree has a commit, in its history or in an unfinished merge.
    pub fn has_taken_in(&self, commit: &str) -> bool {
        self.merge_head().as_deref() == Some(commit) || self.contains("HEAD", commit)
    }

    /// Merges a commit into the work tree, conflicts and all. Unless it is a fast-forward, it is left to be committed.
    pub fn merge(&self, commit: &str) -> Result<()> {
        let in_the_way = self.ignored_files_added_by(commit)?;
        ensure!(
            in_the_way.is_empty(),
            "it would overwrite {}, which git ignores here",
            text::listing(&in_the_way)
        );
        let merged = self.text(&[
            "merge",
            "--quiet",
            "--ff",
            "--no-commit",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
            commit,
        ]);
        if self.merge_head().is_none() {
            merged?;
        }
        Ok(())
    }

    /// The ignored files here whose names `commit` brings along. Git spares them only in a fast-forward.
    fn ignored_files_added_by(&self, commit: &str) -> Result<Vec<String>> {
        let added = |range: &str| {
            self.list(&[
                "diff",
                "-z",
                "--name-only",
                "--no-renames",
                "--diff-filter=A",
                range,
                "--",
            ])
        };
        let lacking: HashSet<_> = added(&format!("HEAD..{commit}"))?.into_iter().collect();
        let mut paths = added(&format!("HEAD...{commit}"))?;
        paths.retain(|path| {
            lacking.contains(path) && names::file(self.top, path).symlink_metadata().is_ok()
        });
        Ok(self.matching_ignore_rules(&paths))
    }

    /// Makes a commit with the files of `commit`, and with `other` in its history too. No branch moves.
    pub fn join(&self, commit: &str, other: &str, message: &str) -> Result<String> {
        let tree = format!("{commit}^{{tree}}");
        self.text(&[
            "commit-tree",
            "-p",
            commit,
            "-p",
            other,
            "-m",
            message,
            &tree,
        ])
    }

    /// Brings the submodules in line with a merge. The next commit would otherwise set them back.
    pub fn update_submodules(&self) -> Result<()> {
        if self.top.join(".gitmodules").exists() {
            let update = self.command_with_tokens(&[
                "-c",
                "core.hooksPath=/dev/null",
                "submodule",
                "--quiet",
                "update",
                "--recursive",
            ]);
            self.run(update, None)?;
        }
        Ok(())
    }

    /// The files that git's index holds as conflicts.
    pub fn unmerged(&self) -> Result<Vec<String>> {
        self.list(&["diff", "-z", "--name-only", "--diff-filter=U"])
    }

    /// Whether a file still has a conflict marker from the merge of `theirs`.
    pub fn has_markers(&self, path: &str, theirs: &str) -> bool {
        let content = fs::read(self.top.join(path)).unwrap_or_default();
        let end = format!(">>>>>>> {theirs}");
        content
            .split(|&byte| byte == b'\n')
            .any(|line| line.starts_with(b"<<<<<<< HEAD") || line.starts_with(end.as_bytes()))
    }

    /// An earlier tree, with the changes that `theirs` brings to `ours`. Where the two clash, those changes win.
    pub fn carry_forward(&self, tree: &str, ours: &str, theirs: &str) -> Result<String> {
        let fork = self.text(&["merge-base", ours, theirs])?;
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let run = |arguments: &[&str], input: Option<Vec<u8>>| {
            let mut command = self.command(arguments);
            command.env("GIT_INDEX_FILE", scratch.path().join("index"));
            self.run(command, input)
        };
        run(
            &["read-tree", "-i", "-m", "--aggressive", &fork, tree, theirs],
            None,
        )?;
        let unmerged = run(&["ls-files", "-z", "--unmerged"], None)?;
        let mut entries = Vec::new();
        for (path, [old, own, new]) in versions(&unmerged) {
            let version = match (old, own, new) {
                (Some(old), Some(own), Some(new)) => {
                    Some(self.merge_versions(&old, &own, new, scratch.path()))
                }
                (None, own, new) => new.or(own),
                // Either they have deleted it, or it is the agent's own new file.
                (Some(_), _, _) => None,
            };
            let removal = format!("0 {}\t", "0".repeat(fork.len()));
            entries.extend([removal.as_bytes(), path, b"\0"].concat());
            if let Some((mode, blob)) = version {
                entries.extend([format!("{mode} {blob}\t").as_bytes(), path, b"\0"].concat());
            }
        }
        run(&["update-index", "-z", "--index-info"], Some(entries))?;
        let tree = run(&["write-tree"], None)?;
        Ok(String::from_utf8_lossy(&tree).trim().to_owned())
    }

    /// Merges one file line by line. What has no lines, such as a picture, is taken whole from `new`.
    fn merge_versions(&self, old: &Version, own: &Version, new: Version, folder: &Path) -> Version {
        let merge = || -> Result<String> {
            let mut command = self.command(&["merge-file", "--stdout", "--theirs"]);
            for (name, (_, blob)) in [("own", own), ("old", old), ("new", &new)] {
                let content = self.run(self.command(&["cat-file", "blob", blob]), None)?;
                fs::write(folder.join(name), content)?;
                command.arg(folder.join(name));
            }
            let merged = self.run(command, None)?;
            let store = self.command(&["hash-object", "-w", "--stdin"]);
            let blob = self.run(store, Some(merged))?;
            Ok(String::from_utf8_lossy(&blob).trim().to_owned())
        };
        match merge() {
            Ok(blob) => (new.0, blob),
            Err(_) => new,
        }
    }
}

/// Reads `git ls-files --unmerged`: for each path, its version at the fork, in ours and in theirs.
fn versions(listing: &[u8]) -> BTreeMap<&[u8], [Option<Version>; 3]> {
    let mut files = BTreeMap::<_, [Option<Version>; 3]>::new();
    for entry in listing.split(|&byte| byte == 0) {
        let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else {
            continue;
        };
        let fields = String::from_utf8_lossy(&entry[..tab]);
        let fields: Vec<_> = fields.split(' ').collect();
        let (mode, blob, side) = match fields[..] {
            [mode, blob, "1"] => (mode, blob, 0),
            [mode, blob, "2"] => (mode, blob, 1),
            [mode, blob, "3"] => (mode, blob, 2),
            _ => continue,
        };
        files.entry(&entry[tab + 1..]).or_default()[side] = Some((mode.into(), blob.into()));
    }
    files
}
