//! Makes sure that a committing loop can deliver, before the first model turn is paid for.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use crate::engine::rules::waits;
use crate::forge::local::Local;
use crate::forge::{self, CiError, Provider, Target};
use crate::store::model::{
    Commit, Delivery, Loop, Milestone, ProviderName, PullRequestMode, Settings, Stage, Strategy,
    Until,
};
use crate::sys::{process, text};
use crate::tasks::TaskList;
use crate::ui;
use crate::workspace::git::{Git, Remote};

const USUAL_DEFAULT_BRANCHES: [&str; 2] = ["main", "master"];

/// Plans the delivery, and finds the CI provider. Its last act is to make the loop's branch, so a refusal leaves
/// the repository as it was.
pub fn prepare_delivery(
    state: &Loop,
    warnings: &mut Vec<String>,
) -> Result<(Delivery, ProviderName)> {
    let settings = &state.settings;
    // A member's lead has made sure of all that it needs.
    if let (Some(_), Some(own)) = (&state.part, &state.worktree) {
        let delivery = Delivery::new(own.branch.clone(), own.start.clone());
        return Ok((delivery, settings.ci.provider.clone()));
    }
    let git = Git::around(&state.project).context("CI needs a git repository")?;
    let is_overdue = || state.is_overdue();
    let git = git.for_loop(&state.id, &is_overdue);
    let start = starting_commit(git, settings)?;
    git.check_signer()?;
    // Without CI, no remote is asked anything.
    let has_ci = settings.ci.enabled;
    let upstream = settings.upstream().filter(|_| has_ci);
    let remote = match has_ci {
        true => git.remote_to_push(&start.branch, upstream)?,
        false => None,
    };
    let target = Target::of(settings, git, remote.as_deref());
    if let Some(upstream) = upstream {
        ensure!(
            target.is_from_fork(),
            "the remote that is pushed to is no fork of {upstream}; add your fork as a remote, and name it in git's \
             remote.pushDefault"
        );
    }
    let provider = match has_ci {
        true => check_ci(state, git, &target, remote.is_some())?,
        false => settings.ci.provider.clone(),
    };
    let listed = match &remote {
        Some(remote) => git
            .list_remote(&git.pushed_to(remote))
            .with_context(|| format!("cannot reach {remote}"))?,
        None => Remote::default(),
    };

    let default_branch = match upstream {
        Some(upstream) => {
            let listed = git.list_remote(upstream);
            default_branch(&listed.with_context(|| format!("cannot reach {upstream}"))?)
        }
        None if has_ci => default_branch(&listed),
        None => last_known_default_branch(git),
    };
    let base = settings.git.base.clone().or(default_branch.clone());
    let from = Some(&start.branch);
    let is_shared = from == default_branch.as_ref()
        || from == base.as_ref()
        || USUAL_DEFAULT_BRANCHES.contains(&&*start.branch);
    let needs_branch = is_shared && settings.git.strategy == Strategy::FeatureBranch;
    let branch = if needs_branch {
        branch_name(state, git, &listed)
    } else {
        start.branch.clone()
    };
    if !needs_branch && branch.starts_with("ralph/") && state.worktree.is_none() {
        warnings.push(format!(
            "{branch} is an earlier loop's branch. For unrelated work, switch branches first."
        ));
    }

    let mut delivery = Delivery::new(branch.clone(), start.sha.clone());
    let wants_request = settings.git.pr != PullRequestMode::None && remote.is_some();
    if wants_request && base.as_ref().is_some_and(|base| *base != branch) {
        // CI can do without a pull request, so a forge that is out of reach only costs a warning.
        match has_forge(&target) {
            Ok(true) => delivery.base = base,
            Ok(false) => {}
            Err(error) => {
                delivery.pull_request_trouble =
                    Some(format!("No pull request will be opened: {error:#}"))
            }
        }
        warnings.extend(delivery.pull_request_trouble.clone());
    }
    if has_ci && settings.git.until == Until::Merged {
        require_request(state, &target, &start.branch, &mut delivery)?;
    }
    delivery.remote = remote;
    delivery.upstream = upstream.map(Into::into);
    if let Some(tip) = listed.tips.get(&branch) {
        delivery.outside.pushed = Some(tip.as_str().into());
        delivery.reached = Some(Milestone {
            commit: tip.as_str().into(),
            stage: Stage::InPullRequest,
        });
    }
    // A branch that is red already is repaired first. Local CI has no history to ask about.
    if has_ci && provider != ProviderName::Local {
        delivery.watched = vec![start.clone()];
        delivery.unread = vec![start];
    }
    wait_for_locks(git)?;
    if needs_branch {
        git.with_hooks(settings).create_branch(&branch)?;
    }
    Ok((delivery, provider))
}

/// A merge can be waited for only with a pull request. A loop that has no task takes over the one that is open.
fn require_request(
    state: &Loop,
    target: &Target,
    branch: &str,
    delivery: &mut Delivery,
) -> Result<()> {
    let trouble = delivery.pull_request_trouble.as_deref();
    ensure!(
        delivery.base.is_some(),
        "--until merged needs a pull request on GitHub or GitLab. {}",
        trouble.unwrap_or("The settings or the remote allow none.")
    );
    let mut forge = forge::forge(target)?.context("the remote has no pull requests")?;
    if target.is_from_fork() {
        with_retries(|| forge.check_ranks()).context(
            "--until merged must know who has write access to the upstream, to tell whose comments count; leave it \
             out, or use a token with that access",
        )?;
    }
    if !state.has_list() && state.tasks.are_all_done() {
        let open = if delivery.branch == branch {
            forge.find_request(branch)?
        } else {
            None
        };
        let open = open.with_context(|| {
            format!("{branch} has no open pull request to look after; switch to a branch that has one, or give a task")
        })?;
        delivery.base = Some(open.base);
        delivery.pull_request = Some(open.request);
    }
    Ok(())
}

