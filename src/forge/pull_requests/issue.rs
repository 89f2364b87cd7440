//! Reads an issue, and keeps only the comments of people with write access.

use std::collections::HashMap;

use super::discussion::{DiscussionAdapter, Rank, Remark};
use crate::forge::http::{AllowStatuses, ApiError};

/// An issue on a forge.
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub text: String,
    pub is_closed: bool,
    /// Oldest first.
    pub comments: Vec<Remark>,
    /// How many comments were left out, since their authors are not known to have write access.
    pub left_out: usize,
}

/// A translator for one forge's issues.
pub trait IssueAdapter: DiscussionAdapter {
    /// The issue with everyone's comments.
    fn issue(&mut self, number: u64) -> Result<Issue, ApiError>;
}

/// The issue with the comments that can be trusted.
pub fn read_trusted(adapter: &mut impl IssueAdapter, number: u64) -> Result<Issue, ApiError> {
    let mut issue = adapter.issue(number)?;
    let mut ranks = HashMap::new();
    for comment in &issue.comments {
        if !ranks.contains_key(&comment.author) {
            // GitHub tells who has write access only to those who have it themselves.
            let rank = adapter.rank(&comment.author).allow_statuses(&[403])?;
            ranks.insert(comment.author.clone(), rank);
        }
    }
    let all = issue.comments.len();
    issue
        .comments
        .retain(|comment| ranks.get(&comment.author) == Some(&Some(Rank::Writer)));
    issue.left_out = all - issue.comments.len();
    Ok(issue)
}

/// The error for an issue that the forge does not show.
pub fn no_such_issue(number: u64) -> ApiError {
    ApiError::human(format!(
        "the project has no issue {number}, or the token cannot read its issues"
    ))
}
