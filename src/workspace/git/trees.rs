//! Reads, edits and checks out git trees. The user's index, refs and files stay as they are.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Git;

/// A file, link or submodule in a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    pub mode: String,
    pub id: String,
}

impl TreeEntry {
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    /// The mode that git would give a file.
    pub fn mode_of(metadata: &fs::Metadata) -> &'static str {
        #[cfg(unix)]
        let is_executable = std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0;
        #[cfg(not(unix))]
        let is_executable = !metadata.is_file();
        if is_executable { "100755" } else { "100644" }
    }

    /// The entry that git writes so, or `None` for the zeroes that stand for no entry.
    pub fn parse(mode: &str, id: &str) -> Option<Self> {
        (mode != "000000").then(|| Self {
            mode: mode.into(),
            id: id.into(),
        })
    }
}

/// A path from the top of a tree, as text to judge it by and as the bytes that git knows it by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TreePath {
    pub text: String,
    bytes: Vec<u8>,
}

impl From<&[u8]> for TreePath {
    fn from(bytes: &[u8]) -> Self {
        Self {
            text: crate::workspace::names::text(bytes),
            bytes: bytes.into(),
        }
    }
}

/// A path whose entry differs between two trees.
#[derive(Clone, Debug)]
pub struct TreeChange {
    pub path: TreePath,
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
}

