//! What a detector looks at, and what it finds.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::sys::files::TextFile;
use crate::workspace::git::Git;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// What a check is for, in the order in which checks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckPurpose {
    Format,
    Build,
    Lint,
    Types,
    Test,
    Other,
}

impl CheckPurpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Format => "format",
            Self::Build => "build",
            Self::Lint => "lint",
            Self::Types => "types",
            Self::Test => "test",
            Self::Other => "check",
        }
    }

    /// What a script or a recipe is for, going by its name alone.
    pub fn of_name(name: &str) -> Option<Self> {
        let purposes = [
            (Self::Format, "format fmt prettier"),
            (Self::Lint, "lint eslint clippy vet rubocop style"),
            (Self::Types, "types type typecheck typing tsc mypy"),
            (Self::Test, "test tests spec"),
            (Self::Build, "build"),
            (Self::Other, "check"),
        ];
        let found = purposes.iter().find(|(_, words)| names_any(name, words));
        found.map(|(purpose, _)| *purpose)
    }
}

/// Whether a name such as `test:unit` holds one of these words.
pub fn names_any(name: &str, words: &str) -> bool {
    let name = name.to_lowercase();
    let mut parts = name.split(|c: char| !c.is_ascii_alphanumeric());
    parts.any(|part| is_among(part, words))
}

/// Whether a word is in a list of words with spaces between them.
pub fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

/// A family of tools. A project needs one check of each purpose for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Js,
    Python,
    Go,
    Java,
    Ruby,
    Php,
    Elixir,
    Dotnet,
    Cmake,
}

/// A command that may become a check.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub run: String,
    /// The file that it comes from, or that suggests it.
    pub source: String,
}

impl Candidate {
    pub fn new(run: impl Into<String>, source: impl Into<String>) -> Self {
        Self {
            run: run.into(),
            source: source.into(),
        }
    }
}

/// A check that was found in a project.
#[derive(Debug)]
pub struct DetectedCheck {
    pub purpose: CheckPurpose,
    pub language: Option<Language>,
    pub name: String,
    pub run: String,
    /// Whether it rewrites files.
    pub fix: bool,
    pub source: String,
}

/// The files of a project, as evidence of its checks.
#[derive(Clone, Copy)]
pub struct ProjectFiles<'a> {
    pub root: &'a Path,
    /// The top of the repository, which is above `root` for a package of a monorepo.
    pub top: &'a Path,
}

impl<'a> ProjectFiles<'a> {
    /// Whether any of these files exists.
    pub fn has(&self, names: &[&str]) -> bool {
        self.first(names).is_some()
    }

    /// The first of these files that exists.
    pub fn first<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let mut names = names.iter().copied();
        names.find(|name| self.root.join(name).exists())
    }

    /// The first of these files that a clean checkout can have too.
    pub fn first_not_ignored<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let is_ignored = |name| Git::at(self.top).ignores(&self.root.join(name));
        let mut names = names.iter().copied();
        names.find(|name| self.has(&[name]) && !is_ignored(*name))
    }

    /// The text of these files, joined. One that cannot be read gives no hints.
    pub fn text(&self, names: &[&str]) -> String {
        let paths = names.iter().map(|name| self.root.join(name));
        let files = paths
            .filter(|path| path.is_file())
            .filter_map(|path| TextFile::read(&path, MAX_FILE_BYTES).ok());
        files
            .map(|file| file.text.replace("\r\n", "\n") + "\n")
            .collect()
    }

    /// A JSON file, or null.
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(&[name])).unwrap_or_default()
    }

    /// The sorted names in a folder that have one of these endings.
    pub fn names_in(&self, folder: &str, endings: &[&str]) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .filter(|name| endings.iter().any(|ending| name.ends_with(ending)))
            .collect();
        names.sort();
        names
    }

    /// This folder, and then each above it up to the top.
    pub fn upwards(self) -> impl Iterator<Item = ProjectFiles<'a>> {
        let folders = self.root.ancestors();
        folders
            .take_while(move |folder| folder.starts_with(self.top))
            .map(move |root| Self { root, ..self })
    }
}
