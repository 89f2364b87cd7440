//! What a detector looks at, and what it finds.

use std::path::Path;

use crate::sys::files::TextFile;

/// What a check is for, in the order in which checks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckPurpose {
    Format,
    Lint,
    Types,
    Test,
    Other,
}

/// A check that was found in a project.
#[derive(Debug)]
pub struct DetectedCheck {
    pub purpose: CheckPurpose,
    pub name: String,
    pub run: String,
    /// Whether it rewrites files.
    pub fix: bool,
}

impl DetectedCheck {
    pub fn new(purpose: CheckPurpose, run: impl Into<String>) -> Self {
        let name = match purpose {
            CheckPurpose::Format => "format",
            CheckPurpose::Lint => "lint",
            CheckPurpose::Types => "types",
            CheckPurpose::Test => "test",
            CheckPurpose::Other => "check",
        };
        Self {
            purpose,
            name: name.into(),
            run: run.into(),
            fix: purpose == CheckPurpose::Format,
        }
    }
}

/// The files of a project, as evidence of its checks.
pub struct ProjectFiles<'a> {
    pub root: &'a Path,
}

impl ProjectFiles<'_> {
    /// Whether any of these files exists.
    pub fn has(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.root.join(name).exists())
    }

    /// The text of these files, joined. One that cannot be read gives no hints.
    pub fn text(&self, names: &[&str]) -> String {
        let files = names
            .iter()
            .filter_map(|name| TextFile::read(&self.root.join(name), 4 << 20).ok());
        files.map(|file| file.text + "\n").collect()
    }
}
