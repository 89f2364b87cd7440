//! Reads text files as people save them, and replaces files without ever leaving half of one.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};

use crate::sys::text;

/// How a text file is encoded. It is kept, so that the file is written back as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8Bom,
    Utf16 {
        big_endian: bool,
        bom: bool,
    },
}

impl Encoding {
    /// The encoding that the first four bytes show: by a byte order mark, or by the zeroes of UTF-16.
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xEF, 0xBB, 0xBF, ..] => Self::Utf8Bom,
            [0xFF, 0xFE, ..] => Self::Utf16 {
                big_endian: false,
                bom: true,
            },
            [0xFE, 0xFF, ..] => Self::Utf16 {
                big_endian: true,
                bom: true,
            },
            [1..=255, 0, 1..=255, 0, ..] => Self::Utf16 {
                big_endian: false,
                bom: false,
            },
            [0, 1..=255, 0, 1..=255, ..] => Self::Utf16 {
                big_endian: true,
                bom: false,
            },
            _ => Self::Utf8,
        }
    }

    /// The decoder for UTF-16, or `None` for UTF-8, which needs none.
    pub(crate) fn utf16(self) -> Option<&'static encoding_rs::Encoding> {
        match self {
            Self::Utf8 | Self::Utf8Bom => None,
            Self::Utf16 {
                big_endian: true, ..
            } => Some(encoding_rs::UTF_16BE),
            Self::Utf16 {
                big_endian: false, ..
            } => Some(encoding_rs::UTF_16LE),
        }
    }

    /// The text as a file's bytes. `encoding_rs` cannot write UTF-16.
    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8Bom => format!("\u{FEFF}{text}").into(),
            Self::Utf16 { big_endian, bom } => {
                let units = bom.then_some(0xFEFF).into_iter().chain(text.encode_utf16());
                units
                    .flat_map(if big_endian {
                        u16::to_be_bytes
                    } else {
                        u16::to_le_bytes
                    })
                    .collect()
            }
        }
    }
}

/// A file's text, without its byte order mark and with its line endings as they were.
#[derive(Clone, Debug, Default)]
pub struct TextFile {
    pub text: String,
    pub encoding: Encoding,
}

impl TextFile {
    /// Reads a file of at max_bytes `limit` bytes.
    pub fn read(path: &Path, limit: u64) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= limit,
                "it is larger than the limit of {}",
                text::size(limit)
            );
            Self::decode(&bytes)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Like [`Self::read`], but a missing file is `None`.
    pub fn read_if_present(path: &Path, limit: u64) -> Result<Option<Self>> {
        if path.exists() {
            Self::read(path, limit).map(Some)
        } else {
            Ok(None)
        }
    }

    /// Decodes a file's bytes. Damaged text and binary data are errors.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let encoding = Encoding::of(bytes);
        let text = match encoding.utf16() {
            Some(utf16) => utf16
                .decode_without_bom_handling_and_without_replacement(bytes)
                .context("it is damaged UTF-16; save the file as UTF-8")?,
            None => match str::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(error) => {
                    let line = text::line_at(bytes, error.valid_up_to());
                    bail!("line {line} is not UTF-8; save the file as UTF-8")
                }
            },
        };
        ensure!(
            !text.contains('\0'),
            "it is not a text file; save it as UTF-8 text"
        );
        Ok(Self {
            text: text.strip_prefix('\u{FEFF}').unwrap_or(&text).to_owned(),
            encoding,
        })
    }
}

/// The last `max_bytes` bytes of a file as text, and the metadata of the whole.
pub fn tail(path: &Path, max_bytes: u64) -> io::Result<(String, fs::Metadata)> {
    let mut file = File::open(path)?;
    let mut end = Vec::new();
    let metadata = file.metadata()?;
    file.seek(SeekFrom::Start(metadata.len().saturating_sub(max_bytes)))?;
    file.take(max_bytes).read_to_end(&mut end)?;
    Ok((String::from_utf8_lossy(&end).into_owned(), metadata))
}

/// Replaces a file in one step. A symlink stays a symlink and the file keeps its mode; a new file is private.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let target = link_target(path);
        let folder = target
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new()
            .prefix(".ralph-")
            .tempfile_in(folder)?;
        draft.write_all(bytes)?;
        if let Ok(old) = fs::metadata(&target) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_data()?;
        rename(draft.into_temp_path(), &target)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Removes a folder if it is there, even where a program has made parts of it read-only, as Go does.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        #[cfg(unix)]
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            open_up(folder)?;
            fs::remove_dir_all(folder)
        }
        result => result,
    }
}

/// Gives the owner all rights to a folder and to those below it. It follows no link.
#[cfg(unix)]
fn open_up(folder: &Path) -> io::Result<()> {
    if folder.symlink_metadata()?.is_dir() {
        fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        for entry in fs::read_dir(folder)? {
            open_up(&entry?.path())?;
        }
    }
    Ok(())
}

/// Follows symlinks, also one whose target does not exist yet.
fn link_target(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow)
        .take(MAX_LINKS)
        .last()
        .unwrap_or_default()
}

/// Moves a draft over its target. Windows refuses while a reader or a virus scanner has the target open, so it
/// gets more tries.
fn rename(mut draft: tempfile::TempPath, target: &Path) -> io::Result<()> {
    let retries = if cfg!(windows) { 40 } else { 0 };
    for _ in 0..retries {
        match draft.persist(target) {
            Ok(()) => return Ok(()),
            Err(failure) => draft = failure.path,
        }
        std::thread::sleep(std::time::Duration::from_millis(25));
    }
    draft.persist(target).map_err(|failure| failure.error)
}
