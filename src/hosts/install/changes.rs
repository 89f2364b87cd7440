//! Shows a finished plan as a diff, or carries it out: all of it or none.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use similar::TextDiff;

use super::assets::MARK;
use super::receipt;
use crate::store::model::Host;
use crate::sys::files::TextFile;
use crate::sys::{files, paths, text};

/// The change to one file. `None` is a file that is not there.
pub struct FileChange {
    pub path: PathBuf,
    pub before: Option<TextFile>,
    pub after: Option<TextFile>,
}

/// All that an install or an uninstall changes in one CLI.
pub struct ChangeSet {
    pub(super) host: &'static Host,
    pub files: Vec<FileChange>,
    /// Ralph's folders, which go if the changes leave them empty.
    pub(super) folders: BTreeSet<PathBuf>,
}

impl FileChange {
    /// Whether any byte changes.
    pub fn is_real(&self) -> bool {
        self.before.as_ref().map(bytes) != self.after.as_ref().map(bytes)
    }

    /// Whether this rewrites a file that the user also writes to.
    pub fn is_edit(&self) -> bool {
        self.after.is_some()
            && self
                .before
                .as_ref()
                .is_some_and(|before| !before.text.contains(MARK))
    }

    pub fn diff(&self) -> String {
        let side = |file: &Option<TextFile>| match file {
            Some(file) => (self.path.display().to_string(), file.text.clone()),
            None => ("/dev/null".to_owned(), String::new()),
        };
        let (old_name, old) = side(&self.before);
        let (new_name, new) = side(&self.after);
        TextDiff::from_lines(&old, &new)
            .unified_diff()
            .header(&old_name, &new_name)
            .to_string()
    }
}

impl ChangeSet {
    /// The changes to files that the CLI reads.
    pub(super) fn to_setup(&self) -> impl Iterator<Item = &FileChange> {
        self.files
            .iter()
            .filter(|file| !file.path.ends_with(receipt::NAME))
    }

    /// Makes the changes. Returns the folder that holds the old files, if there were any.
    pub fn apply(&self) -> Result<Option<PathBuf>> {
        let backups = self.back_up()?;
        for (done, change) in self.files.iter().enumerate() {
            if let Err(error) = put(&change.path, change.after.as_ref()) {
                // Half an install could leave a command with no hook behind it. The first error is the one to tell.
                for change in &self.files[..done] {
                    put(&change.path, change.before.as_ref()).ok();
                }
                self.remove_empty_folders();
                return Err(error);
            }
        }
        self.remove_empty_folders();
        Ok(backups)
    }

    fn remove_empty_folders(&self) {
        for folder in self.folders.iter().rev() {
            fs::remove_dir(folder).ok();
        }
    }

    /// Copies the old files. A copy is named for its content, so that repeated installs pile nothing up.
    fn back_up(&self) -> Result<Option<PathBuf>> {
        let old: Vec<_> = self
            .to_setup()
            .filter_map(|file| Some((&file.path, file.before.as_ref()?)))
            .collect();
        if old.is_empty() {
            return Ok(None);
        }
        let folder = paths::writable_state_folder()?
            .join("backups")
            .join(&*self.host.name);
        paths::create_private(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        for (path, file) in old {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let bytes = bytes(file);
            files::replace(
                &folder.join(format!("{}-{name}", &text::fingerprint(&bytes)[..8])),
                &bytes,
            )?;
        }
        Ok(Some(folder))
    }
}

fn bytes(file: &TextFile) -> Vec<u8> {
    file.encoding.encode(&file.text)
}

/// Writes a file or, with `None`, removes it.
fn put(path: &Path, file: Option<&TextFile>) -> Result<()> {
    let Some(file) = file else {
        return fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()));
    };
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    files::replace(path, &bytes(file))
}
