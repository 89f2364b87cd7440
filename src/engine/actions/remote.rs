//! Looks at what others have done to the branch, its base and its pull request.

use anyhow::{Context as _, Result};

use super::commit;
use super::pull_request::with_forge;
use crate::engine::Fact;
use crate::engine::context::{Context, delivery, with_files, with_git};
use crate::engine::facts::{RemoteFact, RemoteLook};
use crate::forge::{CiError, RequestView};
use crate::store::model::{Activity, Commit, Delivery, Phase, Stage, Standing, Trouble, Until};
use crate::workspace::git::{Git, GitError, Remote, TrialMerge};

/// What a look has found.
enum Finding {
    Look(RemoteLook),
    /// The branch conflicts with this one, and no pull request is there to call for a merge.
    Conflicts(String),
    /// Commits that ralph had pushed are no longer on the branch.
    Rewritten,
}

pub fn look(context: &mut Context) -> Result<Fact> {
    // A look in the middle of a wait is no news.
    if !matches!(context.phase, Phase::Waiting(_)) {
        context.show(Phase::Working(Activity::ReadingRemote))?;
    }
    let mut view = match view_request(context) {
        Ok(view) => view,
        Err(error) => return Ok(Fact::Delayed(error.into())),
    };
    if let Some(view) = view.take_if(|view| view.standing == Standing::Closed) {
        return Ok(Fact::Remote(RemoteFact::Saw(RemoteLook {
            standing: view.standing,
            request: Some((view.request, view.base)),
            ..RemoteLook::default()
        })));
    }
    let head = context.head_commit().context("the branch has no commit")?;
    let delivery = delivery(context)?;
    let remote = delivery.remote.clone().context("there is no remote")?;
    let finding = with_git(context, |git| {
        let address = git.pushed_to(&remote);
        let upstream = match &delivery.upstream {
            Some(name) => Some((name.as_str(), git.list_remote(name)?)),
            None => None,
        };
        let survey = Survey {
            git,
            context,
            delivery,
            remote: &address,
            listed: git.list_remote(&address)?,
            upstream,
            head: &head,
        };
        survey.finding(view.as_ref())
    });
    let is_open = view
        .as_ref()
        .is_none_or(|view| view.standing == Standing::Open);
    let mut look = match finding {
        Ok(Finding::Look(look)) => look,
        Ok(Finding::Conflicts(base)) => {
            context.report(Fact::Flagged(format!("the branch conflicts with {base}")));
            RemoteLook::default()
        }
        Ok(Finding::Rewritten) => {
            let branch = &head.branch;
            return Ok(Fact::NeedsHuman(format!(
                "someone has rewritten {branch} on {remote}, and a merge would bring back what they took out. \
                 Put the local branch on top of {remote}/{branch}, then resume"
            )));
        }
        // The push that follows meets the same trouble, and has its own rules for it.
        Err(_) if is_open && delivery.stage_of(&head.sha) < Stage::Pushed => RemoteLook::default(),
        Err(error) => return Ok(Fact::Delayed(fetch_trouble(&error))),
    };
    if look.incoming.is_some()
        && let Some(fact) = disturbance(context)?
    {
        return Ok(fact);
    }
    look.request = view.map(|view| (view.request, view.base));
    Ok(Fact::Remote(RemoteFact::Saw(look)))
}

/// A remote that turns the user away will do so again. Anything else may pass.
pub fn fetch_trouble(error: &anyhow::Error) -> Trouble {
    let message = format!("{error:#}");
    if error.downcast_ref().is_some_and(GitError::is_denial) {
        return Trouble::Final(message);
    }
    Trouble::Transient {
        message,
        retry_after: None,
    }
}

/// What a person has done in the work tree while ralph waited, if that bars it from changing the files.
pub fn disturbance(context: &mut Context) -> Result<Option<Fact>> {
    if let Some(need) = commit::obstacle(context)? {
        return Ok(Some(Fact::NeedsHuman(need)));
    }
    super::look::note_users_changes(context, None)?;
    let now = with_files(context, |files| files.look(&context.work.baseline))?;
    if !now.is_committed() {
        return Ok(Some(Fact::NeedsHuman(
            "the pull request needs work, but files were changed here while ralph waited. Put those changes away, \
             or leave them to be committed, then resume"
                .into(),
        )));
    }
    Ok((now.head() != context.work.head()).then_some(Fact::HeadMoved))
}

/// The loop's pull request as it is now, or else the branch's open one.
fn view_request(context: &mut Context) -> Result<Option<RequestView>, CiError> {
    let Some(delivery) = context.delivery.clone().filter(|it| it.base.is_some()) else {
        return Ok(None);
    };
    let view = with_forge(context, |forge| match &delivery.pull_request {
        Some(request) => forge.view(request).map(Some),
        None => forge.find_request(&delivery.branch),
    });
    match view {
        // Opening a request meets the same trouble, and tells of it.
        Err(_) if delivery.pull_request.is_none() => Ok(None),
        view => view,
    }
}

/// The loop's commit beside the remote's branches.
struct Survey<'a> {
    git: Git<'a>,
    context: &'a Context<'a>,
    delivery: &'a Delivery,
    remote: &'a str,
    listed: Remote,
    /// The remote that has the base, and its branches, if the one that is pushed to is a fork.
    upstream: Option<(&'a str, Remote)>,
    head: &'a Commit,
}

