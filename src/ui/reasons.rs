//! The words for each reason why the rules end a loop.

use super::feedback;
use super::fragments::failure;
use crate::store::model::{
    CiAnswer, Ending, FeedbackKind, Gap, GitLock, Loop, Outcome, Reason, TaskStatus, Verdict,
};
use crate::sys::text;

pub fn ending(state: &Loop, reason: &Reason) -> Ending {
    use Outcome::{Blocked, Done, Failed, Limit};
    let settings = &state.settings;
    let commit = state
        .work
        .head()
        .map_or("the commit", |sha| text::short_sha(sha));
    let branch = state.branch().map_or("", String::as_str);
    match reason {
        Reason::Done => Done.because(done(state)),
        Reason::IterationCap => {
            let cap = settings.max_iterations.unwrap_or(state.turns.finished);
            Limit.because(format!(
                "reached the cap of {}",
                text::count(cap, "iteration")
            ))
        }
        Reason::TimeLimit => {
            let limit = settings
                .max_time
                .map(|limit| limit.to_string())
                .unwrap_or_default();
            Limit.because(format!("reached the time limit of {limit}"))
        }
        Reason::CostLimit => {
            let budget = settings.max_cost.unwrap_or_default();
            Limit.because(format!(
                "spent ${:.2} of a ${budget:.2} cost limit",
                state.spent.of_budget()
            ))
        }
        Reason::CostUnknown => {
            Limit.because("the agent reported no cost for its turn, so --max-cost cannot hold")
        }
        Reason::CostLost => Limit.because(format!(
            "{} tries were cut short before they told their cost, so --max-cost cannot hold",
            state.spent.usage.unpriced_tries
        )),
        Reason::TokenLimit => Limit.because(format!(
            "used {} tokens of a limit of {}",
            state.spent.of_token_budget(),
            settings.max_tokens.unwrap_or_default()
        )),
        Reason::TokensUnknown => {
            Limit.because("the agent reported no tokens for its turn, so --max-tokens cannot hold")
        }
        Reason::TokensLost => Limit.because(format!(
            "{} tries were cut short before they told their tokens, so --max-tokens cannot hold",
            state.spent.uncounted_tries
        )),
        Reason::Stalled => {
            let turns = settings.max_stall.unwrap_or(state.turns.stalled);
            Limit.because(format!(
                "stalled: no file changed in {}",
                text::count(turns, "iteration")
            ))
        }
        Reason::TurnsFailed => Failed.because(failed_turns(state)),
        Reason::NeedsHuman(need) => Blocked.because(need),
        Reason::FilesKeepChanging => Blocked.because(
            "a check or a git hook changes tracked files on every run, so no commit can hold \
             what was checked; untrack those files, or set `fix = true` on the check",
        ),
        Reason::NothingChecked(why) => Blocked.because(format!(
            "{why}; restore its files and resume, or start a loop with another check"
        )),
        Reason::TasksLeft => Blocked.because(tasks_left(state)),
        Reason::MissingProgram => Blocked.because(format!(
            "{}; install it and resume, or start a loop with another check",
            failure(state).unwrap_or_default()
        )),
        Reason::CheckFailsEveryTask => Blocked.because(format!(
            "{}. No other task can pass while that check fails, so put it right and resume",
            tasks_left(state)
        )),
        Reason::NoVerdict(why) => Blocked.because(format!(
            "the reviewer gave no verdict, so the work is not accepted: {why}"
        )),
        Reason::Repeated(kind) => Blocked.because(repeated(state, *kind)),
        Reason::PushFailed(why) => {
            let remote = state
                .delivery
                .as_ref()
                .and_then(|delivery| delivery.remote.as_deref())
                .unwrap_or_default();
            Blocked.because(format!(
                "the push to {remote} failed, and the work is safe on the local branch \
                 {branch}. {why}"
            ))
        }
        Reason::Locked(lock) => Blocked.because(locked(lock)),
        Reason::RequestClosed => Outcome::Cancelled.because(format!(
            "the pull request was closed without a merge, and the work is on {branch}. Reopen it before you resume"
        )),
        Reason::NoRequest => Blocked.because(match &state.retry {
            Some(retry) => format!(
                "{commit} is pushed, but its pull request cannot be opened: {}. Put that right or open it yourself, \
                 then resume. --no-pr runs a loop without one",
                retry.trouble.message()
            ),
            None => "there is no pull request, so there is no merge to wait for".into(),
        }),
        Reason::CiRefused(why) => Blocked.because(format!("{commit} is unverified: {why}")),
        Reason::CiNeedsHuman(why) => {
            Blocked.because(format!("CI on {commit} needs a person: {why}"))
        }
        Reason::NoPipeline => Blocked.because(format!(
            "{commit} is unverified: no pipeline appeared within {}. Check that CI builds the \
             branch {branch}, and that the commit's message has no skip marker",
            settings.ci.grace
        )),
        Reason::CiIncomplete(gap) => Blocked.because(format!("{commit} is unverified: {}", missing(gap))),
        Reason::CiTimedOut => Blocked.because(format!(
            "{commit} is unverified: CI gave no verdict within {}; {}",
            settings.ci.timeout,
            last_answer(state)
        )),
    }
}

