//! What earlier releases offered and stored, which every later version must go on honouring.
//!
//! Each release has a folder in `tests/fixtures/released`. Its own binary wrote it, so never edit it. To record a new
//! release, check out its commit, add its version to [`RELEASES`], and run:
//!
//! ```sh
//! RALPH_RELEASE=/path/to/ralph cargo test --test cli released:: -- --ignored
//! ```
//!
//! Then copy its `prompts` there, and list in `inputs.txt` what it reads.
#![cfg(unix)]

mod commands;
pub mod conversation;
mod inputs;
mod library;
mod loops;
mod outputs;
mod recording;
mod setup;
pub mod stage;
mod views;

use std::fs;
use std::path::{Path, PathBuf};

const RELEASES: &[&str] = &["0.1.0"];

fn fixtures(release: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/released")
        .join(release)
}

/// The lines of a list, from every release, without comments.
fn listed(file: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for release in RELEASES {
        let text = fs::read_to_string(fixtures(release).join(file)).unwrap();
        lines.extend(
            text.lines()
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(String::from),
        );
    }
    assert!(!lines.is_empty(), "{file} lists nothing");
    lines
}

fn save_list(release: &str, file: &str, lines: impl IntoIterator<Item = String>) {
    let path = fixtures(release).join(file);
    assert!(!path.exists(), "{} is recorded already", path.display());
    fs::create_dir_all(fixtures(release)).unwrap();
    fs::write(
        path,
        lines
            .into_iter()
            .map(|line| line + "\n")
            .collect::<String>(),
    )
    .unwrap();
}

/// Gives each scenario, a module with `record` and `check`, a test and a recorder.
macro_rules! scenarios {
    ($($name:ident)*) => {
        mod stored {
            $(#[test]
            fn $name() {
                crate::released::recording::replay(stringify!($name), super::$name::check);
            })*
        }

        mod record {
            $(#[test]
            #[ignore = "records the binary that RALPH_RELEASE names"]
            fn $name() {
                crate::released::recording::record(stringify!($name), super::$name::record);
            })*
        }
    };
}
use scenarios;
