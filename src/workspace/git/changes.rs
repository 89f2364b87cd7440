//! Compares git trees file by file, and reads the files' versions.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Context, Result};

use super::Git;

thread_local! {
    /// The last answers of [`Git::changes_of_each`], by question. Each turn asks about every task that is done.
    static COMPARED: RefCell<HashMap<String, Vec<FileChange>>> = RefCell::default();
}

/// A file that differs between two trees, with the id of its content in each. `None` where it does not exist.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Git<'_> {
    /// The files that differ in each pair of trees, which are given by their ids.
    pub fn changes_of_each(&self, pairs: &[(&str, &str)]) -> Result<Vec<Vec<FileChange>>> {
        let questions: Vec<_> = pairs
            .iter()
            .map(|(from, to)| format!("{from} {to}\n"))
            .collect();
        let mut known = COMPARED.take();
        let mut new = questions.clone();
        new.retain(|question| !known.contains_key(question));
        if !new.is_empty() {
            let answers = self.compare(&new)?;
            known.extend(new.into_iter().zip(answers));
        }
        let answer = |question| known.get(question).cloned().unwrap_or_default();
        let answers = questions.iter().map(answer).collect();
        let asked = questions.iter().filter_map(|it| known.remove_entry(it));
        COMPARED.set(asked.collect());
        Ok(answers)
    }

    /// Puts these lines to one `git diff-tree`.
    fn compare(&self, questions: &[String]) -> Result<Vec<Vec<FileChange>>> {
        let command = self.command(&["diff-tree", "-r", "-z", "--no-renames", "--stdin"]);
        let output = self.run(command, Some(questions.concat().into()))?;
        let output = String::from_utf8_lossy(&output);
        let mut rest = &*output;
        let mut all = Vec::new();
        for question in questions {
            // Git repeats each question before its answer, unless it lacks one of the trees.
            rest = rest
                .strip_prefix(question)
                .context("git no longer has an earlier state of the files")?;
            let mut changes = Vec::new();
            while let Some((change, after)) = first_change(rest) {
                changes.push(change);
                rest = after;
            }
            all.push(changes);
        }
        Ok(all)
    }

    /// The content of each of these blobs that git has and that is at most `limit` bytes long, by its id.
    pub fn small_blobs(&self, ids: &[&str], limit: usize) -> Result<HashMap<String, Vec<u8>>> {
        let input = ids.join("\n") + "\n";
        let sizes = self.run(
            self.command(&["cat-file", "--batch-check"]),
            Some(input.into()),
        )?;
        let sizes = String::from_utf8_lossy(&sizes);
        let small = sizes
            .lines()
            .filter_map(blob_header)
            .filter(|&(_, size)| size <= limit);
        let small: Vec<_> = small.map(|(id, _)| id).collect();
        let blobs = self.read_blobs(&small)?;
        Ok(small.into_iter().map(str::to_owned).zip(blobs).collect())
    }
}

/// Splits `:MODE MODE ID ID STATUS\0PATH\0` off the start of git's raw diff.
fn first_change(diff: &str) -> Option<(FileChange, &str)> {
    let (facts, rest) = diff.strip_prefix(':')?.split_once('\0')?;
    let (path, rest) = rest.split_once('\0')?;
    let id = |place: usize| {
        let id = facts.split(' ').nth(place)?;
        id.contains(|digit| digit != '0').then(|| id.to_owned())
    };
    let change = FileChange {
        path: path.to_owned(),
        before: id(2),
        after: id(3),
    };
    Some((change, rest))
}

/// The id and the size in `ID blob SIZE`.
fn blob_header(line: &str) -> Option<(&str, usize)> {
    let (id, size) = line.split_once(" blob ")?;
    Some((id, size.parse().ok()?))
}
