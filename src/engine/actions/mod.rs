//! Carries out the actions that the rules choose. Each acts once, and reports a fact.
//!
//! No action waits, tries again, chooses the next step or ends the loop. An error means that it could not be done at all.

mod approval;
mod checks;
mod ci;
mod ci_coverage;
mod commit;
mod commit_message;
mod first_files;
mod hidden_checks;
pub mod in_copy;
mod land;
mod look;
mod mark;
mod merge;
mod original_tests;
mod prepare;
mod prepare_delivery;
mod pull_request;
mod push;
mod remember;
mod remote;
mod review;
mod run;
mod until_merged;

use anyhow::Result;
pub use checks::failed_check;
pub use commit_message::landing_message;
pub use look::are_files_as_last_seen;
pub use look::{note_users_changes, refuse_tampering};
pub use mark::{assignment, task_entries};
pub use prepare::prepare;
pub use prepare_delivery::{require_clean, task_branch};
pub use pull_request::report_ending;

use super::Fact;
use super::context::{Context, with_git};
use super::rules::Action;
use crate::forge::CiError;
use crate::store::model::Trouble;
use crate::workspace::git::GitError;

/// Carries out an action. A lock of git's that gets in the way of any is trouble to wait out, and no error.
pub fn perform(context: &mut Context, action: Action) -> Result<Fact> {
    // These three follow a look at once. Any other may change the files.
    if !matches!(
        action,
        Action::RunChecks(_) | Action::RunOriginalTests | Action::MarkTasks
    ) {
        context.status = None;
    }
    let error = match dispatch(context, action) {
        Ok(fact) => return Ok(fact),
        Err(error) => error,
    };
    if let Some(GitError::Refused(refusal)) = error.downcast_ref()
        && let Ok(Some(lock)) = with_git(context, |git| Ok(git.lock_behind(refusal)))
    {
        return Ok(Fact::Delayed(Trouble::Locked(lock)));
    }
    Err(error)
}

fn dispatch(context: &mut Context, action: Action) -> Result<Fact> {
    match action {
        Action::Remember => remember::remember(context),
        Action::LookAtFiles => look::look(context),
        Action::RunChecks(scope) => checks::run(context, scope),
        Action::TryOnFirstFiles(name) => first_files::try_check(context, name),
        Action::RunOriginalTests => original_tests::run(context),
        Action::RunHiddenChecks => hidden_checks::run(context),
        Action::Review => review::review(context),
        Action::MarkTasks => mark::mark(context),
        Action::Commit => commit::commit(context),
        Action::Push => push::push(context),
        Action::LookForUsersPush => push::look_for_users_push(context),
        Action::AskCi(question) => ci::ask(context, question),
        Action::RerunCi(run) => ci::rerun(context, run),
        Action::UpdatePullRequest => pull_request::update(context),
        Action::MarkReady => pull_request::mark_ready(context),
        Action::LookAtRemote => remote::look(context),
        Action::Merge => merge::merge(context),
        Action::ReadComments => until_merged::read_comments(context),
        Action::PostAnswer => until_merged::post_answer(context),
        Action::StartAutoMerge => until_merged::start_auto_merge(context),
        Action::StopAutoMerge => until_merged::stop_auto_merge(context),
        Action::CountRunCost => run::count_cost(context),
        Action::Compete => run::compete(context),
        Action::SortChanges => land::sort_changes(context),
        Action::Land => land::land(context),
        Action::LookForApproval => approval::look(context),
    }
}

impl From<CiError> for Trouble {
    fn from(error: CiError) -> Self {
        match error {
            CiError::Transient {
                message,
                retry_after,
            } => Self::Transient {
                message,
                retry_after,
            },
            CiError::Human(message) => Self::Final(message),
        }
    }
}
