//! Makes sure that a committing loop can deliver, before the first model turn is paid for.

use anyhow::{Context, Result, bail, ensure};

use crate::engine::rules;
use crate::forge;
use crate::forge::local::Local;
use crate::forge::{CiError, Provider, Target};
use crate::store::model::{
    Commit, Delivery, Loop, ProviderName, PullRequestMode, Settings, Strategy,
};
use crate::sys::text;
use crate::workspace::git::{Git, Remote};

/// Its last act is to make the loop's branch, so a refusal leaves the repository as it was.
pub fn prepare_delivery(state: &mut Loop) -> Result<()> {
    let project = state.project.clone();
    let git = Git::around(&project).context("CI needs a git repository")?;
    let (start, from) = check_work_tree(git, &state.settings)?;
    let remote = git.remote_name(&from)?;
    let target = Target::of(&state.settings, git, remote.as_deref());
    state.settings.ci.provider = forge::detect(&target)?;
    let is_local = state.settings.ci.provider == ProviderName::Local;
    if is_local || state.settings.ci.before_push {
        Local::new(git, &project, Default::default(), &state.settings).check_access()?;
    }
    if !is_local {
        ensure!(
            remote.is_some(),
            "the repository has no remote to push to; add one, or pass --ci-provider local"
        );
        let mut provider = forge::connect(&target)?;
        persist(|| provider.check_access())?;
    }
    let listed = remote.as_deref().map(|remote| {
        git.list_remote(remote)
            .with_context(|| format!("cannot reach {remote}"))
    });
    let listed = listed.transpose()?.unwrap_or_default();

    let default = listed.default_branch.clone().or(["main", "master"]
        .into_iter()
        .find(|it| listed.tips.contains_key(*it))
        .map(Into::into));
    let base = state.settings.git.base.clone().or(default.clone());
    let is_shared = [
        default.as_deref(),
        base.as_deref(),
        Some("main"),
        Some("master"),
    ]
    .contains(&Some(&from));
    let is_new = is_shared && state.settings.git.strategy == Strategy::FeatureBranch;
    let branch = if is_new {
        branch_name(state, git, &listed)
    } else {
        from.clone()
    };
    if branch == from && from.starts_with("ralph/") && state.variant.is_none() {
        state.warnings.push(format!(
            "{from} is an earlier loop's branch. For unrelated work, switch branches first."
        ));
    }
    let wants_request = state.settings.git.pr != PullRequestMode::None && remote.is_some();
    let base = base.filter(|base| wants_request && *base != branch);
    // CI can do without a pull request, so a forge that is out of reach only costs a warning.
    let has_forge = if base.is_some() {
        has_forge(&target)
    } else {
        Ok(false)
    };
    let request_trouble = has_forge
        .as_ref()
        .err()
        .map(|error| format!("No pull request will be opened: {error:#}"));
    state.warnings.extend(request_trouble.clone());
    if is_new {
        git.passing(&state.settings.pass_env)
            .create_branch(&branch)?;
    }
    state.delivery = Some(Delivery {
        pushed: listed.tips.get(&branch).cloned(),
        // A branch that is red already is repaired first. Local CI has no history to ask about.
        watched: if is_local {
            Vec::new()
        } else {
            vec![Commit {
                sha: start.clone(),
                branch: from,
            }]
        },
        branch,
        base: base.filter(|_| has_forge.unwrap_or(false)),
        request_trouble,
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
    let head = git
        .head()
        .context("the repository has no commit yet; make one first")?;
    let branch = git
        .branch()
        .context("HEAD is detached; switch to a branch first")?;
    let dirty = git.overlooking(&settings.unwatched).uncommitted()?;
    ensure!(
        dirty.is_empty() || settings.git.allow_dirty,
        "there are uncommitted changes to {}; commit them first, or pass --allow-dirty to have ralph commit them too",
        text::listing(&dirty)
    );
    git.check_identity()?;
    Ok((head, branch))
}

fn has_forge(target: &Target) -> Result<bool> {
    let Some(mut forge) = forge::forge(target)? else {
        return Ok(false);
    };
    Ok(persist(|| forge.check_access()).map(|()| true)?)
}

fn persist(mut request: impl FnMut() -> Result<(), CiError>) -> Result<(), CiError> {
    let mut tries = 0;
    loop {
        tries += 1;
        let answer = request();
        match answer
            .as_ref()
            .err()
            .and_then(|error| rules::pause_before_asking_again(error, tries))
        {
            Some(pause) => std::thread::sleep(pause),
            None => return answer,
        }
    }
}

/// The branch that the settings or the task list ask for, or else `ralph/` and the task's first words.
fn branch_name(state: &Loop, git: Git, remote: &Remote) -> String {
    let listed = state
        .settings
        .tasks
        .as_deref()
        .and_then(|path| crate::tasks::TaskList::read(path).ok());
    let asked = state
        .settings
        .git
        .branch
        .as_deref()
        .or(listed.as_ref().and_then(|list| list.branch()));
    let asked = asked.filter(|name| !name.starts_with('-'));
    let asked = asked.filter(|name| {
        git.text(&["check-ref-format", &format!("refs/heads/{name}")])
            .is_ok()
    });
    let is_taken = |name: &str| remote.tips.contains_key(name) || git.tip(name).is_some();
    let name = asked.map_or_else(|| task_branch(state, is_taken), str::to_owned);
    if is_taken(&name) || ["main", "master"].contains(&name.as_str()) {
        format!("{name}-{}", state.id)
    } else {
        name
    }
}

/// `ralph/` and the task's first words.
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
    // Git cannot have both a branch `ralph` and branches below `ralph/`.
    format!("ralph{}{slug}", if is_taken("ralph") { '-' } else { '/' })
}
