//! `ralph ci`: what CI says, and what its logs say.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Subcommand;

use super::ci_status::CiStatusCommand;
use crate::proof::digest::{BUDGET, Digest};

/// The subcommands of `ralph ci`.
#[derive(Subcommand)]
pub enum CiCommand {
    /// Show CI's verdict, jobs and links for HEAD
    Status(CiStatusCommand),
    /// Cut a log down to the lines that say why it failed
    Digest {
        /// The log [default: standard input]
        file: Option<PathBuf>,
    },
}

impl CiCommand {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Status(status) => status.run(),
            Self::Digest { file } => digest(file.as_deref()),
        }
    }
}

fn digest(file: Option<&Path>) -> Result<ExitCode> {
    let mut digest = Digest::new(BUDGET);
    match file.filter(|&file| file != "-") {
        Some(file) => File::open(file)
            .and_then(|mut log| io::copy(&mut log, &mut digest))
            .with_context(|| format!("cannot read {}", file.display()))?,
        None => {
            io::copy(&mut io::stdin().lock(), &mut digest).context("cannot read standard input")?
        }
    };
    let digest = digest.finish();
    if !digest.is_empty() {
        say!("{digest}")?;
    }
    Ok(ExitCode::SUCCESS)
}