impl Survey<'_> {
    fn finding(&self, view: Option<&RequestView>) -> Result<Finding> {
        let mut look = RemoteLook::default();
        match view {
            Some(view) if view.standing == Standing::Merged => {
                let base = self.tip(&view.base)?;
                if self.is_held_by(view, base.as_ref()) {
                    look.standing = Standing::Merged;
                } else {
                    look.is_left_behind = true;
                    if let Some(base) = base.filter(|base| !self.has(base)) {
                        look.incoming = Some(self.joined_to_request(base, view)?);
                    }
                }
            }
            _ => return self.while_open(view),
        }
        Ok(Finding::Look(look))
    }

    fn while_open(&self, view: Option<&RequestView>) -> Result<Finding> {
        let settings = &self.context.settings.git;
        let base = view
            .map(|view| &view.base)
            .or(self.delivery.base.as_ref())
            .or(settings.base.as_ref())
            .or(self.listed.default_branch.as_ref());
        let is_on_base = base == Some(&self.head.branch);
        let is_pushed = self.delivery.stage_of(&self.head.sha) >= Stage::Pushed;
        let take = |incoming| {
            Ok(Finding::Look(RemoteLook {
                incoming,
                ..RemoteLook::default()
            }))
        };
        // What follows the loop's commit on a branch that everyone pushes to is none of its business.
        if is_on_base && is_pushed {
            return take(None);
        }
        if let Some(tip) = self.tip(&self.head.branch)? {
            if self.is_rewritten(&tip) {
                return Ok(Finding::Rewritten);
            }
            if !self.has(&tip) {
                return take(Some(tip));
            }
        }
        let base = match base {
            Some(base) if !is_on_base => self.tip(base)?,
            _ => None,
        };
        let Some(base) = base.filter(|base| !self.has(base)) else {
            return take(None);
        };
        // The forge works these out in the background, so they may still be about an earlier commit.
        let view = view.filter(|view| *view.head == *self.head.sha);
        let conflicts = match self.git.try_merge(&self.head.sha, &base.sha) {
            TrialMerge::Conflicts => true,
            TrialMerge::Clean(_) | TrialMerge::Unknown => view.is_some_and(|view| view.conflicts),
        };
        if conflicts && self.delivery.base.is_none() {
            return Ok(Finding::Conflicts(base.branch));
        }
        let is_behind = settings.until == Until::Merged && view.is_some_and(|view| view.is_behind);
        take((conflicts || is_behind).then_some(base))
    }

    /// The tip of one of the remote's branches, fetched.
    fn tip(&self, branch: &str) -> Result<Option<Commit>> {
        let (remote, listed) = match &self.upstream {
            Some((name, listed)) if branch != self.head.branch => (*name, listed),
            _ => (self.remote, &self.listed),
        };
        let Some(sha) = listed.tips.get(branch) else {
            return Ok(None);
        };
        self.git
            .fetch(remote, &format!("refs/heads/{branch}"), sha)?;
        Ok(Some(Commit {
            sha: sha.as_str().into(),
            branch: branch.to_owned(),
        }))
    }

    fn has(&self, commit: &Commit) -> bool {
        self.git.contains(&self.head.sha, &commit.sha)
    }

    /// Whether a push would bring back commits that someone has taken off the branch, and nobody here has chosen so.
    fn is_rewritten(&self, tip: &Commit) -> bool {
        let Some(pushed) = &self.delivery.outside.pushed else {
            return false;
        };
        !self.git.contains(&tip.sha, pushed)
            && self.git.contains(&self.head.sha, pushed)
            && (!self.has(tip) || self.git.contains(pushed, &tip.sha))
    }

    /// The base with the merged request in its history. After a squash it lacks that, so the next request would show
    /// the merged work again, and a plain merge would undo what has been changed in that work since.
    fn joined_to_request(&self, base: Commit, view: &RequestView) -> Result<Commit> {
        if !self.fetch_head_of(view) || self.git.contains(&base.sha, &view.head) {
            return Ok(base);
        }
        let message = format!("Record that {} has the merged request's work", base.branch);
        let sha = self.git.join(&base.sha, &view.head, &message)?.into();
        Ok(Commit { sha, ..base })
    }

    /// Whether the request's last commit could be had. Its branch may be gone.
    fn fetch_head_of(&self, view: &RequestView) -> bool {
        let is_id = !view.head.is_empty() && view.head.chars().all(|c| c.is_ascii_hexdigit());
        is_id && self.git.fetch(self.remote, &view.head, &view.head).is_ok()
    }

    /// Whether a merged request had the loop's commit, or, if it was rebased first, all of its changes.
    fn is_held_by(&self, view: &RequestView, base: Option<&Commit>) -> bool {
        if self.fetch_head_of(view) && self.git.contains(&view.head, &self.head.sha) {
            return true;
        }
        let was_pushed = self.delivery.outside.pushed.as_ref() == Some(&self.head.sha);
        if !was_pushed || self.git.contains(&self.head.sha, &view.head) {
            return false;
        }
        let Some(base) = base else { return false };
        match self.git.try_merge(&base.sha, &self.head.sha) {
            TrialMerge::Clean(tree) => {
                self.git.resolve(&format!("{}^{{tree}}", base.sha)) == Some(tree)
            }
            TrialMerge::Conflicts | TrialMerge::Unknown => false,
        }
    }
}
