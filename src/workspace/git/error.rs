//! How a git command fails.

use crate::sys::process::Exit;
use crate::sys::text;

/// Why a git command did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    /// Git ran, and said no.
    #[error(transparent)]
    Refused(Refusal),
    /// Git could not be run.
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

/// What a git command said when it failed, its hooks included.
#[derive(Debug, thiserror::Error)]
#[error("git {subcommand} {exit}: {}", last_words(.output))]
pub struct Refusal {
    pub exit: Exit,
    /// Both of its streams, redacted.
    pub output: String,
    pub(super) subcommand: String,
}

impl Refusal {
    /// Whether git itself could not go on. When a hook says no, git exits with 1 instead.
    pub fn is_fatal(&self) -> bool {
        self.exit.code() == Some(128)
    }

    /// Whether a push failed because the branch has commits that it lacks, or got them while it was under way.
    pub fn is_lost_race(&self) -> bool {
        const SIGNS: [&str; 5] = [
            "(fetch first)",
            "(non-fast-forward)",
            "(incorrect old value provided)",
            "reference already exists",
            " but expected ",
        ];
        let is_git_s = |line: &&str| line.starts_with("!\t") || line.contains("cannot lock ref");
        let mut lines = self.output.lines().filter(is_git_s);
        lines.any(|line| SIGNS.iter().any(|sign| line.contains(sign)))
    }
}

/// The end of git's output as one line, without its hints.
fn last_words(output: &str) -> String {
    const MAX_LENGTH: usize = 500;
    let lines: Vec<_> = output
        .lines()
        .filter(|line| !line.starts_with("hint:"))
        .collect();
    text::one_line(text::tail(&lines.join("\n"), MAX_LENGTH), MAX_LENGTH)
}
