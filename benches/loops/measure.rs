//! Times a program, and finds its peak memory.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;

pub const RALPH: &str = env!("CARGO_BIN_EXE_ralph");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub time: Duration,
    /// In bytes: the peak of the program, or of its largest child.
    pub memory: usize,
}

/// A throwaway home and project, on the disk that holds `target/`, since saving safely is part of the cost.
pub struct Place(TempDir);

impl Place {
    pub fn new() -> Result<Self> {
        let place = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?);
        fs::create_dir(place.root().join("project"))?;
        for git in [
            "init -qb main",
            "-c user.name=Bench -c user.email=bench@example.com commit -qm Start --allow-empty",
        ] {
            ensure!(
                place
                    .command("git")
                    .args(git.split(' '))
                    .status()?
                    .success(),
                "git failed"
            );
        }
        Ok(place)
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.root().join("project"))
            .env_clear()
            .env("HOME", self.root());
        command
            .env("PATH", format!("{}:/usr/bin:/bin", self.root().display()))
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        command
    }

    /// Runs a command line that must succeed, and gives its time.
    pub fn shell(&self, line: &str) -> Result<Duration> {
        let started = Instant::now();
        let status = self.command("sh").args(["-c", line]).status()?;
        ensure!(status.success(), "`{line}` failed");
        Ok(started.elapsed())
    }

    /// Puts a script on `PATH` under Claude Code's name, since ralphy takes no other command for an agent.
    pub fn install_claude(&self, body: &str) -> Result<()> {
        let path = self.root().join("claude");
        fs::write(&path, format!("#!/bin/sh\n{body}\n"))?;
        Ok(fs::set_permissions(
            path,
            fs::Permissions::from_mode(0o755),
        )?)
    }

    /// The time from the last write to one file beside the project to the last write to another.
    pub fn time_between(&self, earlier: &str, later: &str) -> Result<Duration> {
        let written = |name| fs::metadata(self.root().join(name))?.modified();
        Ok(written(later)?.duration_since(written(earlier)?)?)
    }
}

/// The peer's program, if there is one to measure.
pub fn ralphy() -> Option<PathBuf> {
    let program = std::env::var_os("RALPHY").map(PathBuf::from);
    if program.is_none() {
        println!("ralphy is not measured, as RALPHY is not set");
    }
    program
}

pub fn run(command: &mut Command) -> Result<Cost> {
    let started = Instant::now();
    let (_, memory) = crate::usage::of(command, 1)?;
    Ok(Cost {
        time: started.elapsed(),
        memory,
    })
}

/// The median time, with the highest memory.
pub fn typical(mut costs: Vec<Cost>) -> Cost {
    costs.sort();
    Cost {
        time: costs[costs.len() / 2].time,
        memory: costs.iter().map(|cost| cost.memory).max().unwrap_or(0),
    }
}
