//! Gathers what should run for a commit: from the CI files, the pull request, and the branch's earlier pushes.

use anyhow::Result;

use crate::engine::context::{Context, delivery, forge_target, with_git};
use crate::engine::rules::green;
use crate::forge::{self, CiError, CiResults, Provider, Trigger};
use crate::store::model::{
    Commit, CommitId, Coverage, Delivery, JobFailure, Leftover, MergeGate, Verdict,
};
use crate::sys::text;
use crate::workspace::git::Git;

/// How many of the branch's commits are searched for a job's newest result.
const MAX_EARLIER_COMMITS: &str = "--max-count=100";
const MAX_LEFTOVERS: usize = 20;
/// Where the services keep their configuration.
const CI_FILES: [&str; 3] = [".github/workflows", ".gitlab-ci.yml", ".circleci"];

/// The coverage of the commit that `provider` has just reported on.
pub fn gather(
    context: &Context,
    provider: &mut dyn Provider,
    commit: &Commit,
) -> Result<Coverage, CiError> {
    let local = |error: anyhow::Error| CiError::Human(format!("{error:#}"));
    let delivery = delivery(context).map_err(local)?;
    let current = provider.results(commit)?;
    let commits = with_git(context, |git| earlier_commits(git, delivery, &commit.sha));
    let mut earlier = Vec::new();
    for sha in commits.map_err(local)? {
        let results = provider.results(&on_same_branch(commit, &sha))?;
        if !results.is_empty() {
            earlier.push((sha, results));
        }
    }

    let last_push = earlier.first().map_or(&delivery.start, |(sha, _)| sha);
    let changed = with_git(context, |git| {
        git.list(&["diff", "--name-only", "-z", last_push, &commit.sha, "--"])
    });
    let request = delivery.pull_request.as_ref();
    let plan = provider.plan(&Trigger {
        branch: &commit.branch,
        base: request.and(delivery.base.as_deref()),
        changed: &changed.map_err(local)?,
    })?;
    let request = match request {
        Some(request) => merge_gate(context, provider, request.number, commit)?,
        None => None,
    };

    let mut leftovers = green::leftovers(&current, &earlier);
    leftovers.sort_by_key(|leftover| leftover.job.verdict != Verdict::Red);
    leftovers.truncate(MAX_LEFTOVERS);
    for leftover in &mut leftovers {
        if leftover.job.verdict == Verdict::Red {
            leftover.failure = Some(explain(provider, commit, leftover)?);
        }
    }
    Ok(Coverage {
        started: started(&current),
        skipped: current.skipped,
        plan,
        request,
        ran_before: match earlier.into_iter().next() {
            Some((_, results)) => results.workflows,
            None => Vec::new(),
        },
        leftovers,
    })
}

fn started(results: &CiResults) -> Vec<String> {
    let keys = results.jobs.iter().map(|result| &result.key);
    let ran = keys.filter(|key| !results.skipped.contains(key));
    results.workflows.iter().chain(ran).cloned().collect()
}

/// The branch's own commits before `head`, newest first. Those from before the loop count only if they have the CI
/// files that the loop began with, since a job that a person has removed will never pass.
fn earlier_commits(git: Git, delivery: &Delivery, head: &str) -> Result<Vec<CommitId>> {
    let mut excluded = Vec::new();
    let remote = delivery.upstream.as_ref().or(delivery.remote.as_ref());
    if let (Some(remote), Some(base)) = (remote, &delivery.base) {
        excluded.extend(git.resolve(&format!("refs/remotes/{remote}/{base}")));
        excluded.extend(git.tip(base));
    }
    if excluded.is_empty() {
        excluded.push(delivery.start.to_string());
    }
    let last_change = [&["rev-list", "-1", &delivery.start, "--"], &CI_FILES[..]].concat();
    let last_change = git.text(&last_change)?;
    if !last_change.is_empty() {
        excluded.push(format!("{last_change}^@"));
    }
    let mut arguments = vec![
        "rev-list",
        "--first-parent",
        "--skip=1",
        MAX_EARLIER_COMMITS,
    ];
    arguments.extend([head, "--not"]);
    arguments.extend(excluded.iter().map(String::as_str));
    Ok(git.text(&arguments)?.lines().map(Into::into).collect())
}

/// Asks the forge, which is another service where the provider hosts no repositories.
fn merge_gate(
    context: &Context,
    provider: &mut dyn Provider,
    number: u64,
    commit: &Commit,
) -> Result<Option<MergeGate>, CiError> {
    if let Some(gate) = provider.merge_gate(number, commit)? {
        return Ok(Some(gate));
    }
    match forge_target(context).and_then(|target| forge::connect_to_forge(&target)) {
        Ok(Some(mut forge)) => forge.merge_gate(number, commit),
        Ok(None) => Ok(None),
        Err(error) => Err(CiError::Human(format!("{error:#}"))),
    }
}

/// The failure of a job on an earlier push, with a word on why it still counts.
fn explain(
    provider: &mut dyn Provider,
    head: &Commit,
    leftover: &Leftover,
) -> Result<JobFailure, CiError> {
    let name = &leftover.job.name;
    let failures = provider.failures(&on_same_branch(head, &leftover.sha))?;
    let failure = failures
        .into_iter()
        .find(|failure| failure.job == *name || failure.others.contains(name))
        .unwrap_or_default();
    Ok(JobFailure {
        job: name.clone(),
        others: Vec::new(),
        url: leftover.job.url.clone(),
        log: format!(
            "This job failed on the earlier commit {}, and no push has made it pass since. It must run again and pass.\n{}",
            text::short_sha(&leftover.sha),
            failure.log
        ),
        ..failure
    })
}

fn on_same_branch(commit: &Commit, sha: &CommitId) -> Commit {
    Commit {
        sha: sha.clone(),
        branch: commit.branch.clone(),
    }
}