impl Git<'_> {
    /// What differs between two trees. A move is a deletion and an addition.
    pub fn tree_changes(&self, old: &str, new: &str) -> Result<Vec<TreeChange>> {
        let diff = self.command(&["diff-tree", "-r", "-z", "--no-renames", old, new]);
        let output = self.run(diff, None)?;
        let mut fields = output.split(|&byte| byte == 0);
        let mut changes = Vec::new();
        while let (Some(record), Some(path)) = (fields.next(), fields.next()) {
            let record = String::from_utf8_lossy(record);
            let words: Vec<_> = record.trim_start_matches(':').split(' ').collect();
            if let [old_mode, new_mode, old_id, new_id, _] = words[..] {
                changes.push(TreeChange {
                    path: path.into(),
                    old: TreeEntry::parse(old_mode, old_id),
                    new: TreeEntry::parse(new_mode, new_id),
                });
            }
        }
        Ok(changes)
    }

    /// Every entry of a tree, by its path.
    pub fn tree_entries(&self, tree: &str) -> Result<Vec<(String, TreeEntry)>> {
        let records = self.list(&["ls-tree", "-r", "-z", "--full-tree", tree])?;
        let parse = |record: &String| {
            let (facts, path) = record.split_once('\t')?;
            let entry = TreeEntry::parse(facts.split(' ').next()?, facts.rsplit(' ').next()?)?;
            Some((path.to_owned(), entry))
        };
        Ok(records.iter().filter_map(parse).collect())
    }

    /// The contents of these blobs, in the same order, from one process.
    pub fn read_blobs(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let read = self.command(&["cat-file", "--batch=%(objectsize)"]);
        let output = self.run(read, Some((ids.join("\n") + "\n").into()))?;
        let mut rest = &output[..];
        let mut next = || {
            let (header, body) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            let size: usize = str::from_utf8(header).ok()?.trim().parse().ok()?;
            rest = body.get(size + 1..)?;
            Some(body[..size].to_vec())
        };
        ids.iter()
            .map(|id| next().with_context(|| format!("git cannot read the file {id}")))
            .collect()
    }

    /// Stores these bytes as they are, and gives their id.
    pub fn write_blob(&self, bytes: Vec<u8>) -> Result<String> {
        let write = self.command(&["hash-object", "-w", "--no-filters", "--stdin"]);
        let id = self.run(write, Some(bytes))?;
        Ok(String::from_utf8_lossy(&id).trim().to_owned())
    }

    /// Stores these files as a commit would, and gives their ids. No path may have a line break or a quote in it.
    pub fn write_files(&self, paths: &[&str]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let write = self.command(&["hash-object", "-w", "--stdin-paths"]);
        let ids = self.run(write, Some(paths.join("\n").into()))?;
        Ok(String::from_utf8_lossy(&ids)
            .lines()
            .map(str::to_owned)
            .collect())
    }

    /// A tree like `tree`, with these entries set, or removed where there is none.
    pub fn edit_tree(&self, tree: &str, edits: &[(TreePath, Option<TreeEntry>)]) -> Result<String> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let index = scratch.path().join("index");
        let mut records = Vec::new();
        for (path, entry) in edits {
            match entry {
                Some(entry) => records.extend(format!("{} {}\t", entry.mode, entry.id).bytes()),
                None => records.extend(format!("0 {}\t", "0".repeat(tree.len())).bytes()),
            }
            records.extend(&path.bytes);
            records.push(0);
        }
        let run = |arguments: &[&str], input| {
            let mut command = self.command(&[&WHOLE_INDEX, arguments].concat());
            command.env("GIT_INDEX_FILE", &index);
            self.run(command, input)
        };
        run(&["read-tree", tree], None)?;
        run(&["update-index", "-z", "--index-info"], Some(records))?;
        let edited = run(&["write-tree", "--missing-ok"], None)?;
        Ok(String::from_utf8_lossy(&edited).trim().to_owned())
    }

    /// Makes `folder` a repository of its own, with this one's HEAD, branches and tags, and all the files of `tree`.
    /// It borrows this one's objects, and has no remote.
    pub fn copy_with_tree(&self, tree: &str, folder: &Path) -> Result<()> {
        self.copy_history(folder)?;
        self.check_out_whole(tree, folder)
    }

    /// Like [`Self::copy_with_tree`], with no files and no index.
    pub(super) fn copy_history(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let copy = self.in_folder(folder);
        let format = self.text(&["rev-parse", "--show-object-format"])?;
        let mut init =
            copy.command(&["init", "--quiet", "--template=", "--object-format", &format]);
        // Only this format has the two plain files that are written below.
        init.env("GIT_DEFAULT_REF_FORMAT", "files");
        copy.run(init, None)?;

        let common = self.common_folder()?;
        let own = folder.join(".git");
        let objects = crate::sys::paths::slashed(&common.join("objects"));
        fs::write(own.join("objects/info/alternates"), objects + "\n")?;
        fs::create_dir_all(own.join("info"))?;
        for name in ["shallow", "info/exclude", "info/attributes"] {
            if common.join(name).is_file() {
                fs::copy(common.join(name), own.join(name))?;
            }
        }
        let refs = self.command(&[
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        ]);
        fs::write(own.join("packed-refs"), self.run(refs, None)?)?;
        let branch = self.branch().map(|name| format!("ref: refs/heads/{name}"));
        if let Some(head) = branch.or_else(|| self.head()) {
            fs::write(own.join("HEAD"), head + "\n")?;
        }
        Ok(())
    }

    /// Writes every file of `tree` into the repository at `folder`, or fails.
    fn check_out_whole(&self, tree: &str, folder: &Path) -> Result<()> {
        let run = |arguments: &[&str]| self.run_on_copy(folder, arguments, None);
        run(&[
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            tree,
        ])?;
        let missing = run(&["ls-files", "--deleted"])?;
        let missing = String::from_utf8_lossy(&missing);
        ensure!(
            missing.is_empty(),
            "git left {} out of a checkout; if this is a partial clone, its remote must be in reach",
            missing.lines().next().unwrap_or_default()
        );
        Ok(())
    }

    /// Runs git on the files and the index of the copy at `folder`. This repository does it, as only it has the
    /// filters, and can fetch what a partial clone lacks.
    pub(super) fn run_on_copy(
        &self,
        folder: &Path,
        arguments: &[&str],
        input: Option<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let mut command = self.command_with_tokens(&[&WHOLE_INDEX, arguments].concat());
        command.current_dir(folder);
        command.env("GIT_DIR", self.folder()?);
        command.env("GIT_WORK_TREE", folder);
        command.env("GIT_INDEX_FILE", folder.join(".git/index"));
        Ok(self.run(command, input)?)
    }

    /// The names of what git ignores. A folder that holds only such files is one entry, with a slash at its end.
    pub fn ignored_entries(&self) -> Result<Vec<String>> {
        self.list(&[
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ])
    }

    /// The files and whole folders that git ignores.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let entries = self.paths(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignored=matching",
            "--untracked-files=all",
            "--ignore-submodules=all",
        ])?;
        let ignored = |entry: &PathBuf| {
            let name = entry.as_os_str().as_encoded_bytes().strip_prefix(b"!! ")?;
            Some(super::path_from(name))
        };
        Ok(entries.iter().filter_map(ignored).collect())
    }
}

/// Options for an index of ralph's own: one file that lists every path, whatever the user's settings.
const WHOLE_INDEX: [&str; 10] = [
    "-c",
    "core.sparseCheckout=false",
    "-c",
    "index.sparse=false",
    "-c",
    "core.splitIndex=false",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "core.hooksPath=/dev/null",
];
