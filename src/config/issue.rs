//! Makes a task of an issue. It is read once, so that a later edit or comment cannot change what a loop does.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Options;
use crate::forge::{self, Issue, Target};
use crate::store::model::{IssueSource, Settings, TASK_LIMIT};
use crate::sys::{secrets, text};
use crate::workspace::git::Git;

/// The task: the issue that the options name, if any, and then `given`. The settings get a note of the issue.
pub fn task_from(
    options: &Options,
    given: String,
    settings: &mut Settings,
    project: &Path,
) -> Result<String> {
    let Some(reference) = &options.issue else {
        return Ok(given);
    };
    let git = Git::around(project)
        .context("--issue needs a git repository, whose remote names the project")?;
    let remote = git.remote_to_push(&git.branch().unwrap_or_default(), settings.upstream())?;
    let target = Target::of(settings, git, remote.as_deref());
    let issue = forge::issue(&target, reference).context("cannot read the issue")?;

    let task = task(&issue, &given);
    let number = issue.number;
    ensure!(
        task.len() as u64 <= TASK_LIMIT,
        "issue {number} is over {} with its comments; write the task in a file, and use --prompt-file",
        text::size(TASK_LIMIT)
    );
    if issue.is_closed {
        settings
            .warnings
            .push(format!("Issue {number} is closed already."));
    }
    if issue.left_out > 0 {
        settings.warnings.push(format!(
            "Left out of the task: {} by people who are not known to have write access.",
            text::count(issue.left_out, "comment")
        ));
    }
    settings.issue = Some(IssueSource {
        number,
        url: secrets::line(&issue.url, 300),
    });
    Ok(task)
}

/// The title comes first, since it names the branch, the commits and the pull request.
fn task(issue: &Issue, given: &str) -> String {
    let mut parts = vec![issue.title.clone(), issue.text.clone()];
    for comment in &issue.comments {
        parts.push(format!(
            "{} commented:\n{}",
            comment.author.name, comment.body
        ));
    }
    parts.push(given.into());
    let parts: Vec<_> = parts
        .iter()
        .map(|part| part.trim())
        .filter(|part| !part.is_empty())
        .collect();
    let task = parts.join("\n\n").replace("\r\n", "\n");
    secrets::redact(&text::printable(&task)).to_string()
}
