//! Reads commits, and the files that they bring.

use anyhow::{Context, Result};

use super::{Git, TreeEntry};
use crate::workspace::memo::Memo;
use crate::workspace::names;

thread_local! {
    static LAST_COMMIT: Memo<CommitFacts> = const { Memo::new() };
}

/// What a commit says of itself.
#[derive(Clone)]
pub struct CommitFacts {
    pub id: String,
    pub tree: String,
    pub parents: Vec<String>,
    pub message: String,
}

/// Commits that no remote has.
#[derive(Default)]
pub struct LocalCommits {
    pub commits: Vec<CommitFacts>,
    /// The older commits that they build on.
    pub bases: Vec<String>,
}

/// A path that a commit has changed. A merge changes only what differs from all of its parents.
pub struct Written {
    pub commit: String,
    pub path: String,
    /// `None` if the commit deleted it.
    pub entry: Option<TreeEntry>,
    pub is_new: bool,
}

/// A file's content, as git stores it.
#[derive(Clone)]
pub struct Blob {
    pub id: String,
    pub size: u64,
}

impl Git<'_> {
    /// The commit with this full id.
    pub fn commit_facts(&self, id: &str) -> Result<CommitFacts> {
        let read = || {
            let commit = self.describe(&["--max-count=1", id])?.pop();
            commit.with_context(|| format!("git cannot read the commit {id}"))
        };
        LAST_COMMIT.with(|memo| memo.get_or_ask(Some(id.into()), read))
    }

    /// The commits that `git rev-list` lists for these arguments.
    pub fn describe(&self, arguments: &[&str]) -> Result<Vec<CommitFacts>> {
        let format = ["rev-list", "--format=%x00%H%n%T%n%P%n%B%x00"];
        let listed = self.text(&[&format, arguments, &["--"]].concat())?;
        let parse = |record: &str| {
            let mut lines = record.splitn(4, '\n');
            Some(CommitFacts {
                id: lines.next()?.into(),
                tree: lines.next()?.into(),
                parents: lines.next()?.split_whitespace().map(Into::into).collect(),
                message: lines.next()?.into(),
            })
        };
        let records = listed.split('\0').skip(1).step_by(2);
        Ok(records.filter_map(parse).collect())
    }

    /// The commits of `tip`, oldest first, that are neither on a remote nor behind one of `known`.
    pub fn local_commits(&self, tip: &str, known: &[&str]) -> Result<LocalCommits> {
        let range = ["--ignore-missing", "--reverse", tip, "--not", "--remotes"];
        let commits = self.describe(&[&range, known].concat())?;
        let mut bases: Vec<_> = commits.iter().flat_map(|it| it.parents.clone()).collect();
        bases.retain(|parent| commits.iter().all(|commit| commit.id != *parent));
        bases.sort();
        bases.dedup();
        Ok(LocalCommits { commits, bases })
    }

    /// What each of these commits has changed.
    pub fn written_by(&self, commits: &[CommitFacts]) -> Result<Vec<Written>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let diff = self.command(&[
            "diff-tree",
            "--stdin",
            "-r",
            "-z",
            "-c",
            "--raw",
            "--root",
            "--no-renames",
            "--ignore-submodules=none",
        ]);
        let ids: String = commits.iter().map(|it| format!("{}\n", it.id)).collect();
        let output = self.run(diff, Some(ids.into()))?;
        let mut fields = output.split(|&byte| byte == 0).map(names::text);
        let mut commit = String::new();
        let mut written = Vec::new();
        while let Some(field) = fields.next() {
            // A record has a colon, a mode and an id for each parent. The commit's own mode and id follow theirs.
            let parents = field.bytes().take_while(|&byte| byte == b':').count();
            if parents == 0 {
                commit = field;
                continue;
            }
            let words: Vec<_> = field[parents..].split(' ').collect();
            if let (Some(mode), [.., id, status], Some(path)) =
                (words.get(parents), &words[..], fields.next())
            {
                written.push(Written {
                    commit: commit.clone(),
                    path,
                    entry: TreeEntry::parse(mode, id),
                    is_new: status.chars().all(|letter| letter == 'A'),
                });
            }
        }
        Ok(written)
    }

    /// The blob that each of these names stands for, such as `HEAD:README`, if there is one.
    pub fn find_blobs(&self, wanted: &[String]) -> Result<Vec<Option<Blob>>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let mut input = Vec::new();
        for name in wanted {
            // Git reads a name to the end of its line, so one with a line break cannot be asked for.
            if !name.contains('\n') {
                input.extend(names::bytes(name));
            }
            input.push(b'\n');
        }
        let output = self.run(self.command(&["cat-file", "--batch-check"]), Some(input))?;
        let parse = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [id, "blob", size] => Some(Blob {
                id: id.into(),
                size: size.parse().ok()?,
            }),
            _ => None,
        };
        let output = String::from_utf8_lossy(&output);
        Ok(output.lines().map(parse).collect())
    }

    /// Hands each blob's place in the list and its content to `visit`, with only a few in memory at once.
    pub fn visit_blobs(&self, blobs: &[Blob], mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
        const BATCH_SIZE: u64 = 32 << 20;
        let mut next = 0;
        while next < blobs.len() {
            let mut size = 0;
            let mut batch = Vec::new();
            for blob in &blobs[next..] {
                batch.push(blob.id.as_str());
                size += blob.size;
                if size >= BATCH_SIZE {
                    break;
                }
            }
            for content in self.read_blobs(&batch)? {
                visit(next, &content);
                next += 1;
            }
        }
        Ok(())
    }

    /// Whether this repository has the commit, and knows of no remote that does.
    pub fn is_unpushed(&self, commit: &str) -> bool {
        let ask = [
            "rev-list",
            "--max-count=1",
            commit,
            "--not",
            "--remotes",
            "--",
        ];
        self.text(&ask).is_ok_and(|commits| !commits.is_empty())
    }
}
