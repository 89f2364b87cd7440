//! One CLI as it is on this machine.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use std::time::Duration;
use std::{fmt, path};

use anyhow::{Context, Result};
use serde_json::Value;

use super::binary::RalphBinary;
use super::finding::SetupFinding;
use super::json;
use crate::store::model::Host;
use crate::sys::files::{Encoding, TextFile};
use crate::sys::paths;

/// How long a CLI may take to answer a question about itself.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(30);

/// The largest settings file that ralph reads.
pub const MAX_SETTINGS_BYTES: u64 = 16 << 20;

/// A CLI's program and settings folder, and the ralph that its hooks are to run.
pub struct LocalCli {
    pub host: &'static Host,

    /// Where the CLI keeps the user's settings.
    pub folder: PathBuf,
    /// The CLI's program, if it is on `PATH`.
    pub program: Option<PathBuf>,
    /// Its version, once it has been asked.
    pub version: Option<CliVersion>,
    pub binary: RalphBinary,
}

impl LocalCli {
    pub fn new(host: &'static Host, folder: &Path) -> Result<Self> {
        Ok(Self {
            host,
            folder: path::absolute(folder)?,
            program: which::which(&*host.name).ok(),
            version: None,
            binary: RalphBinary::current()?,
        })
    }

    /// Whether the CLI is on `PATH`, or has a settings folder.
    pub fn is_present(&self) -> bool {
        self.program.is_some() || self.folder.is_dir()
    }

    /// Whether the CLI is known to be older than this version.
    pub fn is_older_than(&self, version: CliVersion) -> bool {
        self.version.is_some_and(|found| found < version)
    }

    /// A file, by its path from the CLI's folder, with `/`.
    pub fn path(&self, name: &str) -> PathBuf {
        name.split('/')
            .fold(self.folder.clone(), |path, part| path.join(part))
    }

    /// The text of a file; empty if it is not there.
    pub fn read(&self, name: &str) -> Result<String> {
        Ok(
            TextFile::read_if_present(&self.path(name), MAX_SETTINGS_BYTES)?
                .unwrap_or_default()
                .text,
        )
    }

    /// Whether a file holds this text.
    pub fn holds(&self, name: &str, text: &str) -> bool {
        // A file of ours with a stray byte is still ours, and must be named rather than passed over.
        let lossy = || {
            let mut bytes = Vec::new();
            File::open(self.path(name))
                .and_then(|file| file.take(MAX_SETTINGS_BYTES).read_to_end(&mut bytes))
                .ok();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        self.read(name).unwrap_or_else(|_| lossy()).contains(text)
    }

    /// The value of a JSON file; null if it is not there.
    pub fn json(&self, name: &str) -> Result<Value> {
        read_json(&self.path(name))
    }

    /// What keeps the CLI from reading a JSON file. Ralph edits JSON however it was saved, but each CLI reads only
    /// some forms.
    pub fn check_dialect(&self, name: &str, dialect: JsonDialect) -> Result<Option<SetupFinding>> {
        let path = self.path(name);
        let Some(file) = TextFile::read_if_present(&path, MAX_SETTINGS_BYTES)? else {
            return Ok(None);
        };
        let has_comments =
            read_json(&path)?.is_object() && serde_json::from_str::<Value>(&file.text).is_err();
        let (fault, fix) = match file.encoding {
            Encoding::Utf16 { .. } => ("is UTF-16", "save it as UTF-8"),
            Encoding::Utf8Bom if !dialect.bom => {
                ("has a byte order mark", "save it as UTF-8 without one")
            }
            _ if has_comments && !dialect.comments => ("has comments", "take them out"),
            _ => return Ok(None),
        };
        Ok(Some(SetupFinding::error(
            format!(
                "{} cannot read {}, because it {fault}",
                self.host,
                display_path(&path)
            ),
            fix,
        )))
    }
}

/// What a CLI allows in a JSON file, beyond the standard.
pub struct JsonDialect {
    pub comments: bool,
    pub bom: bool,
}

/// The value of a JSON file, which may have comments; null if it is not there.
pub fn read_json(path: &Path) -> Result<Value> {
    let text = TextFile::read_if_present(path, MAX_SETTINGS_BYTES)?
        .unwrap_or_default()
        .text;
    json::parse(&text).with_context(|| format!("cannot read {}", path.display()))
}

/// A path for messages, with `~` for the home folder.
pub fn display_path(path: &Path) -> String {
    if cfg!(unix)
        && let Ok(home) = paths::home()
        && let Ok(rest) = path.strip_prefix(home)
    {
        return Path::new("~").join(rest).display().to_string();
    }
    path.display().to_string()
}

/// A CLI's major, minor and patch version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CliVersion(pub u64, pub u64, pub u64);

impl CliVersion {
    /// Reads `1.2.3`, `v1.2.3` or `1.2.3-preview.4`. Builds from source say `0.0.0`, which tells nothing.
    pub(super) fn parse(word: &str) -> Option<Self> {
        let mut numbers = word
            .trim_start_matches('v')
            .split(['.', '-', '+'])
            .map(|number| number.parse().ok());
        let version = Self(numbers.next()??, numbers.next()??, numbers.next()??);
        (version != Self(0, 0, 0)).then_some(version)
    }
}

impl fmt::Display for CliVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

impl fmt::Display for LocalCli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.host)?;
        if let Some(version) = self.version {
            write!(f, " {version}")?;
        }
        Ok(())
    }
}