/// What to do about a lock of git's that has not gone away.
pub fn locked(lock: &GitLock) -> String {
    let path = &lock.path;
    if lock.is_git_running {
        format!(
            "git cannot commit while {path} exists; finish the git command that is running there, or else delete that file"
        )
    } else {
        format!(
            "git cannot commit while {path} exists, and no git is running there; delete that file"
        )
    }
}

/// All that agrees that the work is done.
fn done(state: &Loop) -> String {
    let mut parts = vec![match state.list() {
        Some(tasks) => format!("{} of {} tasks are done", tasks.done(), tasks.total()),
        None if state.turns.finished == 0 && state.is_merged() => {
            "the work was taken over as finished".into()
        }
        None => format!("the agent promised {}", state.settings.promise),
    }];
    if !state.settings.checks.is_empty() {
        parts.push("the checks passed".into());
    }
    if state.settings.review.enabled {
        parts.push("the reviewer accepted it".into());
    }
    if let Some(head) = state.head_commit() {
        parts.push(if state.settings.ci.enabled {
            format!("CI is green on {}", text::short_sha(&head.sha))
        } else {
            format!("the work is committed on {}", head.branch)
        });
    }
    if state.is_merged() {
        parts.push("the pull request is merged".into());
    }
    if state.is_approved {
        parts.push("you approved".into());
    }
    parts.join(", ")
}

fn failed_turns(state: &Loop) -> String {
    let message = state
        .turns
        .last_failure
        .as_ref()
        .map_or("", |failure| &failure.message);
    match state.turns.failures_in_a_row {
        ..=1 => message.to_owned(),
        count => format!("{count} turns in a row failed; the last: {message}"),
    }
}

fn tasks_left(state: &Loop) -> String {
    let tasks = &state.tasks;
    let reasons = tasks
        .entries
        .iter()
        .filter_map(|entry| match &entry.status {
            TaskStatus::SetAside(reason) => {
                Some(format!("“{}” was set aside {reason}", entry.title))
            }
            TaskStatus::Missing => Some(format!(
                "“{}” was deleted from the list, or cancelled or deferred there",
                entry.title
            )),
            TaskStatus::Open | TaskStatus::Claimed | TaskStatus::Done => None,
        });
    let mut reasons: Vec<_> = reasons.collect();
    if reasons.is_empty() {
        reasons.push("the list holds back the rest, and `ralph tasks` says why".into());
    }
    format!(
        "{} of {} tasks are done; {}",
        tasks.done(),
        tasks.total(),
        reasons.join("; ")
    )
}

fn repeated(state: &Loop, kind: FeedbackKind) -> String {
    let count = state.repeats.count(kind);
    if kind == FeedbackKind::Review {
        return format!(
            "the reviewer rejected the work {}",
            text::count(count, "time")
        );
    }
    let mut failure = match state.red() {
        Some(red) if kind == FeedbackKind::RedCi => {
            format!("CI is red in {}", feedback::red_jobs(red))
        }
        _ => state.feedback().map(feedback::summary).unwrap_or_default(),
    };
    if kind == FeedbackKind::Guard {
        failure += &format!(
            ". Put that right and resume, or name the path under `allow_paths` in [git] and use `{} --reload`",
            state.driver.command("resume")
        );
    }
    let stale = state.repeats.stale(kind);
    if stale >= count {
        format!("the work came back {stale} times running with nothing new: {failure}")
    } else {
        format!("the same failure came up {count} times running: {failure}")
    }
}

/// What keeps a commit from being green, and what a person can do about it.
fn missing(gap: &Gap) -> String {
    match gap {
        Gap::Conflict => "the pull request conflicts with its base, so CI cannot test the merge; merge the base in, and resume".into(),
        Gap::Required(checks) => format!(
            "the base branch requires {}, which did not report a pass",
            text::listing(checks)
        ),
        Gap::NotStarted(workflows) => format!(
            "{} should have started, and did not. Check that CI is turned on, and that the commit's message has no \
             skip marker",
            text::listing(workflows)
        ),
        Gap::Draft => "CI skips drafts, and the pull request is one; mark it ready and resume, or set pr = \"ready\" under [git]".into(),
        Gap::NotRunSinceReady => "CI skipped the draft, and did not run when it was marked ready; start it and resume. \
            On GitHub, add ready_for_review to the workflow's types"
            .into(),
        Gap::Leftover { job, sha } => format!(
            "{job} did not finish on {}, and no later push has run it; rerun it there, and resume",
            text::short_sha(sha)
        ),
    }
}

/// What CI last said, when that was no verdict.
fn last_answer(state: &Loop) -> &str {
    let wait = state
        .delivery
        .as_ref()
        .and_then(|delivery| delivery.ci.as_ref());
    match wait.map(|wait| &wait.answer) {
        Some(CiAnswer::Unavailable { message, .. }) => message,
        Some(CiAnswer::Report { report, .. }) if report.verdict == Verdict::Green => {
            "its jobs were still changing"
        }
        Some(CiAnswer::Report { report, .. }) if report.verdict == Verdict::Absent => {
            "no pipeline had appeared"
        }
        _ => "it was still running",
    }
}
