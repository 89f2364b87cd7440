//! Where a loop's settings and task came from, so that a later change to those files can be told.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What the files said when they were last read. It holds fingerprints, since a command may hold a token.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sources {
    /// Each setting that the files moved from its default, by a name such as `ci.commands`.
    pub from_files: BTreeMap<String, String>,
    /// The settings that a flag has overridden.
    pub from_flags: BTreeSet<String>,
    /// What flags have added to a list, which they do not replace.
    pub added_by_flags: BTreeMap<String, Vec<String>>,
    pub prompt_file: Option<PromptFile>,
}

/// The file that the task starts with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromptFile {
    pub path: PathBuf,
    /// The length of its text, in bytes.
    pub length: usize,
    pub fingerprint: String,
}
