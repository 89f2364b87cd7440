//! What it takes to be a format of task list.

use anyhow::Result;

use super::file::ListFile;
use super::task::ListContents;

/// One way to write a task list.
pub trait ListFormat {
    /// Adds the tasks of a file that is in this format, each with the marker that ticks it.
    ///
    /// An error means that the file is in this format, and has a mistake.
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition>;

    /// Adds the tasks of all files at once, for a format whose tasks name each other across files.
    fn add_folder(&self, _files: &[ListFile], _list: &mut ListContents) -> Result<Recognition> {
        Ok(Recognition::OtherFormat)
    }
}

/// Whether a format took a file as its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recognition {
    Read,
    /// Nothing was added, and the next format is asked.
    OtherFormat,
}
