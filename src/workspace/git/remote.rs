//! What ralph asks of a remote, and its one way of changing it.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{Git, GitError};

/// A remote's branches, as it lists them now.
#[derive(Debug, Default)]
pub struct Remote {
    pub default_branch: Option<String>,
    pub tips: BTreeMap<String, String>,
}

impl Git<'_> {
    /// The remote that `git push` would choose for the branch. `None` if the repository has none.
    pub fn remote_name(&self, branch: &str) -> Result<Option<String>> {
        let names = self.text(&["remote"])?;
        let names: Vec<_> = names.lines().collect();
        let keys = [
            format!("branch.{branch}.pushRemote"),
            "remote.pushDefault".into(),
            format!("branch.{branch}.remote"),
        ];
        let chosen = keys
            .iter()
            .filter_map(|key| self.text(&["config", "--get", key]).ok());
        let mut candidates = chosen.chain(["origin".into()]);
        if let Some(name) = candidates.find(|name| names.contains(&name.as_str())) {
            return Ok(Some(name));
        }
        match names.as_slice() {
            [] => Ok(None),
            [only] => Ok(Some((*only).to_owned())),
            _ => {
                bail!("cannot tell which remote to push to; set remote.pushDefault in git")
            }
        }
    }

    /// A remote's address. It may hold a password, so it is never stored or shown.
    pub fn remote_url(&self, remote: &str) -> Option<String> {
        // `insteadOf` may expand a short name such as `gh:acme/app`, but may also turn a full one into a mirror's.
        let written = self
            .text(&["config", "--get", &format!("remote.{remote}.url")])
            .ok()?;
        let is_full = written.contains("://") || written.contains('@');
        if is_full {
            Some(written)
        } else {
            self.text(&["remote", "get-url", "--", remote]).ok()
        }
    }

    /// Asks a remote for its branches.
    pub fn list_remote(&self, remote: &str) -> Result<Remote> {
        let mut listed = Remote::default();
        let ask = self.command_with_tokens(&[
            "ls-remote",
            "--symref",
            "--",
            remote,
            "HEAD",
            "refs/heads/*",
        ]);
        for line in String::from_utf8_lossy(&self.run(ask, None)?).lines() {
            let Some((value, name)) = line.split_once('\t') else {
                continue;
            };
            if let Some(branch) = value.strip_prefix("ref: refs/heads/") {
                listed.default_branch.get_or_insert(branch.to_owned());
            } else if let Some(branch) = name.strip_prefix("refs/heads/") {
                listed.tips.insert(branch.to_owned(), value.to_owned());
            }
        }
        Ok(listed)
    }

    /// Pushes one commit by its id, so that nothing made since it was checked can go with it.
    ///
    /// Git, and so a pre-push hook, gets the CI tokens only if the remote refuses it without.
    pub fn push(&self, remote: &str, sha: &str, branch: &str) -> Result<(), GitError> {
        let target = format!("{sha}:refs/heads/{branch}");
        let push = ["push", "--quiet", "--no-follow-tags", "--", remote, &target];
        if let Err(error) = self.run(self.command(&push), None) {
            // A hook can print git's words too, so git is asked again without it.
            let dry_run =
                self.command(&["push", "--dry-run", "--no-verify", "--", remote, &target]);
            let needs_token = asks_to_sign_in(&error)
                && self
                    .run(dry_run, None)
                    .is_err_and(|error| asks_to_sign_in(&error));
            if !needs_token {
                return Err(error);
            }
            self.run(self.command_with_tokens(&push), None)?;
        }
        if self.resolve(&format!("{branch}@{{upstream}}")).is_none() {
            // Only a convenience for the user's own `git pull`; a single-branch clone refuses it.
            let _ = self.text(&[
                "branch",
                "--quiet",
                &format!("--set-upstream-to={remote}/{branch}"),
                "--",
                branch,
            ]);
        }
        Ok(())
    }
}

/// Whether git failed for want of credentials.
fn asks_to_sign_in(error: &GitError) -> bool {
    const SIGNS: [&str; 3] = [
        "could not read Username",
        "could not read Password",
        "Authentication failed",
    ];
    match error {
        GitError::Refused(refusal) => SIGNS.iter().any(|sign| refusal.output.contains(sign)),
        GitError::Other(_) => false,
    }
}
