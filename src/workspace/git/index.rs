//! Lists the user's index, once for each version of it.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::Git;
use crate::sys::text;
use crate::workspace::memo::Memo;
use crate::workspace::names;

thread_local! {
    static LISTING: Memo<Rc<[Indexed]>> = const { Memo::new() };
}

/// A path in the index.
pub struct Indexed {
    pub path: String,
    /// Git is told to take it as unchanged.
    pub is_assumed: bool,
    /// Git is told not to look for it, as for the files outside a sparse checkout.
    pub is_skipped: bool,
    pub is_submodule: bool,
}

impl Indexed {
    /// Reads `TAG MODE ID STAGE\tPATH`.
    fn parse(record: &[u8]) -> Option<Self> {
        let (facts, path) = record.split_at(memchr::memchr(b'\t', record)? + 1);
        let (tag, rest) = facts.split_first()?;
        Some(Self {
            path: names::text(path),
            is_assumed: tag.is_ascii_lowercase(),
            is_skipped: tag.eq_ignore_ascii_case(&b'S'),
            is_submodule: rest.starts_with(b" 160000 "),
        })
    }
}

impl Git<'_> {
    /// Every path in the index.
    pub fn indexed(&self) -> Result<Rc<[Indexed]>> {
        let list = || {
            let output = self.run(self.command(&["ls-files", "-z", "-v", "--stage"]), None)?;
            let records = output.split(|&byte| byte == 0);
            Ok(records.filter_map(Indexed::parse).collect())
        };
        LISTING.with(|memo| memo.get_or_ask(self.index_version(), list))
    }

    /// A text that stands for this work tree's index as it is now, if the file alone tells that.
    pub fn index_version(&self) -> Option<String> {
        let folder = self.folder().ok()?;
        // In a sparse checkout, git corrects the entries by the files that it finds.
        if folder.join("info/sparse-checkout").exists() {
            return None;
        }
        let path = folder.join("index");
        let mut checksum = [0; 20];
        let mut file = File::open(&path).ok()?;
        file.seek(SeekFrom::End(-20)).ok()?;
        file.read_exact(&mut checksum).ok()?;
        // Under `index.skipHash`, the file ends in zeroes.
        let content = if checksum == [0; 20] {
            text::fingerprint(fs::read(path).ok()?)
        } else {
            text::fingerprint(checksum)
        };
        Some(format!("{:?} {content}", self.top))
    }
}

/// Copies an index with its time. Git rereads any file that is as new as the index, so a newer copy would hide quick edits.
pub fn copy_index(index: &Path, copy: &Path) -> Result<()> {
    let written = fs::metadata(index)?.modified()?;
    fs::copy(index, copy).context("cannot copy git's index")?;
    let copy = File::options().write(true).open(copy)?;
    Ok(copy.set_modified(written)?)
}
