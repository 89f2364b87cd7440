//! Makes sure that a committing loop can deliver, before the first model turn is paid for.

use anyhow::{Context, Result, bail, ensure};

use super::commit::headline;
use crate::ci::local::Local;
use crate::ci::{self, CiError, Commit, Provider, ProviderName, Target};
use crate::git::{Git, Remote};
use crate::settings::{PullRequest, Settings, Strategy};
use crate::state::{Delivery, Loop, NO_REQUEST};
use crate::text;

pub fn ci_target(settings: &Settings, git: Git, remote: Option<&str>) -> Target {
    Target {
        provider: settings.ci.provider,
        project: settings.ci.project.clone(),
        root: git.top.to_owned(),
        remote_url: remote.and_then(|remote| git.remote_url(remote)),
        base_url: settings.ci.url.clone(),
    }
}

/// Its last act is to make the loop's branch, so a refusal leaves the repository as it was.
pub fn prepare_delivery(state: &mut Loop) -> Result<()> {
    let project = state.project.clone();
    let git = Git::around(&project).context("CI needs a git repository")?;
    let (start, from) = check_work_tree(git, &state.settings)?;
    let remote = git.remote_name(&from)?;
    let target = ci_target(&state.settings, git, remote.as_deref());
    state.settings.ci.provider = ci::detect(&target)?;
    let is_local = state.settings.ci.provider == ProviderName::Local;
    if is_local || state.settings.ci.before_push {
        Local::new(git, &project, Default::default(), &state.settings).check_access()?;
    }
    if !is_local {
        ensure!(remote.is_some(), "the repository has no remote to push to; add one, or pass --ci-provider local");
        let mut provider = ci::connect(&target)?;
        persist(|| provider.check_access())?;
    }
    let listed =
        remote.as_deref().map(|remote| git.list_remote(remote).with_context(|| format!("cannot reach {remote}")));
    let listed = listed.transpose()?.unwrap_or_default();

    let default = listed
        .default_branch
        .clone()
        .or(["main", "master"].into_iter().find(|it| listed.tips.contains_key(*it)).map(Into::into));
    let base = state.settings.git.base.clone().or(default.clone());
    let is_shared = [default.as_deref(), base.as_deref(), Some("main"), Some("master")].contains(&Some(&from));
    let is_new = is_shared && state.settings.git.strategy == Strategy::FeatureBranch;
    let branch = if is_new { branch_name(state, git, &listed) } else { from.clone() };
    if branch == from && from.starts_with("ralph/") && state.variant.is_none() {
        state.warnings.push(format!("{from} is an earlier loop's branch. For unrelated work, switch branches first."));
    }
    let wants_request = state.settings.git.pr != PullRequest::None && remote.is_some();
    let base = base.filter(|base| wants_request && *base != branch && has_forge(&target, &mut state.warnings));
    if is_new {
        git.create_branch(&branch)?;
    }
    state.delivery = Some(Delivery {
        pushed: listed.tips.get(&branch).cloned(),
        // A branch that is red already is repaired first. Local CI has no history to ask about.
        watched: if is_local { Vec::new() } else { vec![Commit { sha: start.clone(), branch: from }] },
        branch,
        base,
        remote,
        start,
        ..Delivery::default()
    });
    Ok(())
}

/// The commit and branch to start from.
fn check_work_tree(git: Git, settings: &Settings) -> Result<(String, String)> {
    if let Some(operation) = git.unfinished_operation()? {
        bail!("a {operation} is in progress; finish or abort it first");
    }
    let head = git.head().context("the repository has no commit yet; make one first")?;
    let branch = git.branch().context("HEAD is detached; switch to a branch first")?;
    let dirty = git.overlooking(&settings.unwatched).uncommitted()?;
    ensure!(
        dirty.is_empty() || settings.git.allow_dirty,
        "there are uncommitted changes to {}; commit them first, or pass --allow-dirty to have ralph commit them too",
        text::listing(&dirty)
    );
    git.check_identity()?;
    Ok((head, branch))
}

/// CI can do without a pull request, so a forge that is out of reach only costs a warning.
fn has_forge(target: &Target, warnings: &mut Vec<String>) -> bool {
    let checked = ci::forge(target).and_then(|forge| match forge {
        Some(mut forge) => Ok(persist(|| forge.check_access()).map(|()| true)?),
        None => Ok(false),
    });
    checked.unwrap_or_else(|error| {
        warnings.push(format!("{NO_REQUEST}: {error:#}"));
        false
    })
}

/// Gives a service that stumbles two more chances.
fn persist(mut request: impl FnMut() -> Result<(), CiError>) -> Result<(), CiError> {
    for seconds in [1, 2] {
        match request() {
            Err(CiError::Transient { retry_after, .. }) if retry_after.is_none_or(|pause| pause.as_secs() <= 30) => {
                std::thread::sleep(retry_after.unwrap_or(std::time::Duration::from_secs(seconds)));
            }
            answer => return answer,
        }
    }
    request()
}

/// The branch that the settings or the task list ask for, or else `ralph/` and the task's first words.
fn branch_name(state: &Loop, git: Git, remote: &Remote) -> String {
    let listed = state.settings.tasks.as_deref().and_then(|path| crate::tasks::TaskList::read(path).ok());
    let asked = state.settings.git.branch.as_deref().or(listed.as_ref().and_then(|list| list.branch()));
    let asked = asked.filter(|name| !name.starts_with('-'));
    let asked = asked.filter(|name| git.text(&["check-ref-format", &format!("refs/heads/{name}")]).is_ok());
    let is_taken = |name: &str| remote.tips.contains_key(name) || git.resolve(&format!("refs/heads/{name}")).is_some();
    let name = asked.map_or_else(|| task_branch(state, is_taken), str::to_owned);
    if is_taken(&name) || ["main", "master"].contains(&name.as_str()) { format!("{name}-{}", state.id) } else { name }
}

/// `ralph/` and the task's first words.
pub fn task_branch(state: &Loop, is_taken: impl Fn(&str) -> bool) -> String {
    let headline = headline(&state.task).to_ascii_lowercase();
    let words: Vec<_> =
        headline.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(6).collect();
    let slug = if words.is_empty() { state.id.clone() } else { words.join("-") };
    // Git cannot have both a branch `ralph` and branches below `ralph/`.
    format!("ralph{}{slug}", if is_taken("ralph") { '-' } else { '/' })
}
