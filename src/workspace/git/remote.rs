//! What ralph asks of a remote, and its one way of changing it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Git, GitError, Refusal};

/// How long a remote may take to list its branches.
const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// How git says that it needs credentials.
const SIGN_IN_REQUESTS: [&str; 3] = [
    "could not read Username",
    "could not read Password",
    "Authentication failed",
];
/// How git, ssh and curl say that a remote will not take a push however often it is tried, in lower case.
/// Git has one exit code for these and for an outage, and the ways to be out of reach are far too many to list.
const DENIALS: [&str; 12] = [
    "permission denied",
    "permission to ",
    "access denied",
    "not allowed",
    "not authorized",
    "read only",
    "read-only",
    "archived",
    "not found",
    "does not appear to be a git repository",
    "host key verification failed",
    "certificate",
];
/// The statuses that say the same over HTTP.
const DENYING_STATUSES: [u16; 5] = [400, 401, 403, 404, 413];
/// The reasons for which a remote that has received a push may drop it through no fault of the push, in lower case.
const SERVER_FAULTS: [&str; 4] = [
    "[remote failure]",
    "internal server error",
    "unpacker error",
    "(failure)",
];

/// Why a push did not arrive.
#[derive(Debug)]
pub enum PushFailure {
    /// The pre-push hook said no, or never finished.
    Hook(Refusal),
    /// The remote is out of reach or out of order, which may pass.
    Outage(Refusal),
    /// The remote does not take this commit on this branch.
    Rejected(Refusal),
    /// The remote takes no push from this user.
    Denied(Refusal),
}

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

    /// The remote for a loop's pushes. In a clone of a fork the branch may follow `upstream`, which is never pushed to.
    pub fn remote_to_push(&self, branch: &str, upstream: Option<&str>) -> Result<Option<String>> {
        let chosen = self.remote_name(branch)?;
        let Some(upstream) = upstream else {
            return Ok(chosen);
        };
        ensure!(
            self.remote_url(upstream).is_some(),
            "the repository has no remote named {upstream}; add it with `git remote add`"
        );
        if chosen.as_deref() == Some(upstream) && self.remote_url("origin").is_some() {
            return Ok(Some("origin".into()));
        }
        Ok(chosen)
    }

    /// What to give git in place of a remote's name, to read from where the pushes to it go. It is never stored.
    pub fn pushed_to(&self, remote: &str) -> String {
        self.url_at(remote, "pushurl", "--push")
            .unwrap_or_else(|| remote.to_owned())
    }

    /// The address that pushes to a remote go to. It may hold a password, so it is never stored or shown.
    pub fn push_url(&self, remote: &str) -> Option<String> {
        self.url_at(remote, "pushurl", "--push")
            .or_else(|| self.remote_url(remote))
    }

    /// The address that a remote is fetched from. It may hold a password, so it is never stored or shown.
    pub fn remote_url(&self, remote: &str) -> Option<String> {
        self.url_at(remote, "url", "--no-push")
    }

    fn url_at(&self, remote: &str, key: &str, direction: &str) -> Option<String> {
        // `insteadOf` may expand a short name such as `gh:acme/app`, but may also turn a full one into a mirror's.
        let written = self
            .text(&["config", "--get-all", &format!("remote.{remote}.{key}")])
            .ok()?;
        let written = written.lines().next()?;
        let is_full = written.contains("://") || written.contains('@');
        if is_full {
            Some(written.into())
        } else {
            self.text(&["remote", "get-url", direction, "--", remote])
                .ok()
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
        for line in String::from_utf8_lossy(&self.within(LISTING_LIMIT).run(ask, None)?).lines() {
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
    pub fn push(&self, remote: &str, sha: &str, branch: &str) -> Result<Option<PushFailure>> {
        let target = format!("{sha}:refs/heads/{branch}");
        let push = [
            "push",
            "--quiet",
            "--porcelain",
            "--no-follow-tags",
            "--",
            remote,
            &target,
        ];
        let mut failure = self.try_push(self.command(&push))?;
        if matches!(&failure, Some(PushFailure::Denied(refusal)) if asks_to_sign_in(refusal)) {
            // A hook can print git's words too, so git is asked again without it.
            let dry_run = ["push", "--dry-run", "--no-verify", "--", remote, &target];
            let answer = self.try_push(self.command(&dry_run))?;
            if matches!(answer, Some(PushFailure::Denied(refusal)) if asks_to_sign_in(&refusal)) {
                failure = self.try_push(self.command_with_tokens(&push))?;
            }
        }
        if failure.is_some() {
            return Ok(failure);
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
        Ok(None)
    }

    /// Runs `git push --porcelain`. A hook can print git's words too, so only git's trace tells that it has failed.
    fn try_push(&self, mut push: Command) -> Result<Option<PushFailure>> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let trace = scratch.path().join("trace");
        push.env("GIT_TRACE2_EVENT", &trace);
        match self.run(push, None) {
            Ok(_) => Ok(None),
            Err(GitError::Other(error)) => Err(error),
            Err(GitError::Refused(refusal)) => Ok(Some(classify(refusal, pre_push_hook(&trace)))),
        }
    }
}

/// What became of the pre-push hook. Git runs it only once the remote has let the user in.
#[derive(Clone, Copy, PartialEq)]
enum HookRun {
    None,
    Passed,
    Failed,
}

/// Reads the hook's result from the events of git's Trace2.
fn pre_push_hook(trace: &Path) -> HookRun {
    let lines = File::open(trace)
        .into_iter()
        .flat_map(|file| BufReader::new(file).split(b'\n'));
    let mut events = lines
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice::<Value>(&line).ok());
    let Some(start) = events.find(|event| event["hook_name"] == "pre-push") else {
        return HookRun::None;
    };
    let exit = events.find(|event| {
        event["event"] == "child_exit"
            && event["sid"] == start["sid"]
            && event["child_id"] == start["child_id"]
    });
    if exit.is_some_and(|exit| exit["code"] == 0) {
        HookRun::Passed
    } else {
        HookRun::Failed
    }
}

fn classify(refusal: Refusal, hook: HookRun) -> PushFailure {
    if hook == HookRun::Failed {
        return PushFailure::Hook(refusal);
    }
    let output = refusal.output.to_lowercase();
    // The porcelain has a line that starts like this for each reference that was turned down.
    if let Some(line) = output.lines().find(|line| line.starts_with("!\t")) {
        return if SERVER_FAULTS.iter().any(|fault| line.contains(fault)) {
            PushFailure::Outage(refusal)
        } else {
            PushFailure::Rejected(refusal)
        };
    }
    if is_denial(&refusal, hook) {
        PushFailure::Denied(refusal)
    } else {
        PushFailure::Outage(refusal)
    }
}

impl GitError {
    /// Whether a remote has turned the user away, which no wait can cure.
    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Refused(refusal) if is_denial(refusal, HookRun::None))
    }
}

fn is_denial(refusal: &Refusal, hook: HookRun) -> bool {
    let output = refusal.output.to_lowercase();
    let has_status = |status| {
        output.contains(&format!("returned error: {status}"))
            || output.contains(&format!("rpc failed; http {status}"))
    };
    // What a hook that passed has printed says nothing about the remote.
    let is_turned_away = hook == HookRun::None
        && (asks_to_sign_in(refusal) || DENIALS.iter().any(|denial| output.contains(denial)));
    is_turned_away || DENYING_STATUSES.into_iter().any(has_status)
}

fn asks_to_sign_in(refusal: &Refusal) -> bool {
    SIGN_IN_REQUESTS
        .iter()
        .any(|request| refusal.output.contains(request))
}
