//! Whether git can sign a commit with nobody there.

use std::time::Duration;

use anyhow::{Result, bail};

use super::{Git, GitError};

/// How long a signer may take. That is enough to touch a hardware key, or to type a passphrase that is then kept.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(20);

impl Git<'_> {
    /// Whether the user has git sign each commit.
    pub fn signs_commits(&self) -> bool {
        let setting = self.text(&["config", "--type=bool", "--get", "commit.gpgsign"]);
        setting.is_ok_and(|value| value == "true")
    }

    /// Fails if commits are to be signed, and cannot be. It signs a commit that no branch holds, and runs no hook.
    pub fn check_signer(&self) -> Result<()> {
        if !self.signs_commits() {
            return Ok(());
        }
        let probe = self.command(&["commit-tree", "-S", "-m", "Probe", "HEAD^{tree}"]);
        let cause = match self.within(TIME_LIMIT).run(probe, None) {
            Ok(_) => return Ok(()),
            Err(GitError::Refused(refusal)) if refusal.exit.code().is_none() => {
                "the signer gave no answer, and may be waiting for a passphrase".to_owned()
            }
            Err(error) => error.to_string(),
        };
        bail!(
            "git cannot sign a commit ({cause}); unlock your key for as long as the loop runs, or set \
             commit.gpgsign to false in this repository"
        )
    }
}
