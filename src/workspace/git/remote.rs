//! What ralph asks of a remote, and its one way of changing it.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{Git, Refusal};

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
        match (
            chosen
                .chain(["origin".into()])
                .find(|name| names.contains(&name.as_str())),
            names.as_slice(),
        ) {
            (Some(name), _) => Ok(Some(name)),
            (None, []) => Ok(None),
            (None, [only]) => Ok(Some((*only).to_owned())),
            (None, _) => {
                bail!("cannot tell which remote to push to; set remote.pushDefault in git")
            }
        }
    }

    /// It may hold a password, so it is never stored or shown.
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
    pub fn push(&self, remote: &str, sha: &str, branch: &str) -> Result<()> {
        const SIGN_IN: [&str; 3] = [
            "could not read Username",
            "could not read Password",
            "Authentication failed",
        ];
        let target = format!("{sha}:refs/heads/{branch}");
        let push = ["push", "--quiet", "--no-follow-tags", "--", remote, &target];
        let is_sign_in = |error: &anyhow::Error| {
            error
                .downcast_ref()
                .is_some_and(|it: &Refusal| SIGN_IN.iter().any(|sign| it.output.contains(sign)))
        };
        // A hook can print those words too, so git is asked again without it.
        let wants_token = || {
            self.text(&["push", "--dry-run", "--no-verify", "--", remote, &target])
                .is_err_and(|it| is_sign_in(&it))
        };
        match self.run(self.command(&push), None) {
            Err(error) if is_sign_in(&error) && wants_token() => {
                self.run(self.command_with_tokens(&push), None)
            }
            pushed => pushed,
        }?;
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