/// The commit to start from, if the work tree is fit for a loop's commits.
fn starting_commit(git: Git, settings: &Settings) -> Result<Commit> {
    if let Some(operation) = git.unfinished_operation()? {
        bail!("a {operation} is in progress; finish or abort it first");
    }
    let sha = git
        .head()
        .context("the repository has no commit yet; make one first")?;
    let branch = git
        .branch()
        .context("HEAD is detached; switch to a branch first")?;
    require_clean(git, settings)?;
    git.check_identity()?;
    Ok(Commit {
        sha: sha.into(),
        branch,
    })
}

/// Refuses a work tree with changes that the loop's next commit would take along.
pub fn require_clean(git: Git, settings: &Settings) -> Result<()> {
    let dirty = git.overlooking(&settings.unwatched).uncommitted()?;
    ensure!(
        dirty.is_empty() || settings.git.allow_dirty,
        "there are uncommitted changes to {}; commit them first, or start the loop with --allow-dirty to have ralph commit them too",
        text::listing(&dirty)
    );
    Ok(())
}

/// Waits for git's locks as long as the rules allow.
fn wait_for_locks(git: Git) -> Result<()> {
    let started = Instant::now();
    while let Some(lock) = git.lock() {
        let pause = waits::pause_for_lock(&lock, started.elapsed());
        if !pause.is_some_and(|pause| process::sleep(pause, git.stop)) {
            bail!(ui::reasons::locked(&lock));
        }
    }
    Ok(())
}

/// Finds the provider, and makes sure that it will answer.
fn check_ci(state: &Loop, git: Git, target: &Target, has_remote: bool) -> Result<ProviderName> {
    let name = forge::detect(target)?;
    let is_local = name == ProviderName::Local;
    if is_local || state.settings.ci.before_push {
        Local::new(git, &state.project, Default::default(), &state.settings).check_access()?;
    }
    if !is_local {
        ensure!(
            has_remote,
            "the repository has no remote to push to; add one, or pass --ci-provider local"
        );
        let mut provider = forge::connect(target)?;
        with_retries(|| provider.check_access())?;
    }
    Ok(name)
}

fn has_forge(target: &Target) -> Result<bool> {
    let Some(mut forge) = forge::forge(target)? else {
        return Ok(false);
    };
    with_retries(|| forge.check_access())?;
    Ok(true)
}

/// Tries a request as often as the rules allow. There is no stored loop yet that could do the waiting.
fn with_retries(mut request: impl FnMut() -> Result<(), CiError>) -> Result<(), CiError> {
    let mut tries = 0;
    loop {
        tries += 1;
        let Err(error) = request() else {
            return Ok(());
        };
        match waits::pause_for_service(&error.clone().into(), tries) {
            Some(pause) => std::thread::sleep(pause),
            None => return Err(error),
        }
    }
}

fn default_branch(remote: &Remote) -> Option<String> {
    let usual = USUAL_DEFAULT_BRANCHES
        .into_iter()
        .find(|name| remote.tips.contains_key(*name));
    remote.default_branch.clone().or(usual.map(str::to_owned))
}

/// The default branch of `origin`, as the clone has noted it.
fn last_known_default_branch(git: Git) -> Option<String> {
    let reference = git.text(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]);
    Some(reference.ok()?.strip_prefix("refs/remotes/origin/")?.into())
}

/// The branch that the settings or the task list ask for, or else `ralph/` and the task's first words.
fn branch_name(state: &Loop, git: Git, remote: &Remote) -> String {
    let list = state
        .settings
        .tasks
        .as_deref()
        .and_then(|path| TaskList::read(path).ok());
    let asked = state
        .settings
        .git
        .branch
        .as_deref()
        .or(list.as_ref().and_then(|list| list.branch()));
    let is_valid = |name: &str| {
        !name.starts_with('-')
            && git
                .text(&["check-ref-format", &format!("refs/heads/{name}")])
                .is_ok()
    };
    let is_taken = |name: &str| remote.tips.contains_key(name) || git.tip(name).is_some();
    let name = match asked {
        Some(name) if is_valid(name) => name.to_owned(),
        _ => task_branch(state, is_taken),
    };
    if is_taken(&name) || USUAL_DEFAULT_BRANCHES.contains(&name.as_str()) {
        format!("{name}-{}", state.id)
    } else {
        name
    }
}

/// A branch's name made of `ralph/`, the issue's number if there is one, and the task's first words.
pub fn task_branch(state: &Loop, is_taken: impl Fn(&str) -> bool) -> String {
    let headline = state.headline().to_ascii_lowercase();
    let words: Vec<_> = headline
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(6)
        .collect();
    let slug = if words.is_empty() {
        state.id.clone()
    } else {
        words.join("-")
    };
    let slug = match &state.settings.issue {
        Some(issue) => format!("{}-{slug}", issue.number),
        None => slug,
    };
    // Git cannot have both a branch `ralph` and branches below `ralph/`.
    let separator = if is_taken("ralph") { '-' } else { '/' };
    format!("ralph{separator}{slug}")
}
