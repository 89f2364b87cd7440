//! The files that a task has changed, as they were and as they are.

use std::cell::OnceCell;
use std::fs;

use anyhow::Result;

use super::paths::{self, Role};
use super::tokens::Language;
use crate::workspace::git::{Git, TreeChange, TreeEntry};

/// A larger file is compared by its bytes alone.
const MAX_TEXT: usize = 2 << 20;
/// How many files one git process reads.
const BATCH: usize = 200;

/// A changed file.
pub struct File {
    pub change: TreeChange,
    pub role: Role,
    /// The old and the new text.
    texts: OnceCell<[Option<String>; 2]>,
}

impl File {
    pub fn path(&self) -> &str {
        &self.change.path.text
    }

    pub fn is_new(&self) -> bool {
        self.change.old.is_none()
    }

    pub fn is_deleted(&self) -> bool {
        self.change.new.is_none()
    }

    fn blobs(&self) -> [Option<&TreeEntry>; 2] {
        [&self.change.old, &self.change.new]
            .map(|entry| entry.as_ref().filter(|entry| entry.is_file()))
    }
}

/// The difference between two trees.
pub struct Work<'a> {
    pub git: Git<'a>,
    pub began: &'a str,
    /// In the order of their paths.
    pub files: Vec<File>,
    old_paths: OnceCell<Vec<String>>,
}

impl<'a> Work<'a> {
    pub fn new(git: Git<'a>, began: &'a str, now: &str) -> Result<Self> {
        let file = |change: TreeChange| File {
            role: Role::of(&change.path.text),
            change,
            texts: OnceCell::new(),
        };
        let mut files: Vec<_> = git
            .tree_changes(began, now)?
            .into_iter()
            .map(file)
            .collect();
        files.sort_by(|a, b| a.path().cmp(b.path()));
        let work = Self {
            git,
            began,
            files,
            old_paths: OnceCell::new(),
        };
        let is_code =
            |file: &&File| file.role != Role::TestData && Language::of(file.path()).is_some();
        let code: Vec<_> = work.files.iter().filter(is_code).collect();
        code.chunks(BATCH).try_for_each(|files| work.read(files))?;
        Ok(work)
    }

    fn read(&self, files: &[&File]) -> Result<()> {
        let entries = files.iter().flat_map(|file| file.blobs()).flatten();
        let ids: Vec<_> = entries.map(|entry| &*entry.id).collect();
        let mut blobs = self.git.read_blobs(&ids)?.into_iter();
        for file in files {
            let texts = file.blobs().map(|entry| {
                let bytes = entry.and_then(|_| blobs.next())?;
                if bytes.len() > MAX_TEXT {
                    None
                } else {
                    String::from_utf8(bytes).ok()
                }
            });
            file.texts.get_or_init(|| texts);
        }
        Ok(())
    }

    /// A file's old and new text. Each is `None` if there is no such file, or it is no text.
    pub fn texts<'f>(&self, file: &'f File) -> Result<(Option<&'f str>, Option<&'f str>)> {
        if file.texts.get().is_none() {
            self.read(&[file])?;
        }
        let [old, new] = file.texts.get_or_init(Default::default);
        Ok((old.as_deref(), new.as_deref()))
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        let found = self.files.binary_search_by(|file| file.path().cmp(path));
        found.ok().map(|at| &self.files[at])
    }

    /// The text that any file had. One that has not changed is read from the work tree, which saves a process.
    pub fn old_text(&self, path: &str) -> Result<Option<String>> {
        if let Some(file) = self.file(path) {
            return Ok(self.texts(file)?.0.map(str::to_owned));
        }
        let path = self.git.top.join(path);
        let is_readable = path
            .metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= MAX_TEXT as u64);
        Ok(if is_readable {
            fs::read_to_string(path).ok()
        } else {
            None
        })
    }

    /// Every path that the old tree has.
    pub fn old_paths(&self) -> Result<&[String]> {
        if self.old_paths.get().is_none() {
            let entries = self.git.tree_entries(self.began)?;
            self.old_paths
                .get_or_init(|| entries.into_iter().map(|(path, _)| path).collect());
        }
        Ok(self.old_paths.get_or_init(Vec::new))
    }

    /// Whether the old tree has any test.
    pub fn had_tests(&self) -> Result<bool> {
        let is_test = |path: &String| {
            Role::of(path).is_test()
                && !paths::stem(path).is_empty()
                && paths::stem(path) != "__init__"
        };
        let search = [
            "grep",
            "--quiet",
            "-I",
            "-E",
            super::inline::SIGNS,
            self.began,
        ];
        Ok(self.old_paths()?.iter().any(is_test) || self.git.text(&search).is_ok())
    }
}
