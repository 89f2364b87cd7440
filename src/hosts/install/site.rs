//! One CLI as it is on this machine.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fmt, path};

use anyhow::{Context, Result};
use serde_json::Value;

use super::binary::Binary;
use super::setup::Setup;
use super::{Finding, MAX_BYTES, json};
use crate::store::model::Host;
use crate::sys::files::{Encoding, TextFile};
use crate::sys::paths;
use crate::sys::process::Job;

/// How long a CLI may take to answer a question about itself.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Site {
    pub host: &'static Host,
    pub setup: &'static dyn Setup,
    /// Where the CLI keeps the user's settings.
    pub folder: PathBuf,
    /// The CLI's program, if it is on `PATH`.
    pub program: Option<PathBuf>,
    /// Known after [`Self::ask_versions`].
    pub version: Option<Version>,
    pub binary: Binary,
}

impl Site {
    pub fn of(host: &'static Host, setup: &'static dyn Setup) -> Result<Self> {
        let folder = path::absolute(setup.folder()?)?;
        Ok(Self {
            host,
            setup,
            folder,
            program: which::which(&*host.name).ok(),
            version: None,
            binary: Binary::current()?,
        })
    }

    /// Whether the CLI is on `PATH`, or has a settings folder.
    pub fn is_present(&self) -> bool {
        self.program.is_some() || self.folder.is_dir()
    }

    /// Asks all at once, since each may take a second to start.
    pub fn ask_versions(sites: &mut [Self]) {
        std::thread::scope(|scope| {
            for site in sites {
                scope.spawn(|| site.version = site.ask_version());
            }
        });
    }

    fn ask_version(&self) -> Option<Version> {
        // The CLIs write to their folders even for this, which a dry run must not.
        let scratch = tempfile::tempdir().ok()?;
        let mut command = Command::new(self.program.as_ref()?);
        command.arg("--version").envs(
            self.setup
                .folder_variables()
                .iter()
                .map(|name| (name, scratch.path())),
        );
        let answer = Job::new(command, PATIENCE)
            .capture()
            .ok()
            .filter(|answer| answer.exit.is_success())?;
        answer.stdout.split_whitespace().find_map(Version::parse)
    }

    pub fn is_older_than(&self, version: Version) -> bool {
        self.version.is_some_and(|found| found < version)
    }

    /// A file, by its path from the CLI's folder, with `/`.
    pub fn path(&self, name: &str) -> PathBuf {
        name.split('/')
            .fold(self.folder.clone(), |path, part| path.join(part))
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(TextFile::read_if_present(&self.path(name), MAX_BYTES)?
            .unwrap_or_default()
            .text)
    }

    pub fn holds(&self, name: &str, text: &str) -> bool {
        // A file of ours with a stray byte is still ours, and must be named rather than passed over.
        let lossy = || {
            let mut bytes = Vec::new();
            File::open(self.path(name))
                .and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes))
                .ok();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        self.read(name).unwrap_or_else(|_| lossy()).contains(text)
    }

    /// Null if the file is not there.
    pub fn json(&self, name: &str) -> Result<Value> {
        read_json(&self.path(name))
    }

    /// Ralph edits JSON however it was saved, but each CLI reads only some forms.
    pub fn check_dialect(&self, name: &str, dialect: Dialect) -> Result<Option<Finding>> {
        let path = self.path(name);
        let Some(file) = TextFile::read_if_present(&path, MAX_BYTES)? else {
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
        Ok(Some(Finding::error(
            format!(
                "{} cannot read {}, because it {fault}",
                self.host,
                shown(&path)
            ),
            fix,
        )))
    }
}

/// What a CLI allows in a JSON file, beyond the standard.
pub struct Dialect {
    pub comments: bool,
    pub bom: bool,
}

pub fn read_json(path: &Path) -> Result<Value> {
    let text = TextFile::read_if_present(path, MAX_BYTES)?
        .unwrap_or_default()
        .text;
    json::parse(&text).with_context(|| format!("cannot read {}", path.display()))
}

/// A path for messages, with `~` for the home folder.
pub fn shown(path: &Path) -> String {
    let from_home = paths::home()
        .ok()
        .filter(|_| cfg!(unix))
        .and_then(|home| path.strip_prefix(home).ok());
    from_home
        .map_or(path.to_owned(), |rest| Path::new("~").join(rest))
        .display()
        .to_string()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u64, pub u64, pub u64);

impl Version {
    /// Reads `1.2.3`, `v1.2.3` or `1.2.3-preview.4`. Builds from source say `0.0.0`, which tells nothing.
    fn parse(word: &str) -> Option<Self> {
        let mut numbers = word
            .trim_start_matches('v')
            .split(['.', '-', '+'])
            .map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next()??))
            .filter(|&version| version != Self(0, 0, 0))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.host)?;
        self.version
            .map_or(Ok(()), |version| write!(f, " {version}"))
    }
}
