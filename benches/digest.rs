//! Measures `ralph ci digest` on generated logs: `cargo bench --bench digest`.
//!
//! It fails if 100 MB take over 2 s of CPU time or 50 MB of memory, or if the time per byte grows with the size.

#[cfg(unix)]
mod usage;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

const MB: usize = 1_000_000;

/// Makes the nth piece of a log.
type Piece = fn(u64) -> Vec<u8>;

const LOGS: [(&str, Piece); 9] = [
    ("a CI job's log", |n| ci_line(n).into()),
    ("the same in UTF-16", |n| {
        ci_line(n)
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }),
    ("every line a new error", |n| {
        format!(
            "src/{0}.rs:{n}:5: error: cannot find value `{0}` here\n",
            name(n)
        )
        .into()
    }),
    ("every line a short error", |n| {
        format!("error: {}\n", name(n)).into()
    }),
    ("one error repeated", |_| {
        "Error: connect ECONNREFUSED 127.0.0.1:5432\n".into()
    }),
    ("only numbers", |n| format!("{n}\n").into()),
    ("a progress bar", |n| {
        format!("\r\x1b[32mDownloading\x1b[0m [=====>    ] {}%", n % 100).into()
    }),
    ("one line", |n| {
        format!("{{\"error\":\"{}\"}},", name(n)).into()
    }),
    ("random bytes", |n| {
        fastrand::Rng::with_seed(n).u128(..).to_le_bytes().into()
    }),
];

fn ci_line(n: u64) -> String {
    let text = match n % 1000 {
        0 => format!(
            "\x1b[31mFAILED\x1b[0m tests/test_{}.py::test_total - assert 41 == 42",
            name(n)
        ),
        1..100 => format!(
            "warning: package {} is deprecated and will be removed",
            name(n)
        ),
        _ => format!(
            "tests/test_{0}.py::test_{0} \x1b[32mPASSED\x1b[0m [ {1}%]",
            name(n),
            n % 100
        ),
    };
    format!("2026-01-21T09:47:05.{:07}Z {text}\n", n % 10_000_000)
}

fn name(n: u64) -> String {
    let mut random = fastrand::Rng::with_seed(n);
    (0..8).map(|_| random.lowercase()).collect()
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("log");
    let mut misses = Vec::new();
    println!("{:<26}{:>10}{:>10}{:>10}", "", "10 MB", "100 MB", "memory");
    for (name, piece) in LOGS {
        let (small, _) = measure(&path, piece, 10 * MB)?;
        let (large, memory) = measure(&path, piece, 100 * MB)?;
        let shown = memory.map_or("unknown".into(), |bytes| format!("{} MB", bytes / MB));
        println!(
            "{name:<26}{:>8.2} s{:>8.2} s{shown:>10}",
            small.as_secs_f64(),
            large.as_secs_f64()
        );
        if large > Duration::from_secs(2) || large > 15 * small || memory > Some(50 * MB) {
            misses.push(name);
        }
    }
    ensure!(misses.is_empty(), "over the limit: {}", misses.join(", "));
    Ok(())
}

/// The best of three runs.
fn measure(path: &Path, piece: Piece, size: usize) -> Result<(Duration, Option<usize>)> {
    let (mut log, mut written) = (BufWriter::new(File::create(path)?), 0);
    for bytes in (0..).map(piece) {
        log.write_all(&bytes)?;
        written += bytes.len();
        if written >= size {
            break;
        }
    }
    log.flush()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_ralph"));
    command
        .args(["ci", "digest"])
        .arg(path)
        .stdout(Stdio::null());
    Ok(run(&mut command)?
        .min(run(&mut command)?)
        .min(run(&mut command)?))
}

/// CPU time and peak memory.
#[cfg(unix)]
fn run(command: &mut Command) -> Result<(Duration, Option<usize>)> {
    usage::of(command, 0).map(|(time, memory)| (time, Some(memory)))
}

/// Elapsed time only.
#[cfg(not(unix))]
fn run(command: &mut Command) -> Result<(Duration, Option<usize>)> {
    let started = std::time::Instant::now();
    ensure!(command.status()?.success(), "ralph failed");
    Ok((started.elapsed(), None))
}
